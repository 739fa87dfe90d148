"""One member of the ensemble: cluster, classify, regress (after Bernholdt et al., 2019)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor

from perfcore.models.space import distances, similarity

TARGET_EMPHASIS = 8.0
"""How much more a difference in the targets counts than one in the features, when clustering."""
_EXACT_ROWS, _LANDMARKS = 250, 32
_ROWS_SOLVED_TOGETHER = 130


def joint_points(points: np.ndarray, targets: np.ndarray, emphasis: float = TARGET_EMPHASIS) -> np.ndarray:
    """Features and targets side by side, scaled so that jumps in the targets drive the clustering."""
    spread = targets.std(axis=0) * np.sqrt(targets.shape[1]) + 1e-300
    return np.hstack([points, emphasis * (targets - targets.mean(axis=0)) / spread])


def cluster(
    points: np.ndarray, weights: np.ndarray, count: int, random: np.random.RandomState, rounds: int = 3
) -> np.ndarray:
    """Weighted k-means from a random start. A few rounds only: members should differ."""
    centres = points[np.argsort(random.exponential(size=len(points)) / weights)[:count]]
    for _ in range(rounds):
        labels = ((centres**2).sum(axis=1) - points @ (2 * centres.T)).argmin(axis=1)
        used = np.bincount(labels) > 0
        members = (np.flatnonzero(used)[:, None] == labels) * weights
        centres = members @ points / members.sum(axis=1, keepdims=True)
    return np.cumsum(used)[labels] - 1


def _kernel_coefficients(covariance: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    covariance.flat[:: len(covariance) + 1] += 0.05 / weights
    return np.linalg.solve(covariance, targets)


class _KernelExpert:
    """Kernel ridge. The targets are centred, so a small class is drawn toward the global mean."""

    def __init__(self, points: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self._points = points
        self._coefficients = _kernel_coefficients(similarity(points, points) + 1, targets, weights)

    def predict(self, points: np.ndarray) -> np.ndarray:
        return (similarity(points, self._points) + 1) @ self._coefficients


class _LandmarkExpert:
    """For a class too large for `_KernelExpert`: ridge on the features and their likeness to a few rows."""

    def __init__(self, points: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self._landmarks = points[:: len(points) // _LANDMARKS]
        self._ridge = _LinearExpert(self._terms(points), targets, weights)

    def _terms(self, points: np.ndarray) -> np.ndarray:
        return 3 * np.hstack([points, points**2, similarity(points, self._landmarks)])

    def predict(self, points: np.ndarray) -> np.ndarray:
        return self._ridge.predict(self._terms(points))


class _LinearExpert:
    def __init__(self, points: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self._centre = weights @ points / weights.sum()
        self._level = weights @ targets / weights.sum()
        centred = points - self._centre
        gram = (centred.T * weights) @ centred + 0.1 * np.eye(points.shape[1])
        self._slopes = np.linalg.solve(gram, (centred.T * weights) @ targets)

    def predict(self, points: np.ndarray) -> np.ndarray:
        return self._level + (points - self._centre) @ self._slopes


class _MeanExpert:
    def __init__(self, points: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self._level = weights @ targets / weights.sum()

    def predict(self, points: np.ndarray) -> np.ndarray:
        return np.tile(self._level, (len(points), 1))


class _TreeExpert:
    def __init__(self, points: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self._tree = DecisionTreeRegressor(max_depth=4, min_samples_leaf=2, random_state=0)
        self._tree.fit(points.astype(np.float32), targets, weights, check_input=False)

    def predict(self, points: np.ndarray) -> np.ndarray:
        return self._tree.predict(points.astype(np.float32), check_input=False).reshape(len(points), -1)


_EXPERTS: dict[str, Callable[..., Any]] = {
    "kernel": lambda points, *rest: (_KernelExpert if len(points) <= _EXACT_ROWS else _LandmarkExpert)(
        points, *rest
    ),
    "linear": _LinearExpert,
    "tree": _TreeExpert,
    "mean": _MeanExpert,
}


class _TreeGate:
    """One randomised tree, grown until it separates the clusters. The ensemble softens its edges."""

    def __init__(
        self, points: np.ndarray, labels: np.ndarray, weights: np.ndarray, random: np.random.RandomState
    ) -> None:
        if len(points) > _EXACT_ROWS:
            tree, goal = ExtraTreeClassifier(max_features=0.7, random_state=random), labels
        else:
            # Squared error on indicators is the Gini index: the same tree, without slow label checks.
            tree, goal = (
                ExtraTreeRegressor(max_features=0.7, random_state=random),
                np.eye(labels.max() + 1)[labels],
            )
        self._tree = tree.fit(points.astype(np.float32), goal, weights, check_input=False).tree_

    def predict_proba(self, points: np.ndarray) -> np.ndarray:
        return self._tree.predict(points.astype(np.float32)).reshape(len(points), -1)


class _NeighbourGate:
    def __init__(
        self, points: np.ndarray, labels: np.ndarray, weights: np.ndarray, random: np.random.RandomState
    ) -> None:
        self._points = points
        self._votes = np.eye(labels.max() + 1)[labels] * weights[:, None]

    def predict_proba(self, points: np.ndarray) -> np.ndarray:
        gaps = distances(points, self._points)
        nearest = np.argpartition(gaps, min(5, len(self._points)) - 1, axis=1)[:, :5]
        closeness = (np.take_along_axis(gaps, nearest, axis=1) + 1e-6) ** -4
        votes = np.einsum("ij,ijk->ik", closeness, self._votes[nearest])
        return votes / votes.sum(axis=1, keepdims=True)


def _forest_gate(
    points: np.ndarray, labels: np.ndarray, weights: np.ndarray, random: np.random.RandomState
) -> Any:
    from sklearn.ensemble import ExtraTreesClassifier

    return ExtraTreesClassifier(5, max_features=0.7, random_state=random).fit(points, labels, weights)


def _logistic_gate(
    points: np.ndarray, labels: np.ndarray, weights: np.ndarray, random: np.random.RandomState
) -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=30, tol=1e-2, max_iter=500).fit(points, labels, weights)


_GATES: dict[str, Callable[..., Any]] = {
    "tree": _TreeGate,
    "neighbours": _NeighbourGate,
    "forest": _forest_gate,
    "logistic": _logistic_gate,
}


class _Experts:
    """One regressor a class, mixed by the classifier's chances."""

    def __init__(
        self,
        points: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        classes: np.ndarray,
        regressor: str,
    ) -> None:
        self._target_count = targets.shape[1]
        masks = (classes == label for label in range(classes.max() + 1))
        self._experts = [_EXPERTS[regressor](points[own], targets[own], weights[own]) for own in masks]

    def predict(self, points: np.ndarray, chances: np.ndarray) -> np.ndarray:
        predicted = np.zeros((len(points), self._target_count))
        for label in np.flatnonzero(chances.any(axis=0)):
            rows = np.flatnonzero(chances[:, label])
            predicted[rows] += chances[rows, label, None] * self._experts[label].predict(points[rows])
        return predicted


class _SmallKernelExperts:
    """The same as kernel `_Experts`, as one block-diagonal system: far quicker than many tiny ones."""

    def __init__(
        self, points: np.ndarray, targets: np.ndarray, weights: np.ndarray, classes: np.ndarray
    ) -> None:
        self._points, self._classes = points, classes
        covariance = (similarity(points, points) + 1) * (classes[:, None] == classes)
        self._coefficients = _kernel_coefficients(covariance, targets, weights)

    def predict(self, points: np.ndarray, chances: np.ndarray) -> np.ndarray:
        return (similarity(points, self._points) + 1) * chances[:, self._classes] @ self._coefficients


class Member:
    """A classifier from features to the given clusters, and one regressor for each of its classes."""

    def __init__(
        self,
        points: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        labels: np.ndarray,
        classifier: str,
        regressor: str,
        random: np.random.RandomState,
    ) -> None:
        self._gate = _GATES[classifier if labels.any() else "tree"](points, labels, weights, random)
        # A regressor learns from the rows that the classifier will send it, not from the clusterer's.
        chosen = self._gate.predict_proba(points).argmax(axis=1)
        self._used = np.flatnonzero(np.bincount(chosen))
        data = points, targets, weights, np.searchsorted(self._used, chosen)
        small = regressor == "kernel" and len(points) <= _ROWS_SOLVED_TOGETHER
        self._experts = _SmallKernelExperts(*data) if small else _Experts(*data, regressor)

    def predict(self, points: np.ndarray) -> np.ndarray:
        chances = self._gate.predict_proba(points)[:, self._used]
        return self._experts.predict(points, chances / np.maximum(chances.sum(axis=1, keepdims=True), 1e-300))
