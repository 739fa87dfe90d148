"""Predictions from a machine's rates and network, for machines that a program has not run on."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from perfcore.errors import NotEnoughDataError, PerfcoreError
from perfcore.network.parameters import Network, ReplayError, fit_network
from perfcore.runs import Facts
from perfcore.study.machines import Machines
from perfcore.study.whatif_machine import DOCUMENT_KIND, DataSheet, WhatIfMachine

if TYPE_CHECKING:
    import pandas as pd

    from perfcore.network.replay import Replay
    from perfcore.study.workload import Workload

_DATA_SHEET = "data sheet"
_MOST_UNMATCHED_SHARE = 0.1
# Rules of thumb for half of a 90% interval, in log time; no held-out errors back them.
_SPREAD_WITH_COUNTS, _SPREAD_WITHOUT, _LEAST_SPREAD, _SPREAD_OF_A_CHANGE = 0.4, 0.7, 0.05, 0.25


class Replaying(Machines):
    def network(self, platform: str) -> Network | None:
        """Fitted to the platform's ping-pongs and bandwidth tests."""
        return self.keep(
            ("network", platform),
            lambda: fit_network(facts.body for facts in self.facts("messages", platform)),
        )

    def cores(self, platform: str) -> int | None:
        """Of one node."""
        cores = self._figure(platform, "cores")
        return None if cores is None else max(1, int(cores))

    def clock_ghz(self, platform: str) -> float | None:
        return self._figure(platform, "clock_ghz")

    def _figure(self, platform: str, name: str) -> float | None:
        def find() -> float | None:
            given = self.platforms()[name].get(platform, math.nan)
            return getattr(self.signature(platform), name, None) if math.isnan(given) else float(given)

        return self.keep(("figure", platform, name), find)

    def workload(self, run_id: int, sampled: bool = True) -> Workload:
        """A run held ready for many estimates."""
        from perfcore.study.workload import Workload, recent

        return recent(
            (self.data_revision, int(run_id), sampled), lambda: Workload(self, int(run_id), sampled)
        )

    def learned_ratios(self, run_id: int, target: str) -> pd.Series | None:
        """By group, from training runs on the target. A study that can learn overrides this."""
        return None

    def replay_run(self, run_id: int, target: str, ratios: pd.Series) -> Replay | None:
        """The run with these ratios by group on the target's network, or None if the trace or what is
        known of that network does not allow it. Groups without a ratio take the others' mean."""
        if self._record(run_id)["kind"] != "trace" or (network := self.network(target)) is None:
            return None
        workload, machine = self.workload(run_id), WhatIfMachine(processor=target, network=target)
        nodes = len(workload.crowding(workload.ranks_per_node(machine)))
        if (
            not (workload.replayable and network.covers(nodes))
            or workload.unmatched_share > _MOST_UNMATCHED_SHARE
        ):
            return None
        try:
            return workload.time(machine, workload.for_all_groups(ratios))
        except ReplayError:
            return None

    def convolved_ratios(
        self, groups: pd.DataFrame, reference: str, target: str, threads: int = 1
    ) -> pd.Series | None:
        """Each group's ratio by convolution. None without the target's signature or the groups' counters."""
        from perfcore.models.convolution import Core, Profile, convolve, time_shares

        if (signature := self.signature(target)) is None:
            return None
        # A simulator counts no cycles, and its caches are not the reference's.
        profile = Profile.of(groups, None if "cycles" in groups else self._simulated_caches(reference))
        if not profile.informed.any():
            return None
        there, clock = Core.of(signature, threads), profile.clock_ghz or self.clock_ghz(reference)
        if own := self.signature(reference):
            here = Core.of(own, threads)
        elif clock or not profile.counted.any():
            here = Core.typical(clock, self.cores(reference), threads)
        else:
            return convolve(profile, there).sum(axis=1, skipna=False) / groups["seconds"]
        return time_shares(profile, here, there).sum(axis=1).where(profile.informed)

    def _simulated_caches(self, platform: str) -> dict[str, float] | None:
        for run in self.run_records().values():
            if (run["platform"], run["counter_source"]) == (platform, "simulated"):
                return self.run(run["id"]).details.get("simulated_caches")
        return None

    def add_data_sheet(self, platform: str, sheet: DataSheet) -> None:
        """A platform known only on paper. Typing it again replaces its figures."""
        if not (platform := platform.strip()):
            raise PerfcoreError("A platform needs a name.")
        measured = any(facts.format != _DATA_SHEET for facts in self.facts("signature", platform))
        if measured or platform in self.documents(DOCUMENT_KIND):
            known = "has a measured signature" if measured else "is a what-if machine"
            raise PerfcoreError(f"{platform!r} {known} already: give the data sheet another name.")
        body = sheet.signature().to_body()
        sources = self.fact_sources()
        older = sources[(sources["platform"] == platform) & (sources["format"] == _DATA_SHEET)]
        with self.store.writing("data"):
            self.delete_facts(older["id"])
            self.add([Facts(_DATA_SHEET, "signature", platform, body)], "typed from a data sheet")

    def what_if_machines(self) -> dict[str, WhatIfMachine]:
        return {name: WhatIfMachine.from_body(body) for name, body in self.documents(DOCUMENT_KIND).items()}

    def save_what_if_machine(self, name: str, machine: WhatIfMachine, base: str) -> None:
        """Keep a machine to be ranked with the real ones. `base` gives what the machine does not name."""
        if not (name := name.strip()):
            raise PerfcoreError("A what-if machine needs a name.")
        if name not in self.documents(DOCUMENT_KIND) and name in self.platforms().index:
            raise PerfcoreError(f"{name!r} is a platform already: give the what-if machine another name.")
        machine = replace(machine, processor=machine.processor or base, network=machine.network or base)
        self.save_document(DOCUMENT_KIND, name, machine.to_body())

    def delete_what_if_machine(self, name: str) -> None:
        if name not in self.documents(DOCUMENT_KIND):
            raise PerfcoreError(f"The study has no what-if machine named {name!r}.")
        self.delete_document(DOCUMENT_KIND, name)

    def analytic_predictions(self, run_id: int) -> pd.DataFrame:
        """The run on each saved what-if machine, and on each platform with a signature but no runs.

        Columns: platform, seconds, low, high, computation, waiting, transfer and basis.
        """
        import pandas as pd

        own = self._record(run_id)["platform"]
        with_runs = {run["platform"] for run in self.run_records().values()}
        signed = dict.fromkeys(facts.platform for facts in self.facts("signature"))
        machines = {name: WhatIfMachine(name, name) for name in signed if name not in with_runs}
        saved = {name: machine for name, machine in self.what_if_machines().items() if name not in with_runs}
        rows = []
        for name, machine in (machines | saved).items():
            if self.network(machine.network or own) is None:
                machine = replace(machine, network=None)
            workload = self.workload(run_id)
            with suppress(NotEnoughDataError, ReplayError):  # such a machine says nothing about this run
                time = workload.estimate(machine).time
                spread = _LEAST_SPREAD + _SPREAD_OF_A_CHANGE * abs(
                    math.log(time.seconds / workload.measured_seconds)
                )
                if machine.processor != own:
                    known = workload.has_counters and self.signature(own)
                    spread = max(spread, _SPREAD_WITH_COUNTS if known else _SPREAD_WITHOUT)
                basis = (
                    f"what-if: {saved[name].describe()}"
                    if name in saved
                    else "convolution with its signature"
                )
                bounds = (time.seconds * math.exp(-spread), time.seconds * math.exp(spread))
                rows.append(
                    (name, time.seconds, *bounds, time.computation, time.waiting, time.transfer, basis)
                )
        columns = ["platform", "seconds", "low", "high", "computation", "waiting", "transfer", "basis"]
        return pd.DataFrame(rows, columns=columns)
