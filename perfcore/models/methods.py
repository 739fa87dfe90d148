"""The methods on the leaderboard. Adding one is adding an entry to METHODS."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from perfcore.models import weighted
from perfcore.models.eccr import ECCRegressor
from perfcore.models.examples import Examples, constant_ratios
from perfcore.models.folds import Fold
from perfcore.models.kriging import fill_targets
from perfcore.models.probes import ranked_probes
from perfcore.models.space import FeatureSpace

_PAIRED = "other apps on both platforms"
_COUNTERS = f"counters, and {_PAIRED}"


@dataclass(frozen=True)
class Method:
    label: str
    family: Literal["analytic", "non-analytic", "hybrid"]
    """Analytic methods are equations; non-analytic ones learn from examples; hybrids do both."""
    needs: str
    predict: Callable[[Fold], np.ndarray]
    """Log ratios of the held-out rows (rows by targets), NaN where the method does not apply.

    A leading axis holds alternatives, whose errors are averaged.
    """


def _for_all_rows(fold: Fold, ratios: np.ndarray) -> np.ndarray:
    return np.tile(ratios, (len(fold.held_out), 1))


def _learner(build: Callable[[int], Any], one_target: bool = False) -> Callable[[Fold], np.ndarray]:
    """A scikit-learn regressor, built from a seed, on the scaled features and standardised log ratios."""

    def predict(fold: Fold) -> np.ndarray:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.utils.validation import has_fit_parameter

        training = fold.training
        predicted = np.full(fold.held_out.ratios.shape, np.nan)
        if not training.feature_names:
            return predicted
        space = FeatureSpace(training.features)
        points, queries = space.place(training.features), space.place(fold.held_out.features)
        ratios = fill_targets(points * space.stretch(), training.ratios[:, fold.predictable], training.trust)
        centre, spread = weighted.mean(ratios, training.trust), ratios.std(axis=0) + 1e-12
        scores = (ratios - centre) / spread
        answers = []
        for goal in scores.T if one_target or scores.shape[1] == 1 else [scores]:
            learner = build(fold.recipe.seed)
            if "n_neighbors" in learner.get_params():
                learner.set_params(n_neighbors=min(learner.n_neighbors, len(points)))
            weights = training.trust / training.trust.mean()
            options = {"sample_weight": weights} if has_fit_parameter(learner, "sample_weight") else {}
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                answers.append(learner.fit(points, goal, **options).predict(queries))
        predicted[:, fold.predictable] = centre + spread * np.column_stack(answers)
        return predicted

    return predict


def _linear(seed: int) -> Any:
    from sklearn.linear_model import RidgeCV

    return RidgeCV(alphas=np.logspace(-2, 3, 11))


def _neighbours(seed: int) -> Any:
    from sklearn.neighbors import KNeighborsRegressor

    return KNeighborsRegressor(5, weights="distance")


def _support_vectors(seed: int) -> Any:
    from sklearn.svm import SVR

    return SVR(C=3)


def _neural_network(seed: int) -> Any:
    from sklearn.neural_network import MLPRegressor

    return MLPRegressor(hidden_layer_sizes=(32,), solver="lbfgs", alpha=3, max_iter=100, random_state=seed)


def _random_forest(seed: int) -> Any:
    from sklearn.ensemble import RandomForestRegressor

    return RandomForestRegressor(50, max_features=0.5, random_state=seed)


def _gradient_boosting(seed: int) -> Any:
    from sklearn.ensemble import GradientBoostingRegressor

    return GradientBoostingRegressor(n_estimators=30, learning_rate=0.15, max_features=0.5, random_state=seed)


def _cases(fold: Fold) -> list[tuple[np.ndarray, Examples]]:
    masks = [fold.held_out.case == case for case in np.unique(fold.held_out.case)]
    return [(mask, fold.held_out.take(mask)) for mask in masks]


def _partial_execution(fold: Fold) -> np.ndarray:
    """The heaviest region's ratio, taken for the whole app. Of a single region, that would be the answer."""
    predicted = np.full(fold.held_out.ratios.shape, np.nan)
    for mask, case in _cases(fold):
        if len(set(case.region)) > 1:
            heaviest = case.take(case.region == np.bincount(case.region, case.seconds).argmax())
            labels = np.zeros(len(heaviest), dtype=np.intp)
            predicted[mask] = np.log(weighted.means_by(labels, np.exp(heaviest.ratios), heaviest.seconds, 1))
    return predicted


def _with_probe(fold: Fold) -> np.ndarray:
    predicted = np.full(fold.held_out.ratios.shape, np.nan)
    for mask, case in _cases(fold):
        if len(set(case.region)) == 1:
            continue
        blind = replace(case, ratios=np.full_like(case.ratios, np.nan))
        for target in np.flatnonzero(fold.predictable & ~np.isnan(case.ratios).all(axis=0)).tolist():
            best = ranked_probes(fold.forecaster, blind, fold.predicted[mask], 0.0, target)[0]
            probed = (case.region == case.region[case.row == best["row"]]) & ~np.isnan(case.ratios[:, target])
            predicted[mask, target] = fold.forecaster.given_probe(
                case, fold.predicted[mask, target], target, probed
            )
    return predicted


def _with_second_platform(fold: Fold) -> np.ndarray:
    """One alternative for each choice of the second platform."""
    rows = fold.held_out
    predicted = np.full((len(rows.targets), *rows.ratios.shape), np.nan)
    for mask, case in _cases(fold):
        usable = {
            target: fold.forecaster.other_platforms(case, int(target))
            for target in np.flatnonzero(fold.predictable)
        }
        for second in {second for seconds in usable.values() for second in seconds}:
            targets = [target for target, seconds in usable.items() if second in seconds]
            moved = fold.forecaster.given_platforms(case, fold.predicted[mask], [second])
            predicted[second][np.ix_(mask, targets)] = moved[:, targets]
    return predicted


def _with_stand_in(fold: Fold) -> np.ndarray:
    """The second platform is chosen for each target from the training apps alone."""
    predicted, forecaster = np.full(fold.held_out.ratios.shape, np.nan), fold.forecaster
    for mask, case in _cases(fold):
        for target in np.flatnonzero(fold.predictable).tolist():
            second = forecaster.most_telling(target, forecaster.other_platforms(case, target))
            if second is not None:
                moved = forecaster.given_platforms(case, fold.predicted[mask], [second])
                predicted[mask, target] = moved[:, target]
    return predicted


METHODS = {
    "constant": Method(
        "Constant ratio",
        "analytic",
        _PAIRED,
        lambda fold: _for_all_rows(fold, constant_ratios(fold.training)),
    ),
    "clock": Method(
        "Clock ratio",
        "analytic",
        "each platform's clock rate",
        lambda fold: _for_all_rows(fold, fold.held_out.clock_ratios),
    ),
    "convolution": Method(
        "Convolution",
        "analytic",
        "counters, and each platform's signature",
        lambda fold: fold.held_out.convolved,
    ),
    "linear": Method("Linear regression", "analytic", _COUNTERS, _learner(_linear)),
    "neighbours": Method("Nearest neighbours", "non-analytic", _COUNTERS, _learner(_neighbours)),
    "support vectors": Method("Support vectors", "non-analytic", _COUNTERS, _learner(_support_vectors, True)),
    "neural network": Method("Neural network", "non-analytic", _COUNTERS, _learner(_neural_network)),
    "random forest": Method("Random forest", "non-analytic", _COUNTERS, _learner(_random_forest)),
    "gradient boosting": Method(
        "Gradient boosting", "non-analytic", _COUNTERS, _learner(_gradient_boosting, True)
    ),
    "ccr": Method(
        "Plain CCR",
        "non-analytic",
        _COUNTERS,
        _learner(lambda seed: ECCRegressor(4, 1, "neighbours", "linear", seed)),
    ),
    "eccr": Method("ECCR", "hybrid", f"{_PAIRED}; counters help", lambda fold: fold.predicted),
    "partial execution": Method(
        "Partial execution",
        "analytic",
        "the heaviest of several regions timed on the target",
        _partial_execution,
    ),
    "eccr + probe": Method(
        "ECCR with a probe",
        "hybrid",
        "one of several regions timed on the target",
        _with_probe,
    ),
    "eccr + second platform": Method(
        "ECCR with a second platform", "hybrid", "a run of the app on another target", _with_second_platform
    ),
    "eccr + stand-in": Method(
        "ECCR with a stand-in",
        "hybrid",
        "a run on the recommended other target",
        _with_stand_in,
    ),
}
