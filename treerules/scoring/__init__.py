"""Numba kernels that score a matrix against plain arrays."""
