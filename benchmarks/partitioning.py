"""tau-Lop's accuracy on held-out pair counts, the search's predicted gain, and its speed.

python -m benchmarks.partitioning [PUBLIC_DATA]     (or set PERFCORE_PUBLIC_DATA)
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from unittest import mock

import numpy as np
import pandas as pd

from perfcore.network import partition_search
from perfcore.network.partition import partition
from perfcore.network.partition_problem import Cluster, Kernel
from perfcore.network.taulop import Channel, Channels
from perfcore.readers.formats import find_sources
from perfcore.runs import ReadOptions

LARGE = 64 * 1024
CLUSTERS = ("8x1.0,4x2.5", "4x8x1.0,4x4x2.5", "16x8x1.0,16x8x2.5")


def measurements(folder):
    with tempfile.TemporaryDirectory() as scratch:
        return [
            item for source in find_sources([folder], Path(scratch)) for item in source.read(ReadOptions())
        ]


def held_out_errors(folder):
    """Relative errors on large messages, for each fabric, benchmark suite and held-out pair count."""
    rows = []
    for suite in sorted(folder.glob("*/*/")):
        curves = [item.body for item in measurements(suite) if item.body["benchmark"] == "uniband"]
        for pairs in sorted({curve["pairs"] for curve in curves}):
            training = [curve for curve in curves if curve["pairs"] != pairs]
            channel = Channel.from_benchmarks("network", training)
            fewest = min(training, key=lambda curve: curve["pairs"])
            latency, per_byte = min(fewest["seconds"]), fewest["seconds"][-1] / fewest["bytes"][-1]
            for curve in (curve for curve in curves if curve["pairs"] == pairs):
                sizes, seconds = np.array([curve["bytes"], curve["seconds"]])[
                    :, np.array(curve["bytes"]) >= LARGE
                ]
                predictions = {
                    # These benchmarks keep a window of messages in flight, which hides the overhead.
                    "tau-Lop": channel.transfer_seconds(sizes, [pairs])[:, 0],
                    "latency + bandwidth": latency + sizes * per_byte,
                    "latency + shared bandwidth": latency + sizes * per_byte * pairs / fewest["pairs"],
                }
                errors = {name: np.abs(values / seconds - 1) for name, values in predictions.items()}
                rows.append(pd.DataFrame(errors).assign(pairs=pairs))
    return pd.concat(rows).set_index("pairs")


def predicted_gains(folder):
    rows = []
    for tables in sorted(folder.glob("*/")):
        for network in ("IB", "TCP"):
            channels = Channels.from_facts(measurements(tables), network)
            for nodes in CLUSTERS:
                for name in ("summa", "stencil"):
                    _, volume, found = partition(Cluster.parse(nodes), Kernel(name, 256), channels)
                    whole = 1 - found.seconds / volume.seconds
                    talk = 1 - found.communication_seconds / volume.communication_seconds
                    rows.append(
                        (tables.name, network, name, len(found.rectangles), f"{whole:.1%} ({talk:.0%})")
                    )
    table = pd.DataFrame(rows, columns=["tables", "network", "kernel", "processes", "gain"])
    return table.pivot(
        index=["tables", "network"], columns=["kernel", "processes"], values="gain"
    ).sort_index(axis=1)


def local_search_gaps(tables):
    """How far above the exhaustive optimum the search for larger clusters lands, on random ones of 8."""
    channels, random, gaps = Channels.from_facts(measurements(tables), "TCP"), np.random.default_rng(0), []
    for trial in range(20):
        nodes = ",".join(
            f"{count}x{random.uniform(1, 4):.1f}" for count in random.multinomial(5, [1 / 3] * 3) + 1
        )
        problem = (Cluster.parse(nodes), Kernel(("summa", "stencil")[trial % 2], 64), channels)
        best = partition(*problem)[2].seconds
        with mock.patch.object(partition_search, "EXHAUSTIVE_PROCESSES", 0):
            gaps.append(partition(*problem)[2].seconds / best - 1)
    return gaps


def command_seconds(tables, nodes, kernel):
    command = [Path(sys.executable).with_name("perfcore"), "partition", "--nodes", nodes, "--taulop", tables]
    start = time.perf_counter()
    subprocess.run([*command, "--kernel", kernel, "--blocks", "256"], check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    machines = Path(sys.argv[1] if len(sys.argv) > 1 else os.environ["PERFCORE_PUBLIC_DATA"]) / "machines"
    errors = held_out_errors(machines / "osu-imb")
    print(f"Median error on {len(errors)} times of 64 KiB and more, by held-out pair count")
    table = errors.groupby("pairs").median()
    table.loc["all"], table.loc["all, 90th percentile"] = errors.median(), errors.quantile(0.9)
    print(table.to_string(float_format="{:.1%}".format))
    print("\nPredicted, not measured: time saved over least volume (of communication alone)")
    print(predicted_gains(machines / "taulop").to_string())
    gaps = local_search_gaps(tables := machines / "taulop/ciemat")
    print(f"\nLocal search above the optimum: median {median(gaps):.2%}, worst {max(gaps):.2%}\n")
    unlike = ",".join(f"1x{1 + index / 4}" for index in range(8))
    for nodes in (CLUSTERS[0], CLUSTERS[2], "4x32x1,4x32x3", "128x1x1,128x1x2", unlike):
        for kernel in ("summa", "stencil"):
            print(f"{command_seconds(tables, nodes, kernel):5.1f} s  {kernel:8}{nodes}")


if __name__ == "__main__":
    main()
