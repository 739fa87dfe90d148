"""One case's ratios and their uncertainty, using whatever else was measured of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from perfcore.models import weighted
from perfcore.models.blend import RatioModel
from perfcore.models.calibration import Calibration
from perfcore.models.examples import Examples
from perfcore.models.ranking import NORMAL_QUANTILE
from perfcore.models.transfer import Transfer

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


class Forecaster:
    """Forecasts cases of apps that `model` was not trained on."""

    def __init__(self, model: RatioModel) -> None:
        self.model = model
        training = model.training
        self._calibration = Calibration(training, model.held_out, model.smooth)
        self._transfers: dict[tuple[int, ...], Transfer] = {}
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
        for target in np.flatnonzero(~np.isnan(predicted).any(axis=0)).tolist():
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
        covered = np.flatnonzero(case.shares @ ~np.isnan(case.ratios) >= 0.5).tolist()
        return [other for other in covered if self._informs(other, target)]

    @cached_property
    def _shared_units(self) -> np.ndarray:
        """For each two targets, how many apps or kernel families ran on both."""
        training = self.model.training
        ran = weighted.sums_by(training.units, ~np.isnan(training.ratios), training.units.max() + 1) > 0
        return ran.T.astype(int) @ ran

    def given_platforms(self, case: Examples, predicted: np.ndarray, seen: list[int]) -> np.ndarray:
        """The rows' ratios on every target, corrected by the case's runs on those `seen`."""
        return self._transfer(seen).corrected(case, predicted)

    def most_telling(self, target: int, candidates: Iterable[int]) -> int | None:
        """Of these other targets, the one on which the model's held-out errors are most like the target's."""
        usable = [other for other in candidates if self._informs(other, target)]
        return max(usable, key=lambda other: self.correlation[target, other], default=None)

    def _informs(self, other: int, target: int) -> bool:
        return other != target and self._shared_units[other, target] >= 3

    def _transfer(self, seen: list[int]) -> Transfer:
        if tuple(seen) not in self._transfers:
            self._transfers[tuple(seen)] = Transfer(self.model, seen)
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
        return float(np.sqrt(variance + NORMAL_QUANTILE**2 * floor))


def _variance(covariance: np.ndarray, shares: np.ndarray, known: np.ndarray) -> float:
    """Of the weighted sum of the rows' errors, once those of the `known` rows have been seen."""
    with_sum = covariance @ shares
    variance = shares @ with_sum
    if known.any():
        variance -= with_sum[known] @ np.linalg.solve(covariance[np.ix_(known, known)], with_sum[known])
    return max(float(variance), 0.0)
