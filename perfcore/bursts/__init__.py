"""Counters, features, phases, iterations and mapping across platforms."""
