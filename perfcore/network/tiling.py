"""Column tilings: processes stacked in columns that fill a square, and the one of least volume."""

from collections.abc import Iterator, Sequence

import numpy as np

Columns = list[list[int]]
"""The processes of each column, left to right and top to bottom."""


def equal_columns(processes: int, blocks: int) -> Columns:
    """The process grid nearest a square; uneven columns only where that grid has more rows than blocks."""
    count = max(c for c in range(1, int(processes**0.5) + 1) if processes % c == 0)
    if processes // count > blocks:
        count = int(np.ceil(processes**0.5))
    return [column.tolist() for column in np.array_split(np.arange(processes), count)]


def least_volume(shares: np.ndarray, blocks: int) -> Columns:
    """The columns whose rectangles have the least sum of half-perimeters (Beaumont et al., 2001)."""
    order = np.argsort(shares, kind="stable").tolist()
    best, least = [order], np.inf
    for count, (volume, columns) in enumerate(cuts_by_count(order, shares, blocks), start=1):
        if volume < least - 1e-12:
            best, least = columns, volume
        if count + 1 >= least:  # each column adds at least 1
            break
    return best


def cuts_by_count(order: Sequence[int], shares: np.ndarray, blocks: int) -> Iterator[tuple[float, Columns]]:
    """For 1, 2, ... columns, the least volume that cutting `order` can reach, and those columns.

    A column of k rectangles and width w adds 1 + k * w. The volume is infinite where nothing fits.
    """
    edges = np.concatenate([[0], np.cumsum(shares[list(order)])])
    positions = np.arange(len(edges))
    held = positions[:, None] - positions
    added = np.where((held > 0) & (held <= blocks), 1 + held * (edges[:, None] - edges), np.inf)
    volumes = np.where(positions == 0, 0, np.inf)
    previous_cuts = []
    for _ in range(min(len(order), blocks)):
        totals = added + volumes
        previous_cuts.append(totals.argmin(axis=1))
        volumes = totals[positions, previous_cuts[-1]]
        cuts = [len(order)]
        for previous in reversed(previous_cuts):
            cuts.insert(0, previous[cuts[0]])
        yield volumes[-1], [list(order[start:end]) for start, end in zip(cuts, cuts[1:], strict=False)]
