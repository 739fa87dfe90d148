"""Time `perfcore import` of many small profiles and of large tables, store included, as whole processes.

    python benchmarks/tables.py [--data FOLDER] [--profiles 1000] [--rows 100000]

The profiles are the public Caliper ones, each copy with a different time. The tables are generated.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

PERFCORE = Path(sys.executable).with_name("perfcore")
COUNTERS = 10
PLATFORMS = 5


def write_profiles(data: Path, count: int, folder: Path) -> Path:
    originals = [path.read_text() for path in sorted(data.glob("profiles/caliper/*/*.cali"))]
    folder.mkdir()
    for number in range(count):
        # The time outside all regions gains digits, so that no copy is taken for one already stored.
        text = originals[number % len(originals)]
        start = text.index("__rec=ctx")
        changed = text[:start] + text[start:].replace(".000000=", f"{number}.000000=", 2)
        (folder / f"{number}.cali").write_text(changed)
    return folder


def write_table(rows: int, regions: int, path: Path) -> Path:
    random, row = np.random.default_rng(0), np.arange(rows)
    table = pd.DataFrame(
        {
            "app": [f"app{number}" for number in row // (regions * PLATFORMS)],
            "platform": [f"machine{number}" for number in row // regions % PLATFORMS],
            "region": [f"loop{number}" for number in row % regions],
            "seconds": random.lognormal(size=rows),
            **{f"counter{number}": random.integers(10**9, size=rows) for number in range(COUNTERS)},
        }
    )
    table.to_parquet(path) if path.suffix == ".parquet" else table.to_csv(path, index=False)
    return path


def time_import(title: str, path: Path) -> None:
    started = time.perf_counter()
    command = [PERFCORE, "import", path, "--study", f"{path}.duckdb"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    outcome = process.stderr.read().splitlines()[-1]
    usage = os.wait4(process.pid, 0)[2]
    print(f"{title}: {time.perf_counter() - started:.1f} s, {usage.ru_maxrss / 1000:.0f} MB. {outcome}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("PERFCORE_PUBLIC_DATA"))
    parser.add_argument("--profiles", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=100_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if arguments.data and arguments.profiles:
            profiles = write_profiles(arguments.data, arguments.profiles, folder / "profiles")
            time_import(f"{arguments.profiles:,} Caliper profiles", profiles)
        for rows in (arguments.rows, 10 * arguments.rows):
            time_import(f"CSV of {rows:,} rows", write_table(rows, 20, folder / f"{rows}.csv"))
        time_import(f"Parquet of {rows:,} rows", write_table(rows, 20, folder / "table.parquet"))


if __name__ == "__main__":
    main()
