"""What a study says of its traces: how two of them pair, and the phases and timeline of one."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from perfcore.errors import MappingError, NotEnoughDataError, PerfcoreError
from perfcore.study.sequences import COUNTERS
from perfcore.study.timing import Timing

if TYPE_CHECKING:
    from perfcore.bursts.mapping import Couples, Mapping, Match
    from perfcore.bursts.phases import Phases
    from perfcore.bursts.sequence import Bursts, Window
    from perfcore.bursts.timeline import Efficiency, Timeline

_WELL_MATCHED = 0.9
_BURSTS_A_BATCH = 3_000_000
_KIND_WORDS = {
    "trace": "a trace",
    "operators": "GPU operators",
    "intervals": "timed intervals",
    "regions": "a profile",
}


class Tracing(Timing):
    def map_runs(self, reference_id: int, target_id: int) -> Mapping:
        """Pair the bursts of two runs. Raises MappingError if they are not the same computation."""
        from perfcore.bursts.mapping import Mapping, conclude

        ours, theirs = self._record(reference_id), self._record(target_id)

        def mapped() -> dict[str, Any]:
            try:
                match = self._match(ours, theirs)
                return vars(conclude(match, ours["compute_seconds"], theirs["compute_seconds"]))
            except MappingError as reason:
                return {"refusal": str(reason)}

        result = self.remember("mapping", None, mapped, runs=[reference_id, target_id])
        if "refusal" in result:
            raise MappingError(
                f"{ours['app']!r} on {ours['platform']!r} and {theirs['app']!r} on {theirs['platform']!r} "
                f"are not the same computation: {result['refusal']}."
            )
        return Mapping(**result)

    def _match(self, ours: dict[str, Any], theirs: dict[str, Any]) -> Match:
        from perfcore.bursts import mapping, tracking, unordered

        ids = ours["id"], theirs["id"]
        if ours["kind"] != theirs["kind"]:
            raise MappingError(
                f"one is {_KIND_WORDS[ours['kind']]} and the other {_KIND_WORDS[theirs['kind']]}"
            )
        if ours["kind"] in ("operators", "regions"):
            return unordered.match_names(self.groups(ids[0]), self.groups(ids[1]))
        if ours["kind"] == "intervals":
            return unordered.match_intervals(self._read(ids[0], COUNTERS), self._read(ids[1], COUNTERS))
        if ours["ranks"] != theirs["ranks"] or ours["threads"] != theirs["threads"]:
            unit = "ranks" if ours["ranks"] != theirs["ranks"] else "threads"
            reason = f"the runs have {ours[unit]} and {theirs[unit]} {unit}"
        else:
            with self.store.reading():
                sizes = [self.messages(run_id, ["bytes"])["bytes"].to_numpy() for run_id in ids]
            mapping.check_messages(*sizes)
            if ours["threads"] <= ours["ranks"]:
                return mapping.match_traces(self._couples(ours, theirs))
            # Threads that take work as they become free do not repeat themselves from run to run.
            with suppress(MappingError):
                match = mapping.match_traces(self._couples(ours, theirs))
                found = mapping.conclude(match, ours["compute_seconds"], theirs["compute_seconds"])
                if max(found.matched_share, found.target_share) >= _WELL_MATCHED:
                    return match
            reason = "the threads shared out the work differently"
        return tracking.track_phases(self._read(ids[0], COUNTERS), self._read(ids[1], COUNTERS), reason)

    def _couples(self, ours: dict[str, Any], theirs: dict[str, Any]) -> Iterator[Couples]:
        batches = min(math.ceil(max(ours["bursts"], theirs["bursts"]) / _BURSTS_A_BATCH), ours["threads"])
        parts: list[Sequence[Any]] = [[None], [None]]
        if batches > 1:
            present = [
                np.unique(self.bursts(run["id"], columns=["thread"])["thread"]) for run in (ours, theirs)
            ]
            parts = [
                [part.tolist() for part in np.array_split(self._by_rank(run["id"], threads), batches)]
                for run, threads in zip((ours, theirs), present, strict=True)
            ]
        for threads in zip(*parts, strict=True):
            with self.store.reading():
                reference, target = (
                    self._read(run["id"], ["instructions"], own)
                    for run, own in zip((ours, theirs), threads, strict=True)
                )
            orders = self._by_rank(ours["id"], reference.threads), self._by_rank(theirs["id"], target.threads)
            yield reference, target, list(zip(*orders, strict=False))

    def _by_rank(self, run_id: int, threads: Collection[int]) -> list[int]:
        ranks = self.run(run_id).thread_ranks
        return sorted(
            map(int, threads), key=lambda thread: (ranks[thread] if thread < len(ranks) else 0, thread)
        )

    def matched_timelines(
        self, reference_id: int, target_id: int, highlight: Collection[int] | None = None
    ) -> tuple[Timeline, Timeline]:
        """Both runs over the longer one's time. The target's bursts take the phases of their partners."""
        from perfcore.bursts.timeline import draw

        partners = self.map_runs(reference_id, target_id).partners["group"]
        phase = self.phases(reference_id).groups["phase"]
        runs = self._timed(reference_id), self._timed(target_id)
        window = (0.0, max(run.wall_seconds for run in runs))
        ours, theirs = (
            draw(
                run,
                phase.reindex(groups, fill_value=-1).to_numpy(np.int32)[run.group],
                window,
                list(run.threads),
                None if highlight is None else np.isin(groups, list(highlight)),
            )
            for run, groups in zip(
                runs, (runs[0].groups, partners.reindex(runs[1].groups, fill_value=-1)), strict=True
            )
        )
        return ours, theirs

    def phases(self, run_id: int) -> Phases:
        """Clusters of similar bursts, with the SPMD score."""
        from perfcore.bursts.phases import Phases, describe

        def described() -> dict[str, Any]:
            return vars(describe(*self._labelled(run_id)))

        return Phases(**self.remember("phases", None, described, runs=[run_id]))

    def timeline(
        self,
        run_id: int,
        window: Window | None = None,
        highlight: Collection[int] | None = None,
        threads: tuple[int, int] | None = None,
    ) -> Timeline:
        """Threads by time, coloured by phase. `highlight` is groups; `threads` the first and the last."""
        from perfcore.bursts.timeline import draw

        self._check_timeline(run_id, window)
        bursts, labels = self._labelled(run_id)
        shown = [thread for thread in bursts.threads if threads is None or threads[0] <= thread <= threads[1]]
        lit = None if highlight is None else np.isin(bursts.groups, list(highlight))
        return draw(bursts, labels.phase, window or (0.0, bursts.wall_seconds), shown, lit)

    def efficiency(self, run_id: int, window: Window | None = None) -> Efficiency:
        """Parallel efficiency, load balance and communication efficiency, as POP defines them."""
        from perfcore.bursts.timeline import efficiency

        if window is not None:
            self._check_timeline(run_id, window)
        return efficiency(self._sequence(run_id), window)

    def _timed(self, run_id: int) -> Bursts:
        self._check_timeline(run_id, None)
        return self._sequence(run_id)

    def _check_timeline(self, run_id: int, window: Window | None) -> None:
        record = self._record(run_id)
        if record["kind"] == "regions":
            raise NotEnoughDataError(
                f"{record['app']!r} on {record['platform']!r} is a profile: a timeline needs a trace."
            )
        if window is not None and not -math.inf < window[0] < window[1] < math.inf:
            raise PerfcoreError(
                f"A window must end after it starts, not run from {window[0]} to {window[1]} s."
            )
