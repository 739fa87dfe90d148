"""The table format: a row for each region of a run, in CSV, TSV, Parquet or xlsx."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from perfcore import limits
from perfcore.progress import Progress
from perfcore.readers import table_columns
from perfcore.readers.table_files import load_table
from perfcore.readers.table_rows import COLUMNS, RUN, checked_rows
from perfcore.runs import Chunk, Quality, ReadOptions, Run

TEMPLATE = """\
app,platform,input,region,calls,seconds,instructions,cycles
example-solver,my-laptop,small,assemble,10,4.2,21000000000,12600000000
example-solver,my-laptop,small,solve,10,11.5,27600000000,34500000000
example-solver,my-cluster,small,assemble,10,3.6,,
example-solver,my-cluster,small,solve,10,5.9,,
example-new-app,my-laptop,small,step,200,8.4,30200000000,25200000000
"""
"""Made-up rows that show the layout."""


@dataclass(frozen=True)
class Preview:
    """A table's first rows as they stand in the file, and the likeliest title for each column."""

    rows: pd.DataFrame
    row_count: int
    columns: dict[str, str]


def preview(path: Path, rows: int = 8) -> Preview:
    table = load_table(path, COLUMNS)
    found = {column: table_columns.candidates(table.header, column) for column in COLUMNS}
    likeliest = {column: titles[0] for column, titles in found.items() if len(titles) == 1}
    return Preview(table.cells.head(rows), len(table.cells), likeliest)


def read(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
    """One run for each app, input, platform, thread count and repeat. The first carries the file's notes."""
    progress(0.0, f"Reading {path.name}")
    chosen = [table_columns.key_of(title) for title in options.columns.values()]
    checked = checked_rows(load_table(path, [*COLUMNS, *filter(None, chosen)]), options)
    rows = checked.columns
    run_numbers = rows.groupby(RUN, sort=False).ngroup().to_numpy()
    run_count = int(run_numbers.max()) + 1
    limits.check(run_count, limits.MAX_TABLE_RUNS, path, "runs")

    order = np.lexsort((rows["rank"].to_numpy(), run_numbers))
    rows, run_numbers = rows.iloc[order], run_numbers[order]
    bounds = np.searchsorted(run_numbers, np.arange(run_count + 1))
    thread = rows["rank"].groupby(run_numbers).rank(method="dense").to_numpy(np.int32) - 1
    rank_counts = thread[bounds[1:] - 1] + 1
    limits.check(rank_counts.max(), limits.MAX_THREADS, path, "ranks in a run")
    labels = rows.iloc[bounds[:-1]]
    threads = _total_threads(labels["threads"].to_numpy(np.int64), rank_counts, checked.quality)
    limits.check(threads.max(), limits.MAX_THREADS, path, "threads in a run")

    region_codes, distinct_regions = pd.factorize(rows["region"])
    region_names, feature_names = distinct_regions.to_numpy(object), checked.features.columns.to_numpy(object)
    seconds, calls, features = (
        rows["seconds"].to_numpy(),
        rows["calls"].to_numpy(),
        checked.features.to_numpy(),
    )
    for number, (label, (start, end)) in enumerate(zip(labels.itertuples(), pairwise(bounds), strict=True)):
        if number % 1000 == 0:
            progress(number / run_count, f"Reading {path.name}")
        region, used_regions = pd.factorize(region_codes[start:end])
        counters = features[order[start:end]]
        is_present = ~np.isnan(counters).all(axis=0)
        bursts = {
            "thread": thread[start:end],
            "start": np.full(end - start, np.nan),
            "seconds": seconds[start:end],
            "calls": calls[start:end],
            "region": region.astype(np.int32),
        }
        yield Run(
            format="table",
            kind="regions",
            app=label.app,
            platform=label.platform,
            input=label.input,
            role=label.role,
            repeat=label.repeat,
            threads=int(threads[number]) or None,
            thread_ranks=list(range(rank_counts[number])),
            counters=feature_names[is_present].tolist(),
            regions=region_names[used_regions].tolist(),
            quality=checked.quality if number == 0 else Quality(),
            chunks=[Chunk("bursts", bursts, counters[:, is_present])],
        )


def _total_threads(threads: np.ndarray, ranks: np.ndarray, quality: Quality) -> np.ndarray:
    if ((threads > 0) & (threads < ranks)).any():
        quality.notes.append("Threads were counted per rank, since some runs have fewer threads than ranks.")
        return threads * ranks
    return threads
