"""The calling thread's hardware counters, through Linux's perf events. They need no root and no perf tool."""

import ctypes
import os
import platform
import struct
import sys
from collections.abc import Mapping
from typing import Literal, Self

import numpy as np

Counts = Literal["auto", "hardware", "simulated", "none"]
"""Where a measurement takes its counts from."""

_HARDWARE, _CACHE = 0, 3
EVENTS = {
    "instructions": (_HARDWARE, 1),
    "cycles": (_HARDWARE, 0),
    "branch-misses": (_HARDWARE, 5),
    "cache-misses": (_HARDWARE, 3),
    "L1-dcache-load-misses": (_CACHE, 1 << 16),
    "branches": (_HARDWARE, 4),
    "L1-dcache-loads": (_CACHE, 0),
    "cache-references": (_HARDWARE, 2),
}
"""perf's names for the kernel's generic events, the most telling first."""

ABSENT = "This machine gives no access to hardware counters"

_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241, "riscv64": 241, "ppc64le": 319}
_WITH_TIMES, _USER_ONLY, _CLOSE_ON_EXEC = 0b11, 0b1100000, 8


class Counters:
    """Those of `events` that this machine lets the thread count. Open and read them on that thread."""

    def __init__(self, events: Mapping[str, tuple[int, int]]) -> None:
        opened = {name: _open(*event) for name, event in events.items()}
        self._files = {name: file for name, file in opened.items() if file >= 0}
        self.names = list(self._files)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for file in self._files.values():
            os.close(file)

    def read(self) -> np.ndarray:
        """For each event: its count, and the nanoseconds for which it was enabled and was counting."""
        return np.array([struct.unpack("3Q", os.read(file, 24)) for file in self._files.values()], float)


def totals(change: np.ndarray) -> np.ndarray:
    """Counts from a difference of readings. Events take turns when there are more of them than counters."""
    count, enabled, running = change.reshape(-1, 3).T
    return count * enabled / np.where(running > 0, running, np.nan)


def available() -> list[str]:
    """The events that really count here. Some virtual machines accept them and then report zero."""
    with Counters({"instructions": EVENTS["instructions"]}) as counters:
        sum(range(1000))
        if not counters.names or not counters.read()[0, 0]:
            return []
    with Counters(EVENTS) as counters:
        return counters.names


def _open(kind: int, config: int) -> int:
    call = _PERF_EVENT_OPEN.get(platform.machine())
    if sys.platform != "linux" or call is None:
        return -1
    attributes = struct.pack("IIQQQQQ16x", kind, 64, config, 0, 0, _WITH_TIMES, _USER_ONLY)
    this_thread, any_cpu, no_group, flags = map(ctypes.c_long, (0, -1, -1, _CLOSE_ON_EXEC))
    return ctypes.CDLL(None).syscall(
        ctypes.c_long(call),
        ctypes.create_string_buffer(attributes, 64),
        this_thread,
        any_cpu,
        no_group,
        flags,
    )
