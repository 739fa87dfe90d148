"""Predict the measured demo's programs from their counts and the machine's signature alone.

python -m benchmarks.convolution [STUDY]        (by default, the measured demo)
"""

import sys

import numpy as np
import pandas as pd

from perfcore import Study
from perfcore.models.convolution import Core, convolve


def predictions(study, platform):
    """One row an app's run or a kernel: its counted part's measured and convolved seconds."""
    for run in study.find_runs(None, platform):
        workload = study.workload(run["id"])
        if not (counted := workload.profile.counted).any():
            continue
        parts = convolve(workload.profile, Core.of(study.signature(platform), run["threads"]))
        times = workload.groups[["seconds", "instructions"]].assign(convolved=parts.sum(axis=1))
        times = times.mul(workload.groups["count"], axis=0)[counted]
        rows = times if run["role"] == "kernel" else times.sum().to_frame(f"{run['app']}, {run['input']}").T
        yield rows.assign(role=run["role"])


def main():
    study = Study(sys.argv[1], create=False) if len(sys.argv) > 1 else Study.demo("measured")
    for platform in study.references():
        if found := list(predictions(study, platform)):
            report(platform, pd.concat(found))


def report(platform, rows):
    kernels = rows[rows["role"] == "kernel"]
    rows["error"] = rows["convolved"] / rows["seconds"] - 1
    # The baseline prices every instruction alike, at the kernels' median.
    rows["baseline"] = (
        rows["instructions"] * np.median(kernels["seconds"] / kernels["instructions"]) / rows["seconds"] - 1
    )
    print(f"\n{platform}")
    print(rows.loc[rows["role"] == "app", ["seconds", "convolved", "error", "baseline"]].round(3).to_string())
    print("\nabsolute error; the kernels chose two of the model's constants, and the apps none")
    print(rows[["error", "baseline"]].abs().groupby(rows["role"]).agg(["mean", "median", "size"]).round(3))


if __name__ == "__main__":
    main()
