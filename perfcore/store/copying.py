"""Copying a study row by row, so that nothing deleted from it, or hidden in it, comes along."""

from perfcore.store.database import Store
from perfcore.store.schema import SCHEMA
from perfcore.store.writer import insert


def copy(source: Store, target: Store, with_results: bool) -> None:
    with source.reading() as reader, target.creating() as writer:
        writer.execute("DELETE FROM meta")
        for table in SCHEMA:
            if with_results or table != "results":
                insert(writer, table, reader.sql(f"SELECT * FROM {table}").to_arrow_reader())
