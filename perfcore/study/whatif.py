"""Questions about machines and sizes that a program has not run on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from perfcore.errors import NotEnoughDataError
from perfcore.network.parameters import ReplayError
from perfcore.progress import Progress, silent
from perfcore.study.modelling import Modelling
from perfcore.study.whatif_machine import WhatIfMachine
from perfcore.text import listed

if TYPE_CHECKING:
    import pandas as pd

    from perfcore.study.scaling import Scaling
    from perfcore.study.workload import Estimate


class WhatIf(Modelling):
    def replay(
        self, run_id: int, machine: WhatIfMachine | None = None, progress: Progress = silent
    ) -> Estimate:
        """A whole run on a what-if machine: replayed if it is an MPI trace, else scaled burst by burst."""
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

    def learned_ratios(self, run_id: int, target: str) -> pd.Series | None:
        """Measured where the app ran on the target, and else predicted by the study's model."""
        run, recipe = self._record(run_id), self.recipe(None)
        if all(other["platform"] != target for other in self.run_records().values()):
            return None

        def learned() -> dict[str, Any]:
            from perfcore.models.prediction import predict

            pairs, case = self._case(run["platform"], run["app"], run["input"], run["threads"], silent)
            rows = pairs.bursts[pairs.bursts["case"] == case]
            ratios = pairs.ratios.loc[rows.index]
            try:
                predicted = predict(self._with_probes(pairs, [case]), [case], recipe)["ratios"]
                ratios = ratios.combine_first(predicted)
            except NotEnoughDataError:
                pass
            if pairs.cases.at[case, "run_id"] == run_id:
                return {"ratios": ratios.set_axis(rows["group"].to_numpy())}
            # Another run stands for this one's repeats, and numbers its groups differently.
            weights = ratios.notna().mul(rows["seconds"], axis=0).groupby(rows["region"]).sum()
            by_region = ratios.mul(rows["seconds"], axis=0).groupby(rows["region"]).sum() / weights
            overall = (by_region * weights).sum() / weights.sum()
            regions = self.groups(run_id)["region"]
            return {"ratios": by_region.reindex(regions).set_axis(regions.index).fillna(overall)}

        ratios = self.remember("what-if ratios", [int(run_id), recipe.to_json()], learned)["ratios"]
        return ratios[target] if target in ratios and ratios[target].notna().any() else None

    def phase_ratios(self, run_id: int, machine: WhatIfMachine) -> pd.DataFrame:
        """By phase: share, time_ratio, speed_ratio (as Dimemas takes it), instructions, ipc and region."""
        from perfcore.study.dimemas import phase_ratios

        workload = self.workload(run_id)
        return phase_ratios(self.phases(run_id), workload.group_seconds, workload.ratios(machine))

    def scale(self, app: str, platform: str, counts: Sequence[int], input: str | None = None) -> Scaling:
        """An app's time at these rank or thread counts, from its runs at others."""
        from perfcore.study.scaling import scale

        return scale(self, app, platform, counts, input)
