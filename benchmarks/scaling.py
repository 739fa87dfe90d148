"""Scaling on public data with the largest count held out, beside Extra-P.

    python -m benchmarks.scaling PUBLIC_DATA [--extrap PYTHON]

PYTHON is that of an environment of its own with Extra-P (PyPI: extrap).
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from perfcore import Study
from perfcore.models.scaling import by_analogy, fit

EPOCH_ON_16 = 2.340


def epoch(data):
    with tempfile.TemporaryDirectory() as folder:
        study = Study(Path(folder) / "study.duckdb")
        files = [data / f"traces/epoch/epoch_{count}proc.prv.gz" for count in (1, 2, 4, 8)]
        study.import_files(files, app="epoch", platform="p")
        scaling = study.scale("epoch", "p", [16])
    whole = fit(scaling.measured.index.to_numpy(), scaling.measured.to_numpy(), np.array([16]))
    for name, seconds in {
        "by phase": scaling.table.at[16, "seconds"],
        "as a whole": whole.seconds[0],
    }.items():
        print(f"EPOCH on 16 ranks from 1 to 8, {name}: {seconds:.3f} s ({seconds / EPOCH_ON_16 - 1:+.1%})")


def held_out(table, dropped):
    """Each kernel on each CPU, without its `dropped` largest counts: its times, and the others'."""
    for _, runs in table.groupby("platform"):
        times = runs.pivot_table("seconds", "app", "threads")
        for app, own in times.iterrows():
            if len(own := own.dropna()) > 4:
                yield own.iloc[: len(own) - dropped], times.drop(index=app)


def score(name, predicted, truth):
    seconds, *bounds = np.atleast_2d(np.transpose(predicted))
    errors = np.abs(seconds / truth - 1)
    inside = f"{np.mean((bounds[0] <= truth) & (truth <= bounds[1])):9.0%}" if bounds else ""
    print(
        f"{name:44}{np.median(errors):7.1%}{errors.mean():8.1%}{np.sum(seconds <= 0):10}{inside}", flush=True
    )


def rajaperf(data, extrap, dropped):
    cases = list(held_out(pd.read_csv(data / "studies/rajaperf-threads.csv"), dropped))
    truth = np.array([own.iloc[-1] for own, _ in cases])
    series = [(own.index[:-1].tolist(), own.iloc[:-1].tolist(), int(own.index[-1])) for own, _ in cases]
    print(
        f"\n{f'{len(cases)} series, {dropped} larger counts left out':44} median    mean  negative  covered"
    )
    score("the last time measured", [seconds[-1] for _, seconds, _ in series], truth)
    fits = [
        fit(np.array(counts), np.array(seconds), np.array([wanted])) for counts, seconds, wanted in series
    ]
    alone = [(one.seconds[0], one.low[0], one.high[0]) for one in fits]
    score("perfcore, from the series alone", alone, truth)
    if not dropped:
        helped = [by_analogy(own.iloc[:-1], others, own.index[-1]) for own, others in cases]
        helped = [one or law for one, law in zip(helped, alone, strict=True)]
        score("perfcore, other kernels run at that count", helped, truth)
    if extrap:
        script = Path(__file__).with_name("extrap_predictions.py")
        done = subprocess.run(
            [extrap, "-I", script], input=json.dumps(series), capture_output=True, text=True, check=True
        )
        for name, predicted in json.loads(done.stdout).items():
            score(f"Extra-P, {name}", predicted, truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--extrap", metavar="PYTHON")
    arguments = parser.parse_args()
    epoch(arguments.data)
    for dropped in range(4):
        rajaperf(arguments.data, arguments.extrap, dropped)


if __name__ == "__main__":
    main()
