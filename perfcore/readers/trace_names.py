"""How every trace reader names a burst's region, so that two runs' sequences of names can be aligned."""

import re
from collections.abc import Callable, Sequence

import numpy as np


def call_at(call: str, sites: Sequence[str]) -> str:
    """A call with its call stack, innermost first."""
    return f"{call} @ {' < '.join(sites)}" if sites else call


def between(before: str, after: str) -> str:
    """The region of a burst between two calls; an empty name is the edge of the trace."""
    return f"{before or 'start'} -> {after or 'end'}"


def without_sites(region: str) -> str:
    """Only the two calls: what runs still share when one has no call sites, or other line numbers."""
    return " -> ".join(re.split(" @ | in ", side)[0] for side in region.split(" -> ", 1))


class NameList:
    """Numbers the names in a list that a Run holds. Different ids that have one name get one number."""

    def __init__(self, names: list[str], name_of: Callable[[int], str]) -> None:
        self._names = names
        self._name_of = name_of
        self._numbers: dict[str, int] = {}
        self._by_id = np.empty(0, np.int32)

    def numbers(self, ids: np.ndarray) -> np.ndarray:
        """The number of each id's name. Ids are small and not negative."""
        missing = int(ids.max(initial=0)) + 1 - len(self._by_id)
        if missing > 0:
            self._by_id = np.pad(self._by_id, (0, missing), constant_values=-1)
        for new in np.flatnonzero(np.bincount(ids[self._by_id[ids] < 0])):
            name = self._name_of(int(new))
            self._by_id[new] = self._numbers.setdefault(name, len(self._names))
            if len(self._numbers) > len(self._names):
                self._names.append(name)
        return self._by_id[ids]
