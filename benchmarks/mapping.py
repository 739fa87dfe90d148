"""Speed and accuracy of mapping, phases and partial runs.

python -m benchmarks.mapping speed [--copies 11] [--data FOLDER]
python -m benchmarks.mapping clusters | truth | partial | gpus [--data FOLDER]
python -m benchmarks.mapping lammps
"""

import argparse
import gzip
import multiprocessing
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.generated_bursts import as_bursts, as_run, disturbed, elsewhere, pairing_quality, program
from benchmarks.traces import PERFCORE, measure, repeat_paraver
from perfcore import Study
from perfcore.bursts.mapping import best_spans
from perfcore.bursts.phases import coordinates, label_bursts
from perfcore.bursts.sequence import Bursts
from perfcore.bursts.spans import ending_call

EPOCH = "traces/epoch/epoch_{}proc.prv.gz"
LIQUID = """
units lj
lattice fcc 0.8442
region cube block 0 {cells} 0 {cells} 0 {cells}
create_box 1 cube
create_atoms 1 box
mass 1 1
velocity all create 2 1234 loop geom
pair_style lj/cut 2.5
pair_coeff * * 1 1
neigh_modify every 20 delay 0 check no
fix move all nve
thermo 50
run {steps}
"""


def can_record_lammps() -> bool:
    return all(map(shutil.which, ("mpirun", "eztrace", "lmp")))


def record_lammps(folder: Path, steps: int, cells: int) -> Path:
    """Trace a Lennard-Jones liquid on two ranks."""
    folder.mkdir()
    (folder / "in.liquid").write_text(LIQUID.format(cells=cells, steps=steps))
    launch = "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1 -n 2"
    command = f"{launch} eztrace -t openmpi lmp -in in.liquid -log none -screen none"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True, timeout=600)
    return folder / "lmp_trace"


def cut_epoch(data: Path, folder: Path, ranks: int, seconds: float, how: str) -> Path:
    """Cut at a "line", or at a time with a corrected "header", or at a time with "no pcf" beside it."""
    source = data / f"traces/epoch/epoch_{ranks}proc"
    header, *lines = gzip.decompress(source.with_suffix(".prv.gz").read_bytes()).decode().splitlines()
    end, kept = int(seconds * 1e9), []
    for fields in (line.split(":") for line in lines):
        if fields[0] == "c" or int(fields[5]) <= end:
            if fields[0] == "1" and how != "line":
                fields[6] = str(min(int(fields[6]), end))
            kept.append(":".join(fields))
    if how == "header":
        before, after = header.split("_ns")
        header = f"{before.rpartition(':')[0]}:{end}_ns{after}"
    if how != "no pcf":
        (folder / "cut.pcf").write_bytes(source.with_suffix(".pcf").read_bytes())
    (folder / "cut.prv").write_text("\n".join([header, *kept, ""]))
    return folder / "cut.prv"


def threads_of(study: Study, run_id: int, with_sites: bool) -> list[pd.DataFrame]:
    """A real run in the form that `generated_bursts` disturbs."""
    calls = np.array([ending_call(region, with_sites) for region in study.run(run_id).regions])
    bursts = study.bursts(run_id, ["instructions"]).fillna({"instructions": 0})
    bursts = bursts.assign(call=calls[bursts["region"]], until=bursts.groupby("thread")["seconds"].cumsum())
    columns = ["call", "seconds", "instructions", "until"]
    return [own[columns].reset_index(drop=True) for _, own in bursts.groupby("thread")]


def fill_for_speed(path: Path, folder: Path, arguments: argparse.Namespace) -> None:
    study, random = Study(path), np.random.default_rng(0)
    trace = folder / "epoch.prv"
    repeat_paraver(arguments.data / EPOCH.format(16), arguments.copies, trace)
    first, _ = (study.import_files(trace, app="epoch", platform=name).runs[0] for name in ("here", "same"))
    other = [disturbed(elsewhere(own, random), 0.05, random) for own in threads_of(study, first["id"], True)]
    study.add([as_run(other, "epoch", "disturbed")], "simulated")
    sites = threads_of(study, first["id"], False)
    study.add(
        [as_run([disturbed(own, 0.05, random) for own in sites], "epoch", "no-sites", False)], "simulated"
    )
    long = [elsewhere(program(first["bursts"] // 16 // 7), random) for _ in range(16)]
    study.add([as_run(long, "stencil", "here")], "simulated")
    print(f"{first['bursts']:,} bursts a run")


def speed(study: Study, folder: Path, arguments: argparse.Namespace) -> None:
    """Whole commands, each on a fresh copy of the study so that nothing is remembered."""
    # Apart, because a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(fill_for_speed, study.path, folder, arguments).result()
    mapping = ["map", "--app", "epoch", "--reference", "here", "--target"]
    for title, words in {
        "map, the same calls": [*mapping, "same"],
        "map, 5% of calls inserted or dropped": [*mapping, "disturbed"],
        "map, likewise with no sites or counters": [*mapping, "no-sites"],
        "phases of EPOCH": ["phases", "--app", "epoch", "--platform", "here"],
        "phases of a simulated stencil, most bursts long": ["phases", "--app", "stencil"],
    }.items():
        times = []
        for _ in range(3):
            copy = shutil.copyfile(study.path, folder / "copy.duckdb")
            times.append(measure([PERFCORE, *words, "--study", copy]))
        print("{}: {:.2f} s, {:.0f} MB".format(title, *min(times)))


def clusters(study: Study, folder: Path, arguments: argparse.Namespace) -> None:
    """Agreement with scikit-learn's exact DBSCAN, given the same points and parameters."""
    from sklearn.cluster import DBSCAN
    from sklearn.metrics import adjusted_rand_score

    repeat_paraver(arguments.data / EPOCH.format(16), arguments.copies, folder / "epoch-repeated.prv")
    paths = [arguments.data / "traces" / name for name in ("epoch", "ho", "lulesh", "imagemagick", "mandel")]
    for run in study.import_files([*paths, folder / "epoch-repeated.prv"]).runs:
        rows = study.bursts(run["id"], ["instructions", "cycles"])
        bursts = Bursts.from_frame(rows, study.run(run["id"]).regions, run["wall_seconds"])
        labels = label_bursts(bursts, "trace")
        chosen, x, y, _ = coordinates(bursts, labels.shortest_seconds)
        exact = DBSCAN(eps=labels.radius, min_samples=labels.least_points).fit_predict(
            np.column_stack([x, y])
        )
        index = adjusted_rand_score(exact, labels.phase[chosen])
        print(f"{run['app']}: {len(chosen):,} of {len(bursts):,} clustered, adjusted Rand index {index:.4f}")


def truth(study: Study, folder: Path, arguments: argparse.Namespace) -> None:
    """Real runs against a simulated copy with other speeds, and 5% of its calls inserted or dropped."""
    paths = [EPOCH.format(16), "traces/lulesh", "traces/ho/HO.12.4its.prv"]
    rows = []
    for run in study.import_files([arguments.data / path for path in paths]).runs:
        row = {"app": run["app"][:12]}
        for evidence, rich in (("sites and counters", True), ("neither", False)):
            ours, results = threads_of(study, run["id"], rich), []
            for seed in range(5):
                random = np.random.default_rng(seed)
                theirs = [disturbed(elsewhere(own, random), 0.05, random) for own in ours]
                couples = [(thread, thread) for thread in range(len(ours))]
                spans, _ = best_spans(as_bursts(ours, rich), as_bursts(theirs, rich), couples)
                results.append(pairing_quality(spans, ours, theirs))
            row[f"{evidence}: paired"], row[f"{evidence}: rightly"] = np.mean(results, axis=0)
        rows.append(row)
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.2%}".format))


def partial(study: Study, folder: Path, arguments: argparse.Namespace) -> None:
    """EPOCH's ten steps from traces cut at several places around the end of its third."""
    rows = []
    for ranks in (1, 2, 4, 8, 16):
        (run,) = study.import_files(arguments.data / EPOCH.format(ranks)).runs
        steps, bursts = study.iterations(run["id"]), study.bursts(run["id"])
        pushes = bursts[
            bursts["start"].ge(steps.boundaries[0] - 0.01) & bursts["seconds"].gt(steps.seconds.min() / 2)
        ]
        third = pushes.groupby("thread").nth(2)
        cuts = {
            "after the third push": (third["start"] + third["seconds"]).max() + 1e-4,
            "after the third step": steps.boundaries[3],
            "inside the fourth": steps.boundaries[3:5].mean(),
        }
        for where, seconds in cuts.items():
            for how in ("line", "header", "no pcf"):
                with tempfile.TemporaryDirectory(dir=folder) as scratch:
                    trace = cut_epoch(arguments.data, Path(scratch), ranks, seconds, how)
                    (part,) = study.import_files(trace, platform=f"{where}, {how}", partial=True).runs
                whole = study.extrapolate(part["id"], steps=10).table.iloc[0]
                held = whole["low"] <= run["wall_seconds"] <= whole["high"]
                rows.append((ranks, where, how, whole["seconds"] / run["wall_seconds"] - 1, held))
    table = pd.DataFrame(rows, columns=["ranks", "where", "how", "error", "held"])
    errors = table.pivot_table("error", ["where", "how"], "ranks", sort=False)
    print(errors.to_string(float_format="{:+.1%}".format))
    print(f"The interval holds the measured time in {table['held'].sum()} of {len(table)} cases.")


def gpus(study: Study, folder: Path, arguments: argparse.Namespace) -> None:
    study.import_files(arguments.data / "traces/pytorch")
    for app, ids in study.runs().groupby("app")["id"]:
        mapping = study.map_runs(*ids)
        print(f"{app}: matched {mapping.matched_share:.1%} and {mapping.target_share:.1%}")


def lammps(study: Study, folder: Path, arguments: argparse.Namespace) -> None:
    first, second, brief = (
        study.import_files(record_lammps(folder / name, steps, cells=12), platform=name).runs[0]
        for name, steps in (("first", 2000), ("second", 2000), ("brief", 100))
    )
    mapping = study.map_runs(first["id"], second["id"])
    print(f"recorded twice: {mapping.matched_share:.2%} matched, ratio {mapping.ratio:.3f}")
    whole = study.extrapolate(brief["id"], steps=2000)
    print(
        "2000 steps from 100: {seconds:.2f} s ({low:.2f} to {high:.2f})".format(**whole.table.iloc[0]),
        whole.note,
    )
    print(f"measured: {first['wall_seconds']:.2f} s and {second['wall_seconds']:.2f} s")


def main() -> None:
    benchmarks = {one.__name__: one for one in (speed, clusters, truth, partial, gpus, lammps)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--data", type=Path, default=os.environ.get("PERFCORE_PUBLIC_DATA"))
    parser.add_argument("--copies", type=int, default=11, help="of epoch_16proc; 11 make 340,000 bursts")
    arguments = parser.parse_args()
    if not arguments.data and arguments.benchmark != "lammps":
        parser.error("give the folder of public data with --data or PERFCORE_PUBLIC_DATA")
    with tempfile.TemporaryDirectory() as scratch:
        benchmarks[arguments.benchmark](Study(Path(scratch) / "study.duckdb"), Path(scratch), arguments)


if __name__ == "__main__":
    main()
