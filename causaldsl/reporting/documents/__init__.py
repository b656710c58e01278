"""Whole documents: reports, and Markdown pages with models in them."""
