"""Searches in series: on the columns `x[t]`, `x[t-1]`, …, for the edges into `[t]`.

Edges repeat over time, so those are all. What joins the earlier columns to each other is not asked.
"""
