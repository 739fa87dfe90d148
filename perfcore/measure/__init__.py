"""Macrobenchmark kernels, machine signatures and recording."""
