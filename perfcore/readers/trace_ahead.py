"""Lets a trace be read on one core while it is stored on another."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def read_ahead(items: Iterator[Item], count: int) -> Generator[Item]:
    """The same items and errors, made on another thread and at most `count` ahead. No item may be None."""
    pool = ThreadPoolExecutor(1)
    try:
        coming = deque(pool.submit(lambda: next(items, None)) for _ in range(count))
        while (item := coming.popleft().result()) is not None:
            coming.append(pool.submit(lambda: next(items, None)))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
