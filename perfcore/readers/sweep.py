"""Tables of MPI timings by collective, algorithm, size and ranks: the training data for MPI tuning."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from perfcore import text
from perfcore.errors import InputError
from perfcore.progress import Progress
from perfcore.readers.table_files import load_table
from perfcore.runs import Facts, ReadOptions
from perfcore.tuning.open_mpi import setting_name
from perfcore.tuning.speedups import SWEEP_COLUMNS

_TEXT = ("platform", "collective", "algorithm", "repeat")
_NUMBERS = ("nodes", "ppn", "ranks", "bytes", "seconds")
_RANGES = {"nodes": (1, 1e7), "ppn": (1, 1e7), "bytes": (0, 2**50), "seconds": (1e-12, 1e9)}


def read(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Facts]:
    """One sweep a platform. A row whose time is empty or 0 is a run that failed, and is left out."""
    rows = load_table(path, known=_TEXT + _NUMBERS).clean(text=_TEXT, numbers=_NUMBERS, options=options)
    missing = [name for name in ("collective", "algorithm", "bytes", "seconds") if name not in rows]
    if not {"nodes", "ppn", "ranks"} & set(rows):
        missing.append("nodes, ppn or ranks")
    if missing:
        raise InputError(f"{path.name} is not a sweep: it has no column for {text.listed(missing)}.")
    rows = rows[rows["seconds"].fillna(0) != 0]
    if rows.empty:
        raise InputError(f"{path.name} holds no times.")
    if "nodes" not in rows:
        rows["nodes"] = rows["ranks"] / rows["ppn"] if "ranks" in rows and "ppn" in rows else 1
    if "ppn" not in rows:
        rows["ppn"] = rows["ranks"] / rows["nodes"] if "ranks" in rows else 1
    rows = rows.assign(**{name: "" for name in ("platform", "repeat") if name not in rows})

    faults = {name: ~rows[name].between(*bounds) for name, bounds in _RANGES.items()}
    faults["nodes"] |= rows["nodes"] % 1 != 0
    faults |= {name: rows[name] == "" for name in ("collective", "algorithm")}
    for name, wrong in faults.items():
        if wrong.any():
            raise InputError(f"Row {wrong.idxmax()} of {path.name} has no possible value for {name}.")

    rows["collective"] = (
        rows["collective"].str.lower().str.removeprefix("mpi_").str.replace(r"[\s-]", "_", regex=True)
    )
    pairs = list(zip(rows["collective"], rows["algorithm"], strict=True))
    names = {pair: setting_name(*pair) for pair in set(pairs)}
    rows["algorithm"] = [names[pair] for pair in pairs]
    rows = rows.astype({"nodes": np.int64, "ppn": float, "bytes": np.int64})
    for _, own in rows.groupby(rows["platform"].str.casefold(), sort=False):
        yield Facts("sweep", "sweep", own["platform"].mode()[0], own[SWEEP_COLUMNS].to_dict("list"))
