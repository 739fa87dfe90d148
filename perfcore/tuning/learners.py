"""Models of a setting's speed-up from the message size and the ranks, and the choice that follows."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from perfcore.errors import PerfcoreError
from perfcore.threads import on_one_thread
from perfcore.tuning.open_mpi import DEFAULT
from perfcore.tuning.speedups import CASE

LEARNERS = {
    "neighbours": "Weighted neighbours",
    "tree": "Decision tree",
    "network": "Neural network",
    "forest": "Extra trees",
}
DEFAULT_LEARNER = "neighbours"
LEAST_GAIN = 0.02
"""Below this, a gain counts as noise however well it was measured."""
REACH, NODE_REACH = 4, 8
"""No advice for a size or ranks per node, or for a node count, more than this factor from any measured."""

_SHARPNESSES = (4, 2, 1, 8)
_LATENCY_BOUND_BYTES = 64  # all smaller messages behave alike
_FIGURES = ["gain", "loss", "noise", "default_seconds"]


class _Points(NamedTuple):
    """Cases as arrays of base-2 logarithms."""

    nodes: np.ndarray
    ppn: np.ndarray
    size: np.ndarray

    @classmethod
    def of(cls, cases: pd.DataFrame) -> "_Points":
        return cls(*(np.log2(cases[name].to_numpy(float).clip(1)) for name in ("nodes", "ppn", "bytes")))

    def take(self, rows: np.ndarray) -> "_Points":
        return _Points(self.nodes[rows], self.ppn[rows], self.size[rows])

    @property
    def ranks(self) -> np.ndarray:
        return self.nodes + self.ppn

    @property
    def power_of_two(self) -> np.ndarray:
        """Several algorithms take extra steps at any other rank count."""
        return np.abs(self.ranks - self.ranks.round()) < 1e-9

    def features(self) -> np.ndarray:
        return np.column_stack([*self, self.size - self.ranks, self.power_of_two])


class SpeedupModel:
    """Learns from one platform's `speedups`; every setting of every collective has a model of its own."""

    def __init__(self, speedups: pd.DataFrame, learner: str = DEFAULT_LEARNER) -> None:
        if learner not in LEARNERS:
            raise PerfcoreError(f"There is no learner {learner!r}; choose among {', '.join(LEARNERS)}.")
        self.learner = learner
        speedups = speedups.sort_values("bytes")
        points = _Points.of(speedups)
        values = np.column_stack([speedups["gain"], speedups["noise"], np.log(speedups["default_seconds"])])
        groups: Any = speedups.groupby(["collective", "algorithm"]).indices
        self._training = {key: (points.take(rows), values[rows]) for key, rows in groups.items()}
        self._fitted: dict[tuple[str, str], list[Any]] = {}
        self.sharpness = self._best_sharpness()

    def predict(self, cases: pd.DataFrame) -> pd.DataFrame:
        """Each case with each setting that was measured near it.

        `gain` is the expected log speed-up, `loss` the expected part of it below zero, and `noise` how
        well such gains were measured. Other columns of `cases` are kept.
        """
        points, found = _Points.of(cases), cases.groupby("collective").indices
        rows, settings, figures = [np.zeros(0, int)], [], [np.zeros((0, len(_FIGURES)))]
        for (collective, setting), (known, _) in self._training.items():
            wanted = np.asarray(found.get(collective, []), int)
            wanted = wanted[_within_reach(known, points.take(wanted))]
            if len(wanted):
                rows.append(wanted)
                settings += [setting] * len(wanted)
                figures.append(self._figures((collective, setting), points.take(wanted)))
        columns = dict(zip(_FIGURES, np.concatenate(figures).T, strict=True))
        named = pd.array(settings, dtype="str")
        return cases.iloc[np.concatenate(rows)].assign(algorithm=named, **columns).reset_index(drop=True)

    def _figures(self, key: tuple[str, str], wanted: _Points) -> np.ndarray:
        known, values = self._training[key]
        samples, distances = _neighbours(known, values, wanted)
        weights = _weights(distances, self.sharpness)
        gain, noise, log_seconds = (samples * weights).sum(axis=1)
        loss = (np.minimum(samples[0], 0) * weights).sum(axis=0)
        if self.learner != "neighbours":
            if key not in self._fitted:
                self._fitted[key] = _fit(self.learner, known.features(), values[:, 0])
            opinions = np.array([member.predict(wanted.features()) for member in self._fitted[key]])
            opinions = opinions.clip(values[:, 0].min(), values[:, 0].max())
            gain, loss = opinions.mean(axis=0), np.minimum(opinions, 0).mean(axis=0)
        return np.column_stack([gain, loss, noise, np.exp(log_seconds)])

    def _best_sharpness(self) -> int:
        """How fast trust falls with distance: the rate that best predicts each layout from the others."""
        errors = np.zeros(len(_SHARPNESSES))
        for known, values in self._training.values():
            for own in _layouts(known):
                if not own.all():
                    samples, distances = _neighbours(known.take(~own), values[~own, :1], known.take(own))
                    guesses = [(samples[0] * _weights(distances, s)).sum(axis=0) for s in _SHARPNESSES]
                    errors += np.abs(np.array(guesses) - values[own, 0]).sum(axis=1)
        return _SHARPNESSES[int(errors.round(9).argmin())]


def choose(predicted: pd.DataFrame) -> pd.DataFrame:
    """One row a case: the setting of most worth, or the default where no gain stands clear of its noise.

    A possible loss counts double, since users forgive a missed gain sooner than a slowdown.
    """
    worth = predicted["gain"] + predicted["loss"] - predicted["noise"].clip(lower=LEAST_GAIN)
    best = predicted.assign(worth=worth).sort_values("worth", ascending=False, kind="stable")
    best = best.drop_duplicates(CASE)
    within_noise = best.pop("worth") <= 0
    best.loc[within_noise, "algorithm"] = DEFAULT
    best.loc[within_noise, ["gain", "loss", "noise"]] = 0.0
    return best.sort_values(CASE, ignore_index=True)


def _within_reach(known: _Points, wanted: _Points) -> np.ndarray:
    reach, floor = np.log2(REACH) + 1e-9, np.log2(_LATENCY_BOUND_BYTES)
    size = wanted.size.clip(floor)
    nodes, ppn = np.unique([known.nodes, known.ppn], axis=1)[:, :, None]
    near = (np.abs(wanted.nodes - nodes) <= np.log2(NODE_REACH) + 1e-9) & (np.abs(wanted.ppn - ppn) <= reach)
    near &= (wanted.nodes > 0) == (nodes > 0)  # shared memory says nothing of a network
    return near.any(axis=0) & (size >= known.size[0] - reach) & (size <= max(known.size[-1], floor) + reach)


def _layouts(points: _Points) -> Iterator[np.ndarray]:
    for nodes, ppn in sorted(set(zip(points.nodes, points.ppn, strict=True))):
        yield (points.nodes == nodes) & (points.ppn == ppn)


def _neighbours(known: _Points, values: np.ndarray, wanted: _Points) -> tuple[np.ndarray, np.ndarray]:
    """What each measured layout says of the wanted cases, as [value, opinion, case], and how far off it is.

    Algorithms change places at a total size, at a size for each rank, or in between; so a layout gives
    three opinions. A measured layout alone speaks for itself.
    """
    samples, distances = [], []
    for rows in _layouts(known):
        layout = known.take(rows)
        apart = np.abs(wanted.nodes - layout.nodes[0]) + np.abs(wanted.ppn - layout.ppn[0])
        apart = np.where(apart == 0, 1e-6, 0.25 + apart + (wanted.power_of_two != layout.power_of_two[0]))
        for per_rank in (0, 0.5, 1):
            size = wanted.size + per_rank * (layout.ranks[0] - wanted.ranks)
            samples.append([np.interp(size, layout.size, column) for column in values[rows].T])
            distances.append(apart + np.abs(size - size.clip(layout.size[0], layout.size[-1])))
    return np.array(samples).swapaxes(0, 1), np.array(distances)


def _weights(distances: np.ndarray, sharpness: int) -> np.ndarray:
    weights = distances**-sharpness
    return weights / weights.sum(axis=0)


def _fit(learner: str, features: np.ndarray, gains: np.ndarray) -> list[Any]:
    """Fitted regressors, each of which gives one opinion."""
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeRegressor

    if learner == "tree":
        return [DecisionTreeRegressor(min_samples_leaf=2, random_state=0).fit(features, gains)]
    if learner == "forest":
        return ExtraTreesRegressor(40, random_state=0).fit(features, gains).estimators_
    network = MLPRegressor(hidden_layer_sizes=(16,), solver="lbfgs", alpha=0.03, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return [on_one_thread(make_pipeline(StandardScaler(), network).fit, features, gains)]
