"""Target time as a non-negative sum of the reference's components: instructions, misses, stalls."""

import numpy as np
from scipy.optimize import nnls

from perfcore.bursts.features import is_time_component
from perfcore.models import weighted
from perfcore.models.examples import Examples

_FOLDS = 4
_PENALTY = 0.02


class Mechanistic:
    """Each event has a cost on the target, so a ratio is a weighted sum of events per reference second."""

    def __init__(self, training: Examples) -> None:
        self._training = training
        self._columns = np.array([is_time_component(name) for name in training.feature_names], dtype=bool)
        rates = training.features[:, self._columns].clip(0)
        self._typical = weighted.mean(rates, training.trust)
        self._size = np.sqrt(weighted.mean(rates**2, training.trust)) + 1e-300
        # A cost learned from small rates says little about a rate many times as large.
        self._largest = 2 * np.nan_to_num(rates).max(axis=0)
        self._design = self._terms(training)
        self._costs = self._fit(np.ones(len(training), dtype=bool))

    def predict(self, examples: Examples) -> np.ndarray:
        return self._ratios(self._terms(examples), self._costs)

    def held_out(self) -> np.ndarray:
        folds = self._training.units % _FOLDS
        predicted = np.empty_like(self._training.ratios)
        for fold in np.unique(folds):
            own = folds == fold
            predicted[own] = self._ratios(self._design[own], self._fit(~own))
        return predicted

    def _terms(self, examples: Examples) -> np.ndarray:
        rates = examples.features[:, self._columns]
        rates = np.where(np.isnan(rates), self._typical, rates).clip(0, self._largest)
        return np.column_stack([np.ones(len(examples)), rates / self._size])

    @staticmethod
    def _ratios(design: np.ndarray, costs: np.ndarray) -> np.ndarray:
        return np.log((design @ costs[2:]).clip(costs[0], costs[1]))

    def _fit(self, rows: np.ndarray) -> np.ndarray:
        """One column a target: the least and greatest ratio to predict, then the cost of each term."""
        terms = self._design.shape[1]
        costs = np.full((2 + terms, len(self._training.targets)), np.nan)
        penalty = np.sqrt(_PENALTY) * np.eye(terms)[1:]
        for target, column in enumerate(self._training.ratios.T):
            known = rows & ~np.isnan(column)
            if not known.any():
                continue
            level = np.exp(column[known].mean())
            ratio, design, trust = (
                np.exp(column[known]) / level,
                self._design[known],
                self._training.trust[known],
            )
            fitted, weight = ratio, trust
            for _ in range(2):
                # Reweighting turns least squares into a robust fit of relative errors.
                scale = np.sqrt(weight / (ratio * fitted))
                goal = np.concatenate([ratio * scale, np.zeros(terms - 1)])
                found = nnls(np.vstack([design * scale[:, None], penalty]), goal, maxiter=50 * terms)[0]
                fitted = (design @ found).clip(1e-3)
                error = np.abs(np.log(fitted / ratio))
                weight = trust / np.maximum(1, error / (1.2 * error.mean() + 1e-9))
            costs[:, target] = level * np.concatenate([[ratio.min() / 1.25, ratio.max() * 1.25], found])
        return costs
