"""OTF2 traces from Score-P and EZTrace, read by the official library.

That library is C and trusts its input, so it runs in a process of its own: a damaged file can stop
that process, but not the user's.
"""

import importlib.util
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from perfcore.errors import InputError, PerfcoreError
from perfcore.progress import Progress
from perfcore.readers.trace_ahead import read_ahead
from perfcore.runs import Chunk, ReadOptions, Run

_USUAL_ANCHORS = ("traces", "eztrace_log")
_MESSAGES_READY = 12
_SILENT_SECONDS = 300
"""The worker reports after every batch, so silence this long means that the library is going in circles."""


def read(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
    """One run from the anchor file `path`, whose chunks are read as they are asked for."""
    if importlib.util.find_spec("_otf2") is None:
        raise InputError(
            f"Reading {path.name} needs the otf2 package: run `pip install otf2`, which takes a C compiler "
            "where there is no wheel (there is one for Python 3.11 on x86-64 Linux)."
        )
    path = path.absolute()
    app = path.parent.name.removesuffix("_trace") if path.stem in _USUAL_ANCHORS else path.stem
    run = Run(format="otf2", kind="trace", app=app, platform="", partial=options.partial)
    run.chunks = _chunks(path, run, progress)
    yield run


def _chunks(path: Path, run: Run, progress: Progress) -> Iterator[Chunk]:
    command = [sys.executable, "-P", "-m", "perfcore.readers.otf2_worker", str(path), str(int(run.partial))]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *filter(None, sys.path)])
    }
    if run.partial:
        # Buffers then come zeroed from the system, so a short file is never padded with another's events.
        environment["MALLOC_MMAP_THRESHOLD_"] = str(2**17)
    details, notes = run.details, run.quality.notes  # the caller's, which the worker's must not replace
    with (
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
        ) as worker,
        closing(read_ahead(_messages(worker, path), _MESSAGES_READY)) as messages,
    ):
        try:
            for share, chunk, fields in messages:
                vars(run).update(fields)
                progress(share, f"Reading {path.parent.name}")
                if chunk:
                    yield chunk
        finally:
            worker.kill()
    run.details |= details
    run.quality.notes += notes


def _messages(worker: subprocess.Popen, path: Path) -> Iterator[tuple[float, Chunk | None, dict[str, Any]]]:
    assert worker.stdout
    share = 0.0
    while share < 1:
        watchdog = threading.Timer(_SILENT_SECONDS, worker.kill)
        watchdog.start()
        try:
            message = pickle.load(worker.stdout)
        except (EOFError, pickle.UnpicklingError) as error:
            raise InputError(f"The OTF2 library gave up on {path.parent.name}/{path.name}.") from error
        finally:
            watchdog.cancel()
        if isinstance(message, PerfcoreError):
            raise message
        share = message[0]
        yield message
