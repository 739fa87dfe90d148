"""One run, held ready to be priced on any number of what-if machines."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from perfcore.errors import NotEnoughDataError
from perfcore.models.convolution import TYPICAL_CORES, Core, Profile, time_shares
from perfcore.network.parameters import IDEAL, UNKNOWN, Network
from perfcore.network.replay import Replay, Stretch, network_seen, placement, replay
from perfcore.network.replay_stretches import STRETCH_CALLS, StoredTrace
from perfcore.progress import Progress, silent
from perfcore.store import measurements
from perfcore.study.whatif_machine import FACTORS, WhatIfMachine
from perfcore.wording import duration, percent

if TYPE_CHECKING:
    from perfcore.study.replaying import Replaying

_NOTABLE_SHARE = 0.02


@dataclass(frozen=True)
class Estimate:
    """A run on a what-if machine."""

    time: Replay
    ratios: pd.Series
    """By group."""
    parts: pd.Series
    """The mean rank's computation in seconds, by convolution's parts; empty without counters."""


class Workload:
    def __init__(self, study: Replaying, run_id: int, sampled: bool = False) -> None:
        """A long trace is read again for every replay, unless `sampled`: then a part stands for it."""
        self._study, self.run_id, self.run = study, run_id, study.run(run_id)
        self._record = study.run_records()[run_id]
        with study.store.reading():  # opening the file costs more than these queries
            self.trace = StoredTrace.open(study.store, run_id, self.run)
            self._measured_network = study.network(self.run.platform) or UNKNOWN
        self.is_sampled = sampled and self.trace.calls > STRETCH_CALLS
        self.ranks = max(self.run.thread_ranks) + 1
        self._cores: dict[tuple[str, int | None], Core] = {}
        self._threads_a_rank = max(1, self._record["threads"] // self.ranks)

    @property
    def measured_seconds(self) -> float:
        return self._record["wall_seconds"]

    @property
    def replayable(self) -> bool:
        return self.trace.obstacle is None

    @property
    def may_communicate(self) -> bool:
        """A profile does not say; a trace of one rank shows that it does not."""
        return self.run.kind != "trace" or self.ranks > 1

    @cached_property
    def groups(self) -> pd.DataFrame:
        return self._study.groups(self.run_id)

    @cached_property
    def group_seconds(self) -> pd.Series:
        return self.groups["seconds"] * self.groups["count"]

    @cached_property
    def profile(self) -> Profile:
        return Profile.of(self.groups, self.run.details.get("simulated_caches"))

    @cached_property
    def has_counters(self) -> bool:
        """Whether counters say how most of the time divides between the core, its caches and memory."""
        return bool(self.group_seconds[self.profile.informed].sum() > self.group_seconds.sum() / 2)

    def ranks_per_node(self, machine: WhatIfMachine) -> int | None:
        """As asked; else as many as another processor's nodes hold; else None, for as recorded."""
        if machine.ranks_per_node or machine.processor in (None, self.run.platform):
            return machine.ranks_per_node
        cores = self._study.cores(machine.processor or "")
        return max(1, cores // self._threads_a_rank) if cores else None

    def crowding(self, ranks_per_node: int | None = None) -> np.ndarray:
        """The ranks on each node."""
        return np.bincount(placement(self.run, ranks_per_node))

    def for_all_groups(self, ratios: pd.Series) -> pd.Series:
        """Groups without a ratio take the others' mean, weighted by time."""
        ratios = ratios.reindex(self.groups.index)
        weights = self.group_seconds[ratios.notna()]
        return ratios.fillna(weights @ ratios.dropna() / weights.sum() if weights.sum() else 1.0)

    @cached_property
    def as_measured(self) -> Estimate:
        return self.estimate(WhatIfMachine())

    def ratios(self, machine: WhatIfMachine) -> pd.Series:
        return self._shares(machine)[0].sum(axis=1)

    def estimate(self, machine: WhatIfMachine, progress: Progress = silent) -> Estimate:
        shares, notes = self._shares(machine)
        ratios = shares.sum(axis=1)
        time = self.time(machine, ratios, progress)
        parts = self.group_seconds @ shares
        parts *= (time.computation - time.unchanged) / (parts.sum() or 1)
        time = replace(time, notes=(*notes, *time.notes))
        return Estimate(time, ratios, parts if self.has_counters else parts.iloc[:0])

    def time(self, machine: WhatIfMachine, ratios: pd.Series, progress: Progress = silent) -> Replay:
        """With these ratios, on the machine's network. What a replay on the run's own machine leaves
        unexplained stays as it is, so that an unchanged machine takes the measured time."""
        if not self.replayable:
            return self._without_replay(machine, ratios)
        network, per_node = self._network(machine), self.ranks_per_node(machine)
        scaled = Network(
            *(link.scaled(machine.latency, machine.network_bandwidth) for link in network.links())
        )
        time = replay(self.run, self._stretches(progress), scaled, ratios, per_node)
        notes = list(time.notes)
        if not network.covers(len(self.crowding(per_node))):
            notes.append("The network is a typical one, since no ping-pong of this one has been imported.")
        elif network == self._own_network != self._measured_network:
            notes.append("The network is judged from the trace's own messages; a ping-pong would be better.")
        if self.is_sampled:
            notes.append("The trace is long, so stretches spread over it stand for the whole.")
        # With its own network unknown, the unexplained time may be that network's.
        if not machine.ideal_network and (
            not machine.replaces_network(self.run.platform) or self._own_network.covers(len(self.crowding()))
        ):
            time = _anchored(time, self._at_home.seconds, self.measured_seconds)
            if (
                missed := self.measured_seconds - self._at_home.seconds
            ) > _NOTABLE_SHARE * self.measured_seconds:
                share = percent(missed / self.measured_seconds)
                notes.append(
                    f"Replay does not explain {duration(missed)} ({share}) of the run; that stays as it is."
                )
        return replace(time, notes=tuple(notes))

    def upgrades(self, machine: WhatIfMachine) -> pd.DataFrame:
        """The time with each figure made twice as good and half as good, the best upgrade first."""
        names = ["core_speed", "memory_bandwidth", "cache_size"] if self.has_counters else ["cpu_speed"]
        if self.replayable and self.ranks > 1 and not machine.ideal_network:
            names += ["latency", "network_bandwidth"]
        rows = []
        for name in names:
            factors = (0.5, 2) if name == "latency" else (2, 0.5)
            better, worse = (self.estimate(machine.times(name, factor)).time.seconds for factor in factors)
            rows.append({"figure": FACTORS[name], "better": better, "worse": worse})
        return pd.DataFrame(rows).sort_values("better", ignore_index=True)

    def _shares(self, machine: WhatIfMachine) -> tuple[pd.DataFrame, list[str]]:
        """Each group's ratio, divided among convolution's parts."""
        own, processor = self.run.platform, machine.processor or self.run.platform
        reference = self._core(own, None)
        usual = self.ranks_per_node(replace(machine, ranks_per_node=None))
        # Without counters there is no telling what a less crowded node gives.
        per_node = self.ranks_per_node(machine) if self.has_counters else usual
        target = self._core(processor, per_node).completed(reference.completed())
        upgraded = target.upgraded(machine.core_speed, machine.memory_bandwidth, machine.cache_size)
        shares = time_shares(self.profile, reference, upgraded) / machine.cpu_speed
        notes = []
        learned = None if processor == own else self._study.learned_ratios(self.run_id, processor)
        if learned is not None:
            # Convolution then only divides the time and prices the changes.
            plain = time_shares(self.profile, reference, self._core(processor, usual)).sum(axis=1)
            shares = shares.mul(self.for_all_groups(learned) / plain, axis=0)
        elif processor != own and self._study.signature(processor) is None:
            raise NotEnoughDataError(
                f"Nothing is known of the processor of {processor!r}: import its signature or runs on it."
            )
        elif processor != own:
            notes.append(
                f"The ratios of {processor} come from its signature alone, which is weaker evidence."
            )
        if (machine.core_speed, machine.memory_bandwidth, machine.cache_size) != (1, 1, 1) or notes:
            if not self.has_counters:
                notes.append("The run has no cache counters, so its use of memory is a typical program's.")
            elif self._study.signature(own) is None:
                notes.append(f"{own} has no signature, so its caches and memory are a typical server's.")
        return shares, notes

    def _core(self, platform: str, ranks_per_node: int | None) -> Core:
        if (platform, ranks_per_node) not in self._cores:
            self._cores[platform, ranks_per_node] = self._find_core(platform, ranks_per_node)
        return self._cores[platform, ranks_per_node]

    def _find_core(self, platform: str, ranks_per_node: int | None) -> Core:
        active = int(self.crowding(ranks_per_node).max()) * self._threads_a_rank
        if signature := self._study.signature(platform):
            return Core.of(signature, active)
        recorded = int(self.crowding().max()) * self._threads_a_rank
        cores = self._study.cores(platform) or max(recorded, TYPICAL_CORES)
        counted = self.profile.clock_ghz if platform == self.run.platform else None
        return Core.typical(counted or self._study.clock_ghz(platform), cores, active)

    def _network(self, machine: WhatIfMachine) -> Network:
        if machine.ideal_network:
            return IDEAL
        other = None if machine.network == self.run.platform else machine.network
        if (base := self._study.network(other) if other else self._own_network) is None:
            raise NotEnoughDataError(
                f"The network of {machine.network!r} is unknown: import its calibration or a ping-pong."
            )
        return Network(machine.within_node or base.within, machine.between_nodes or base.between)

    @cached_property
    def _own_network(self) -> Network:
        """Measured; else as the trace shows it, if that explains the run better than a typical one."""
        measured = self._measured_network
        if measured.covers(len(self.crowding())):
            return measured
        seen = network_seen(self.run, [stretch.script for stretch in self._held])
        guessed = Network(measured.within or seen.within, measured.between or seen.between)
        if guessed == measured:
            return measured
        return min(
            (measured, guessed),
            key=lambda one: abs(replay(self.run, self._held, one).seconds - self.measured_seconds),
        )

    @cached_property
    def _at_home(self) -> Replay:
        return replay(self.run, self._stretches(silent), self._own_network)

    @cached_property
    def _held(self) -> list[Stretch]:
        return self.trace.sample()

    def _stretches(self, progress: Progress) -> Iterable[Stretch]:
        fits = self.is_sampled or self.trace.calls <= STRETCH_CALLS
        return self._held if fits else self.trace.stretches(progress)

    @property
    def unmatched_share(self) -> float:
        """Of the ranks' time, what is in sends and receives that replay cannot follow."""
        seconds = sum(stretch.weight * stretch.script.unmatched_seconds for stretch in self._held)
        return seconds / self.ranks / self.measured_seconds

    @cached_property
    def _busy_seconds(self) -> float:
        totals = measurements.thread_totals(self._study.store, [self.run_id])
        return min(float(totals.groupby("thread")["seconds"].sum().max()), self.measured_seconds)

    def _without_replay(self, machine: WhatIfMachine, ratios: pd.Series) -> Replay:
        ratio = self.group_seconds @ ratios / self.group_seconds.sum()
        carried = self.measured_seconds - self._busy_seconds
        seconds = float(self._busy_seconds * ratio + carried)
        ignored = machine.changes_network(self.run.platform)
        notes = (f"The network plays no part in this run, as {self.trace.obstacle}.",) if ignored else ()
        return Replay(seconds, seconds, 0.0, 0.0, carried, notes)


def recent(key: Hashable, make: Callable[[], Workload]) -> Workload:
    """Keep only the latest few, since each may hold tens of megabytes of a trace."""
    if not (holder := _holder(key)):
        holder.append(make())
    return holder[0]


@lru_cache(maxsize=4)
def _holder(key: Hashable) -> list[Workload]:
    return []


def _anchored(time: Replay, replayed: float, measured: float) -> Replay:
    """Add what the replay at home left out, or take off in proportion what it had too much."""
    if (missed := measured - replayed) >= 0:
        return replace(
            time,
            seconds=time.seconds + missed,
            computation=time.computation + missed,
            unchanged=time.unchanged + missed,
        )
    parts = (time.seconds, time.computation, time.waiting, time.transfer, time.unchanged)
    seconds, computation, waiting, transfer, unchanged = (part * measured / replayed for part in parts)
    return Replay(seconds, computation, waiting, transfer, unchanged, time.notes)
