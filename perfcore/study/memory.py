"""Results that are worth keeping: in this process, and in the study for the next one."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from perfcore.store import results
from perfcore.store.database import Store

T = TypeVar("T")
_MOST_KEPT = 1024
_kept: OrderedDict[Hashable, Any] = OrderedDict()
_lock = threading.Lock()
_this_thread = threading.local()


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


def stored(
    store: Store, key: str, basis: str, run_ids: Sequence[int] | None, compute: Callable[[], dict[str, Any]]
) -> dict[str, Any]:
    """A result from the study file, or else computed and written there."""
    if (values := results.load(store, key, basis)) is None:
        with writing_once(store) as unsaved:
            values = compute()
            unsaved.append(results.Result(key, basis, values, run_ids))
    return values


@contextmanager
def writing_once(store: Store) -> Iterator[list[results.Result]]:
    """Results computed inside this block are written together at its end, since a commit is slow."""
    waiting: dict[Path, list[results.Result]] = vars(_this_thread).setdefault("waiting", {})
    if store.path in waiting:
        yield waiting[store.path]
        return
    unsaved = waiting[store.path] = []
    try:
        yield unsaved
    finally:
        del waiting[store.path]
        if unsaved:
            results.save(store, unsaved)


@cache
def code_version() -> str:
    """Changes with the numerical code, so that a study never serves what another version computed."""
    package = Path(__file__).parents[1]
    files = (
        file for part in ("bursts", "models", "network", "study") for file in (package / part).glob("*.py")
    )
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()[:16]
