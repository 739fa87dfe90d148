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
        return surprise / self._error_scale, place

    def covariance(
        self, inputs: tuple[np.ndarray, np.ndarray], others: tuple[np.ndarray, np.ndarray] | None = None
    ) -> np.ndarray:
        others = others or self._inputs
        return (inputs[0] @ others[0].T) * (1 + similarity(inputs[1], others[1]))

    def own_covariance(self, examples: Examples, inputs: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        same_unit = examples.unit[:, None] == examples.unit
        return self.covariance(inputs, inputs) + 0.1 * same_unit + np.diag(0.5 / examples.trust)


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
        plain: dict[bytes, np.ndarray] = {}
        rows, stands_for = weighted.sample(case.shares, _MOST_ROWS)
        for target in np.flatnonzero(~np.isnan(predicted).any(axis=0)):
            ratios[:, target], covariance, factor = self._given_others(case, predicted, target, rows, plain)
            probed = ~np.isnan(case.ratios[:, target]) & ~whole[target]
            ratios[:, target] = self.given_probe(case, ratios[:, target], target, probed)
            parts = case.seconds * np.exp(ratios[:, target])
            total = parts.sum() + carried
            shares = parts[rows] * stands_for / case.shares[rows]
            shares *= parts.sum() / total / shares.sum()
            spread = factor * np.sqrt(_variance(covariance, shares, probed[rows]))
            reach[target] = self._with_floor(
                spread, unfamiliar, parts[probed].sum() / total, carried / total, target
            )
        return Forecast(ratios, carried + case.seconds @ np.exp(ratios), reach, unfamiliar)

    def probe_reaches(
        self, case: Examples, predicted: np.ndarray, carried: float, target: int, probes: list[np.ndarray]
    ) -> list[float]:
        """The reach to expect on a target after each probe, given as a mask of rows."""
        rows, stands_for = weighted.sample(case.shares, _MOST_ROWS)
        ratios, covariance, factor = self._given_others(case, predicted, target, rows, {})
        parts = case.seconds * np.exp(ratios)
        total = parts.sum() + carried
        shares = parts[rows] * stands_for / case.shares[rows]
        shares *= parts.sum() / total / shares.sum()
        unfamiliar = float(case.shares @ self.model.unfamiliar(case))
        return [
            self._with_floor(
                factor * np.sqrt(_variance(covariance, shares, probed[rows])),
                unfamiliar,
                parts[probed].sum() / total,
                carried / total,
                target,
            )
            for probed in probes
        ]

    def other_platforms(self, case: Examples, target: int) -> list[int]:
        """The other targets on which most of the case was measured, and enough apps ran on both."""
        training = self.model.training
        both = ~np.isnan(training.ratios) & ~np.isnan(training.ratios[:, [target]])
        covered = np.flatnonzero(case.shares @ ~np.isnan(case.ratios) >= 0.5)
        return [int(t) for t in covered if t != target and len(set(training.units[both[:, t]])) >= 3]

    def given_platforms(self, case: Examples, predicted: np.ndarray, seen: list[int]) -> np.ndarray:
        """The rows' ratios on every target, corrected by the case's runs on those `seen`."""
        transfer = self._transfer(seen)
        return predicted + transfer.covariance(transfer.inputs(case, predicted)) @ transfer.fit.coefficients

    def _transfer(self, seen: list[int]) -> _Transfer:
        if tuple(seen) not in self._transfers:
            self._transfers[tuple(seen)] = _Transfer(self.model, seen)
        return self._transfers[tuple(seen)]

    def _given_others(
        self,
        case: Examples,
        predicted: np.ndarray,
        target: int,
        rows: np.ndarray,
        plain: dict[bytes, np.ndarray],
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Every row's ratio, the covariance of the errors of `rows`, and the factor that calibrates it."""
        seen = self.other_platforms(case, target)
        if not seen:
            key = np.isnan(self.model.training.ratios[:, target]).tobytes()
            if key not in plain:
                some = case.take(rows)
                explained = self.model.smooth.explained(self.model.covariance(some), target)
                plain[key] = self.model.own_covariance(some) - explained
            return predicted[:, target], plain[key], self._calibration.factor[target]
        transfer = self._transfer(seen)
        surprise, place = transfer.inputs(case, predicted)
        cross = transfer.covariance((surprise, place))
        covariance = transfer.own_covariance(case.take(rows), (surprise[rows], place[rows]))
        return (
            predicted[:, target] + cross @ transfer.fit.coefficients[:, target],
            covariance - transfer.fit.explained(cross[rows], target),
            transfer.calibration.factor[target],
        )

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

    def _with_floor(
        self, spread: float, unfamiliar: float, probed: float, carried: float, target: int
    ) -> float:
        """Adds what burst ratios cannot tell: `probed` and `carried` are shares of the runtime."""
        squares = self._unexplained_squares[target] + (_CARRIED_ERROR * carried) ** 2
        floor = squares / (self._unexplained_counts[target] + 1) + (_PROBE_ERROR * probed) ** 2
        spread *= 1 + _UNFAMILIAR_WIDENING * unfamiliar
        return float(np.sqrt(spread**2 + _NORMAL_QUANTILE**2 * (floor + _LEAST_ERROR**2)))


def _variance(covariance: np.ndarray, shares: np.ndarray, known: np.ndarray) -> float:
    """Of the weighted sum of the rows' errors, once those of the `known` rows have been seen."""
    with_sum = covariance @ shares
    variance = shares @ with_sum
    if known.any():
        variance -= with_sum[known] @ np.linalg.solve(covariance[np.ix_(known, known)], with_sum[known])
    return max(float(variance), 0.0)
