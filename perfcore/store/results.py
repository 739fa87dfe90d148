"""Computed results kept in the study, as JSON and Parquet. Any of them can be computed again."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa

from perfcore.errors import StudyError
from perfcore.store.database import Store
from perfcore.store.schema import SCHEMA
from perfcore.store.writer import insert, to_json


class Result(NamedTuple):
    key: str
    basis: str
    values: Mapping[str, Any]
    run_ids: Sequence[int] | None


def exists(store: Store, key: str, basis: str) -> bool:
    with store.reading() as connection:
        query = "SELECT 1 FROM results WHERE key = ? AND basis = ? LIMIT 1"
        return bool(connection.execute(query, [key, basis]).fetchall())


def load(store: Store, key: str, basis: str) -> dict[str, Any] | None:
    import pyarrow.parquet as pq

    with store.reading() as connection:
        rows = connection.execute(
            "SELECT name, value, frame FROM results WHERE key = ? AND basis = ?", [key, basis]
        ).fetchall()
    return {
        name: json.loads(value)
        if frame is None
        else pq.ParquetFile(pa.BufferReader(frame)).read().to_pandas()
        for name, value, frame in rows
    } or None


def save(store: Store, results: Sequence[Result]) -> None:
    import pandas as pd

    def encoded(value: Any) -> tuple[str | None, bytes | None]:
        return (None, value.to_parquet()) if isinstance(value, pd.DataFrame) else (to_json(value), None)

    rows = [
        (key, basis, name, *encoded(value), runs)
        for key, basis, values, runs in results
        for name, value in values.items()
    ]
    table = pa.Table.from_pylist([dict(zip(SCHEMA["results"], row, strict=True)) for row in rows])
    # A study that is read-only, busy or on a full disk still answers; it only forgets.
    with suppress(StudyError), store.writing("results", patience=0.5) as connection:
        connection.execute(
            "DELETE FROM results WHERE list_contains(?, key)", [[item.key for item in results]]
        )
        insert(connection, "results", table)
