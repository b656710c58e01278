"""Searches that find the graphs of least cost, and prove it."""
