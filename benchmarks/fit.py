"""Time ECCRegressor against gradient boosting on a million simulated bursts, and `evaluate` on RAJAPerf.

python benchmarks/fit.py [--bursts N] [--data PUBLIC_DATA_FOLDER]
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from perfcore import ECCRegressor, Study

FEATURES, TARGETS, TESTED = 12, 4, 20_000


def bursts(count: int, phases: int) -> tuple[np.ndarray, np.ndarray]:
    """Features and log ratios. Bursts repeat phases with 2% jitter; ratios jump at a cache size."""
    random = np.random.default_rng(0)
    typical = random.lognormal(0, 1, (phases, FEATURES))
    phase = random.integers(phases, size=count) if phases < count else np.arange(count)
    features = typical[phase] * random.lognormal(0, 0.02, (count, FEATURES))
    costs, cliffs = random.uniform(0.2, 2, (4, TARGETS)), random.lognormal(0, 0.6, TARGETS)
    work = features[:, :4] / features[:, :4].sum(axis=1, keepdims=True)
    ratios = work @ costs + 2 * work[:, :1] * (typical[phase, 4:5] > cliffs)
    return features, np.log(ratios) + random.normal(0, 0.02, ratios.shape)


def compare(count: int, phases: int) -> None:
    features, ratios = bursts(count + TESTED, min(phases, count + TESTED))
    known, unknown = features[:count], features[count:]
    fits = {
        "ECCRegressor": lambda: [ECCRegressor().fit(known, ratios[:count])],
        "HistGradientBoostingRegressor, one a target": lambda: [
            HistGradientBoostingRegressor(random_state=0).fit(known, column) for column in ratios[:count].T
        ],
    }
    for name, fit in fits.items():
        start = time.perf_counter()
        models = fit()
        seconds = time.perf_counter() - start
        predicted = np.column_stack([model.predict(unknown) for model in models])
        error = np.abs(np.expm1(predicted - ratios[count:])).mean()
        kind = f"{phases} phases" if phases < count else "no repeats"
        print(f"{count} bursts, {kind}: {name}: {seconds:.2f} s, mean error {error:.2%}", flush=True)


def time_evaluate(data: Path) -> None:
    with TemporaryDirectory() as folder:
        study = Study(Path(folder) / "rajaperf.duckdb")
        study.import_files([data / "studies" / "rajaperf.csv"])
        command = [Path(sys.executable).with_name("perfcore"), "evaluate", "--reference", "quartz"]
        start = time.perf_counter()
        subprocess.run([*command, "--study", study.path], check=True, capture_output=True)
        print(f"perfcore evaluate on RAJAPerf, from a cold start: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bursts", type=int, default=1_000_000)
    parser.add_argument("--phases", type=int, nargs="*", default=[100, 1000, 10**9])
    parser.add_argument("--data", type=Path, default=os.environ.get("PERFCORE_PUBLIC_DATA"))
    arguments = parser.parse_args()
    for phases in arguments.phases:
        compare(arguments.bursts, phases)
    if arguments.data:
        time_evaluate(arguments.data)
