"""What comes with a "no": a counterexample, and what would help."""
