"""The space in which bursts are near or far: features on one scale, with long tails drawn in."""

import numpy as np

_SOFTENINGS = np.array([100.0, 3.0, 1.0, 0.3, 0.1])
_TOLERABLE_SKEW = 1.0
_FARTHEST = 5.0
_ROWS_LOOKED_AT = 20_000


class FeatureSpace:
    """Standardises each column, after the mildest asinh that leaves it little skewed.

    Miss rates span decades and fractions do not, so neither a logarithm for all nor none at all would do.
    A missing value lands in the middle; a column that does not vary becomes zero.
    """

    def __init__(self, values: np.ndarray) -> None:
        values = values[:: len(values) // _ROWS_LOOKED_AT + 1]
        known = ~np.isnan(values)
        count = np.maximum(known.sum(axis=0), 1)
        filled = np.where(known, values, 0.0)
        size = np.sort(np.abs(values), axis=0)[(count - 1) // 2, np.arange(values.shape[1])]
        typical = np.nan_to_num(size) + 1e-3 * np.abs(filled).sum(axis=0) / count + 1e-300
        softened = np.arcsinh(filled / (typical * _SOFTENINGS[:, None, None]))
        mean = softened.sum(axis=1) / count
        centred = (softened - mean[:, None]) * known
        squares = centred * centred
        spread = np.sqrt(squares.sum(axis=1) / count)
        spread = np.where(spread > 1e-9 * np.abs(mean) + 1e-100, spread, np.inf)
        skew = np.abs((squares * centred).sum(axis=1)) / count / spread**3
        best = np.maximum(skew, _TOLERABLE_SKEW).argmin(axis=0), np.arange(values.shape[1])
        self._unit = typical * _SOFTENINGS[best[0]]
        self._mean, self._spread = mean[best], spread[best]
        self.varies = np.isfinite(self._spread)

    def place(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            scores = (np.arcsinh(values / self._unit) - self._mean) / self._spread
        return np.where(np.isnan(scores), 0.0, scores.clip(-_FARTHEST, _FARTHEST))

    def values_at(self, scores: np.ndarray) -> np.ndarray:
        """The features' own values at the given positions; meaningless for one that does not vary."""
        return np.sinh(scores * np.where(self.varies, self._spread, 0) + self._mean) * self._unit

    def stretch(self, emphasis: np.ndarray | float = 1.0) -> np.ndarray:
        """Column factors that make typical distances near 1, however many features there are."""
        weight = self.varies * emphasis
        return np.sqrt(weight / (weight.sum() or 1.0))


def decorrelation(points: np.ndarray) -> np.ndarray:
    """A matrix after which a dozen counters that all follow memory traffic count as little more than one.

    The points' typical length becomes 1.
    """
    strengths, directions = np.linalg.svd(points, full_matrices=False)[1:]
    stretch = 1 / (strengths + 0.1 * strengths.max(initial=0) + 1e-100)
    length = np.linalg.norm(strengths * stretch) / np.sqrt(len(points))
    return directions.T * stretch / (length or 1.0)


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squares = first @ (-2 * second.T)
    squares += np.einsum("ij,ij->i", first, first)[:, None]
    squares += np.einsum("ij,ij->i", second, second)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def similarity(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The exponential kernel. It is rough, as ratios are: they jump where data stops fitting a cache."""
    return np.exp(-distances(first, second))
