"""Searches that allow for feedback loops."""
