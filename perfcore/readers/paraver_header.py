"""The first line of a Paraver trace: its time unit, and which threads run where."""

import re
from dataclasses import dataclass

import numpy as np

from perfcore import limits
from perfcore.errors import InputError

_HEADER = re.compile(
    r"#(?i:Paraver)\s*\([^)]*\):(?P<duration>\d{1,18})(?:_(?P<unit>ns|us|ms))?"
    r":\d+(?:\([\d,]*\))?:(?P<count>\d{1,9}):(?P<applications>.*)"
)
_APPLICATION = re.compile(r"(\d{1,18})\(([^)]*)\)")
_TASK = re.compile(r"(\d{1,18}):(\d{1,9})")
_TICKS_PER_SECOND = {"ns": 10**9, "us": 10**6, None: 10**6, "ms": 10**3}


@dataclass(frozen=True)
class Header:
    """The tasks of all applications are numbered in one sequence as ranks, and so are their threads."""

    duration: int
    ticks_per_second: int
    first_ranks: np.ndarray
    """Of each application, and then the number of ranks."""
    first_threads: np.ndarray
    """Of each rank, and then the number of threads."""
    rank_nodes: list[int]

    @property
    def thread_ranks(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.rank_nodes)), np.diff(self.first_threads))


def parse_header(line: str, name: str) -> Header:
    """Read the header line of the trace called `name`."""
    unreadable = InputError(f"{name} does not start with a readable #Paraver header line.")
    match = _HEADER.match(line)
    if not match:
        raise unreadable
    declared = _APPLICATION.findall(match["applications"])
    applications = [_TASK.findall(tasks) for _, tasks in declared]
    sizes = [len(tasks) for tasks in applications]
    if len(sizes) != int(match["count"]) or sizes != [int(size) for size, _ in declared] or not any(sizes):
        raise unreadable
    threads = [int(count) for tasks in applications for count, _ in tasks]
    limits.check(max(len(threads), sum(threads)), limits.MAX_THREADS, name, "ranks or threads")
    return Header(
        duration=int(match["duration"]),
        ticks_per_second=_TICKS_PER_SECOND[match["unit"]],
        first_ranks=np.cumsum([0, *sizes]),
        first_threads=np.cumsum([0, *threads]),
        rank_nodes=[max(int(node) - 1, 0) for tasks in applications for _, node in tasks],
    )
