"""Time and memory of every command and page, at a usual size and at ten times that.

python -m benchmarks.sizes --data PUBLIC_DATA      prints the table of docs/speed.md

Each figure is a whole new process on a study in which nothing has been computed yet.
"""

import argparse
import os
import shlex
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.traces import PERFCORE, measure, repeat_paraver

PAGES = ("home", "data", "platforms", "clusters", "timeline", "ratios", "tune", "methods", "compare")
PAGES += ("what_if", "partition", "tune_mpi", "learn")
SHOW_PAGE = "import sys; from tests.ui.pages import run_page; run_page(*sys.argv[1:], app='weather')"
# By input: the study that the commands start from, and the commands.
JOBS = {
    "Paraver trace, 158 MB": (None, ["import {folder}/epoch.prv"]),
    "that trace, imported": (
        "epoch",
        [
            "phases --app epoch",
            "predict --steps 1000",
            "replay --app epoch --platform my-machine --ideal-network",
        ],
    ),
    "table of 576 runs": (None, ["import {folder}/table.csv"]),
    "that table, imported": ("table", ["evaluate", "predict --app Basic_DAXPY-0", "methods"]),
    "simulated traces, 300k bursts": (
        "simulated",
        [
            "runs",
            "platforms",
            "relabel 1 --input other",
            "delete 1 --yes",
            "export --out {scratch}/copy.duckdb",
            "map --app seismic --target big-cache",
            "evaluate",
            "predict",
            "explain --app ocean-model --target big-cache",
            "probe --app ocean-model",
            "tune --clusters 4",
            "tune --search",
            "scale --app weather --platform workstation --ranks 16",
            "report --app ocean-model --out {scratch}/report.html",
            *(f"page {name}" for name in PAGES),
        ],
    ),
    "24 processes": (
        None,
        ["partition --nodes {nodes} --taulop {data}/machines/taulop/ciemat --kernel summa --blocks 512"],
    ),
    "sweep of 508 times": (None, ["tune-mpi evaluate {folder}/sweep.csv"]),
}


def make_inputs(data: Path, folder: Path, scale: int) -> None:
    import numpy as np
    import pandas as pd

    from benchmarks.dashboard import large_study
    from perfcore import Study

    def multiplied(path: Path, label: str) -> pd.DataFrame:
        table, random = pd.read_csv(path), np.random.default_rng(0)
        noise = random.lognormal(0, 0.03, len(table) * scale)
        copies = [table.assign(**{label: table[label] + f"-{copy}"}) for copy in range(scale)]
        return pd.concat(copies).assign(seconds=lambda rows: rows["seconds"] * noise)

    folder.mkdir(parents=True)
    repeat_paraver(data / "traces/epoch/epoch_16proc.prv.gz", 11 * scale, folder / "epoch.prv")
    shutil.copy(data / "traces/epoch/epoch_16proc.pcf", folder / "epoch.pcf")
    multiplied(data / "studies/rajaperf.csv", "app").to_csv(folder / "table.csv", index=False)
    multiplied(data / "tuning/collectives.csv", "platform").to_csv(folder / "sweep.csv", index=False)
    Study(folder / "epoch.duckdb").import_files(folder / "epoch.prv")
    Study(folder / "table.duckdb").import_files(folder / "table.csv")
    large_study(folder, 300_000 * scale).rename(folder / "simulated.duckdb")


def run_job(job: str, start: str | None, data: Path, folder: Path, scale: int) -> tuple[float, float]:
    with TemporaryDirectory(dir=folder) as scratch:
        study = Path(scratch) / "study.duckdb"
        if start:
            shutil.copy(folder / f"{start}.duckdb", study)
        nodes = ",".join(["8x1.0,4x2.5"] * 2 * scale)
        words = [
            word.format(folder=folder, scratch=scratch, data=data, nodes=nodes) for word in shlex.split(job)
        ]
        if words[0] == "page":
            return measure([sys.executable, "-c", SHOW_PAGE, words[1], study])
        return measure([PERFCORE, *words, "--study", study])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=os.environ.get("PERFCORE_PUBLIC_DATA"))
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the inputs for the next time")
    parser.add_argument("--only", nargs="+", help="the jobs that start with these words")
    arguments = parser.parse_args()
    if not arguments.data:
        parser.error("give the folder of public data with --data or PERFCORE_PUBLIC_DATA")
    with TemporaryDirectory() as scratch:
        os.environ["PERFCORE_HOME"] = scratch
        folders = {scale: (arguments.keep or Path(scratch)) / f"times-{scale}" for scale in (1, 10)}
        # In another process, because a child's peak memory counts that of its parent.
        with ProcessPoolExecutor(1) as pool:
            for scale, folder in folders.items():
                if not folder.exists():
                    pool.submit(make_inputs, arguments.data, folder, scale).result()
        print("| usual input | job | s | s at 10× | MB | MB at 10× |\n|---|---|--:|--:|--:|--:|")
        for size, (start, jobs) in JOBS.items():
            for job in (job for job in jobs if job.startswith(tuple(arguments.only or [""]))):
                usual, large = (
                    run_job(job, start, arguments.data, folders[scale], scale) for scale in folders
                )
                name = " ".join(
                    word for word in job.split(" --")[0].split() if not word.startswith(("{", "1"))
                )
                name += " --search" * ("--search" in job)
                figures = f"{usual[0]:.1f} | {large[0]:.1f} | {usual[1]:.0f} | {large[1]:.0f}"
                print(f"| {size} | `{name}` | {figures} |", flush=True)
                size = ""


if __name__ == "__main__":
    main()
