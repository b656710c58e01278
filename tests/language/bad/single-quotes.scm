‘blood pressure’ -> y
