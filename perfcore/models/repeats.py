"""Bursts repeat, so a million of them can be merged into a few thousand with little loss."""

import numpy as np
from sklearn.tree import ExtraTreeRegressor

from perfcore.models import weighted
from perfcore.models.space import FeatureSpace

MOST_ROWS = 2000
_SAMPLED_ROWS = 40_000
_MOST_UNMERGED_ROWS = 200_000
_TOLERABLE_LOSS = 0.03
"""The share of the features' variance that merging may average away."""


def merge_repeats(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, most: int, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features, targets and weights of at most `most` mean rows, or of a sample if rows do not repeat.

    Linear in the rows given.
    """
    cells = None
    if len(features) <= _SAMPLED_ROWS:
        comparable = np.where(np.isnan(features), np.inf, features)
        cells = np.unique(comparable, axis=0, return_inverse=True)[1]
    if cells is None or cells.max() >= most:
        cells = _cells(features, targets, weights, most, seed)
    if cells is None:
        rows, sampled_weights = weighted.sample(weights, _MOST_UNMERGED_ROWS, seed)
        return features[rows], targets[rows], sampled_weights
    count = cells.max() + 1
    total = np.bincount(cells, weights)
    used = total > 0
    return (
        weighted.means_by(cells, features, weights, count)[used],
        weighted.means_by(cells, targets, weights, count)[used],
        total[used],
    )


def _cells(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, most: int, seed: int
) -> np.ndarray | None:
    """Each row's leaf in a tree grown on a sample. It splits on targets too, so no cell spans a jump."""
    rows, sampled_weights = weighted.sample(weights, _SAMPLED_ROWS)
    space = FeatureSpace(features[rows])
    points = space.place(features[rows])
    centred = targets[rows] - weighted.mean(targets[rows], sampled_weights)
    scores = np.nan_to_num(centred) / (np.sqrt(weighted.mean(centred**2, sampled_weights)) + 1e-300)
    goal = np.hstack([scores / np.sqrt(scores.shape[1]), points * space.stretch()])
    tree = ExtraTreeRegressor(max_features=1.0, max_leaf_nodes=int(most), random_state=seed)
    tree.fit(points, goal, sampled_weights)
    leaves = tree.apply(points)
    lost = points - weighted.means_by(leaves, points, sampled_weights, leaves.max() + 1)[leaves]
    if weighted.mean(lost**2, sampled_weights).mean() > _TOLERABLE_LOSS or len(rows) < 3 * most:
        return None
    parts = np.array_split(features, len(features) // 16_384 + 1)
    return np.concatenate([tree.apply(space.place(part).astype(np.float32), False) for part in parts])
