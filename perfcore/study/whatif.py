"""Questions about machines and sizes that a program has not run on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from perfcore.progress import Progress, silent
from perfcore.study.pairing import Pairing
from perfcore.study.whatif_machine import WhatIfMachine
from perfcore.text import listed

if TYPE_CHECKING:
    import pandas as pd

    from perfcore.study.scaling import Scaling
    from perfcore.study.workload import Estimate


class WhatIf(Pairing):
    def replay(
        self, run_id: int, machine: WhatIfMachine | None = None, progress: Progress = silent
    ) -> Estimate:
        """A whole run on a what-if machine: replayed if it is an MPI trace, else scaled burst by burst."""
        from perfcore.network.replay import ReplayError

        machine, record = machine or WhatIfMachine(), self._record(run_id)
        platforms = self.platforms().index
        for name in (machine.processor, machine.network):
            if name is not None and name not in platforms:
                raise ReplayError(
                    f"The study has no platform {name!r}; it has {listed(map(repr, platforms))}."
                )
        workload = self.workload(run_id, sampled=False)
        if (
            machine.changes_network(record["platform"])
            and not workload.replayable
            and workload.may_communicate
        ):
            raise ReplayError(
                f"{record['app']!r} cannot be replayed on another network: {workload.trace.obstacle}."
            )
        return workload.estimate(machine, progress)

    def phase_ratios(self, run_id: int, machine: WhatIfMachine) -> pd.DataFrame:
        """By phase: share, time_ratio, speed_ratio (as Dimemas takes it), instructions, ipc and region."""
        from perfcore.study.dimemas import phase_ratios

        workload = self.workload(run_id)
        return phase_ratios(self.phases(run_id), workload.group_seconds, workload.ratios(machine))

    def scale(self, app: str, platform: str, counts: Sequence[int], input: str | None = None) -> Scaling:
        """An app's time at these rank or thread counts, from its runs at others."""
        from perfcore.study.scaling import scale

        return scale(self, app, platform, counts, input)
