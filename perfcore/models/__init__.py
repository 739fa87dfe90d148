"""ECCR, the other methods, intervals, explanation and evaluation."""
