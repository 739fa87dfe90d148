"""The model behind every prediction: ECCR, stacked with simpler models by validation on held-out apps."""

from functools import cache, cached_property

import numpy as np

from perfcore.bursts.features import is_time_component
from perfcore.models import weighted
from perfcore.models.eccr import ECCRegressor
from perfcore.models.examples import Examples, constant_ratios
from perfcore.models.kriging import Kriging
from perfcore.models.mechanistic import Mechanistic
from perfcore.models.recipe import Recipe
from perfcore.models.space import FeatureSpace, decorrelation, distances, similarity
from perfcore.models.trees import MiddleTrees

PARTS = {
    "constant": "one constant ratio",
    "mechanistic": "a cost for each kind of event",
    "smooth": "a smooth surface",
    "eccr": "clustered regression",
    "trees": "decision trees",
    "convolution": "the machines' signatures",
}
# Each part's expected weight before any validation.
_PRIOR = {"constant": 0.15, "mechanistic": 0.1, "smooth": 0.6, "eccr": 0.5, "trees": 0.4, "convolution": 0.3}
# Variances beside that of the features' effect, which is 1.
_ROLE, _APP, _NOISE = 0.5, 0.05, 0.03
_LENGTH_SCALE = 0.7


class RatioModel:
    """Predicts rows' log ratios on every target. `training` comes from `Examples.for_training`."""

    def __init__(self, training: Examples, recipe: Recipe) -> None:
        self.training = training
        self.measured = ~np.isnan(training.ratios).all(axis=0)
        self.space = FeatureSpace(training.features)
        components = np.array([is_time_component(name) for name in training.feature_names], dtype=bool)
        self._stretch = self.space.stretch(np.where(components, 1.0, 0.5))
        self.points = self.place(training)
        self._decorrelation = decorrelation(self.points) / _LENGTH_SCALE
        self._constant = constant_ratios(training)
        self.smooth = Kriging(self.own_covariance(training), training.ratios - self._constant)
        parts = {"constant": _held_out_constants(training)}
        self._ensembles: dict[str, ECCRegressor] = {}
        if self.space.varies.any():
            self._offsets = self._kernel_offsets()
            self._ensembles = {
                "eccr": ECCRegressor(
                    recipe.clusters, recipe.ensemble, recipe.classifier, recipe.regressor, recipe.seed
                ),
                "trees": MiddleTrees(n_estimators=2 * recipe.ensemble, random_state=recipe.seed),
            }
            levelled = training.ratios - self._offsets * training.is_kernel[:, None]
            for name, ensemble in self._ensembles.items():
                ensemble.fit(training.features, levelled[:, self.measured], training.trust, training.units)
                parts[name] = self._from_ensemble(ensemble.held_out_, training)
            # Leaving out one app at a time would give it more to learn from than its rivals had.
            parts["smooth"] = self._constant + self.smooth.held_out(self._ensembles["trees"].folds_)
        if (components & self.space.varies).any():
            self._mechanistic = Mechanistic(training)
            parts["mechanistic"] = self._mechanistic.held_out()
        if np.isfinite(training.convolved - training.ratios).any():
            self._bias = weighted.mean(training.ratios - training.convolved, training.weights)
            parts["convolution"] = training.convolved + self._bias
        stacked = _stacked(parts)
        self.weights = dict(zip(parts, _stacking_weights(training, stacked, tuple(parts)), strict=True))
        self.held_out = np.tensordot(list(self.weights.values()), stacked, 1)
        """The training rows, each as predicted without its own app."""

    def predict(self, examples: Examples) -> np.ndarray:
        parts = {"constant": np.tile(self._constant, (len(examples), 1))}
        for name, ensemble in self._ensembles.items():
            parts[name] = self._from_ensemble(ensemble.predict(examples.features), examples)
        if "smooth" in self.weights:
            parts["smooth"] = self._constant + self.covariance(examples) @ self.smooth.coefficients
        if "mechanistic" in self.weights:
            parts["mechanistic"] = self._mechanistic.predict(examples)
        if "convolution" in self.weights:
            parts["convolution"] = examples.convolved + self._bias
        return np.tensordot(list(self.weights.values()), _stacked(parts), 1)

    def on_all_targets(self, values: np.ndarray) -> np.ndarray:
        """From one column for each measured target, with NaN for the others."""
        every = np.full((len(values), len(self.measured)), np.nan)
        every[:, self.measured] = values
        return every

    def place(self, examples: Examples) -> np.ndarray:
        return self.space.place(examples.features) * self._stretch

    def covariance(self, examples: Examples, others: Examples | None = None) -> np.ndarray:
        """How alike rows' ratios are expected to be: with the training rows', or with `others`'."""
        points = self.points if others is None else self.place(others)
        others = self.training if others is None else others
        same_role = examples.is_kernel[:, None] == others.is_kernel
        same_unit = examples.unit[:, None] == others.unit
        alike = similarity(self.place(examples) @ self._decorrelation, points @ self._decorrelation)
        return alike + _ROLE * same_role + _APP * same_unit

    def own_covariance(self, examples: Examples) -> np.ndarray:
        """Among measurements of the given rows. A row that lacks features is placed less surely."""
        missing = np.isnan(examples.features) @ self._stretch**2
        return self.covariance(examples, examples) + np.diag(_NOISE / examples.trust + missing)

    def unfamiliar(self, examples: Examples) -> np.ndarray:
        """Which rows lie farther from all training rows than nearly any of those does from other apps'."""
        return distances(self.place(examples), self.points).min(axis=1) > self._reach

    @cached_property
    def _reach(self) -> float:
        gaps = distances(self.points, self.points)
        gaps[self.training.unit[:, None] == self.training.unit] = 1e3
        return float(np.clip(weighted.quantile(gaps.min(axis=1), self.training.weights, 0.95), 0.25, 1.25))

    def _kernel_offsets(self) -> np.ndarray:
        """How far kernels' ratios lie above those of apps with the same counters."""
        kernel = self.training.is_kernel
        if kernel.all() or not kernel.any():
            return np.zeros(len(self._constant))
        return _ROLE * np.where(kernel, 1.0, -1.0) @ self.smooth.coefficients

    def _from_ensemble(self, predicted: np.ndarray, examples: Examples) -> np.ndarray:
        return self.on_all_targets(predicted) + self._offsets * examples.is_kernel[:, None]


def _stacked(parts: dict[str, np.ndarray]) -> np.ndarray:
    """Parts by rows by targets. Where a part has no answer, the smooth part or the constant gives it."""
    fallback = parts.get("smooth", parts["constant"])
    return np.stack([np.where(np.isnan(part), fallback, part) for part in parts.values()])


def _held_out_constants(training: Examples) -> np.ndarray:
    """`constant_ratios` for each row, with its unit left out."""
    units = training.units[training.first_rows]
    kernel = training.is_kernel[training.first_rows]
    medians = np.full((units.max() + 1, len(training.targets)), np.nan)
    for target, totals in enumerate(training.totals(training.ratios).T):
        for usable in (np.ones_like(kernel), ~kernel):
            order = np.flatnonzero(usable & ~np.isnan(totals))
            order = order[np.argsort(totals[order])]
            rank = np.cumsum(units[order] != np.arange(len(medians))[:, None], axis=1)
            some = rank.any(axis=1)
            if some.any():
                rank, count = rank[some], rank[some, -1:]
                low, high = (rank < (count + 1) // 2).sum(axis=1), (rank < count // 2 + 1).sum(axis=1)
                medians[some, target] = (totals[order][low] + totals[order][high]) / 2
    return medians[training.units]


@cache
def _mixtures(names: tuple[str, ...]) -> np.ndarray:
    """Candidate weights, drawn from the prior; and each part alone."""
    drawn = np.random.default_rng(0).dirichlet([_PRIOR[name] for name in names], 300)
    return np.vstack([drawn, np.eye(len(names))])


def _stacking_weights(training: Examples, parts: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    """The posterior mean of the parts' weights, under Laplace errors in the held-out runtimes.

    Picking the best mixture would overfit a handful of apps. This stays near the prior when apps are few,
    and moves to whatever works, the constant included, when they are many.
    """
    mixtures = _mixtures(names)
    errors = np.stack([training.totals(part) for part in parts]) - training.totals(training.ratios)
    usable = ~np.isnan(errors).any(axis=0)
    if not usable.any():
        return mixtures.mean(axis=0)
    # Each target is judged against its own spread, so that the hardest does not decide for all.
    spread = weighted.mean(np.abs(errors).mean(axis=0), training.piece_weights) + 1e-9
    weights = (usable * training.piece_weights[:, None] / spread)[usable]
    losses = np.abs(mixtures @ errors[:, usable]) @ weights + 1e-12
    observations = training.piece_weights.sum() * np.sqrt(usable.any(axis=0).sum())
    posterior = (losses.min() / losses) ** observations
    return posterior @ mixtures / posterior.sum()
