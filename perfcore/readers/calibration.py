"""The file that `perfcore calibrate` writes."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from perfcore.measure import files, simulator
from perfcore.progress import Progress
from perfcore.readers.profiles import Burst, with_bursts
from perfcore.runs import Facts, ReadOptions, Run

APP = "macrobenchmarks"


def read(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Run | Facts]:
    found = files.load(path, files.Calibration)
    # Only runs of one input pair, and one thread stands for any number of cores.
    run = Run("calibration", "regions", APP, found.platform, f"suite {found.suite}", "kernel", threads=1)
    run.counter_source = found.counter_source or "hardware"
    run.quality.notes = found.notes
    run.details = {
        "quick": found.quick,
        "noise": {burst.name: burst.noise for burst in found.bursts},
        "checksums": {burst.name: burst.checksum for burst in found.bursts},
    }
    if found.counter_source == "simulated":
        run.details["simulated_caches"] = simulator.CACHES
    yield with_bursts(run, [Burst(burst.name, burst.seconds, burst.counts) for burst in found.bursts], path)
    yield Facts("calibration", "signature", found.platform, found.signature.to_body())
    for kind, tables in msgspec.to_builtins(found.communication).items():
        yield from (Facts("calibration", kind, found.platform, table) for table in tables)
