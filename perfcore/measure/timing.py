"""Timing one kernel on some cores."""

import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from perfcore.measure.hardware_counters import Counters, totals
from perfcore.measure.kernels.inputs import Inputs, warm

_TRIAL_SECONDS = 0.002


@dataclass(frozen=True)
class Samples:
    """Successive bursts of one kernel, as one core saw them; on several, the mean core."""

    items: int
    seconds: np.ndarray
    checksum: float
    """Of the first burst on fresh inputs, which is the same on every machine."""
    counts: dict[str, float]
    """Of the mean burst."""

    @property
    def median(self) -> float:
        return float(np.median(self.seconds))


def sample(
    kernel: Any,
    make_inputs: Callable[[], Inputs],
    items: int | None,
    bursts: int,
    cpus: Sequence[int],
    events: Mapping[str, tuple[int, int]] | None = None,
) -> Samples:
    """Time bursts of `items` on all of `cpus` at once. Without `items`, a burst lasts some milliseconds."""
    # Threads take the interpreter's lock between bursts; longer bursts keep many from queueing for it.
    stretch = 1 + len(cpus) // 16
    together, lengths = threading.Barrier(len(cpus)), []

    def on_core(cpu: int) -> tuple[list[float], float, dict[str, float]]:
        _pin(cpu)
        inputs = make_inputs()  # on its own core, so that its memory is local
        lengths.append(items or _items_for_a_burst(kernel, inputs))
        together.wait()
        count = max(lengths)
        checksum = kernel(*inputs, 0, count)
        warm(inputs)
        with Counters(events or {}) as counters:
            together.wait()
            kernel(*inputs, count, count)
            seconds, change = [], np.zeros_like(counters.read())
            for burst in range(bursts):
                before = counters.read()
                seconds.append(
                    _time(kernel, inputs, count * (2 + burst * stretch), count * stretch) / stretch
                )
                change += counters.read() - before
            return (
                seconds,
                checksum,
                dict(zip(counters.names, totals(change) / bursts / stretch, strict=True)),
            )

    def guarded(cpu: int) -> tuple[list[float], float, dict[str, float]] | None:
        try:
            return on_core(cpu)
        except threading.BrokenBarrierError:  # another core failed, and its error is the one to show
            return None
        except BaseException:
            together.abort()
            raise

    with ThreadPoolExecutor(len(cpus)) as pool:
        seconds, checksums, counts = zip(*filter(None, pool.map(guarded, cpus)), strict=True)
    mean_counts = {name: float(np.mean([core.get(name, np.nan) for core in counts])) for name in counts[0]}
    return Samples(max(lengths), np.mean(seconds, axis=0), float(checksums[0]), mean_counts)


def _time(kernel: Any, inputs: Inputs, first: int, count: int) -> float:
    """The thread's own time, so that being set aside for another process does not count."""
    wall, own = time.perf_counter(), time.thread_time()
    kernel(*inputs, first, count)
    wall, own = time.perf_counter() - wall, time.thread_time() - own
    return min(own or wall, wall)  # some sandboxes' thread clocks tick too coarsely for a burst


def _pin(cpu: int) -> None:
    if hasattr(os, "sched_setaffinity"):
        with suppress(PermissionError):  # some containers forbid it
            os.sched_setaffinity(0, {cpu})


def _items_for_a_burst(kernel: Any, inputs: Inputs) -> int:
    kernel(*inputs, 0, 1)
    items = 1
    while _time(kernel, inputs, items, items) < _TRIAL_SECONDS:
        items *= 2
    return 2 * items
