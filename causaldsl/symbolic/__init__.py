"""Equations that are learnt from data, as formulas of the language with their noise."""
