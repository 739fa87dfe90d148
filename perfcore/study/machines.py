"""What a study knows of its machines, and recording programs on this one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from perfcore.errors import NotEnoughDataError
from perfcore.measure.signature import Signature, merge
from perfcore.progress import Progress, silent
from perfcore.resources import DEMO_DATA
from perfcore.study.importing import Importing, ImportReport

if TYPE_CHECKING:
    import pandas as pd

MEASURED_DEMO = (
    "Real times of short runs, measured by the perfcore project on virtual machines with two cores. A name "
    "with brackets is the same machine with another setting. The counts are simulated by Valgrind."
)
_DEMO_REFERENCE = "xeon-vm.zip"


class Machines(Importing):
    def signature(self, platform: str) -> Signature | None:
        """Everything measured of a platform's rates, merged."""
        return merge(Signature.from_body(facts.body) for facts in self.facts("signature", platform))

    def signatures(self) -> dict[str, Signature]:
        """Of the platforms that have one."""
        names = dict.fromkeys(facts.platform for facts in self.facts("signature"))
        return {name: signature for name in names if (signature := self.signature(name))}

    def record(self, command: Sequence[str], progress: Progress = silent, **options: Any) -> ImportReport:
        """Run a program on this machine and import the run. `options` are those of `recording.Request`."""
        from perfcore.measure.recording import Request, recorded

        with recorded(Request(command, **options), progress) as run:
            return self.add([run], f"recording of {run.app}")

    def calibrated_platforms(self) -> list[str]:
        return list(dict.fromkeys(run["platform"] for run in self._calibrations()))

    def kernel_ratios(self, reference: str, target: str) -> pd.DataFrame:
        """The kernels that both calibrations ran: shape, working set, cores, ratio and noise."""
        from perfcore.measure.kernel_map import kernel_ratios

        runs = [
            [run for run in self._calibrations() if run["platform"] == name] for name in (reference, target)
        ]
        suites = set.intersection(*({run["input"] for run in own} for own in runs))
        if not suites:
            raise NotEnoughDataError(
                f"{reference!r} and {target!r} have no calibrations of the same suite version: run "
                "`perfcore calibrate` on both, with the same release."
            )
        newest = max(suites, key=lambda suite: (len(suite), suite))
        return kernel_ratios(
            *(self._kernel_times([r["id"] for r in own if r["input"] == newest]) for own in runs)
        )

    def among_kernels(self, app: str, platform: str) -> dict[str, Any]:
        """An app's longest bursts and the kernels on one map of their features, with each burst's nearest."""
        from perfcore.measure.kernel_map import among_kernels

        kernels = [
            run
            for run in self.run_records().values()
            if (run["role"], run["platform"]) == ("kernel", platform)
        ]
        for source in ("hardware", "simulated"):
            own, theirs = (
                self._counted_groups(runs, source) for runs in (self.find_runs(app, platform), kernels)
            )
            if own is not None and theirs is not None:
                return among_kernels(own, theirs) | {"counter_source": source}
        raise NotEnoughDataError(
            f"Placing {app!r} among the kernels needs counts of one kind, hardware or simulated, for both on "
            f"{platform!r}: calibrate and record there with the same --counts."
        )

    def roofline_points(self, app: str, platform: str) -> pd.DataFrame | None:
        """An app's longest bursts with their flops a second and a byte; None without counts."""
        from perfcore.measure.kernel_map import roofline_points

        runs = [
            run for run in self.run_records().values() if (run["app"], run["platform"]) == (app, platform)
        ]
        found = (self._counted_groups(runs, source) for source in ("hardware", "simulated"))
        return next((roofline_points(groups) for groups in found if groups is not None), None)

    def load_measured_demo(self) -> ImportReport:
        """Real programs and the kernels, measured on small machines and on other settings of one."""
        # Of platforms with equal data, the one imported first is the default reference.
        archives = sorted(
            (DEMO_DATA / "measured" / "platforms").iterdir(),
            key=lambda archive: (archive.name != _DEMO_REFERENCE, archive.name),
        )
        with self.store.writing("data"):
            self.save_document("credit", "the measured demo", {"text": MEASURED_DEMO})
            return self.import_files(archives)

    def _calibrations(self) -> list[dict[str, Any]]:
        return [run for run in self.run_records().values() if run["format"] == "calibration"]

    def _kernel_times(self, run_ids: list[int]) -> pd.DataFrame:
        groups, details = self.groups_of(run_ids), {run_id: self.run(run_id).details for run_id in run_ids}
        keys = list(zip(groups["run_id"], groups["region"], strict=True))
        return groups[["region", "seconds"]].assign(
            noise=[details[run_id]["noise"][region] for run_id, region in keys],
            checksum=[details[run_id]["checksums"][region] for run_id, region in keys],
        )

    def _counted_groups(self, runs: list[dict[str, Any]], source: str) -> pd.DataFrame | None:
        """Of the fullest such run of each app and input."""
        fullest = {
            (run["app"], run["input"]): run["id"]
            for run in sorted(runs, key=lambda run: run["bursts"])
            if run["counter_source"] == source and self.run(run["id"]).counters
        }
        return self.groups_of(list(fullest.values())) if fullest else None
