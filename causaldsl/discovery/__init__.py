"""Searches that learn a graph from data."""
