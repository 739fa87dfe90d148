"""MPI tuning on held-out node counts of a public sweep, and on programs outside this machine's sweep.

python -m benchmarks.mpi_tuning table [PUBLIC_DATA]     (or set PERFCORE_PUBLIC_DATA)
python -m benchmarks.mpi_tuning lammps FOLDER           (needs lmp and eztrace; FOLDER keeps the sweep)
python -m benchmarks.mpi_tuning hpcc FOLDER             (needs hpcc and eztrace)
"""

import os
import random
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.replay_lammps import MELT
from perfcore import Study
from perfcore.measure.launcher import launcher, mpi_environment
from perfcore.progress import silent
from perfcore.readers import sweep
from perfcore.resources import DEMO_DATA
from perfcore.runs import ReadOptions
from perfcore.tuning.advice import Advice
from perfcore.tuning.evaluation import evaluate
from perfcore.tuning.learners import LEARNERS
from perfcore.tuning.speedups import half_interval, sweep_table
from perfcore.tuning.sweep import JOB_SETTINGS
from perfcore.tuning.verify import timed_run, tuned_environment

ROUNDS = 7


def lammps():
    Path("melt.in").write_text(MELT.format(cells=4, steps=15_000))
    return ["lmp", "-in", "melt.in", "-log", "none"]


def hpcc():
    lines = (DEMO_DATA / "measured/inputs/hpccinf.txt").read_text().splitlines()
    lines[5], lines[11] = "700 N", "2 Q"
    Path("hpccinf.txt").write_text("\n".join(lines) + "\n")
    return ["hpcc"]


def held_out(path):
    table = sweep_table(sweep.read(path, ReadOptions(), silent))
    print(pd.DataFrame([evaluate(table, learner) for learner in LEARNERS]).round(3).to_string(index=False))


def unseen_program(name, folder):
    """Advice from one trace, then the whole command timed under it and under each rival setting."""
    study = Study(folder / "study.duckdb")
    study.sweep_mpi(folder / "mpi-sweep.csv", ranks=[2])
    (folder / name).mkdir()
    with chdir(folder / name):
        program = {"lammps": lammps, "hpcc": hpcc}[name]()
        timed_run([*launcher(2), "eztrace", "-t", "openmpi", *program], mpi_environment(), "traced")
        run = study.import_files(Path().glob("*/*.otf2"), app=name).runs[0]
        advice = study.tune_mpi(run["id"])
        print(f"{advice.summary}: {advice.settings}, {len(advice.rules)} rules")
        rivals = {"advice": advice} | {setting: Advice(advice.choices, [setting]) for setting in JOB_SETTINGS}
        environments = {
            label: tuned_environment(rival.write(label.replace("=", "-"))) for label, rival in rivals.items()
        }
        environments["default"] = mpi_environment()
        seconds = {label: [] for label in environments}
        for turn in range(ROUNDS):
            for label in random.Random(turn).sample(list(environments), len(environments)):
                seconds[label].append(timed_run([*launcher(2), *program], environments[label], label))
    for label, times in seconds.items():
        gains = np.log(seconds["default"]) - np.log(times)
        doubt = half_interval(gains.std(ddof=1), ROUNDS)
        speedup, low, high = np.exp(gains.mean() + doubt * np.array([0, -1, 1]))
        print(f"{label:12} {np.median(times):.3f} s  {speedup:.3f}x ({low:.3f} to {high:.3f})")


if __name__ == "__main__":
    if sys.argv[1] == "table":
        held_out(
            Path(sys.argv[2] if len(sys.argv) > 2 else os.environ["PERFCORE_PUBLIC_DATA"])
            / "tuning/collectives.csv"
        )
    else:
        Path(sys.argv[2]).mkdir(exist_ok=True)
        unseen_program(sys.argv[1], Path(sys.argv[2]).resolve())
