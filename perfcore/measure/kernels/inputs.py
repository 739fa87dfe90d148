"""Arrays that are the same on every machine, and laid out alike in every run."""

import math
from typing import Any

import numba
import numpy as np
from numpy.typing import DTypeLike

Inputs = tuple[np.ndarray | int, ...]

kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
"""Sums stay in order, and so scalar, as a C compiler leaves them by default."""
vector_kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)

wide: Any = np.int64
"""Narrow integers overflow in NumPy and widen in numba; through this, both compute alike."""

ROW = 256
LINE = 64
_PAGE = 4096


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float64, slot: int = 0) -> np.ndarray:
    """Line-aligned, at an offset in the page that differs by `slot`, so that streams do not alias."""
    size = math.prod(shape if isinstance(shape, tuple) else (shape,)) * np.dtype(dtype).itemsize
    # NumPy's own allocator asks for huge pages, which a compiled program does not get by default.
    memory = np.frombuffer(bytearray(size + _PAGE), np.uint8)
    start = (slot * 17 * LINE - memory.ctypes.data) % _PAGE
    return memory[start : start + size].view(dtype).reshape(shape)


def uniform(
    shape: int | tuple[int, ...], seed: int, high: float = 1.0, dtype: DTypeLike = np.float64
) -> np.ndarray:
    """From 0 up to `high`. NumPy's generators may change their streams between releases; this cannot."""
    values = zeros(shape, dtype, seed)
    _fill(values.reshape(-1), seed, float(high))
    return values


def scattered(rows: int, width: int, reach: int, seed: int) -> np.ndarray:
    """For each row, `width` indices of rows within `reach` of it."""
    indices = uniform((rows, width), seed, min(reach, rows), np.uint32)
    _shift_by_row(indices)
    return indices


def power_of_two(at_most: float) -> int:
    return 1 << max(int(at_most).bit_length() - 1, 0)


def warm(inputs: Inputs, most_bytes: float = math.inf) -> None:
    """Leave the caches as a pass over the inputs would. Only its last `most_bytes` are read."""
    arrays = [array.reshape(-1).view(np.uint8) for array in inputs if isinstance(array, np.ndarray)]
    total = sum(array.size for array in arrays) or 1
    edges = np.linspace(max(0, 1 - most_bytes / total), 1, 9 if total > 2**20 else 2).tolist()
    for low, high in zip(edges, edges[1:], strict=False):
        for array in arrays:
            _touch(array, int(low * array.size), int(high * array.size))


@kernel
def scramble(value: int) -> int:
    """A 31-bit hash. No product passes 63 bits, so Python's integers give the same."""
    value = ((value & 0x7FFFFFFF) * 1597334677 + 12345) & 0x7FFFFFFF
    value = ((value ^ (value >> 15)) * 1812433253) & 0x7FFFFFFF
    return value ^ (value >> 16)


@kernel
def _fill(values: np.ndarray, seed: int, high: float) -> None:
    offset = scramble(seed)
    for i in range(values.size):
        values[i] = scramble(offset + i) * (high / 2**31)


@kernel
def _shift_by_row(indices: np.ndarray) -> None:
    rows = indices.shape[0]
    for row in range(rows):
        for k in range(indices.shape[1]):
            index = indices[row, k] + row + 1
            indices[row, k] = index - rows if index >= rows else index


@kernel
def _touch(memory: np.ndarray, start: int, stop: int) -> int:
    total = 0
    for at in range(start, stop, LINE):
        total += memory[at]
    return total
