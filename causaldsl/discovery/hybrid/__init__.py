"""Searches by score, among the pairs that a first estimate joins."""
