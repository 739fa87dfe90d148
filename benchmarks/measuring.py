"""How well calibrations repeat, how the triad compares with HPCC's, and what the kernels alone predict.

python -m benchmarks.measuring repeat [FILE FILE]     two calibrations; taken now, unless given
python -m benchmarks.measuring triad                  needs hpcc and mpirun
python -m benchmarks.measuring demo [FOLDER...]       the measured demo, or other recorded platforms
"""

import argparse
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from perfcore import Study
from perfcore.measure import files, host
from perfcore.measure.calibration import calibrate
from perfcore.measure.launcher import launcher, mpi_environment
from perfcore.measure.probing import measure_signature
from perfcore.models.evaluation import APPS_HELD_OUT, evaluate
from perfcore.resources import DEMO_DATA

# HPCC sizes STREAM's three arrays to a rank's share of the matrix: 256 MB each for two ranks.
HPCC_ORDER = 8000


def repeat(paths):
    taken = [files.load(path, files.Calibration) for path in paths]
    first, second = taken or [calibrate(counts="none", mpi=False) for _ in range(2)]
    seconds = pd.DataFrame([{burst.name: burst.seconds for burst in one.bursts} for one in (first, second)])
    apart = (seconds.max() / seconds.min() - 1)[seconds.notna().all()]
    print(f"{len(apart)} bursts differ by a median of {apart.median():.1%}; ", end="")
    print(f"nine in ten by under {apart.quantile(0.9):.1%}, and the worst by {apart.max():.0%}")
    print(pd.DataFrame([one.signature.headlines() for one in (first, second)]).round(2).to_string())


def triad(folder):
    cpus = host.usable_cores()
    template = (DEMO_DATA / "measured/inputs/hpccinf.txt").read_text()
    grid = template.replace("1000  ", f"{HPCC_ORDER}  ").replace("1           Q", f"{len(cpus)} Q")
    (folder / "hpccinf.txt").write_text(grid)
    subprocess.run([*launcher(len(cpus)), "hpcc"], cwd=folder, env=mpi_environment(), check=True)
    ours = measure_signature(cpus)
    study = Study(folder / "hpcc.duckdb")
    study.import_files(folder / "hpccoutf.txt", platform="hpcc")
    for curve in study.signature("hpcc").curves:
        if curve.pattern == "unit":
            (size,), (theirs,) = curve.working_sets, curve.bandwidths
            own = ours.memory_bandwidth(cores=curve.cores)
            print(f"{curve.cores} core(s), {size / 1e6:.0f} MB each: HPCC {theirs / 1e9:.1f} GB/s, ", end="")
            print(f"perfcore {own / 1e9:.1f} GB/s ({own / theirs - 1:+.0%})")


def demo(folder, paths):
    study = Study(folder / "demo.duckdb")
    study.import_files(paths) if paths else study.load_measured_demo()
    pairs = study.pairs()
    # Under one name the programs are held out together, which leaves only the kernels to train on.
    is_program = pairs.cases["role"] == "app"
    together = replace(pairs, cases=pairs.cases.assign(app=pairs.cases["app"].mask(is_program, "programs")))
    errors = {}
    for training, seen in (("kernels", together), ("kernels and other apps", pairs)):
        cases = evaluate(seen, methods=("eccr", "constant"), protocols=(APPS_HELD_OUT,))["cases"]
        for method, rows in cases.groupby("method"):
            errors[f"{method}, {training}"] = rows.set_index(["target", "case"])["error"].abs()
        if training == "kernels":
            own = cases[cases["method"] == "eccr"]
            covered = own["measured"].between(own["low"], own["high"]).mean()
    table = pd.DataFrame(errors)
    targets, cases = (table.index.get_level_values(level) for level in (0, 1))
    measured = [pairs.measured.loc[case, target] for target, case in table.index]
    ratios = pd.Series(measured / pairs.cases.loc[cases, "seconds"].to_numpy(), table.index)
    table["no change"] = (1 / ratios - 1).abs()
    table["run-to-run noise"] = [pairs.noise.loc[case, target] for target, case in table.index]
    summary = table.groupby(targets).mean()
    summary.loc["all: mean"], summary.loc["all: median"] = table.mean(), table.median()
    print(f"Error of whole-program time, {len(table)} cases, from {pairs.reference}")
    print(summary.to_string(float_format="{:.1%}".format))
    print(f"Trained on kernels, the 90% interval held {covered:.0%} of the measured times.\n")
    predicted = (
        own.set_index(["target", "case"])["predicted"] / pairs.cases.loc[own["case"], "seconds"].to_numpy()
    )
    shown = ratios.combine(predicted, "{:.2f} / {:.2f}".format).unstack(0)
    shown.index = np.array(pairs.cases["app"] + " " + pairs.cases["input"])[shown.index]
    print(f"Ratios, measured / predicted from kernels\n{shown.to_string()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=["repeat", "triad", "demo"])
    parser.add_argument("paths", nargs="*", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.check == "repeat":
            repeat(options.paths)
        elif options.check == "triad":
            triad(Path(scratch))
        else:
            demo(Path(scratch), options.paths)


if __name__ == "__main__":
    main()
