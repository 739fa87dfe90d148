"""How wide an interval must be, from the errors on held-out apps."""

import numpy as np
from scipy.special import stdtrit

from perfcore.models import weighted
from perfcore.models.examples import Examples
from perfcore.models.kriging import Kriging
from perfcore.models.ranking import LEVEL, NORMAL_QUANTILE


class Calibration:
    """Turns the variance that a Gaussian process expects into the error that held-out apps really showed."""

    def __init__(self, training: Examples, held_out: np.ndarray, fit: Kriging) -> None:
        weights = training.piece_weights
        self.errors = training.totals(training.ratios) - training.totals(held_out)
        scores = np.abs(
            self.errors / np.sqrt(fit.held_out_variance(training.units, training.pieces, training.shares))
        )
        counts = weights @ ~np.isnan(scores)
        own = weighted.mean(scores, weights)
        # A target with few apps borrows its scale from the others, and is never trusted to be far easier.
        pooled = own @ counts / max(counts.sum(), 1e-9)
        scale = (own * counts + pooled * 0.5) / (counts + 0.5) + 1e-12
        spread = weighted.quantile((scores / scale).ravel(), np.repeat(weights, len(scale)), LEVEL)
        few = stdtrit(np.maximum(2 * counts, 2), (1 + LEVEL) / 2) / NORMAL_QUANTILE
        self.factor = scale * np.fmax(spread, 2.0) * few
