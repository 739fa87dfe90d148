"""Results that are worth keeping: in this process, and in the study for the next one."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
_MOST_KEPT = 256
_kept: OrderedDict[Hashable, Any] = OrderedDict()
_lock = threading.Lock()


def kept(key: Hashable, compute: Callable[[], T]) -> T:
    """The most recently used results of this process. Callers share them and must not change them."""
    with _lock:
        if key in _kept:
            _kept.move_to_end(key)
            return _kept[key]
    value = compute()
    with _lock:
        _kept[key] = value
        if len(_kept) > _MOST_KEPT:
            _kept.popitem(last=False)
    return value


@cache
def code_version() -> str:
    """Changes with the numerical code, so that a study never serves what another version computed."""
    package = Path(__file__).parents[1]
    files = (
        file for part in ("bursts", "models", "network", "study") for file in (package / part).glob("*.py")
    )
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()[:16]
