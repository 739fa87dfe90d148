"""What would help: kernels (ablation), more apps (learning curve), or other settings (search)."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from perfcore.errors import NotEnoughDataError
from perfcore.models.evaluation import Split, app_splits, case_errors, cross_predict, score, scored_apps
from perfcore.models.examples import Examples
from perfcore.models.folds import app_folds, run_all, what_to_measure
from perfcore.models.pairs import Pairs
from perfcore.models.prediction import checked_examples
from perfcore.models.recipe import DEFAULT, Recipe
from perfcore.progress import Progress, part_of, silent

_BOTH = ("eccr", "constant")
_CURVE_POINTS, _CURVE_REPEATS, _CURVE_FOLDS = 5, 3, 8
_OUTER_FOLDS, _INNER_FOLDS = 5, 4
_SETTINGS = ("clusters", "ensemble", "classifier", "regressor")


def ablation(pairs: Pairs, recipe: Recipe = DEFAULT, progress: Progress = silent) -> pd.DataFrame:
    """Held-out errors when learning from apps, from kernels, and from both. Empty without kernels."""
    examples = checked_examples(pairs, recipe)
    kernel = examples.is_kernel
    sources = {"apps and kernels": kernel | ~kernel, "apps only": ~kernel, "kernels only": kernel}
    found = {}
    for index, (name, allowed) in enumerate(sources.items() if kernel.any() else ()):
        splits = [(training & allowed, held_out) for training, held_out in app_splits(pairs, examples)]
        step = part_of(progress, index, len(sources))
        for method, errors in _errors(pairs, examples, splits, recipe, _BOTH, step).items():
            found[name, method] = errors.set_index(["case", "target"])
    # Kernels may be missing on a target: compare on what every source could predict.
    frames = list(found.values())
    shared = pd.concat([frame["error"] for frame in frames], axis=1, join="inner").index if frames else []
    rows = [
        {"training": name, "method": method, **score(errors.loc[shared].reset_index())}
        for (name, method), errors in found.items()
        if len(shared)
    ]
    return pd.DataFrame(rows, columns=["training", "method", "mean_error", "median_error", "cases"])


def learning_curve(pairs: Pairs, recipe: Recipe = DEFAULT, progress: Progress = silent) -> pd.DataFrame:
    """Held-out error by the number of training apps (kernels are always in); low and high over 3 draws."""
    examples = checked_examples(pairs, recipe)
    apps = scored_apps(pairs, examples)
    folds = app_folds(apps, _CURVE_FOLDS)
    most = len(apps) - max(map(len, folds), default=0)
    sizes = np.unique(np.geomspace(2, max(most, 2), _CURVE_POINTS).round().astype(int).clip(max=most))
    if examples.is_kernel.any():
        sizes = np.union1d([0], sizes)
    random = np.random.default_rng(recipe.seed)
    rows = []
    for index, size in enumerate(sizes):
        all_draws_alike = size in (0, len(apps) - 1)
        for _ in range(1 if all_draws_alike else _CURVE_REPEATS):
            splits = []
            for held_out in folds:
                chosen = random.permutation(np.setdiff1d(apps, held_out))[:size]
                own = np.isin(examples.app, held_out)
                splits.append(((np.isin(examples.app, chosen) | examples.is_kernel) & ~own, own))
            for method, errors in _errors(pairs, examples, splits, recipe, _BOTH).items():
                rows.append((int(size), method, errors["error"].mean()))
        progress((index + 1) / len(sizes), "Scoring with fewer apps")
    by_size = pd.DataFrame(rows, columns=["apps", "method", "error"]).groupby(["apps", "method"])
    return by_size["error"].agg(mean_error="mean", low="min", high="max").reset_index()


def search(
    pairs: Pairs, recipe: Recipe = DEFAULT, trials: int = 8, progress: Progress = silent
) -> dict[str, Any]:
    """Tries `recipe` and other settings, and says how well choosing the best of them really works.

    The best trial's own error flatters it. "nested_error" does not: in each of 5 folds of apps, the choice is
    made among the other apps alone. "default_error" (of `recipe`) and "constant_error" use the same folds.
    """
    examples = checked_examples(pairs, recipe)
    apps = scored_apps(pairs, examples)
    recipes = _trials(recipe, trials)
    outer = app_folds(apps, _OUTER_FOLDS)
    jobs = [(pairs, examples, apps, outer, trial) for trial in recipes]
    outer_errors, inner_errors = zip(*run_all(_trial, jobs, progress, "Trying settings"), strict=True)
    if outer_errors[0].empty:
        raise NotEnoughDataError(what_to_measure(pairs.reference, " or ".join(examples.targets[:3])))
    chosen = np.nan_to_num(inner_errors, nan=np.inf).argmin(axis=0)
    nested = pd.concat(
        [outer_errors[best][outer_errors[best]["fold"] == fold] for fold, best in enumerate(chosen)]
    )
    table = pd.DataFrame(
        {name: getattr(trial, name) for name in _SETTINGS} | score(errors)
        for trial, errors in zip(recipes, outer_errors, strict=True)
    )[[*_SETTINGS, "mean_error", "median_error"]]
    constant = _errors(pairs, examples, _splits(examples, outer), recipe, ("constant",))["constant"]
    return {
        "trials": table.sort_values("mean_error", kind="stable", ignore_index=True),
        "best": recipes[int(table["mean_error"].argmin())].to_json(),
        "nested_error": float(nested["error"].mean()),
        "default_error": float(table.at[0, "mean_error"]),
        "constant_error": float(constant["error"].mean()),
    }


def _trials(recipe: Recipe, count: int) -> list[Recipe]:
    grid = list(product((2, 4, 8, 16, 32), (8, 16), ("tree", "neighbours"), ("kernel", "linear", "mean")))
    order = np.random.default_rng(recipe.seed).permutation(len(grid))
    others = [replace(recipe, **dict(zip(_SETTINGS, grid[index], strict=True))) for index in order]
    return list(dict.fromkeys([recipe, *others]))[: max(count, 1)]


def _trial(
    pairs: Pairs, examples: Examples, apps: np.ndarray, outer: list[np.ndarray], recipe: Recipe
) -> tuple[pd.DataFrame, list[float]]:
    """Errors on the outer folds; and for each of those, the mean error within the remaining apps."""
    tested, inner = [], []
    for fold, held_out in enumerate(outer):
        found = _errors(pairs, examples, _splits(examples, [held_out]), recipe, ("eccr",))
        tested += [errors.assign(fold=fold) for errors in found.values()]
        splits = _splits(examples, app_folds(np.setdiff1d(apps, held_out), _INNER_FOLDS), held_out)
        found = _errors(pairs, examples, splits, recipe, ("eccr",))
        inner.append(found["eccr"]["error"].mean() if found else np.nan)
    return pd.concat(tested) if tested else pd.DataFrame(), inner


def _splits(examples: Examples, folds: list[np.ndarray], unseen: np.ndarray | tuple[()] = ()) -> list[Split]:
    allowed = ~np.isin(examples.app, unseen)
    return [(allowed & ~own, own) for own in (np.isin(examples.app, apps) for apps in folds)]


def _errors(
    pairs: Pairs,
    examples: Examples,
    splits: list[Split],
    recipe: Recipe,
    methods: tuple[str, ...],
    progress: Progress = silent,
) -> dict[str, pd.DataFrame]:
    predicted = cross_predict(pairs, examples, splits, recipe, methods, progress)
    errors = {method: case_errors(pairs, examples, held_out) for method, held_out in predicted.items()}
    return {method: own for method, own in errors.items() if not own.empty}
