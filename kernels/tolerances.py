"""Thresholds that kernels share with code that does not load Numba."""

DETERMINED = 1e-10
"""A variable with less than this share of its variance left is a function of the given ones."""
