"""Which machine should my parallel application run on?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from perfcore.errors import PerfcoreError
    from perfcore.models.eccr import ECCRegressor
    from perfcore.scheduler import on_scheduler
    from perfcore.study.facade import Study

__all__ = ["ECCRegressor", "PerfcoreError", "Study", "on_scheduler"]
_HOMES = {
    "ECCRegressor": "models.eccr",
    "PerfcoreError": "errors",
    "Study": "study.facade",
    "on_scheduler": "scheduler",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use: scikit-learn and pandas cost more than most commands do.
    if name not in _HOMES:
        raise AttributeError(f"module 'perfcore' has no attribute {name!r}")
    return getattr(import_module(f"perfcore.{_HOMES[name]}"), name)
