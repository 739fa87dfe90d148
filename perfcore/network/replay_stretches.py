"""A stored trace as scripts to replay, a bounded stretch at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from perfcore.network.replay import Stretch
from perfcore.network.replay_script import Role, calls_with, role_of, write_script
from perfcore.progress import Progress, silent
from perfcore.runs import TABLES, Run
from perfcore.store import stretches as stored
from perfcore.store.database import Store

STRETCH_CALLS = 750_000
"""What is replayed in one piece; it takes about 300 MB."""
SAMPLE_CALLS = 280_000
"""What a sample holds, so that a slider can answer at once."""
_SAMPLED_STRETCHES = 7
_LEAST_CALLS_A_THREAD = 200
_COLUMNS = {
    "bursts": ("thread", "start", "seconds", "group"),
    "calls": tuple(TABLES["calls"]),
    "messages": tuple(name for name in TABLES["messages"] if name != "tag"),
}


@dataclass(frozen=True)
class StoredTrace:
    store: Store
    run_id: int
    run: Run
    calls: int
    obstacle: str | None
    """Why the run cannot be replayed, if it cannot."""
    cut: bool
    """Ranks hold unequal numbers of collectives, so that these cannot be joined by counting."""

    @classmethod
    def open(cls, store: Store, run_id: int, run: Run) -> "StoredTrace":
        if run.kind != "trace":
            return cls(store, run_id, run, 0, "it is not a trace of MPI calls", False)
        counts = stored.call_counts(store, run_id)
        roles = {role_of(run.call_names[name]) for name in counts["name"].unique()} - {Role.NOT_MPI}
        obstacle = None
        if not roles:
            obstacle = "its trace has no MPI calls"
        elif max(run.thread_ranks) and Role.RECEIVE in roles and not stored.has_messages(store, run_id):
            obstacle = "its trace records receives but not their messages"
        uneven = _collective_counts(run, counts).groupby("communicator").nunique().gt(1).any()
        cut = bool(uneven or run.details.get("cut"))
        return cls(store, run_id, run, int(counts["count"].sum()), obstacle, cut)

    def stretches(self, progress: Progress = silent) -> Iterator[Stretch]:
        """All of the trace."""
        spans = self._spans(STRETCH_CALLS)
        for index, (low, high) in enumerate(spans):
            progress(index / len(spans), "Replaying")
            yield self._stretch(low, high)

    def sample(self) -> list[Stretch]:
        """All of a short trace. Of a long one, stretches spread evenly over its time and its calls."""
        if self.calls <= STRETCH_CALLS:
            return list(self.stretches())
        enough = _LEAST_CALLS_A_THREAD * len(self.run.thread_ranks)
        spans = self._spans(min(max(SAMPLE_CALLS // _SAMPLED_STRETCHES, enough), STRETCH_CALLS))
        lengths = np.diff(np.clip(spans, 0, self.run.wall_seconds)).ravel()
        shares = (lengths / lengths.sum() + 1 / len(spans)) / 2
        # The start, the end and any long stretch are unlike the others, and stand only for themselves.
        apart = shares >= 1 / _SAMPLED_STRETCHES
        apart[[0, -1]] = True
        weights = apart.astype(float)
        if (rest := np.flatnonzero(~apart)).size:
            count = max(1, _SAMPLED_STRETCHES - int(apart.sum()))
            places = (np.arange(count) + 0.5) / count * shares[rest].sum()
            drawn = rest[np.searchsorted(np.cumsum(shares[rest]), places)]
            weights[drawn] = 1 / shares[drawn]
            weights[rest] *= lengths[rest].sum() / (weights[rest] @ lengths[rest])
        return [
            Stretch(self._stretch(*spans[index]).script, float(weights[index]), follows=False)
            for index in np.flatnonzero(weights)
        ]

    def _spans(self, calls_each: int) -> list[tuple[float, float]]:
        count = math.ceil(self.calls / calls_each)
        inner = stored.boundaries(self.store, self.run_id, self.calls, count).tolist() if count > 1 else []
        return list(pairwise([-math.inf, *inner, math.inf]))

    def _stretch(self, low: float, high: float) -> Stretch:
        with self.store.reading():
            bursts, calls, messages = (
                stored.rows_between(self.store, table, self.run_id, columns, low, high)
                for table, columns in _COLUMNS.items()
            )
            earlier = None
            if not self.cut:
                names = calls_with(self.run, Role.COLLECTIVE, Role.START_COLLECTIVE)
                earlier = _collective_counts(
                    self.run, stored.calls_before(self.store, self.run_id, low, names)
                )
        return Stretch(write_script(self.run, bursts, calls, messages, earlier))


def _collective_counts(run: Run, counts: pd.DataFrame) -> pd.Series:
    """By communicator and rank."""
    counts = counts[counts["name"].isin(calls_with(run, Role.COLLECTIVE, Role.START_COLLECTIVE))]
    counts = counts.assign(rank=np.asarray(run.thread_ranks)[counts["thread"].to_numpy(int)])
    return counts.groupby(["communicator", "rank"])["count"].sum()
