"""How the trace readers compile their sweeps.

The sweeps allocate nothing, so numba's reference counting, which would take half their time, is off.
"""

from typing import Any

from numba import njit

_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "_nrt": False}

compiled: Any = njit(**_OPTIONS)
compiled_inline: Any = njit(**_OPTIONS, forceinline=True)
