"""Ensemble Cluster-Classify-Regress, as a scikit-learn estimator."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from perfcore.models import weighted
from perfcore.models.ccr import Member, cluster, joint_points
from perfcore.models.kriging import fill_targets
from perfcore.models.recipe import CLASSIFIERS, REGRESSORS
from perfcore.models.repeats import MOST_ROWS, merge_repeats
from perfcore.models.space import FeatureSpace

_GROUP_FOLDS = 8
_TRIMMED = 0.3
_ROWS_AT_ONCE = 32_768


class ECCRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Regression for functions that jump, such as a burst's log ratio at the edge of a cache.

    Each member clusters the rows on features and targets together, learns to tell the clusters apart from
    features alone, and fits one regressor to each class. Members differ in their start and their number of
    clusters. The prediction is the mean of the middle members, so one wrong class does not move it.

    X may hold NaN. With several targets y may too: gaps are filled from similar rows and the other targets.
    Fitting takes time linear in the rows: repeats and near repeats are merged into at most 2000 mean rows,
    and where rows do not repeat, each member learns from its own sample of 12,000. Predictions stay within
    the range of the training targets.

    Parameters
    ----------
    n_clusters : the typical number of clusters of a member; lowered where rows are few.
    n_estimators : the number of members. With 1, this is plain CCR.
    classifier : "tree", "neighbours", "forest" or "logistic". The last three gate softly.
    regressor : "kernel" (kernel ridge), "linear" (ridge), "tree" or "mean".
    random_state : seeds the clustering and the classifiers.

    Attributes
    ----------
    held_out_ : when `fit` is given groups, each row as predicted by the members that never saw its group
        (rows by targets; NaN where there is no such member).
    folds_ : with groups, which rows were held out together.
    """

    _member_rows = 12_000

    def __init__(
        self,
        n_clusters: int = 16,
        n_estimators: int = 32,
        classifier: str = "tree",
        regressor: str = "kernel",
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_estimators = n_estimators
        self.classifier = classifier
        self.regressor = regressor
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> "ECCRegressor":
        """With `groups` (such as apps), each member leaves some groups out, which gives `held_out_`."""
        features, targets, weights = self._checked(X, y, sample_weight)
        random = check_random_state(self.random_state)
        used = (weights > 0) & ~np.isnan(targets).all(axis=1)
        folds = self._folds(groups, features, random)
        rows = _merged(features, targets, weights, used, folds, random.randint(2**31))
        own_features, own_targets, own_weights, own_folds = rows
        if np.isnan(own_targets).all(axis=0).any():
            raise ValueError("Each target needs a value in some row whose weight is not zero.")

        self.space_ = FeatureSpace(own_features)
        points = self._place(own_features)
        own_weights = np.maximum(own_weights / own_weights.mean(), 1e-9)
        self.range_ = np.nanmin(own_targets, axis=0), np.nanmax(own_targets, axis=0)
        self.centre_ = weighted.mean(own_targets, own_weights)
        filled = fill_targets(points, own_targets, own_weights) - self.centre_

        fold_count = folds.max() + 1
        self.members_ = []
        with sklearn.config_context(skip_parameter_validation=True), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            for index in range(self.n_estimators):
                others = own_folds != index % fold_count
                seen = np.flatnonzero(others if others.any() else ~others)
                some, stands_for = weighted.sample(
                    own_weights[seen], self._member_rows, random.randint(2**31)
                )
                self.members_.append(self._member(points[seen[some]], filled[seen[some]], stands_for, random))
        if groups is not None:
            self.held_out_, self.folds_ = np.full(targets.shape, np.nan), folds
            for fold in range(fold_count if fold_count > 1 else 0):
                own = folds == fold
                self.held_out_[own] = self._combined(self.members_[fold::fold_count], features[own])
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        features = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")
        parts = np.array_split(features, len(features) // _ROWS_AT_ONCE + 1)
        predicted = np.vstack([self._combined(self.members_, part) for part in parts])
        return predicted[:, 0] if self.one_dimensional_ else predicted

    def _member(
        self, points: np.ndarray, targets: np.ndarray, weights: np.ndarray, random: np.random.RandomState
    ) -> Any:
        count = self._cluster_count(len(points), random)
        labels = cluster(joint_points(points, targets), weights, count, random)
        return Member(points, targets, weights, labels, self.classifier, self.regressor, random)

    def _checked(self, X: Any, y: Any, sample_weight: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        for name in ("n_clusters", "n_estimators"):
            if not isinstance(getattr(self, name), Integral) or getattr(self, name) < 1:
                raise ValueError(f"{name} must be a whole number of at least 1.")
        for name, choices in (("classifier", CLASSIFIERS), ("regressor", REGRESSORS)):
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}.")
        if y is None:
            raise ValueError("ECCRegressor requires y to be passed, but the target y is None.")
        features = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan")
        targets = check_array(y, ensure_2d=False, dtype=np.float64, ensure_all_finite="allow-nan")
        self.one_dimensional_ = targets.ndim == 1
        if self.one_dimensional_ and np.isnan(targets).any():
            raise ValueError("Input y contains NaN, which needs several targets.")
        check_consistent_length(features, targets)
        weights = _check_sample_weight(sample_weight, features, dtype=np.float64, ensure_non_negative=True)
        return features, targets.reshape(len(targets), -1), weights

    def _folds(self, groups: Any, features: np.ndarray, random: np.random.RandomState) -> np.ndarray:
        if groups is None:
            return np.zeros(len(features), dtype=np.intp)
        check_consistent_length(features, groups)
        codes = np.unique(groups, return_inverse=True)[1]
        return random.permutation(codes.max() + 1)[codes] % min(_GROUP_FOLDS, self.n_estimators)

    def _cluster_count(self, rows: int, random: np.random.RandomState) -> int:
        reach = self.n_clusters // 2 if self.n_estimators > 1 and self.n_clusters > 2 else 0
        return max(1, min(self.n_clusters + random.randint(-reach, reach + 1), rows // 2))

    def _place(self, features: np.ndarray) -> np.ndarray:
        return self.space_.place(features) * self.space_.stretch()

    def _combined(self, members: list[Member], features: np.ndarray) -> np.ndarray:
        points = self._place(features)
        votes = np.sort([member.predict(points) for member in members], axis=0)
        trimmed = int(_TRIMMED * len(votes))
        return (self.centre_ + votes[trimmed : len(votes) - trimmed].mean(axis=0)).clip(*self.range_)


def _merged(
    features: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    used: np.ndarray,
    folds: np.ndarray,
    seed: int,
) -> list[np.ndarray]:
    """Features, targets, weights and folds of the usable rows, with repeats merged inside each fold."""
    if not used.any():
        raise ValueError("Some row needs a target and a weight that is not zero.")
    parts = []
    for fold in range(folds.max() + 1):
        own = used & (folds == fold)
        if own.any():
            rows = slice(None) if own.all() else own
            most = MOST_ROWS if used.sum() <= MOST_ROWS else MOST_ROWS // (folds.max() + 1)
            merged = merge_repeats(features[rows], targets[rows], weights[rows], most, seed)
            parts.append((*merged, np.full(len(merged[0]), fold)))
    return [np.concatenate(columns) for columns in zip(*parts, strict=True)]
