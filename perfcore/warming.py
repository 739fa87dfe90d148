"""Loading what the dashboard needs while the browser starts, so that no page has to."""

import gc
import os
import subprocess
import sys
import threading
from contextlib import suppress
from importlib import import_module

from perfcore.errors import PerfcoreError
from perfcore.study.location import named_study

_MODULES = (
    "charts.comparison",
    "study.outlooks",
    "models.prediction",
    "models.evaluation",
    "models.explanation",
)
_busy = threading.Lock()


def build_demo() -> subprocess.Popen[bytes] | None:
    """On the very first start, another core makes the demo while this one loads the server."""
    if os.environ.get("PERFCORE_STUDY") or named_study("demo").exists():
        return None
    # Should it fail, the first page builds the demo itself and shows why that cannot be done.
    command = [sys.executable, "-P", "-c", "from perfcore import Study; Study.demo().pairs()"]
    return subprocess.Popen(command, stderr=subprocess.DEVNULL)


def start(builder: subprocess.Popen[bytes] | None, with_demos: bool) -> None:
    """A classroom also has the demos' first answers worked out, so that each visitor's copy holds them."""
    _busy.acquire()
    threading.Thread(target=_warm, args=(builder, with_demos), daemon=True).start()


def wait() -> None:
    """Pages call this first: Python can fail when two threads import parts of one library at once."""
    with _busy:
        pass


def _warm(builder: subprocess.Popen[bytes] | None, with_demos: bool) -> None:
    try:
        from perfcore import Study
        from perfcore.study.demos import DEMO_NAMES

        for name in _MODULES:
            import_module(f"perfcore.{name}")
        if builder is not None:
            builder.wait()
        for name in DEMO_NAMES.values() if with_demos else ():
            with suppress(PerfcoreError):
                Study(name).evaluation()
        gc.freeze()  # Streamlit collects garbage after every click; the libraries need not be searched
    finally:
        _busy.release()
