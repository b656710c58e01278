"""Witnesses: two models of the graph that agree on the data and differ on the query."""
