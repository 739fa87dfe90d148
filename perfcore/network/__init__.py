"""Replay, tau-Lop and partitioning."""
