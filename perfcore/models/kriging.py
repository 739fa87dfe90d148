"""Gaussian-process regression with given covariances, and its held-out predictions in closed form."""

import numpy as np

from perfcore.models import weighted
from perfcore.models.space import similarity

_MOST_ROWS = 500


class Kriging:
    """Fits each column of `values` on the rows where it is known. Cubic in the rows: keep to about 1000."""

    def __init__(self, covariance: np.ndarray, values: np.ndarray) -> None:
        self._values = values
        self.coefficients = np.zeros_like(values)
        self._inverses = []
        for rows, columns in weighted.patterns(~np.isnan(values)):
            inverse = np.linalg.inv(covariance[np.ix_(rows, rows)])
            self.coefficients[np.ix_(rows, columns)] = inverse @ values[np.ix_(rows, columns)]
            self._inverses.append((rows, columns, inverse))

    def held_out(self, units: np.ndarray) -> np.ndarray:
        """Each known value as predicted with its whole unit left out; NaN elsewhere."""
        predicted = self._values.copy()
        for rows, columns, inverse in self._inverses:
            errors = self.coefficients[np.ix_(rows, columns)]
            alone = np.bincount(units[rows])[units[rows]] == 1
            errors[alone] /= inverse.diagonal()[alone, None]
            for unit in np.unique(units[rows][~alone]):
                own = np.flatnonzero(units[rows] == unit)
                errors[own] = np.linalg.solve(inverse[np.ix_(own, own)], errors[own])
            predicted[np.ix_(rows, columns)] -= errors
        return predicted

    def held_out_variance(self, units: np.ndarray, pieces: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The variance of each piece's weighted mean (pieces by columns) with its whole unit left out."""
        variance = np.full((pieces.max() + 1, self._values.shape[1]), np.nan)
        for rows, columns, inverse in self._inverses:
            piece = pieces[rows]
            share = shares[rows] / np.bincount(piece, shares[rows])[piece]
            parts = 1 / inverse.diagonal()
            for unit in np.flatnonzero(np.bincount(units[rows]) > 1):
                own = np.flatnonzero(units[rows] == unit)
                block = np.linalg.inv(inverse[np.ix_(own, own)]) * (piece[own, None] == piece[own])
                parts[own] = share[own] * (block @ share[own])
            present = np.unique(piece)
            variance[np.ix_(present, columns)] = np.bincount(piece, parts)[present, None]
        return variance

    def explained(self, cross: np.ndarray, column: int, others: np.ndarray | None = None) -> np.ndarray:
        """How much of new rows' covariance the training rows remove, given their covariance with those."""
        rows, _, inverse = next(entry for entry in self._inverses if column in entry[1])
        return cross[:, rows] @ (inverse @ (cross if others is None else others)[:, rows].T)


def fill_targets(points: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fills in the targets that a row lacks, from similar rows and from the targets that it has.

    Platforms deviate together from what features suggest, so the deviations have low rank: a platform that
    ran only some apps borrows from those that ran them all.
    """
    known = ~np.isnan(values)
    if known.all():
        return values
    centre = weighted.mean(values, weights)
    some = weighted.sample(weights * (1 / known.mean(axis=0) * known).max(axis=1), _MOST_ROWS)[0]
    noise = np.diag(0.1 * weights[some].mean() / weights[some])
    fit = Kriging(similarity(points[some], points[some]) + 1 + noise, values[some] - centre)
    parts = np.array_split(points, len(points) // 4096 + 1)
    expected = centre + np.vstack([(similarity(part, points[some]) + 1) @ fit.coefficients for part in parts])
    errors = values - expected
    errors[some] = values[some] - centre - fit.held_out(np.arange(len(some)))
    scale = np.sqrt(weighted.mean(errors**2, weights)) + 1e-12
    together = weighted.correlation(errors, weights, len(values) / 4) + 0.1 * np.eye(values.shape[1])
    for present, rows in weighted.patterns(known.T):
        slopes = np.linalg.solve(together[np.ix_(present, present)], together[present])
        expected[rows] += (errors / scale)[np.ix_(rows, present)] @ slopes * scale
    return np.where(known, values, expected)
