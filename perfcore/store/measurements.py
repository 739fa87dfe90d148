"""Reading, relabelling and deleting what was imported."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from perfcore.runs import TABLES, Facts
from perfcore.store.database import Store
from perfcore.store.schema import SCHEMA

if TYPE_CHECKING:
    import pandas as pd

RUN_COLUMNS = [name for name in SCHEMA["runs"] if name not in ("origin", "content", "description")]


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _among(column: str, ids: Sequence[int]) -> str:
    # Literal ids let DuckDB skip the row groups of other runs.
    return f"{column} IN ({', '.join(str(int(number)) for number in ids) or 'NULL'})"


def runs(store: Store) -> list[dict[str, Any]]:
    with store.reading() as connection:
        rows = connection.execute(f"SELECT {_quoted(RUN_COLUMNS)} FROM runs ORDER BY id").fetchall()
    return [dict(zip(RUN_COLUMNS, row, strict=True)) for row in rows]


def descriptions(store: Store, run_ids: Sequence[int]) -> dict[int, dict[str, Any]]:
    """The fields of each run that are not columns: its counters, regions, quality and so on."""
    with store.reading() as connection:
        rows = connection.execute(
            f"SELECT id, description FROM runs WHERE {_among('id', run_ids)}"
        ).fetchall()
    return {run_id: json.loads(description) for run_id, description in rows}


def layouts(store: Store) -> list[tuple[int, int, str | None]]:
    """Each run's id, its number of counters and, if it is a profile of one region, that region's name."""
    with store.reading() as connection:
        return connection.execute(
            """SELECT id, json_array_length(description, '$.counters'),
                      CASE WHEN kind = 'regions' AND json_array_length(description, '$.regions') = 1
                           THEN json_extract_string(description, '$.regions[0]') END
               FROM runs ORDER BY id"""
        ).fetchall()


def rows(
    store: Store,
    table: str,
    run_id: int,
    columns: Sequence[str],
    counter_slots: Sequence[int] = (),
    threads: Sequence[int] | None = None,
) -> dict[str, np.ndarray]:
    """Columns of one run, in the order stored. A counter comes under the name of its slot."""
    unknown = set(columns) - set(SCHEMA[table])
    if unknown:
        raise KeyError(unknown)
    wanted = [f'"{name}"' for name in columns]
    wanted += [f"coalesce(counters[{slot + 1:d}], 'NaN') AS \"{slot:d}\"" for slot in counter_slots]
    where = _among("run_id", [run_id]) + ("" if threads is None else f" AND {_among('thread', threads)}")
    with store.reading() as connection:
        found = connection.execute(f"SELECT {', '.join(wanted)} FROM {table} WHERE {where}").fetchnumpy()
    return {name: np.asarray(values) for name, values in found.items()}


def group_means(store: Store, run_ids: Sequence[int], counters: int) -> pd.DataFrame:
    """The mean burst of every group; a counter's mean is over the bursts that have it."""
    means = "".join(f', avg(counters[{slot + 1}]) AS "{slot}"' for slot in range(counters))
    with store.reading() as connection:
        return connection.execute(
            f"""SELECT run_id, "group", any_value(region) AS region, count(*) AS count,
                       avg(calls) AS calls, avg(seconds) AS seconds {means}
                FROM bursts WHERE {_among("run_id", run_ids)}
                GROUP BY run_id, "group" ORDER BY run_id, "group" """
        ).df()


def thread_totals(store: Store, run_ids: Sequence[int]) -> pd.DataFrame:
    """The time of every thread in every group."""
    with store.reading() as connection:
        return connection.execute(
            f"""SELECT run_id, thread, "group", sum(seconds) AS seconds
                FROM bursts WHERE {_among("run_id", run_ids)} GROUP BY ALL ORDER BY ALL"""
        ).df()


def relabel(store: Store, run_ids: Sequence[int], labels: Mapping[str, object]) -> None:
    changes = ", ".join(f'"{name}" = ?' for name in labels if name in RUN_COLUMNS)
    with store.writing("data") as connection:
        connection.execute(f"UPDATE runs SET {changes} WHERE {_among('id', run_ids)}", list(labels.values()))
        connection.execute("DELETE FROM results WHERE list_has_any(run_ids, ?)", [list(run_ids)])


def delete_runs(store: Store, run_ids: Sequence[int]) -> None:
    with store.writing("data") as connection:
        for table in TABLES:
            connection.execute(f"DELETE FROM {table} WHERE {_among('run_id', run_ids)}")
        connection.execute(f"DELETE FROM runs WHERE {_among('id', run_ids)}")
        connection.execute("DELETE FROM results WHERE list_has_any(run_ids, ?)", [list(run_ids)])


def facts(store: Store) -> list[tuple[int, str, Facts]]:
    """Each with its id and the name of its file."""
    with store.reading() as connection:
        found = connection.execute(
            "SELECT id, source, format, kind, platform, body FROM facts ORDER BY id"
        ).fetchall()
    return [
        (number, source, Facts(file_format, kind, platform, json.loads(body)))
        for number, source, file_format, kind, platform, body in found
    ]


def delete_facts(store: Store, ids: Sequence[int]) -> None:
    with store.writing("data") as connection:
        connection.execute(f"DELETE FROM facts WHERE {_among('id', ids)}")


def relabel_facts(store: Store, ids: Sequence[int], platform: str) -> None:
    with store.writing("data") as connection:
        connection.execute(f"UPDATE facts SET platform = ? WHERE {_among('id', ids)}", [platform])
