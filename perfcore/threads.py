"""Keeping the numerical libraries to one thread."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


def on_one_thread(work: Callable[..., Result], *arguments: Any) -> Result:
    """For small matrices, where more threads would only wait for each other and vary the last digits."""
    with _pools().limit(limits=1):
        return work(*arguments)
