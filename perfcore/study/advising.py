"""Using the chosen machines well: partitioning work among unequal nodes, and tuning MPI."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perfcore import text
from perfcore.errors import NotEnoughDataError, PerfcoreError
from perfcore.network.partition import Layout, partition
from perfcore.network.partition_problem import Cluster, Kernel
from perfcore.network.taulop import FACT_KINDS, Channels
from perfcore.progress import Progress, silent
from perfcore.study.importing import DEFAULT_PLATFORM
from perfcore.study.modelling import Modelling

if TYPE_CHECKING:
    import pandas as pd

    from perfcore.tuning.advice import Advice, Program
    from perfcore.tuning.sweep import SweepReport


class Advising(Modelling):
    def channel_platforms(self) -> list[str]:
        """The platforms with tau-Lop tables or message times, first those that know the network."""
        names = sorted({item.platform for kind in ("taulop", "messages") for item in self.facts(kind)})
        found = {name: self.channels(name) for name in names}
        usable = [name for name in names if found[name].shared or found[name].network]
        return sorted(usable, key=lambda name: found[name].network is None)

    def channels(self, platform: str | None = None, network: str | None = None) -> Channels:
        """A platform's tau-Lop parameters. `network` picks IB or TCP where it has both tables."""
        measured = sorted({item.platform for kind in ("taulop", "messages") for item in self.facts(kind)})
        platform = _one_of(
            measured, platform, "message times", "import tau-Lop tables, OSU output or a calibration"
        )
        return Channels.from_facts((f for kind in FACT_KINDS for f in self.facts(kind, platform)), network)

    def speeds(
        self, app: str, reference: str | None = None, progress: Progress = silent, **choices: Any
    ) -> dict[str, float]:
        """How fast each platform is predicted to run an app, with the reference at 1."""
        ran_on = {run["platform"] for run in self.find_runs(app, reference)}
        reference = next(name for name in self.references() if name in ran_on)
        table = self.predict(reference, app, progress=progress, **choices)
        if table["platform"].duplicated().any():
            raise PerfcoreError(
                f"{app!r} has several runs on {reference!r}: choose with --input or --threads."
            )
        table = table.set_index("platform")
        # A process's speed is that of its computation: the partitioner adds the communication itself.
        seconds = table["computation"] if (table["computation"] > 0).all() else table["seconds"]
        return (seconds[reference] / seconds).to_dict()

    def partition(
        self,
        nodes: str,
        kernel: Kernel,
        platform: str | None = None,
        network: str | None = None,
        app: str | None = None,
        reference: str | None = None,
        progress: Progress = silent,
    ) -> list[Layout]:
        """Tile the kernel's grid on `nodes`, as in "8x1.0,4x2.5". With `app`, a speed may name a platform."""
        cluster = Cluster.parse(nodes, self.speeds(app, reference) if app else None)
        return partition(cluster, kernel, self.channels(platform, network), progress)

    def sweep_platforms(self) -> list[str]:
        return sorted({item.platform for item in self.facts("sweep")})

    def sweep_table(self, platform: str | None = None) -> pd.DataFrame:
        from perfcore.tuning.speedups import sweep_table

        advice = "run `perfcore tune-mpi sweep`, or import a table of collective timings"
        return sweep_table(
            self.facts("sweep", _one_of(self.sweep_platforms(), platform, "an MPI sweep", advice))
        )

    def sweep_mpi(self, file: str | Path, platform: str | None = None, **options: Any) -> SweepReport:
        """Measure into `file`, or go on with it, and keep its rows. `options` are those of `tuning.sweep`."""
        from perfcore.tuning.sweep import sweep

        report = sweep(
            path := Path(file).expanduser(), (platform or "").strip() or DEFAULT_PLATFORM, **options
        )
        if not path.exists():
            raise PerfcoreError("The budget ran out before the first launch had ended: allow more seconds.")
        self.import_files(path)
        return report

    def evaluate_mpi_tuning(
        self, platform: str | None = None, learner: str = "neighbours", progress: Progress = silent
    ) -> dict[str, Any]:
        """`speedup`, `best_speedup` and `slower_share` on held-out parts of the platform's sweep."""
        from perfcore.tuning.evaluation import evaluate

        return dict(
            self.keep(
                ("tuning scores", platform, learner),
                lambda: evaluate(self.sweep_table(platform), learner, progress),
            )
        )

    def tune_mpi(
        self,
        run_id: int | None = None,
        platform: str | None = None,
        learner: str = "neighbours",
        ranks_per_node: int | None = None,
        commutative: bool = False,
    ) -> Advice:
        """Open MPI settings for a traced run, learned from the sweep of `platform`; else for any program."""
        from perfcore.tuning.advice import advise
        from perfcore.tuning.learners import SpeedupModel
        from perfcore.tuning.speedups import speedups

        if ranks_per_node is not None and ranks_per_node < 1:
            raise PerfcoreError("A node holds at least one rank.")
        program = None if run_id is None else self._mpi_program(run_id)
        traced_on = None if run_id is None else self.run(run_id).platform
        platform = platform or (traced_on if traced_on in self.sweep_platforms() else None)
        table = self.keep(("speedups", platform), lambda: speedups(self.sweep_table(platform)))
        model = self.keep(("speedup model", platform, learner), lambda: SpeedupModel(table, learner))
        advice = advise(table, model, program, ranks_per_node, commutative)
        swept_on = platform or self.sweep_platforms()[0]
        if traced_on not in (None, swept_on) and not advice.keeps_defaults:
            advice.notes.append(
                f"The trace is from {traced_on} and the sweep from {swept_on}, so the gain is rough."
            )
        return advice

    def mpi_traces(self, app: str | None = None) -> list[dict[str, Any]]:
        """The runs that can be tuned for, first those of a platform that has a sweep."""
        runs = self.find_runs(app, None) if app else self.run_records().values()
        swept = self.sweep_platforms()
        traces = [run for run in runs if run["kind"] == "trace" and run["ranks"] > 1]
        return sorted(traces, key=lambda run: run["platform"] not in swept)

    def _mpi_program(self, run_id: int) -> Program:
        from perfcore.tuning.advice import Program
        from perfcore.tuning.mix import CALL_COLUMNS, call_mix

        run, record = self.run(run_id), self._record(run_id)
        if record["ranks"] < 2 or not any(name.startswith("MPI_") for name in run.call_names):
            raise NotEnoughDataError(
                f"Tuning needs a trace of MPI calls on two ranks or more, and {run.app!r} is none."
            )

        def mix() -> dict[str, Any]:
            sizes = self.messages(run_id, ["bytes"])["bytes"].to_numpy()
            return {"mix": call_mix(run, self.calls(run_id, CALL_COLUMNS), sizes)}

        return Program(
            self.remember("call mix", None, mix, runs=[run_id])["mix"],
            record["wall_seconds"],
            max(Counter(run.rank_nodes).values(), default=record["ranks"]),
        )


def _one_of(platforms: Sequence[str], chosen: str | None, what: str, advice: str) -> str:
    if not platforms:
        raise NotEnoughDataError(f"No platform of the study has {what}: {advice}.")
    if chosen in platforms or (chosen is None and len(platforms) == 1):
        return chosen or platforms[0]
    raise PerfcoreError(f"Choose the platform among those with {what}: {text.listed(platforms, 'or')}.")
