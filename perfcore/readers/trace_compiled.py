"""How the trace readers compile their sweeps.

The sweeps allocate nothing, so numba's reference counting, which would take half their time, is off.
"""

from typing import Any

import numpy as np
from numba import njit

_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "_nrt": False}

compiled: Any = njit(**_OPTIONS)
compiled_inline: Any = njit(**_OPTIONS, forceinline=True)


def integers(names: str) -> np.dtype:
    """The type of a record that compiled code can change in place, with a whole number for each name."""
    return np.dtype([(name, np.int64) for name in names.split()])
