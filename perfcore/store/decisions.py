"""What a user has typed or chosen: platforms' figures, recipes, what-if machines."""

import json
from collections.abc import Mapping
from typing import Any

from perfcore.store.database import Store
from perfcore.store.schema import SCHEMA
from perfcore.store.writer import to_json

PLATFORM_FIGURES = list(SCHEMA["platforms"])[1:]


def platforms(store: Store) -> list[tuple[Any, ...]]:
    """Name and PLATFORM_FIGURES of every platform that anything names, in order of first mention."""
    with store.reading() as connection:
        return connection.execute(
            """WITH named AS (
                   SELECT platform AS name, id FROM runs UNION ALL SELECT platform, id FROM facts
                   UNION ALL SELECT name, NULL FROM platforms)
               SELECT * EXCLUDE (first_id)
               FROM (SELECT name, min(id) AS first_id FROM named GROUP BY name)
               LEFT JOIN platforms USING (name) ORDER BY first_id NULLS LAST, name"""
        ).fetchall()


def set_platform(store: Store, name: str, figures: Mapping[str, float | None]) -> None:
    # Models use the clock and the cores; a price or a power draw changes none of them.
    with store.writing("data" if {"clock_ghz", "cores"} & set(figures) else "decisions") as connection:
        connection.execute("INSERT INTO platforms (name) SELECT ? EXCEPT SELECT name FROM platforms", [name])
        for figure in PLATFORM_FIGURES:
            if figure in figures:
                connection.execute(
                    f"UPDATE platforms SET {figure} = ? WHERE name = ?", [figures[figure], name]
                )


def documents(store: Store, kind: str) -> dict[str, Any]:
    with store.reading() as connection:
        rows = connection.execute("SELECT name, body FROM documents WHERE kind = ?", [kind]).fetchall()
    return {name: json.loads(body) for name, body in rows}


def set_document(store: Store, kind: str, name: str, body: Any) -> None:
    """A body of None deletes the document."""
    with store.writing("decisions") as connection:
        connection.execute("DELETE FROM documents WHERE kind = ? AND name = ?", [kind, name])
        if body is not None:
            connection.execute("INSERT INTO documents VALUES (?, ?, ?)", [kind, name, to_json(body)])
