"""Time at rank or thread counts that were not run, from the counts that were.

Every curve of every law is weighed by how well it explains the runs, allowing for noise and for a
drift away from the law. Working in log time keeps every prediction above zero.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from perfcore.errors import NotEnoughDataError
from perfcore.models.ranking import NORMAL_QUANTILE
from perfcore.models.scaling_laws import LAWS

LEAST_OTHER_APPS = 8
_DRIFTS = (0, 1, 10)
"""Variance gained with each doubling of the count, relative to a run's noise."""
_LEAST_NOISE = 0.001
_EXACT_FIT, _WORTH_REFINING = 0.002, 0.03
_DOUBT = 0.5
"""Unless a law fits exactly, none is true, and the evidence among them counts for this much."""
_LEAST_SPREAD, _SPREAD_A_DOUBLING = 0.03, 0.2
_CURVES_DRAWN = 200
_NEIGHBOURS, _MOST_OTHER_APPS, _RECENCY = 8, 64, 0.7


@dataclass(frozen=True)
class Fit:
    seconds: np.ndarray
    low: np.ndarray
    high: np.ndarray
    """With `low`, a 90% interval."""
    law: str
    """The one with the most weight."""
    detail: str
    weights: dict[str, float]


@lru_cache(maxsize=8)
def _curves(counts: tuple[float, ...], largest: float) -> tuple[np.ndarray, np.ndarray]:
    """Log times, one row a curve, and the law of each."""
    logs = [np.log(law.time(np.array(counts)[:, None], *law.parameters(largest))).T for law in LAWS]
    return np.vstack(logs), np.repeat(np.arange(len(LAWS)), [len(part) for part in logs])


def fit(counts: np.ndarray, seconds: np.ndarray, wanted: np.ndarray) -> Fit:
    """`counts` are distinct and ascending, and `seconds` above zero. It takes a few milliseconds."""
    known = len(counts)
    if known < 2:
        raise NotEnoughDataError("Scaling needs runs at two or more rank or thread counts.")
    every = np.concatenate([counts, wanted]).astype(float)
    curves, law_of = _curves(tuple(every), float(counts[-1]))
    doublings = np.log2(every / every.min())
    gaps = np.log(seconds) - curves[:, :known]
    if exact := _exact_fit(counts.astype(float), seconds, wanted, gaps.std(axis=1), law_of):
        return exact

    evidence, shifts, misfits, variances = [], [], [], []
    for drift in _DRIFTS:
        # Generalised least squares, with the curve's level and the size of the noise integrated out.
        covariance = drift * np.minimum.outer(doublings, doublings) + np.eye(len(every))
        inverse, across = np.linalg.inv(covariance[:known, :known]), covariance[:known, known:]
        pull = inverse.sum(axis=0)
        residuals = gaps - (gaps @ pull / pull.sum())[:, None]
        misfit = _LEAST_NOISE**2 + np.einsum("ij,ij->i", residuals @ inverse, residuals)
        evidence.append((np.linalg.slogdet(inverse)[1] - np.log(pull.sum()) - known * np.log(misfit)) / 2)
        loose = 1 - pull @ across
        shifts.append(inverse @ across + np.outer(pull, loose) / pull.sum())
        explained = np.einsum("ij,ij->j", across, inverse @ across)
        variances.append(np.diag(covariance)[known:] - explained + loose**2 / pull.sum())
        misfits.append(misfit)
    scores = np.array(evidence) * _DOUBT - np.log(np.bincount(law_of))[law_of]
    weights = np.exp(scores - scores.max())
    weights /= weights.sum()

    places = (np.arange(_CURVES_DRAWN) + 0.5) / _CURVES_DRAWN
    drift_of, curve = np.divmod(np.searchsorted(np.cumsum(weights), places), len(curves))
    drawn = curves[curve, known:] + np.einsum("ij,ijk->ik", gaps[curve], np.array(shifts)[drift_of])
    noise = np.mean(np.array(misfits)[drift_of, curve, None] / known * np.array(variances)[drift_of], axis=0)
    spread = np.hypot(NORMAL_QUANTILE * np.sqrt(noise), _least_spread(counts, wanted))
    # The middle half: a few wild curves must not drag a far prediction.
    middle = np.sort(drawn, axis=0)[_CURVES_DRAWN // 4 : -_CURVES_DRAWN // 4].mean(axis=0)
    below, above = np.hypot(np.quantile(drawn, [0.05, 0.95], axis=0) - middle, spread)

    by_law = np.bincount(law_of, weights.sum(axis=0))
    best = int(by_law.argmax())
    parameters = LAWS[best].parameters(float(counts[-1]))[:, weights.sum(axis=0)[law_of == best].argmax()]
    return Fit(
        seconds=np.exp(middle),
        low=np.exp(middle - below),
        high=np.exp(middle + above),
        law=LAWS[best].name,
        detail=LAWS[best].words(*parameters),
        weights={law.name: float(weight) for law, weight in zip(LAWS, by_law, strict=True)},
    )


def _exact_fit(
    counts: np.ndarray, seconds: np.ndarray, wanted: np.ndarray, misses: np.ndarray, law_of: np.ndarray
) -> Fit | None:
    """The simplest law that passes through all the runs though it need not, if any does."""
    found = []
    for index, law in enumerate(LAWS):
        own = misses[law_of == index]
        if law.freedom < len(counts) and own.min() < _WORTH_REFINING:
            parameters, miss = law.closest(
                counts, seconds, law.parameters(float(counts[-1]))[:, own.argmin()]
            )
            if miss < _EXACT_FIT:
                found.append(((law.freedom, miss), law, parameters))
    if not found:
        return None
    _, law, parameters = min(found, key=lambda fit: fit[0])
    times = np.mean(seconds / law.time(counts, *parameters)) * law.time(wanted.astype(float), *parameters)
    factor = np.exp(_least_spread(counts, wanted))
    weights = {other.name: float(other is law) for other in LAWS}
    return Fit(times, times / factor, times * factor, law.name, law.words(*parameters), weights)


def _least_spread(counts: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Few runs can agree with a law by chance, and say nothing of limits that they have not met."""
    beyond = np.log2(np.maximum(wanted / counts[-1], counts[0] / wanted)).clip(0)
    return np.sqrt(_LEAST_SPREAD**2 + _SPREAD_A_DOUBLING**2 * beyond)


def by_analogy(own: pd.Series, others: pd.DataFrame, wanted: int) -> tuple[float, float, float] | None:
    """Seconds, low and high at `wanted`, from apps that scaled alike on the same machine and ran there.

    They have met what no law foresees, such as a second socket or hardware threads. `own` is by count;
    `others` has a row an app and a column a count. None unless there are enough of them, and they
    predict each other better than the laws do.
    """
    counts = [count for count in own.index if others.get(count, pd.Series()).count() >= LEAST_OTHER_APPS]
    if wanted not in others or len(counts) < 2:
        return None
    times = np.log(others[[*counts, wanted]].dropna().to_numpy())
    if len(times) < LEAST_OTHER_APPS:
        return None
    distance = np.abs(np.log(np.array(counts) / wanted))
    anchor, emphasis = int(distance.argmin()), _RECENCY ** distance.argsort().argsort()
    mine = np.log(own[counts].to_numpy())
    shapes, shape = (times[:, :-1] - times[:, [anchor]]) * emphasis, (mine - mine[anchor]) * emphasis
    nearest = np.abs(shapes - shape).sum(axis=1).argsort()[:_MOST_OTHER_APPS]
    times, shapes = times[nearest], shapes[nearest]
    steps = times[:, -1] - times[:, anchor]

    each = np.arange(len(steps))
    errors = np.abs([_vote(shapes[i], shapes[each != i], steps[each != i]) - steps[i] for i in each])
    by_law = [np.log(fit(np.array(counts), np.exp(row[:-1]), np.array([wanted])).seconds[0]) for row in times]
    if np.median(errors) >= np.median(np.abs(by_law - times[:, -1])):
        return None
    spread = max(np.quantile(errors, min(1, 0.9 * (1 + 1 / len(errors)))), _LEAST_SPREAD)
    middle = mine[anchor] + _vote(shape, shapes, steps)
    return float(np.exp(middle)), float(np.exp(middle - spread)), float(np.exp(middle + spread))


def _vote(shape: np.ndarray, shapes: np.ndarray, steps: np.ndarray) -> float:
    """The median step of the nearest shapes, the nearer counting for more."""
    distances = np.abs(shapes - shape).sum(axis=1)
    near = distances.argsort()[:_NEIGHBOURS]
    return float(np.quantile(steps[near], 0.5, weights=1 / (distances[near] + 1e-3), method="inverted_cdf"))
