"""What equations, `monotone` and the symmetry of odds ratios give beyond the graph's verdict."""
