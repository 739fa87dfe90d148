"""Results kept in memory until the study changes, and computed once however many sessions ask."""

import inspect
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import streamlit as st

from perfcore import Study
from perfcore.ui.elements import working

Result = TypeVar("Result")


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    results: list[Any] = field(default_factory=list)


@st.cache_resource(max_entries=256, show_spinner=False)
def _slot(key: str) -> _Slot:
    return _Slot()


def cached(
    revision: Hashable,
    function: Callable[..., Result],
    *arguments: Any,
    activity: str | None = None,
    **options: Any,
) -> Result:
    """`function(*arguments, **options)`, shared between sessions: do not change what it returns.

    With `activity`, a progress bar shows meanwhile, and a function that takes `progress` drives it.
    Streamlit's own caches cannot do that, as they replay whatever is drawn inside them.
    """
    code = inspect.unwrap(function).__code__
    identity = (code.co_filename, code.co_firstlineno, code.co_name)
    slot = _slot(repr((revision, identity, _key(arguments), _key(options))))
    if slot.results:
        return slot.results[0]
    with slot.lock:
        if not slot.results and activity is None:
            slot.results.append(function(*arguments, **options))
        elif not slot.results and activity is not None:
            with working(activity) as progress:
                if "progress" in inspect.signature(function).parameters:
                    options["progress"] = progress
                slot.results.append(function(*arguments, **options))
    return slot.results[0]


def _key(value: Any) -> Any:
    if isinstance(value, Study):
        return "study"  # the revision stands for it
    if isinstance(value, dict):
        return [(name, _key(item)) for name, item in value.items()]
    if isinstance(value, list | tuple):
        return [_key(item) for item in value]
    if getattr(value, "ndim", 0):
        raise TypeError("An array or a table cannot be a cache key: pass what it is computed from.")
    return value
