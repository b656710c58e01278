"blood pressure -> y
