"""Training without the app that is predicted, and running such folds side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed

from perfcore.models.blend import RatioModel
from perfcore.models.examples import Examples
from perfcore.models.forecast import Forecaster
from perfcore.models.recipe import Recipe
from perfcore.progress import Progress
from perfcore.threads import on_one_thread

Result = TypeVar("Result")
MOST_FOLDS = 100


@dataclass(frozen=True)
class Fold:
    """Rows to predict, and the rows that may be learned from. The model is fitted when first used."""

    training: Examples
    held_out: Examples
    recipe: Recipe

    @classmethod
    def of(cls, examples: Examples, training: np.ndarray, held_out: np.ndarray, recipe: Recipe) -> "Fold":
        """From two masks of rows. Targets with too little data are left without any."""
        known, unknown = examples.take(training), examples.take(held_out)
        known = replace(known, ratios=np.where(_has_enough(known), known.ratios, np.nan)).for_training()
        # A feature that either side lacks could only mislead.
        kept = ~np.isnan(known.features).all(axis=0) & ~np.isnan(unknown.features).all(axis=0)
        return cls(known.with_features(kept), unknown.with_features(kept), recipe)

    @classmethod
    def without_apps(cls, examples: Examples, apps: Sequence[int] | np.ndarray, recipe: Recipe) -> "Fold":
        own = np.isin(examples.app, apps)
        return cls.of(examples, ~own, own, recipe)

    @cached_property
    def predictable(self) -> np.ndarray:
        return ~np.isnan(self.training.ratios).all(axis=0)

    @cached_property
    def model(self) -> RatioModel:
        return RatioModel(self.training, self.recipe)

    @cached_property
    def forecaster(self) -> Forecaster:
        return Forecaster(self.model)

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.model.predict(self.held_out)

    def case(self, case: int) -> tuple[Examples, np.ndarray]:
        """A held-out case's rows, and the model's log ratios for them."""
        own = self.held_out.case == case
        return self.held_out.take(own), self.predicted[own]


def what_to_measure(reference: str, target: str) -> str:
    return (
        f"Too few other apps have runs on both {reference} and {target} to learn from: measure at least "
        "three on both, or run `perfcore calibrate` on both and import the two files."
    )


def _has_enough(training: Examples) -> np.ndarray:
    """For each target: three apps or kernel families, or two with many rows. Fewer allow no interval."""
    known = ~np.isnan(training.ratios)
    units = np.array([len(np.unique(training.unit[column])) for column in known.T], dtype=int)
    return (units >= 3) | ((units == 2) & (known.sum(axis=0) >= 20))


def app_folds(apps: np.ndarray, most: int = MOST_FOLDS) -> list[np.ndarray]:
    """Each app alone; with more than `most` apps, that many folds of them."""
    apps = np.unique(apps)
    return [apps[start::most] for start in range(min(most, len(apps)))]


def run_all(
    work: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], progress: Progress, activity: str
) -> list[Result]:
    """Results in the jobs' order, on whichever joblib backend the caller has chosen."""
    progress(0.0, activity)
    results = []
    for result in Parallel(return_as="generator")(delayed(on_one_thread)(work, *job) for job in jobs):
        results.append(result)
        progress(len(results) / len(jobs), activity)
    return results
