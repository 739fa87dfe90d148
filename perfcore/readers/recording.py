"""The file that `perfcore record --out` writes: one run, to be imported on another machine."""

from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from perfcore import limits
from perfcore.errors import InputError
from perfcore.measure import files
from perfcore.progress import Progress
from perfcore.runs import TABLES, Chunk, ReadOptions, Run


class Rows(msgspec.Struct):
    table: str
    columns: dict[str, list[int | float | None]]
    counters: list[list[float | None]] | None


class Recording(msgspec.Struct):
    perfcore_recording: int
    run: dict[str, Any]
    rows: list[Rows]


def as_recording(run: Run) -> Recording:
    rows = [
        Rows(
            chunk.table,
            {name: np.asarray(column).tolist() for name, column in chunk.columns.items()},
            None
            if chunk.counters is None
            else [[*map(files.significant, row)] for row in chunk.counters.tolist()],
        )
        for chunk in run.chunks
    ]
    labels = {field.name: getattr(run, field.name) for field in fields(run) if field.name != "chunks"}
    return Recording(files.FORMAT, labels, rows)


def read(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
    recording = files.load(path, Recording)
    try:
        labels = msgspec.convert(recording.run, _Labels, str_keys=True)
        run = Run(**msgspec.structs.asdict(labels))
        limits.check(len(run.thread_ranks), limits.MAX_THREADS, path, "threads")
        limits.check(len(run.counters), limits.MAX_COUNTERS, path, "counters")
        _check_labels(run)
        yield replace(run, chunks=[_chunk(rows, run) for rows in recording.rows])
    except (msgspec.ValidationError, ValueError, TypeError, KeyError, OverflowError) as error:
        raise InputError(f"{path.name} is damaged ({error}).") from error


_Labels = msgspec.defstruct("Labels", [(f.name, f.type) for f in fields(Run) if f.name != "chunks"])


def _check_labels(run: Run) -> None:
    sizes = [size for size in (run.threads, run.wall_seconds) if size is not None]
    ranks = [
        *run.thread_ranks,
        *run.rank_nodes,
        *(rank for ranks in run.communicators.values() for rank in ranks),
    ]
    if not all(0 < size < 1e9 for size in sizes) or not all(0 <= rank < limits.MAX_THREADS for rank in ranks):
        raise ValueError("it has an impossible time, thread count or rank")


def _chunk(rows: Rows, run: Run) -> Chunk:
    columns = {name: np.array(rows.columns[name], kind) for name, kind in TABLES[rows.table].items()}
    (length,) = {len(column) for column in columns.values()}
    threads = len(run.thread_ranks)
    ends = {"thread": threads, "sender": threads, "receiver": threads, "name": len(run.call_names)}
    ends |= {"region": len(run.regions), "seconds": 1e9, "calls": 2**53, "bytes": 2**62}  # type: ignore[dict-item]
    for name, column in columns.items():
        if name in ends and not ((column >= 0) & (column < ends[name])).all():
            raise ValueError(f"a value of {name} is out of range")
    counters = None
    if rows.counters:
        counters = np.array(rows.counters, float)
        if len(counters) != length or counters.shape[1] > len(run.counters) or (counters < 0).any():
            raise ValueError("its counters do not fit its bursts")
    return Chunk(rows.table, columns, counters)  # type: ignore[arg-type]
