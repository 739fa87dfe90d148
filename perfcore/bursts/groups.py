"""Groups of like bursts. Bursts repeat, so a model needs some thousands of groups, not millions of bursts."""

import numpy as np

from perfcore.runs import Kind

# Shorter bursts are mostly the tracer's own overhead, and together they take little time.
_NEGLIGIBLE_SECONDS = 2e-5
_DURATION_STEPS = 2  # for each doubling
_IPC_STEPS = {"trace": 5, "intervals": 20}  # intervals all last alike, so IPC alone tells them apart
_BUCKETS = 1024


def group_keys(kind: Kind, region: np.ndarray, seconds: np.ndarray, ipc: np.ndarray | None) -> np.ndarray:
    """A key for each burst that depends on that burst alone, so a trace can be keyed chunk by chunk."""
    keys = region.astype(np.int64)
    if kind not in _IPC_STEPS:
        return keys
    keys *= _BUCKETS**2
    long = np.flatnonzero(seconds >= _NEGLIGIBLE_SECONDS)
    keys[long] += _BUCKETS * _bucket(seconds[long] / _NEGLIGIBLE_SECONDS, _DURATION_STEPS)
    if ipc is not None:
        keys[long] += _bucket(ipc[long] * 100, _IPC_STEPS[kind])
    return keys


def _bucket(values: np.ndarray, steps: int) -> np.ndarray:
    """Logarithmic buckets from 1 up; bucket 0 holds what is missing."""
    buckets = 1 + steps * np.log2(np.maximum(values, 1))
    return np.nan_to_num(np.minimum(buckets, _BUCKETS - 1)).astype(np.int64)
