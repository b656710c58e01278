blood pressure -> y
