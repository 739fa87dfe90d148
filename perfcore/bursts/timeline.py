"""A run's threads over time, at the resolution of a screen, and how well they were kept busy."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfcore.bursts.sequence import Bursts, Window, evenly

WAITING = -2
"""In no burst: in the parallel runtime, or idle. Bursts in no phase are -1."""
DIMMED = -3
"""In a burst outside the highlighted groups."""

_MOST_CELLS = 48_000
_MOST_ROWS, _MOST_COLUMNS = 96, 1000
_PROBES = 7


@dataclass(frozen=True)
class Timeline:
    cells: np.ndarray
    """One row a thread and one column a slice of the window: the phase that fills most of it."""
    threads: list[int]
    window: Window


@dataclass(frozen=True)
class Efficiency:
    """The POP metrics. Parallel efficiency is load balance times communication efficiency."""

    parallel: float
    """The mean thread's compute time over the wall time."""
    load_balance: float
    """The mean thread's compute time over the busiest one's."""
    communication: float
    """The busiest thread's compute time over the wall time."""
    threads: pd.Series
    """The compute time of each thread."""
    wall_seconds: float


def draw(
    bursts: Bursts, phase: np.ndarray, window: Window, threads: list[int], lit: np.ndarray | None = None
) -> Timeline:
    """The cost depends on the picture's size, not the run's. `lit` says for each group whether it shows."""
    threads = [threads[index] for index in evenly(len(threads), _MOST_ROWS)]
    columns = min(_MOST_COLUMNS, _MOST_CELLS // max(len(threads), 1))
    # Probes at regular times would beat against the program's own period and show false stripes.
    places = np.arange(columns * _PROBES) + np.random.default_rng(0).random(columns * _PROBES)
    times = window[0] + places * ((window[1] - window[0]) / len(places))
    cells = np.empty((len(threads), columns), dtype=np.int32)
    for cell_row, thread in zip(cells, threads, strict=True):
        own = bursts.threads[thread]
        rows = own.start + np.maximum(np.searchsorted(bursts.start[own], times, side="right") - 1, 0)
        running = (bursts.start[rows] <= times) & (times < bursts.start[rows] + bursts.seconds[rows])
        shown = phase[rows] if lit is None else np.where(lit[bursts.group[rows]], phase[rows], DIMMED)
        probes = np.where(running, shown, WAITING).reshape(columns, _PROBES)
        votes = (probes[:, :, None] == probes[:, None, :]).sum(axis=2)
        cell_row[:] = probes[np.arange(columns), votes.argmax(axis=1)]
    return Timeline(cells, threads, window)


def efficiency(bursts: Bursts, window: Window | None = None) -> Efficiency:
    busy = {}
    for thread, own in bursts.threads.items():
        seconds = bursts.seconds[own]
        if window is not None:
            start = bursts.start[own]
            first, stop = max(np.searchsorted(start, window[0]) - 1, 0), np.searchsorted(start, window[1])
            start, seconds = start[first:stop], seconds[first:stop]
            seconds = np.clip(start + seconds, *window) - np.clip(start, *window)
        busy[thread] = seconds.sum()
    threads = pd.Series(busy, name="seconds").rename_axis("thread")
    wall = bursts.wall_seconds if window is None else window[1] - window[0]
    balance = float(threads.mean() / threads.max()) if threads.max() > 0 else 1.0
    communication = min(float(threads.max() / wall), 1.0) if wall > 0 else 1.0
    return Efficiency(balance * communication, balance, communication, threads, wall)
