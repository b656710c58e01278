"""Mixed graphs: separation, projection, equivalence classes and adjustment."""
