"""From an estimand and data to a number with its interval."""
