"""Numba kernels: arrays in, arrays out, and no imports from the rest of causaldsl."""
