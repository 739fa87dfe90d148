"""Connections to a study file. None outlives its operation, so that processes can share the file."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal
from uuid import uuid4
from weakref import WeakValueDictionary

import duckdb

from perfcore.errors import StudyError
from perfcore.store import schema

Connection = duckdb.DuckDBPyConnection
PATIENCE_SECONDS = 600.0
_CONFIG: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "storage_compatibility_version": "v2.0.0",
    "memory_limit": "1GB",
}


@dataclass
class _Shared:
    """One a file in a process, because DuckDB lets a process either read a file or write it."""

    lock: threading.RLock = field(default_factory=threading.RLock)
    connection: Connection | None = None
    checked_inode: int | None = None
    stamp: object = None
    revisions: tuple[str, str] = ("", "")


_shared: WeakValueDictionary[Path, _Shared] = WeakValueDictionary()
_registry_lock = threading.Lock()


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        with _registry_lock:
            self._shared = _shared.setdefault(self.path, _Shared())

    @contextmanager
    def creating(self) -> Iterator[Connection]:
        """Build the file aside and move it in, so that it appears whole or not at all."""
        with self._explaining():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=self.path.parent, prefix=".perfcore-") as folder:
                draft = Path(folder) / "draft.duckdb"
                with duckdb.connect(draft, config=_CONFIG) as connection:
                    connection.begin()
                    schema.create(connection)
                    yield connection
                    connection.commit()
                    connection.execute("CHECKPOINT")
                publish(draft, self.path)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._shared.lock:
            if self._shared.connection is not None:
                yield self._shared.connection
                return
            with self._connected(read_only=True, patience=PATIENCE_SECONDS) as connection:
                inode = self.path.stat().st_ino
                if inode != self._shared.checked_inode:
                    schema.check(connection, self.path)
                    self._shared.checked_inode = inode
                yield connection

    @contextmanager
    def writing(
        self, changes: Literal["data", "decisions", "results"], patience: float = PATIENCE_SECONDS
    ) -> Iterator[Connection]:
        """One transaction, which writes inside it join. Changed data outdates models; decisions do not."""
        with self._shared.lock:
            if self._shared.connection is not None:
                yield self._shared.connection
                return
            self.revisions()  # checks the file read-only first, so that a refused one stays untouched
            with self._connected(read_only=False, patience=patience) as connection:
                connection.begin()
                yield connection
                if changes != "results":
                    connection.execute("UPDATE meta SET revision = ?", [uuid4().hex])
                if changes == "data":
                    connection.execute("UPDATE meta SET data_revision = revision")
                    connection.execute("DELETE FROM results WHERE run_ids IS NULL")
                connection.commit()
                self._shared.stamp = None

    def revisions(self) -> tuple[str, str]:
        """Tokens that change with anything a user does, and with the measurements alone."""
        with self._shared.lock:
            if self._stamp() != self._shared.stamp:
                with self.reading() as connection:
                    rows = connection.execute("SELECT revision, data_revision FROM meta").fetchall()
                    self._shared.revisions, self._shared.stamp = rows[0], self._stamp()
            return self._shared.revisions

    def _stamp(self) -> list[tuple[int, int, int] | None]:
        return [_file_stamp(self.path), _file_stamp(Path(f"{self.path}.wal"))]

    @contextmanager
    def _connected(self, read_only: bool, patience: float) -> Iterator[Connection]:
        with self._explaining(), self._connect(read_only, patience) as connection:
            self._shared.connection = connection
            try:
                connection.execute("SET enable_progress_bar = false")
                yield connection
            finally:
                self._shared.connection = None

    def _connect(self, read_only: bool, patience: float) -> Connection:
        with self.path.open("rb") as file:
            # DuckDB would open a CSV, Parquet or SQLite file too.
            if file.read(12)[8:] != b"DUCK":
                raise StudyError(f"{self.path.name} is not a perfcore study; to read it, import it into one.")
        deadline = time.monotonic() + patience
        while True:
            try:
                return duckdb.connect(self.path, read_only=read_only, config=_CONFIG)
            except duckdb.IOException as error:
                if not any(sign in str(error) for sign in ("Conflicting lock", "set lock", "already open")):
                    raise
                if time.monotonic() > deadline:
                    raise StudyError(f"{self.path.name} is held open by another program.") from error
            time.sleep(0.02)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, OSError) as error:
            cause = (getattr(error, "strerror", None) or str(error)).splitlines()[0].rstrip(".")
            raise StudyError(f"{self.path.name} could not be used and is unchanged: {cause}.") from error


def _file_stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def publish(draft: Path, path: Path) -> None:
    """Give the draft its name, unless another process has taken that name meanwhile."""
    try:
        os.link(draft, path)
    except OSError:
        if not path.exists():  # a file system without hard links
            draft.rename(path)
