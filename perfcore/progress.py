"""How long work reports on itself: the caller passes a function in."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Called with the share done, from 0 to 1, and what is happening now."""


def silent(share: float, activity: str) -> None:
    """The default: report nothing."""


def part_of(progress: Progress, index: int, count: int) -> Progress:
    """Progress for step `index` of `count` equal steps."""
    return lambda share, activity: progress((index + share) / count, activity)
