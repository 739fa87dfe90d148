"""Checks that the trace readers share: counts that cannot be, and how much of a run a trace accounts for."""

import numpy as np

from perfcore.runs import Chunk, Run

# No core counts this fast: 64 operations a cycle at 4 GHz. Reading the counters adds some microseconds.
_MOST_PER_SECOND = 256e9
_READING_SECONDS = 10e-6


def drop_impossible(counters: np.ndarray, seconds: np.ndarray, is_hardware: np.ndarray | bool = True) -> int:
    """Make counts missing, in place, where bursts of these lengths cannot have them. Says how many."""
    most = (seconds + _READING_SECONDS) * _MOST_PER_SECOND
    impossible = ((counters > most[:, None]) & is_hardware) | (counters < 0) | np.isinf(counters)
    counters[impossible] = np.nan
    return int(np.count_nonzero(impossible))


class Coverage:
    """Adds up the time of each thread that is in a burst or a call."""

    def __init__(self, thread_count: int) -> None:
        self.seconds = np.zeros(thread_count)
        self.bursts = 0

    def add(self, chunk: Chunk) -> Chunk:
        columns = chunk.columns
        if chunk.table == "bursts":
            self.bursts += len(columns["thread"])
        seconds = columns["seconds"] if chunk.table == "bursts" else columns["end"] - columns["start"]
        self.seconds += np.bincount(columns["thread"], seconds, len(self.seconds))
        return chunk

    def report(self, run: Run) -> None:
        active = self.seconds[self.seconds > 0]
        if len(active) and run.wall_seconds:
            run.quality.covered_share = min(float(active.mean()) / run.wall_seconds, 1.0)
