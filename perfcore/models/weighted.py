"""Weighted statistics of arrays in which NaN means missing."""

import numpy as np


def mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each column; zero for an empty one."""
    known = ~np.isnan(values)
    return weights @ np.where(known, values, 0) / np.maximum(weights @ known, 1e-300)


def quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    known = ~np.isnan(values) & (weights > 0)
    if not known.any():
        return np.nan
    order = np.argsort(values[known])
    values, weights = values[known][order], weights[known][order]
    return float(np.interp(share * weights.sum(), np.cumsum(weights) - weights / 2, values))


def sums_by(labels: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Column sums for each label from 0 to count - 1."""
    sums = np.empty((count, values.shape[1]))
    for index, column in enumerate(values.T):
        sums[:, index] = np.bincount(labels, column, count)
    return sums


def means_by(labels: np.ndarray, values: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Column means for each label from 0 to count - 1; NaN where it has no value."""
    means = np.full((count, values.shape[1]), np.nan)
    every = np.bincount(labels, weights, count)
    for index, column in enumerate(values.T):
        total, weighted = every, column * weights
        if (missing := np.isnan(weighted)).any():
            total, weighted[missing] = np.bincount(labels, weights * ~missing, count), 0
        np.divide(np.bincount(labels, weighted, count), total, out=means[:, index], where=total > 0)
    return means


def correlation(values: np.ndarray, weights: np.ndarray, observations: float) -> np.ndarray:
    """Between columns of errors around zero, shrunk toward none as far as `observations` are few."""
    known = ~np.isnan(values)
    filled = np.nan_to_num(values)
    squares = (filled**2 * weights[:, None]).T @ known
    raw = (filled * weights[:, None]).T @ filled / np.maximum(np.sqrt(squares * squares.T), 1e-300)
    overlap = observations * (known * weights[:, None]).T @ known / weights.sum()
    raw *= overlap / (overlap + 2)
    np.fill_diagonal(raw, 1)
    # Pairs measured on different rows need not be consistent with each other.
    strengths, directions = np.linalg.eigh(raw)
    mended = (directions * strengths.clip(0.01)) @ directions.T
    return mended / np.sqrt(np.outer(mended.diagonal(), mended.diagonal()))


def patterns(known: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Columns that are known on the same rows, as (rows, columns) index arrays."""
    found: dict[bytes, list[int]] = {}
    for index, column in enumerate(known.T):
        found.setdefault(column.tobytes(), []).append(index)
    return [(np.flatnonzero(known[:, columns[0]]), np.array(columns)) for columns in found.values()]


def sample(weights: np.ndarray, size: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """At most `size` rows and new weights that stand for all: the heavy rows, and a sample of the rest."""
    if len(weights) <= size:
        return np.arange(len(weights)), weights
    priority = weights / (1 - np.random.default_rng(seed).random(len(weights)))
    order = np.argpartition(-priority, size)
    rows = np.sort(order[:size])
    return rows, np.maximum(weights[rows], priority[order[size]])
