"""One case's ratios and their uncertainty, using whatever else was measured of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from perfcore.models import weighted
from perfcore.models.blend import RatioModel
from perfcore.models.examples import Examples
from perfcore.models.kriging import Kriging
from perfcore.models.space import similarity

LEVEL = 0.9
_NORMAL_QUANTILE = 1.645
_MOST_ROWS = 400
# Assumptions, as relative errors, for what no held-out app can show.
_PROBE_ERROR = 0.04  # a few calls against the whole run
_CARRIED_ERROR = 0.25  # communication on another machine
_LEAST_ERROR = 0.005
_UNFAMILIAR_WIDENING = 0.5


@dataclass(frozen=True)
class Forecast:
    """Arrays end in one entry a target."""

    ratios: np.ndarray
    """Each row's log ratio."""
    seconds: np.ndarray
    reach: np.ndarray
    """The 90% interval is seconds * exp(-reach) to seconds * exp(reach)."""
    unfamiliar_share: float


class _Calibration:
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
        few = stdtrit(np.maximum(2 * counts, 2), (1 + LEVEL) / 2) / _NORMAL_QUANTILE
        self.factor = scale * np.fmax(spread, 2.0) * few


class _Transfer:
    """Learns the model's held-out errors on the targets from a run on other platforms."""

    def __init__(self, model: RatioModel, seen: list[int]) -> None:
        self._model, self._seen = model, seen
        training = model.training
        errors = training.ratios - model.held_out
        self._error_scale = np.sqrt(weighted.mean(errors[:, seen] ** 2, training.trust) * len(seen)) + 1e-9
        centred = training.ratios - weighted.mean(training.ratios, training.trust)
        self._ratio_scale = np.sqrt(weighted.mean(centred[:, seen] ** 2, training.trust) * len(seen)) + 1e-9
        self._inputs = self.inputs(training, model.held_out)
        self.fit = Kriging(self.own_covariance(training, self._inputs), errors)
        held_out = model.held_out + self.fit.held_out(training.units)
        self.calibration = _Calibration(training, held_out, self.fit)

    def inputs(self, examples: Examples, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far the model was off on the other platforms; and where the row lies, given those runs."""
        surprise = np.nan_to_num((examples.ratios - predicted)[:, self._seen])
        ratios = np.nan_to_num(predicted[:, self._seen]) + surprise
        place = np.hstack([self._model.place(examples), ratios / self._ratio_scale])
        # A freak result on one platform says little about the next.
        return 2 * np.tanh(surprise / self._error_scale / 2), place

    def covariance(
        self, inputs: tuple[np.ndarray, np.ndarray], others: tuple[np.ndarray, np.ndarray] | None = None
    ) -> np.ndarray:
        others = others or self._inputs
        alike = similarity(inputs[1], others[1])
        return (inputs[0] @ others[0].T) * (0.2 + alike) + 0.3 * alike

    def own_covariance(self, examples: Examples, inputs: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        same_unit = examples.unit[:, None] == examples.unit
        return self.covariance(inputs, inputs) + 0.1 * same_unit + np.diag(0.3 / examples.trust)


class Forecaster:
    """Forecasts cases of apps that `model` was not trained on."""

    def __init__(self, model: RatioModel) -> None:
        self.model = model
        training = model.training
        self._calibration = _Calibration(training, model.held_out, model.smooth)
        self._transfers: dict[tuple[int, ...], _Transfer] = {}
        apps = ~training.is_kernel[training.first_rows]
        unexplained, weights = training.unexplained[training.first_rows][apps], training.piece_weights[apps]
        self._unexplained_squares = weights @ np.nan_to_num(unexplained) ** 2
        self._unexplained_counts = weights @ ~np.isnan(unexplained)

    @cached_property
    def correlation(self) -> np.ndarray:
        """Of the held-out runtimes' errors, between targets."""
        weights = self.model.training.piece_weights
        return weighted.correlation(self._calibration.errors, weights, weights.sum())

    def forecast(self, case: Examples, predicted: np.ndarray, carried: float, whole: np.ndarray) -> Forecast:
        """`predicted` is the model's answer for the case's rows, and `case.ratios` the evidence to use.

        The targets marked in `whole` have a whole run, which informs the others and never themselves.
        """
        unfamiliar = float(case.shares @ self.model.unfamiliar(case))
        ratios, reach = predicted.copy(), np.full(len(case.targets), np.nan)
        shared: dict[bytes, np.ndarray] = {}
        for target in np.flatnonzero(~np.isnan(predicted).any(axis=0)):
            ratios[:, target], covariance = self._given_others(case, predicted, target, shared)
            probed = ~np.isnan(case.ratios[:, target]) & ~whole[target]
            ratios[:, target] = self.given_probe(case, ratios[:, target], target, probed)
            reach[target] = self._reach(
                case, ratios[:, target], covariance, probed, carried, unfamiliar, target
            )
        return Forecast(ratios, carried + case.seconds @ np.exp(ratios), reach, unfamiliar)

    def probe_reaches(
        self, case: Examples, predicted: np.ndarray, carried: float, target: int, probes: list[np.ndarray]
    ) -> list[float]:
        """The reach to expect on a target after each probe, given as a mask of rows."""
        ratios, covariance = self._given_others(case, predicted, target, {})
        unfamiliar = float(case.shares @ self.model.unfamiliar(case))
        return [
            self._reach(case, ratios, covariance, probed, carried, unfamiliar, target) for probed in probes
        ]

    def other_platforms(self, case: Examples, target: int) -> list[int]:
        """The other targets on which most of the case was measured, and enough apps ran on both."""
        covered = np.flatnonzero(case.shares @ ~np.isnan(case.ratios) >= 0.5)
        return [int(other) for other in covered if other != target and self._shared_units[other, target] >= 3]

    @cached_property
    def _shared_units(self) -> np.ndarray:
        """For each two targets, how many apps or kernel families ran on both."""
        training = self.model.training
        ran = weighted.sums_by(training.units, ~np.isnan(training.ratios), training.units.max() + 1) > 0
        return ran.T.astype(int) @ ran

    def given_platforms(self, case: Examples, predicted: np.ndarray, seen: list[int]) -> np.ndarray:
        """The rows' ratios on every target, corrected by the case's runs on those `seen`."""
        transfer = self._transfer(seen)
        return predicted + transfer.covariance(transfer.inputs(case, predicted)) @ transfer.fit.coefficients

    def _transfer(self, seen: list[int]) -> _Transfer:
        if tuple(seen) not in self._transfers:
            self._transfers[tuple(seen)] = _Transfer(self.model, seen)
        return self._transfers[tuple(seen)]

    def _given_others(
        self, case: Examples, predicted: np.ndarray, target: int, shared: dict[bytes, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Every row's ratio, and the calibrated covariance of the errors of the rows that stand for all.

        Targets with the same training rows have the same covariance but for its scale; `shared` keeps it.
        """
        rows = weighted.sample(case.shares, _MOST_ROWS)[0]
        seen = self.other_platforms(case, target)
        if not seen:
            key = np.isnan(self.model.training.ratios[:, target]).tobytes()
            if key not in shared:
                some = case.take(rows)
                explained = self.model.smooth.explained(self.model.covariance(some), target)
                shared[key] = self.model.own_covariance(some) - explained
            return predicted[:, target], shared[key] * self._calibration.factor[target] ** 2
        transfer = self._transfer(seen)
        surprise, place = transfer.inputs(case, predicted)
        inputs = surprise[rows], place[rows]
        covariance = transfer.own_covariance(case.take(rows), inputs)
        covariance -= transfer.fit.explained(transfer.covariance(inputs), target)
        ratios = self.given_platforms(case, predicted, seen)[:, target]
        return ratios, covariance * transfer.calibration.factor[target] ** 2

    def given_probe(self, case: Examples, ratios: np.ndarray, target: int, probed: np.ndarray) -> np.ndarray:
        """Probed rows take their measured ratio; the others move as far as they resemble those."""
        if not probed.any():
            return ratios
        known = np.flatnonzero(probed)[np.argsort(-case.seconds[probed])[:_MOST_ROWS]]
        some = case.take(known)
        cross = self.model.covariance(some)
        own = self.model.own_covariance(some) - self.model.smooth.explained(cross, target)
        between = self.model.covariance(case, some)
        between -= self.model.smooth.explained(self.model.covariance(case), target, cross)
        moved = ratios + between @ np.linalg.solve(own, case.ratios[known, target] - ratios[known])
        return np.where(probed, case.ratios[:, target], moved)

    def _reach(
        self,
        case: Examples,
        ratios: np.ndarray,
        covariance: np.ndarray,
        probed: np.ndarray,
        carried: float,
        unfamiliar: float,
        target: int,
    ) -> float:
        """The model's calibrated error, and beside it what burst ratios cannot tell."""
        parts = case.seconds * np.exp(ratios)
        total = parts.sum() + carried
        rows, stands_for = weighted.sample(case.shares, _MOST_ROWS)
        shares = parts[rows] * stands_for / case.shares[rows]
        shares *= parts.sum() / total / shares.sum()
        variance = _variance(covariance, shares, probed[rows]) * (1 + _UNFAMILIAR_WIDENING * unfamiliar) ** 2
        squares = self._unexplained_squares[target] + (_CARRIED_ERROR * carried / total) ** 2
        floor = squares / (self._unexplained_counts[target] + 1) + _LEAST_ERROR**2
        floor += (_PROBE_ERROR * parts[probed].sum() / total) ** 2
        return float(np.sqrt(variance + _NORMAL_QUANTILE**2 * floor))


def _variance(covariance: np.ndarray, shares: np.ndarray, known: np.ndarray) -> float:
    """Of the weighted sum of the rows' errors, once those of the `known` rows have been seen."""
    with_sum = covariance @ shares
    variance = shares @ with_sum
    if known.any():
        variance -= with_sum[known] @ np.linalg.solve(covariance[np.ix_(known, known)], with_sum[known])
    return max(float(variance), 0.0)
