"""Computed results kept in the study, as JSON and Parquet. Any of them can be computed again."""

import io
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from perfcore.errors import StudyError
from perfcore.store.database import Store
from perfcore.store.writer import to_json


def load(store: Store, key: str, basis: str) -> dict[str, Any] | None:
    import pandas as pd

    with store.reading() as connection:
        rows = connection.execute(
            "SELECT name, value, frame FROM results WHERE key = ? AND basis = ?", [key, basis]
        ).fetchall()
    return {
        name: json.loads(value) if frame is None else pd.read_parquet(io.BytesIO(frame))
        for name, value, frame in rows
    } or None


def save(
    store: Store, key: str, basis: str, result: Mapping[str, Any], run_ids: Sequence[int] | None
) -> None:
    import pandas as pd

    rows = [
        (name, None, value.to_parquet()) if isinstance(value, pd.DataFrame) else (name, to_json(value), None)
        for name, value in result.items()
    ]
    # A study that is read-only, busy or on a full disk still answers; it only forgets.
    with suppress(StudyError), store.writing("results", patience=0.5) as connection:
        connection.execute("DELETE FROM results WHERE key = ?", [key])
        for row in rows:
            connection.execute("INSERT INTO results VALUES (?, ?, ?, ?, ?, ?)", [key, basis, *row, run_ids])
