"""A run's bursts as arrays, held between calls while they are few enough.

The numerical modules load pandas, which importing a trace must not, so the study imports them where used.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from perfcore.study.core import Core

if TYPE_CHECKING:
    from perfcore.bursts.phases import Labels
    from perfcore.bursts.sequence import Bursts

COUNTERS = ("instructions", "cycles")
_COLUMNS = ("thread", "start", "seconds", "region", "group")
_MOST_HELD_BURSTS = 6_000_000


@lru_cache(maxsize=2)
def _held(revision: str, run_id: int) -> dict[str, Any]:
    """Room for the rows of the last two runs in use, so that zooming a timeline does not read them again."""
    return {}


class Sequences(Core):
    def _is_cut(self, run_id: int) -> bool:
        run = self.run(run_id)
        return run.partial or bool(run.details.get("cut"))

    def _read(self, run_id: int, counters: Sequence[str] = (), threads: list[int] | None = None) -> Bursts:
        from perfcore.bursts.sequence import Bursts

        with self.store.reading():  # one opening of the file for both
            run, rows = self.run(run_id), self.bursts(run_id, counters, _COLUMNS, threads)
        wall_seconds = self._record(run_id)["wall_seconds"]
        return Bursts.from_frame(rows, run.regions, wall_seconds, self._is_cut(run_id))

    def _room(self, run_id: int) -> dict[str, Any]:
        fits = self._record(run_id)["bursts"] <= _MOST_HELD_BURSTS
        return _held(self.data_revision, int(run_id)) if fits else {}

    def _sequence(self, run_id: int) -> Bursts:
        room = self._room(run_id)
        if "bursts" not in room:
            room["bursts"] = self._read(run_id)
        return room["bursts"]

    def _labelled(self, run_id: int) -> tuple[Bursts, Labels]:
        from perfcore.bursts.phases import label_bursts

        room = self._room(run_id)
        if "labels" not in room:
            bursts = self._read(run_id, COUNTERS)
            room["labels"] = bursts, label_bursts(bursts, self._record(run_id)["kind"])
            room["bursts"] = replace(bursts, instructions=None, cycles=None)
        return room["labels"]
