"""Puts each thread's Paraver records in time order, looking a few blocks ahead."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
from numba import njit

from perfcore.errors import InputError
from perfcore.readers.paraver_lines import Records

BLOCKS_AHEAD = 4
_MOST_FIELDS_HELD = 50_000_000
_NEVER = np.iinfo(np.int64).max


@njit(cache=True, nogil=True)
def _first_late(threads: np.ndarray, times: np.ndarray, latest: np.ndarray) -> int:
    """The first record that is earlier than its thread's `latest`, which follows along; or -1."""
    late = -1
    for index in range(len(times)):
        if times[index] >= latest[threads[index]]:
            latest[threads[index]] = times[index]
        elif late < 0:
            late = index
    return late


def _take(records: Records, chosen: np.ndarray) -> Records:
    sizes = np.diff(records.bounds)[chosen]
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    places = np.repeat(records.bounds[chosen] - bounds[:-1], sizes) + np.arange(bounds[-1])
    return Records(records.fields[places], bounds, *(column[chosen] for column in records[2:]))


def _join(first: Records, second: Records) -> Records:
    shifted = second._replace(bounds=second.bounds[1:] + len(first.fields))
    return Records(*(np.concatenate(pair) for pair in zip(first, shifted, strict=True)))


def _with_horizons(blocks: Iterable[Records], thread_count: int) -> Iterator[tuple[Records, np.ndarray]]:
    """Each block, with the earliest time of each thread in the blocks that follow closely."""
    ahead: deque[tuple[Records, np.ndarray]] = deque()

    def oldest() -> tuple[Records, np.ndarray]:
        block, _ = ahead.popleft()
        return block, np.minimum.reduce([np.full(thread_count, _NEVER), *(times for _, times in ahead)])

    for block in blocks:
        earliest = np.full(thread_count, _NEVER)
        np.minimum.at(earliest, block.threads, block.times)
        ahead.append((block, earliest))
        if len(ahead) > BLOCKS_AHEAD:
            yield oldest()
    while ahead:
        yield oldest()


def in_time_order(blocks: Iterable[Records], thread_count: int, name: str) -> Iterator[Records]:
    """Records of one time keep the file's order. Blocks that are in order pass through untouched."""
    released = np.zeros(thread_count, np.int64)
    held: Records | None = None
    for block, horizon in _with_horizons(blocks, thread_count):
        if held is not None:
            block, held = _join(held, block), None
        latest = released.copy()
        late = _first_late(block.threads, block.times, latest)
        if late >= 0 or (latest > horizon).any():
            order = np.argsort(block.times, kind="stable")
            ready = (block.times <= horizon[block.threads])[order]
            block, held = _take(block, order[ready]), _take(block, order[~ready])
            latest = released
            late = _first_late(block.threads, block.times, latest)
            if late >= 0 or len(held.fields) > _MOST_FIELDS_HELD:
                line = block.lines[late] if late >= 0 else held.lines.max()
                raise InputError(
                    f"Line {line:,} of {name} is too far out of time order; sort the records by time first."
                )
        released = latest
        if len(block.times):
            yield block
