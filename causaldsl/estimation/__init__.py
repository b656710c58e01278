"""From models and formulas to numbers: simulate, falsify, fit and estimate."""
