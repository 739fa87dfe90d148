"""A run's wall time on other platforms, and the whole run from a part of it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from perfcore.errors import PerfcoreError
from perfcore.study.sequences import Sequences

if TYPE_CHECKING:
    import pandas as pd

    from perfcore.bursts.extrapolation import Extrapolation, Stages
    from perfcore.bursts.iterations import Iterations
    from perfcore.bursts.wall import Load


class Timing(Sequences):
    def iterations(self, run_id: int, traced_steps: int | None = None) -> Iterations:
        """The steps of a trace. Where loops nest, `traced_steps` says which is meant."""
        import pandas as pd

        from perfcore.bursts.iterations import Iterations, find_iterations

        def found() -> dict[str, Any]:
            steps = Iterations(np.zeros(0), 0, finished=False)
            if self._record(run_id)["kind"] == "trace":
                steps = find_iterations(self._sequence(run_id), traced_steps)
            return vars(steps) | {"boundaries": pd.DataFrame({"time": steps.boundaries})}

        kept = self.remember("iterations", traced_steps, found, runs=[run_id])
        return Iterations(**kept | {"boundaries": kept["boundaries"]["time"].to_numpy()})

    def wall_time(self, run_id: int, ratios: pd.DataFrame | None = None) -> pd.DataFrame:
        """By platform: seconds, and its parts computation, waiting and communication.

        `ratios` is by group, one column a platform; a group without one takes the mean of the others.
        """
        from perfcore.bursts.wall import wall_time

        return wall_time(self._load(run_id), self._or_ones(run_id, ratios))

    def critical_seconds(self, run_id: int) -> pd.Series:
        """Each group's part of the wall time. The rest of it is communication, or a GPU's host time."""
        return self._load(run_id).groups["critical"].rename("seconds")

    def extrapolate(
        self,
        run_id: int,
        ratios: pd.DataFrame | None = None,
        steps: int | None = None,
        full_seconds: float | None = None,
        traced_steps: int | None = None,
    ) -> Extrapolation:
        """The whole run from a part, given its number of `steps` or its `full_seconds` on this platform.

        `traced_steps` is the number of steps in the part, for when they cannot be found or loops nest.
        """
        from perfcore.bursts.extrapolation import check_request, extrapolate, plan

        record = self._record(run_id)
        check_request(steps, full_seconds, traced_steps, record["wall_seconds"])
        if record["kind"] == "operators" and traced_steps is None:
            # A profiler's window is whole steps, and each of them makes every call.
            counts = self.groups(run_id)["count"].to_numpy()
            traced_steps = self.run(run_id).details.get("steps") or int(np.gcd.reduce(counts))
        found = self.iterations(run_id, traced_steps)
        try:
            basis = plan(found, record["wall_seconds"], self._is_cut(run_id), steps, traced_steps)
        except PerfcoreError as reason:
            raise type(reason)(f"The run of {record['app']!r} on {record['platform']!r} {reason}.") from None
        stages = self._stages(run_id, basis.iterations.boundaries)
        return extrapolate(
            self._load(run_id), stages, basis, self._or_ones(run_id, ratios), steps, full_seconds
        )

    def _or_ones(self, run_id: int, ratios: pd.DataFrame | None) -> pd.DataFrame:
        import pandas as pd

        if ratios is not None:
            return ratios
        return pd.DataFrame({self._record(run_id)["platform"]: 1.0}, index=self._load(run_id).groups.index)

    def _load(self, run_id: int) -> Load:
        from perfcore.bursts.wall import Load, summarise

        return Load(
            **self.remember("load", None, lambda: vars(summarise(self._sequence(run_id))), runs=[run_id])
        )

    def _stages(self, run_id: int, boundaries: np.ndarray) -> Stages:
        from perfcore.bursts.extrapolation import Stages, cut_into_stages
        from perfcore.bursts.wall import Load

        def cut() -> dict[str, Any]:
            stages = cut_into_stages(self._sequence(run_id), boundaries)
            loads = {"start_up": stages.start_up, "loop": stages.loop}
            parts = {
                f"{stage}.{name}": value for stage in loads for name, value in vars(loads[stage]).items()
            }
            return parts | {"mixes": stages.mixes}

        kept = self.remember("stages", [len(boundaries), boundaries[0], boundaries[-1]], cut, runs=[run_id])
        start_up, loop = (
            Load(*(kept[f"{stage}.{name}"] for name in Load.__annotations__))
            for stage in ("start_up", "loop")
        )
        return Stages(start_up, loop, kept["mixes"])
