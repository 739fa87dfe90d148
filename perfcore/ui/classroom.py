"""Classroom mode: each visitor works in a private, temporary folder, within limits."""

import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import streamlit as st

from perfcore.errors import LimitError

MAX_VISITORS = 200
MAX_FOLDER_BYTES = 200 * 2**20
MAX_JOB_SECONDS = 60

_jobs = threading.BoundedSemaphore(os.cpu_count() or 1)
_thread = threading.local()


def active() -> bool:
    return bool(os.environ.get("PERFCORE_CLASSROOM"))


def visitor_folder() -> Path:
    """This session's folder. It is deleted when Streamlit drops the session."""
    if "visitor_folder" not in st.session_state:
        root = Path(os.environ["PERFCORE_CLASSROOM"])
        if sum(1 for _ in root.glob("visitor-*")) >= MAX_VISITORS:
            raise LimitError(f"The classroom is full, with {MAX_VISITORS} visitors; try again in a while.")
        st.session_state.visitor_folder = tempfile.TemporaryDirectory(prefix="visitor-", dir=root)
    return Path(st.session_state.visitor_folder.name)


def check_room() -> None:
    """Call before storing an upload."""
    if active() and sum(file.stat().st_size for file in visitor_folder().iterdir()) > MAX_FOLDER_BYTES:
        raise LimitError(
            f"A classroom visitor may keep {MAX_FOLDER_BYTES >> 20} MB; reload the page to start afresh."
        )


@contextmanager
def turn() -> Iterator[Callable[[], None]]:
    """Wait for a free core. The function yielded raises once the job has had its time."""
    if not active():
        yield lambda: None
    elif getattr(_thread, "deadline", None):  # a job within a job shares its turn
        yield _check_time
    else:
        with _jobs:
            _thread.deadline = time.monotonic() + MAX_JOB_SECONDS
            try:
                yield _check_time
            finally:
                _thread.deadline = None


def _check_time() -> None:
    deadline = getattr(_thread, "deadline", None)
    if deadline and time.monotonic() > deadline:
        raise LimitError(f"A classroom job may take {MAX_JOB_SECONDS} s; try a smaller one.")
