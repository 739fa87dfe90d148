"""The tables of a study file, and the check that a file holds these and nothing else."""

from pathlib import Path
from uuid import uuid4

import duckdb

from perfcore.errors import StudyError
from perfcore.runs import TABLES

FORMAT_VERSION = 1

_SQL_TYPES = {"int32": "INTEGER", "int64": "BIGINT", "float64": "DOUBLE"}


def _run_rows(table: str) -> dict[str, str]:
    return {"run_id": "BIGINT"} | {name: _SQL_TYPES[dtype] for name, dtype in TABLES[table].items()}


def _texts(*names: str) -> dict[str, str]:
    return dict.fromkeys(names, "VARCHAR")


SCHEMA: dict[str, dict[str, str]] = {
    "meta": {"format_version": "INTEGER", "next_id": "BIGINT"} | _texts("revision", "data_revision"),
    "runs": {"id": "BIGINT"}
    | _texts("app", "input", "platform", "role", "repeat", "kind", "format")
    | {"threads": "BIGINT", "ranks": "BIGINT", "bursts": "BIGINT"}
    | {"compute_seconds": "DOUBLE", "wall_seconds": "DOUBLE", "instructions": "DOUBLE"}
    | {"partial": "BOOLEAN", "simulated": "BOOLEAN"}
    | _texts("counter_source", "source", "origin", "content", "description"),
    "bursts": _run_rows("bursts") | {"group": "BIGINT", "counters": "DOUBLE[]"},
    "calls": _run_rows("calls"),
    "messages": _run_rows("messages"),
    "facts": {"id": "BIGINT"} | _texts("platform", "kind", "format", "source", "origin", "body"),
    "platforms": {"name": "VARCHAR"}
    | dict.fromkeys(("price_per_hour", "cores", "watts", "clock_ghz"), "DOUBLE"),
    "documents": _texts("kind", "name", "body"),
    "results": _texts("key", "basis", "name", "value") | {"frame": "BLOB", "run_ids": "BIGINT[]"},
}

# Qualified in full, because a macro in the file could stand in for a bare name.
_COLUMNS = """
    SELECT schema_name, table_name, column_name, data_type, column_default
    FROM system.main.duckdb_columns() WHERE NOT internal ORDER BY table_name, column_index"""
_OTHER_OBJECTS = """
    SELECT 1 FROM system.main.duckdb_views() WHERE NOT internal
    UNION ALL SELECT 1 FROM system.main.duckdb_functions() WHERE NOT internal
    UNION ALL SELECT 1 FROM system.main.duckdb_types() WHERE NOT internal
    UNION ALL SELECT 1 FROM system.main.duckdb_constraints()
    UNION ALL SELECT 1 FROM system.main.duckdb_indexes()
    UNION ALL SELECT 1 FROM system.main.duckdb_triggers()"""


def create(connection: duckdb.DuckDBPyConnection) -> None:
    for table, columns in SCHEMA.items():
        definitions = ", ".join(f'"{name}" {sql_type}' for name, sql_type in columns.items())
        connection.execute(f"CREATE TABLE {table} ({definitions})")
    connection.execute("INSERT INTO meta VALUES (?, 1, ?, ?)", [FORMAT_VERSION, uuid4().hex, uuid4().hex])


def check(connection: duckdb.DuckDBPyConnection, path: Path) -> None:
    """Refuse a file that is not a study, is newer than this program, or could run SQL of its own."""
    found: dict[str, dict[str, str]] = {}
    for schema, table, column, sql_type, default in connection.execute(_COLUMNS).fetchall():
        plain = schema == "main" and default is None
        found.setdefault(table, {})[column] = sql_type if plain else "computed"
    if connection.execute(_OTHER_OBJECTS).fetchall():
        raise StudyError(
            f"{path.name} holds views, macros or rules that this version of perfcore does not write, "
            "so it was not opened."
        )
    versions = []
    if found.get("meta", {}).get("format_version") == "INTEGER":
        versions = connection.execute("SELECT format_version FROM meta").fetchall()
    if versions and (versions[0][0] or 0) > FORMAT_VERSION:
        raise StudyError(
            f"{path.name} has study format {versions[0][0]} and this perfcore reads up to "
            f"{FORMAT_VERSION}: upgrade perfcore to open it."
        )
    if found != SCHEMA or versions != [(FORMAT_VERSION,)]:
        raise StudyError(f"{path.name} is not a perfcore study: its tables are not those of one.")
