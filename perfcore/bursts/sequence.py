"""A run's bursts as plain arrays: what every analysis of a timeline starts from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

Window = tuple[float, float]
"""From and to, in seconds since the run began."""

_FINALIZE = re.compile(r"(^|-> )(mpi_|eztrace )finalize", re.IGNORECASE)
_ROWS = ("thread", "start", "seconds", "region", "group", "instructions", "cycles")


@dataclass(frozen=True)
class Bursts:
    """One entry a burst, by thread and then by time."""

    thread: np.ndarray
    start: np.ndarray
    """NaN in a profile."""
    seconds: np.ndarray
    region: np.ndarray
    """An index into `regions`."""
    group: np.ndarray
    """An index into `groups`."""
    regions: Sequence[str]
    groups: np.ndarray
    """The study's key of each group."""
    wall_seconds: float
    partial: bool = False
    instructions: np.ndarray | None = None
    cycles: np.ndarray | None = None

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, regions: Sequence[str], wall_seconds: float, partial: bool = False
    ) -> Self:
        group, groups = pd.factorize(frame["group"].to_numpy())
        columns = {name: frame[name].to_numpy() for name in _ROWS if name in frame}
        columns["group"] = group.astype(np.int32)
        return cls(**columns, regions=regions, groups=groups, wall_seconds=wall_seconds, partial=partial)

    def __len__(self) -> int:
        return len(self.seconds)

    @property
    def has_timeline(self) -> bool:
        return len(self) > 0 and not np.isnan(self.start[0])

    @cached_property
    def threads(self) -> dict[int, slice]:
        """The rows of each thread that has any."""
        firsts = np.flatnonzero(starts_run(self.thread)).tolist()
        edges = zip(firsts, [*firsts[1:], len(self)], strict=False)
        return {int(self.thread[first]): slice(first, last) for first, last in edges}

    def take(self, rows: np.ndarray | slice) -> Self:
        taken = {name: column[rows] for name in _ROWS if (column := getattr(self, name)) is not None}
        return replace(self, **taken)

    def during(self, window: Window) -> Self:
        """What falls in a window, without counters; bursts across its edges are cut to it."""
        begin, end = window
        inside = replace(self, instructions=None, cycles=None).take(
            (self.start < end) & (self.start + self.seconds > begin)
        )
        start = np.maximum(inside.start, begin)
        seconds = np.minimum(inside.start + inside.seconds, end) - start
        return replace(inside, start=start, seconds=seconds, wall_seconds=end - begin)

    def seconds_by_region(self) -> np.ndarray:
        return np.bincount(self.region, self.seconds, len(self.regions))

    def seconds_by_group(self) -> np.ndarray:
        return np.bincount(self.group, self.seconds, len(self.groups))

    def reaches_finalize(self) -> bool:
        """Whether the trace shows the program's own end, which one that was cut does not."""
        finalizing = [bool(_FINALIZE.search(name)) for name in self.regions]
        return bool(np.asarray(finalizing)[self.region].any())


def starts_run(values: np.ndarray) -> np.ndarray:
    """True where a value differs from the one before it."""
    changed = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed


def running_total(values: np.ndarray) -> np.ndarray:
    """With a leading zero, so that values[i:j] add up to total[j] - total[i]."""
    total = np.zeros(len(values) + 1)
    np.cumsum(values, out=total[1:])
    return total


def evenly(count: int, most: int) -> np.ndarray:
    """Up to `most` of the positions 0..count-1, spread evenly from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def heaviest(keys: np.ndarray, values: np.ndarray, seconds: np.ndarray, count: int) -> np.ndarray:
    """For each key from 0 to count-1, the value that has most of its time."""
    span = int(values.max(initial=0)) + 1
    codes = keys.astype(np.int64) * span + values
    if count * span <= len(keys):  # then a full table is no larger, and is quicker than hashing
        return np.bincount(codes, seconds, count * span).reshape(count, span).argmax(axis=1)
    codes, pairs = pd.factorize(codes)
    key, value = np.divmod(pairs[np.argsort(np.bincount(codes, seconds), kind="stable")], span)
    found = np.zeros(count, dtype=np.int64)
    found[key] = value
    return found
