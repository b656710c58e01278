"""Bounds, as formulas over the declared data, on queries that are not identified."""
