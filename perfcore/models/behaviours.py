"""The study's bursts as a few named clusters that react alike to a change of platform."""

from typing import Any

import numpy as np
import pandas as pd

from perfcore.models import weighted
from perfcore.models.ccr import cluster, joint_points
from perfcore.models.examples import Examples, examples_of
from perfcore.models.kriging import fill_targets
from perfcore.models.naming import in_sentence, names
from perfcore.models.pairs import Pairs
from perfcore.models.recipe import DEFAULT, Recipe
from perfcore.models.space import FeatureSpace, distances
from perfcore.threads import on_one_thread

MOST_BEHAVIOURS = 6
"""The ensemble's members each cluster more finely, and differently. More than this cannot be read."""
_STARTS = 8


def behaviours(pairs: Pairs, recipe: Recipe = DEFAULT) -> dict[str, Any]:
    """The frames "rows", "clusters", "profile" and "ratios", and the names of the map's "axes".

    Clusters are numbered by their share of time, in which each app counts equally. They describe the study
    and take no part in a prediction.
    """
    return on_one_thread(_behaviours, pairs, examples_of(pairs, recipe), recipe)


def _behaviours(pairs: Pairs, examples: Examples, recipe: Recipe) -> dict[str, Any]:
    space = FeatureSpace(examples.features)
    scores = space.place(examples.features)
    points = scores * space.stretch()
    weights = np.maximum(examples.weights, 1e-12)
    if examples.is_kernel.any() and not examples.is_kernel.all():
        # Hundreds of kernels should not drown the user's apps.
        kernels, apps = weights[examples.is_kernel].sum(), weights[~examples.is_kernel].sum()
        weights = np.where(examples.is_kernel, min(1.0, apps / kernels / 3), 1.0) * weights
    labels = _labels(examples, points, weights, recipe)
    order = np.argsort(-np.bincount(labels, weights), kind="stable")
    labels, count = np.argsort(order)[labels], len(order)

    known_scores = np.where(np.isnan(examples.features), np.nan, scores)
    typical = weighted.means_by(labels, known_scores, weights, count)
    values = pd.DataFrame(space.values_at(typical), columns=examples.feature_names)
    values.loc[:, ~space.varies] = weighted.means_by(labels, examples.features, weights, count)[
        :, ~space.varies
    ]
    standing = pd.DataFrame(typical - weighted.mean(known_scores, weights), columns=examples.feature_names)
    ratios = pd.DataFrame(
        weighted.means_by(labels, examples.ratios, weights, count), columns=examples.targets
    )
    clusters = pd.DataFrame(
        {"cluster": np.arange(count), "behaviour": names(values, standing.fillna(0), ratios)}
    )
    position, axes = _map(examples, points, weights)

    def long(table: Any, columns: list[str], key: str, value: str) -> pd.DataFrame:
        return (
            clusters.loc[clusters.index.repeat(len(columns))]
            .assign(**{key: columns * count, value: np.ravel(table)})
            .reset_index(drop=True)
        )

    profile = long(values, examples.feature_names, "feature", "value").assign(score=np.ravel(standing))
    return {
        "rows": clusters.iloc[labels].set_axis(pairs.bursts.index).assign(x=position[:, 0], y=position[:, 1]),
        "clusters": clusters.assign(
            time_share=np.bincount(labels, weights) / weights.sum(),
            rows=np.bincount(labels),
            bursts=np.bincount(labels, pairs.bursts["count"].to_numpy(dtype=float)).astype(int),
        ),
        "profile": profile.dropna(ignore_index=True),
        "ratios": long(np.exp(ratios), examples.targets, "target", "ratio").dropna(ignore_index=True),
        "axes": axes,
    }


def _labels(examples: Examples, points: np.ndarray, weights: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Paired rows are clustered on features and ratios; any other row joins its nearest paired row."""
    if not points.any():
        return np.zeros(len(points), dtype=np.intp)
    rows = examples.for_training().row
    if len(rows):
        ratios = examples.ratios[rows][:, ~np.isnan(examples.ratios[rows]).all(axis=0)]
        filled = fill_targets(points[rows], ratios, np.sqrt(weights[rows]))
        joint = joint_points(points[rows], filled, emphasis=1.0)
    else:
        rows = weighted.sample(weights, 2000)[0]
        joint = points[rows]
    count = max(1, min(recipe.clusters, MOST_BEHAVIOURS, len(rows) // 3))
    own = np.sqrt(weights[rows])
    random = np.random.RandomState(recipe.seed)

    def scatter(labels: np.ndarray) -> float:
        centres = weighted.means_by(labels, joint, own, labels.max() + 1)
        return float(own @ ((joint - centres[labels]) ** 2).sum(axis=1))

    best = min((cluster(joint, own, count, random, rounds=12) for _ in range(_STARTS)), key=scatter)
    parts = np.array_split(points, len(points) // 4096 + 1)
    labels = best[np.concatenate([distances(part, points[rows]).argmin(axis=1) for part in parts])]
    labels[rows] = best
    return labels


def _map(examples: Examples, points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The two directions in which features differ most, each named after the feature that follows it best."""
    centred = points - weighted.mean(points, weights)
    strengths, directions = np.linalg.eigh((centred.T * np.sqrt(weights)) @ centred)
    position, axes = np.zeros((len(points), 2)), ["", ""]
    taken: list[int] = []
    for axis in range(min(2, int((strengths > 1e-9).sum()))):
        direction = directions[:, -1 - axis]
        taken.append(next(int(column) for column in np.argsort(-np.abs(direction)) if column not in taken))
        position[:, axis] = centred @ direction * np.sign(direction[taken[-1]])
        axes[axis] = f"Mostly {in_sentence(examples.feature_names[taken[-1]])}"
    if not axes[1]:
        position[:, 1], axes[1] = np.log10(np.fmax(examples.call_seconds, 1e-12)), "Seconds a call (log10)"
    if not axes[0]:
        position[:, 0], axes[0] = examples.shares, "Share of the app's time"
    return position, axes
