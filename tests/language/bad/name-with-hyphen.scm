blood-pressure -> y
