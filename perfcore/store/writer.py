"""Bulk writing of runs and facts, inside one transaction and without pandas."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from perfcore.runs import TABLES, Chunk
from perfcore.store.database import Connection
from perfcore.store.schema import SCHEMA

# Whole row groups, which DuckDB writes straight to the file instead of holding them until the commit.
_FLUSH_ROWS = 4 * 122_880
_MOST_PIECES = 1000
"""Small batches or records held at once. Each costs DuckDB far more than its rows do."""
_JSON_TYPES = {table: msgspec.json.encode([SCHEMA[table]]).decode() for table in ("runs", "facts")}


class Writer:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._next_id: int = connection.execute("SELECT next_id FROM meta").fetchall()[0][0]
        self._batches: dict[str, list[pa.RecordBatch]] = {table: [] for table in TABLES}
        self._waiting_rows = dict.fromkeys(TABLES, 0)
        self._records: dict[str, list[Mapping[str, Any]]] = {table: [] for table in _JSON_TYPES}

    def new_id(self) -> int:
        """Ids are never used again, so a result that names a run cannot come to mean another."""
        self._next_id += 1
        return self._next_id - 1

    def stored(self) -> list[tuple[str, str | None, str | None, str | None, str]]:
        """Origin, content, app, input and platform of everything already in the study."""
        return self._connection.execute(
            """SELECT origin, content, app, input, platform FROM runs
               UNION ALL SELECT origin, NULL, NULL, NULL, platform FROM facts"""
        ).fetchall()

    def add_record(self, table: str, record: Mapping[str, Any]) -> None:
        self._records[table].append(record)
        if len(self._records[table]) >= _MOST_PIECES:
            self._flush_records(table)

    def add_chunk(self, run_id: int, chunk: Chunk, groups: np.ndarray | None) -> None:
        columns = {
            name: _arrow(np.ascontiguousarray(chunk.columns[name], dtype))
            for name, dtype in TABLES[chunk.table].items()
        }
        rows = len(next(iter(columns.values())))
        columns = {"run_id": _arrow(np.full(rows, run_id, np.int64))} | columns
        if groups is not None:
            counters = np.empty((rows, 0)) if chunk.counters is None else chunk.counters
            columns |= {"group": _arrow(groups), "counters": _arrow_lists(counters)}
        self._batches[chunk.table].append(pa.record_batch(columns))
        self._waiting_rows[chunk.table] += rows
        if self._waiting_rows[chunk.table] >= _FLUSH_ROWS:
            self._flush(chunk.table)
        elif len(batches := self._batches[chunk.table]) >= _MOST_PIECES:
            batches[:] = [pa.concat_batches(batches)]

    def finish(self) -> None:
        for table in TABLES:
            self._flush(table)
        for table in self._records:
            self._flush_records(table)
        self._connection.execute("UPDATE meta SET next_id = ?", [self._next_id])

    def _flush_records(self, table: str) -> None:
        self._connection.execute(
            f"INSERT INTO {table} SELECT unnest(from_json(?, ?), recursive := true)",
            [to_json(self._records[table]), _JSON_TYPES[table]],
        )
        self._records[table] = []

    def _flush(self, table: str) -> None:
        if batches := self._batches[table]:
            # DuckDB holds on to what was registered until the commit; a reader is empty by then.
            drained = (batches.pop(0) for _ in range(len(batches)))
            insert(self._connection, table, pa.RecordBatchReader.from_batches(batches[0].schema, drained))
            self._batches[table], self._waiting_rows[table] = [], 0


def insert(connection: Connection, table: str, rows: pa.Table | pa.RecordBatchReader) -> None:
    connection.register("incoming", rows)
    connection.execute(f"INSERT INTO {table} SELECT * FROM incoming")
    connection.unregister("incoming")


def to_json(value: Any) -> str:
    """NumPy values become plain ones, and NaN becomes null."""
    return msgspec.json.encode(value, enc_hook=lambda item: item.tolist()).decode()


def _arrow(values: np.ndarray, present: np.ndarray | None = None) -> pa.Array:
    # pa.array() would import pandas, which takes longer than importing a small trace.
    validity = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(values)]
    )


def _arrow_lists(matrix: np.ndarray) -> pa.Array:
    values = np.ascontiguousarray(matrix, np.float64).ravel()
    offsets = np.arange(len(matrix) + 1, dtype=np.int64) * matrix.shape[1]
    return pa.LargeListArray.from_arrays(_arrow(offsets), _arrow(values, np.isfinite(values)))
