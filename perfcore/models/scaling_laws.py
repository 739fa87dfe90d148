"""The laws of scaling, each as a grid of the curves that it allows. A curve gives time up to a factor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Law:
    name: str
    freedom: int
    """How many runs it can always be made to fit."""
    smooth: tuple[int, ...]
    """The parameters that may lie between the grid's values."""
    grid: Callable[[float], list[np.ndarray]]
    """The values of each parameter, given the largest count measured."""
    time: Callable[..., np.ndarray]
    """Of a count and the parameters."""
    words: Callable[..., str]
    """The parameters in a phrase."""

    def parameters(self, largest: float) -> np.ndarray:
        """One row a parameter, one column a curve."""
        return np.array([axis.ravel() for axis in np.meshgrid(*self.grid(largest))])

    def closest(self, counts: np.ndarray, seconds: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, float]:
        """From a curve of the grid, the parameters that fit best, and their error in log time."""
        steps = np.array([axis.ravel() for axis in np.meshgrid(*[np.linspace(-1, 1, 11)] * len(self.smooth))])
        for reach in 0.4 * 0.6 ** np.arange(8):
            tried = np.repeat(start[:, None], steps.shape[1], axis=1)
            tried[list(self.smooth)] *= np.exp(reach * steps)
            misses = np.log(seconds[:, None] / self.time(counts[:, None], *tried)).std(axis=0)
            start = tried[:, misses.argmin()]
        return start, float(misses.min())


def _amdahl(count: np.ndarray, serial: np.ndarray) -> np.ndarray:
    serial = np.minimum(serial, 1)
    return serial + (1 - serial) / count


def _universal(count: np.ndarray, contention: np.ndarray, peak: np.ndarray) -> np.ndarray:
    """Gunther's law, with its coherency term given by the count at which speed peaks."""
    return _amdahl(count, contention) + np.maximum(1 - contention, 0) / peak**2 * (count - 1)


def _downey(count: np.ndarray, parallelism: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Downey's model: speed-up levels off at the average parallelism."""
    rising = parallelism + variance * (count - 1) / 2
    bending = variance * (parallelism - 0.5) + count * (1 - variance / 2)
    low = np.where(count <= parallelism, rising, bending) / (parallelism * count)
    high = (variance * (count + parallelism - 1) + parallelism) / (count * parallelism * (variance + 1))
    return np.maximum(np.where(variance <= 1, low, high), 1 / parallelism)


def _power_log(
    count: np.ndarray, power: np.ndarray, logs: np.ndarray, odds: np.ndarray, largest: np.ndarray
) -> np.ndarray:
    """A constant and one term, whose odds against the constant are given at the largest count."""
    return 1 + odds * (count / largest) ** power * (np.log2(count) / np.log2(largest)) ** logs


def _power_log_words(power: float, logs: float, *_: float) -> str:
    term = " ".join(filter(None, [f"p^{power:.2g}" if power else "", ("", "log p", "log² p")[int(logs)]]))
    return f"a constant and {term}" if term else "a constant"


def _serial_shares(largest: float, steps: int) -> np.ndarray:
    odds = np.geomspace(0.003 / largest, 30, steps)
    return np.array([0, *(odds / (1 + odds)), 1])


LAWS = (
    Law(
        "Amdahl",
        2,
        (0,),
        lambda largest: [_serial_shares(largest, 300)],
        _amdahl,
        lambda serial: f"{serial:.2%} serial",
    ),
    Law(
        "Downey",
        3,
        (0, 1),
        lambda largest: [
            np.geomspace(1, 30 * largest, 70),
            np.array([0, 0.2, 0.4, 0.6, 0.8, 1, 1.5, 2.5, 5]),
        ],
        _downey,
        lambda parallelism, variance: f"average parallelism {parallelism:.3g}, variance {variance:.2g}",
    ),
    Law(
        "Universal scalability",
        3,
        (0, 1),
        lambda largest: [_serial_shares(largest, 50), np.geomspace(max(1, largest / 8), 12 * largest, 40)],
        _universal,
        lambda contention, peak: f"contention {contention:.2%}, fastest at {peak:.0f}",
    ),
    Law(
        "Power-log",
        3,
        (2,),
        lambda largest: [
            np.union1d(np.arange(-1.5, 1.01, 1 / 12).round(9), [1.25, 1.5, 2, 2.5, 3]),
            np.arange(3.0),
            np.array([*np.geomspace(0.1, 100, 30), 300, 1e3, 1e5]),
            np.array([largest]),
        ],
        _power_log,
        _power_log_words,
    ),
)
