"""Loading what the dashboard needs while the browser starts, so that no page has to."""

import gc
import threading
from contextlib import suppress
from importlib import import_module

from perfcore.errors import PerfcoreError

_MODULES = (
    "charts.comparison",
    "study.outlooks",
    "models.prediction",
    "models.evaluation",
    "models.explanation",
)
_busy = threading.Lock()


def start(with_demos: bool) -> None:
    """A classroom also has the demos' first answers worked out, so that each visitor's copy holds them."""
    _busy.acquire()
    threading.Thread(target=_warm, args=(with_demos,), daemon=True).start()


def wait() -> None:
    """Pages call this first: Python can fail when two threads import parts of one library at once."""
    with _busy:
        pass


def _warm(with_demos: bool) -> None:
    try:
        from perfcore import Study
        from perfcore.study.demos import DEMO_NAMES

        for name in _MODULES:
            import_module(f"perfcore.{name}")
        for name in DEMO_NAMES.values() if with_demos else ():
            with suppress(PerfcoreError):
                Study(name).evaluation()
        gc.freeze()  # Streamlit collects garbage after every click; the libraries need not be searched
    finally:
        _busy.release()
