"""Puts each thread's Paraver records in time order, looking a few blocks ahead."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from perfcore.errors import InputError
from perfcore.readers.paraver_lines import Records
from perfcore.readers.trace_compiled import compiled

BLOCKS_AHEAD = 8
_MOST_FIELDS_HELD = 50_000_000
_NEVER = np.iinfo(np.int64).max


@compiled
def _first_late(records: Records, earliest: np.ndarray, latest: np.ndarray) -> int:
    """The first record that is earlier than its thread's `latest`, or -1. Both bounds follow the records."""
    late = -1
    for index in range(len(records.times)):
        thread, time = records.threads[index], records.times[index]
        earliest[thread] = min(earliest[thread], time)
        if time >= latest[thread]:
            latest[thread] = time
        elif late < 0:
            late = index
    return late


def _take(records: Records, chosen: np.ndarray) -> Records:
    """Without the messages, which need no order."""
    sizes = np.diff(records.bounds)[chosen]
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    places = np.repeat(records.bounds[chosen] - bounds[:-1], sizes) + np.arange(bounds[-1])
    lines, threads, times = records.lines[chosen], records.threads[chosen], records.times[chosen]
    return Records(records.fields[places], bounds, lines, threads, times, records.messages[:0])


def _join(first: Records, second: Records) -> Records:
    shifted = second._replace(bounds=second.bounds[1:] + len(first.fields))
    return Records(*(np.concatenate(pair) for pair in zip(first, shifted, strict=True)))


class _Extent(NamedTuple):
    """Each thread's first and last time in some records, and whether all are in order."""

    earliest: np.ndarray
    latest: np.ndarray
    is_ordered: bool


def _extent(records: Records, thread_count: int) -> _Extent:
    earliest, latest = np.full(thread_count, _NEVER), np.zeros(thread_count, np.int64)
    return _Extent(earliest, latest, _first_late(records, earliest, latest) < 0)


def _with_horizons(
    blocks: Iterable[Records], thread_count: int
) -> Iterator[tuple[Records, _Extent, np.ndarray]]:
    """Each block, with the earliest time of each thread in the blocks that follow closely."""
    ahead: deque[tuple[Records, _Extent]] = deque()

    def oldest() -> tuple[Records, _Extent, np.ndarray]:
        block, extent = ahead.popleft()
        following = (later.earliest for _, later in ahead)
        return block, extent, reduce(np.minimum, following, np.full(thread_count, _NEVER))

    for block in blocks:
        ahead.append((block, _extent(block, thread_count)))
        if len(ahead) > BLOCKS_AHEAD:
            yield oldest()
    while ahead:
        yield oldest()


def in_time_order(blocks: Iterable[Records], thread_count: int, name: str) -> Iterator[Records]:
    """Records of one time keep the file's order. Blocks that are in order pass through untouched."""
    released = np.zeros(thread_count, np.int64)
    held: Records | None = None
    for block, extent, horizon in _with_horizons(blocks, thread_count):
        late = (
            block.lines[block.times < released[block.threads]] if (extent.earliest < released).any() else []
        )
        if len(late) or (held and len(held.fields) > _MOST_FIELDS_HELD):
            line = late[0] if len(late) else held and held.lines.max()
            raise InputError(f"Line {line:,} of {name} is too far out of time order; sort the records first.")
        if held or not extent.is_ordered or (extent.latest > horizon).any():
            messages, block = block.messages, _join(held, block) if held else block
            order = np.argsort(block.times, kind="stable")
            ready = (block.times <= horizon[block.threads])[order]
            held = None if ready.all() else _take(block, order[~ready])
            block = _take(block, order[ready])._replace(messages=messages)
            extent = _extent(block, thread_count)
        released = np.maximum(released, extent.latest)
        yield block
