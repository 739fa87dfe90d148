"""What the readers of profilers' output share."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from perfcore import limits
from perfcore.errors import InputError
from perfcore.readers.signatures import as_plain_text
from perfcore.runs import Chunk, Run

_GENERIC_NAME = re.compile(r"(?i)(?:(?:perf|stats?|likwid|out|output|log|results?|stderr|profile)[-_. ]?)+")
_LARGEST_COUNT = 2.0**63
_LONGEST_SECONDS = 1e9


class Burst(NamedTuple):
    region: str
    seconds: float
    counters: Mapping[str, float]
    thread: int = 0
    calls: float = 1.0
    start: float = np.nan


def read_log(path: Path) -> str:
    """A tool's output. The measured program may have written any bytes into it."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    limits.check_lines(text, path)
    return as_plain_text(text)


def app_name(path: Path, otherwise: str = "") -> str:
    """The file's name, unless that is one such as perf.txt, which other apps' files have too."""
    return (otherwise or path.parent.name or path.stem) if _GENERIC_NAME.fullmatch(path.stem) else path.stem


def with_bursts(run: Run, bursts: Sequence[Burst], path: Path) -> Run:
    """Give a run its bursts, regions and counters. What cannot be true is left out, and counted."""
    if not all(0 <= burst.seconds < _LONGEST_SECONDS and 0 <= burst.calls < np.inf for burst in bursts):
        raise InputError(f"{path.name} is damaged: it holds a time or a call count that cannot be true.")
    kept = [burst for burst in bursts if burst.seconds > 0]
    if not kept:
        raise InputError(f"{path.name} holds no measured time.")
    if len(kept) < len(bursts):
        run.quality.dropped["no time"] = len(bursts) - len(kept)
    names = list(dict.fromkeys(name for burst in kept for name in burst.counters))
    limits.check(len(names), limits.MAX_COUNTERS, path, "counters")
    limits.check(len(names) * len(kept), limits.MAX_TABLE_CELLS, path, "counter values")
    counters = np.array([[burst.counters.get(name, np.nan) for name in names] for burst in kept])
    # Top-down shares are differences of counts, and can come out a little below zero.
    is_impossible = (counters >= _LARGEST_COUNT) | (counters <= -1)
    run.quality.impossible_values += int(is_impossible.sum())
    counters[is_impossible] = np.nan
    is_present = ~np.isnan(counters).all(axis=0)
    run.counters = [name for name, present in zip(names, is_present, strict=True) if present]
    regions: dict[str, int] = {}
    columns = {
        "thread": np.array([burst.thread for burst in kept], np.int32),
        "start": np.array([burst.start for burst in kept]),
        "seconds": np.array([burst.seconds for burst in kept]),
        "calls": np.array([burst.calls or 1.0 for burst in kept]),
        "region": np.array([regions.setdefault(burst.region, len(regions)) for burst in kept], np.int32),
    }
    run.regions = list(regions)
    run.chunks = [Chunk("bursts", columns, counters[:, is_present])]
    return run
