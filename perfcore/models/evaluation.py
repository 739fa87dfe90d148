"""How wrong each method is on data that it did not see. Every method gets the same folds."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from perfcore.errors import NotEnoughDataError, PerfcoreError
from perfcore.models import weighted
from perfcore.models.examples import Examples
from perfcore.models.folds import Fold, app_folds, run_all, what_to_measure
from perfcore.models.methods import METHODS
from perfcore.models.pairs import Pairs
from perfcore.models.prediction import checked_examples
from perfcore.models.recipe import DEFAULT, Recipe
from perfcore.progress import Progress, part_of, silent

APPS_HELD_OUT = "apps held out"
BURSTS = "bursts"
_BURST_FOLDS = 5
_SCORES = ["mean_error", "median_error", "cases", "coverage", "width"]

Split = tuple[np.ndarray, np.ndarray]
"""Masks of rows: those to learn from, and those to predict."""


@dataclass
class HeldOut:
    """One method's predictions for all rows of a study."""

    ratios: np.ndarray
    """Alternatives by rows by targets; NaN where not predicted."""
    reach: np.ndarray
    """Of the intervals, cases by targets; NaN for a method that has none."""
    fit_seconds: float = 0.0


def evaluate(
    pairs: Pairs,
    recipe: Recipe = DEFAULT,
    methods: Sequence[str] = ("eccr", "constant"),
    protocols: Sequence[str] = (APPS_HELD_OUT, BURSTS),
    progress: Progress = silent,
) -> dict[str, Any]:
    """The frames "scores" (by target), "summary" (pooled), "cases" and "rows", and the methods "skipped".

    With apps held out, an error is that of a case's whole runtime. Over bursts it is that of a row's ratio,
    weighted by the row's share of its case. Kernels are learned from, and scored only over bursts in a
    study that has no paired app.
    """
    for name in (*methods, *protocols):
        if name not in (*METHODS, APPS_HELD_OUT, BURSTS):
            raise PerfcoreError(f"There is no method or protocol named {name}.")
    examples = checked_examples(pairs, recipe)
    scores, summary, cases, rows = [], [], [], []
    for index, protocol in enumerate(protocols):
        whole_apps = protocol == APPS_HELD_OUT
        splits = app_splits(pairs, examples) if whole_apps else _burst_splits(examples)
        step = part_of(progress, index, len(protocols))
        for method, held_out in cross_predict(
            pairs, examples, splits, recipe, methods, step, whole_apps
        ).items():
            by_row = _row_errors(pairs, examples, held_out)
            errors = case_errors(pairs, examples, held_out) if whole_apps else by_row
            if errors.empty:
                continue
            names = {"method": method, "protocol": protocol}
            scores += [{**names, "target": target, **score(own)} for target, own in errors.groupby("target")]
            about = {key: getattr(METHODS[method], key) for key in ("label", "family", "needs")}
            choice = _choices(pairs, errors) if whole_apps else {}
            summary.append({**names, **about, **score(errors), **choice, "fit_seconds": held_out.fit_seconds})
            rows.append(by_row.assign(**names))
            if whole_apps:
                cases.append(errors.assign(method=method))
    if not scores:
        raise NotEnoughDataError(what_to_measure(pairs.reference, " or ".join(examples.targets[:3])))
    about_method = ["method", "protocol", "label", "family", "needs"]
    return {
        "scores": pd.DataFrame(scores, columns=["method", "protocol", "target", *_SCORES]),
        "summary": pd.DataFrame(
            summary, columns=[*about_method, *_SCORES, "fastest_picked", "time_lost", "fit_seconds"]
        ),
        "cases": _joined(cases, "method case app input threads target measured predicted low high error"),
        "rows": _joined(rows, "method protocol row app region target seconds measured predicted"),
        "skipped": {
            method: f"It needs {METHODS[method].needs}."
            for method in methods
            if all(entry["method"] != method for entry in summary)
        },
    }


def leaderboard(pairs: Pairs, recipe: Recipe = DEFAULT, progress: Progress = silent) -> dict[str, Any]:
    return evaluate(pairs, recipe, tuple(METHODS), (APPS_HELD_OUT,), progress)


def scored_apps(pairs: Pairs, examples: Examples) -> np.ndarray:
    """The apps that have a whole run on some target."""
    measured = pairs.measured.notna().any(axis=1).to_numpy()[examples.case]
    return np.unique(examples.app[measured & ~examples.is_kernel])


def app_splits(pairs: Pairs, examples: Examples) -> list[Split]:
    masks = [np.isin(examples.app, apps) for apps in app_folds(scored_apps(pairs, examples))]
    return [(~mask, mask) for mask in masks]


def _burst_splits(examples: Examples) -> list[Split]:
    labelled = ~np.isnan(examples.ratios).all(axis=1)
    scored = labelled & ~examples.is_kernel if (labelled & ~examples.is_kernel).any() else labelled
    folds = np.full(len(examples), -1)
    folds[scored] = np.random.default_rng(0).permutation(scored.sum()) % _BURST_FOLDS
    return [(folds != fold, folds == fold) for fold in range(folds.max(initial=-1) + 1)]


def cross_predict(
    pairs: Pairs,
    examples: Examples,
    splits: list[Split],
    recipe: Recipe,
    methods: Sequence[str],
    progress: Progress = silent,
    intervals: bool = False,
) -> dict[str, HeldOut]:
    """Each method's predictions for the held-out rows of all splits."""
    carried = pairs.cases["carried"].to_numpy(dtype=float) if intervals else None
    jobs = [(examples, split, recipe, methods, carried) for split in splits]
    found: dict[str, HeldOut] = {}
    for (_, rows), results in zip(
        splits, run_all(_fold, jobs, progress, "Scoring held-out data"), strict=True
    ):
        for method, (ratios, reaches, seconds) in results.items():
            if method not in found:
                nothing = np.full((len(ratios), *examples.ratios.shape), np.nan)
                found[method] = HeldOut(nothing, np.full((len(pairs.cases), len(examples.targets)), np.nan))
            found[method].ratios[:, rows] = ratios
            found[method].fit_seconds += seconds / len(splits)
            for case, reach in reaches.items():
                found[method].reach[case] = reach
    return found


def _fold(
    examples: Examples, split: Split, recipe: Recipe, methods: Sequence[str], carried: np.ndarray | None
) -> dict[str, tuple[np.ndarray, dict[int, np.ndarray], float]]:
    fold = Fold.of(examples, *split, recipe)
    results: dict[str, tuple[np.ndarray, dict[int, np.ndarray], float]] = {}
    for method in methods if fold.predictable.any() else ():
        start = time.perf_counter()
        ratios = np.where(fold.predictable, METHODS[method].predict(fold), np.nan)
        seconds = time.perf_counter() - start
        if method.startswith("eccr +") and "eccr" in results:
            seconds += results["eccr"][2]
        reaches = {}
        if method == "eccr" and carried is not None:
            for case in np.unique(fold.held_out.case):
                rows, predicted = fold.case(case)
                blind = replace(rows, ratios=np.full_like(rows.ratios, np.nan))
                reaches[case] = fold.forecaster.forecast(
                    blind, predicted, carried[case], fold.predictable
                ).reach
        results[method] = ratios.reshape(-1, *fold.held_out.ratios.shape), reaches, seconds
    return results


def case_errors(pairs: Pairs, examples: Examples, held_out: HeldOut) -> pd.DataFrame:
    """One line for each alternative, case and target that was both predicted and measured."""
    cases = pairs.cases
    parts = np.exp(held_out.ratios) * examples.seconds[:, None]
    predicted = np.stack([weighted.sums_by(examples.case, part, len(cases)) for part in parts])
    predicted += cases["carried"].to_numpy(dtype=float)[:, None]
    measured = pairs.measured.reindex(columns=examples.targets).to_numpy(dtype=float)
    is_app = np.isin(np.arange(len(cases)), examples.case[~examples.is_kernel])
    alternative, case, target = np.nonzero(np.isfinite(predicted) & (measured > 0) & is_app[:, None])
    seconds, reach = predicted[alternative, case, target], held_out.reach[case, target]
    return (
        cases[["app", "input", "threads"]]
        .iloc[case]
        .reset_index(drop=True)
        .assign(
            case=case,
            alternative=alternative,
            target=np.array(examples.targets, dtype=object)[target],
            measured=measured[case, target],
            predicted=seconds,
            low=seconds * np.exp(-reach),
            high=seconds * np.exp(reach),
            error=np.abs(seconds / measured[case, target] - 1),
            weight=1.0,
        )
    )


def _row_errors(pairs: Pairs, examples: Examples, held_out: HeldOut) -> pd.DataFrame:
    known = ~np.isnan(held_out.ratios)
    row, target = np.nonzero(known.any(axis=0) & ~np.isnan(examples.ratios))
    predicted = np.nansum(held_out.ratios[:, row, target], axis=0) / known[:, row, target].sum(axis=0)
    return pd.DataFrame(
        {
            "row": row,
            "case": examples.case[row],
            "app": pairs.cases["app"].to_numpy()[examples.case[row]],
            "region": pairs.bursts["region"].to_numpy()[row],
            "target": np.array(examples.targets, dtype=object)[target],
            "seconds": examples.seconds[row],
            "measured": np.exp(examples.ratios[row, target]),
            "predicted": np.exp(predicted),
            "error": np.abs(np.expm1(predicted - examples.ratios[row, target])),
            "weight": examples.shares[row],
        }
    )


def score(errors: pd.DataFrame) -> dict[str, float]:
    error, weight = errors["error"].to_numpy(), errors["weight"].to_numpy()
    found = {
        "mean_error": float(np.average(error, weights=weight)),
        "median_error": weighted.quantile(error, weight, 0.5),
        "cases": len(errors.drop_duplicates(["case", "target"])),
    }
    if "low" in errors and errors["low"].notna().all():
        found["coverage"] = float(errors["measured"].between(errors["low"], errors["high"]).mean())
        found["width"] = float(((errors["high"] - errors["low"]) / errors["predicted"]).median())
    return found


def _choices(pairs: Pairs, errors: pd.DataFrame) -> dict[str, float]:
    """How often the platform predicted fastest is so, and the mean extra time of taking that advice.

    The reference is among the choices.
    """
    keys = ["alternative", "case"]
    own = errors[keys].drop_duplicates()
    seconds = pairs.cases["seconds"].to_numpy()[own["case"]]
    known = [own.assign(measured=seconds, predicted=seconds)]
    if own["alternative"].any():  # each stands for a run on one target, which is a choice too
        seconds = pairs.measured[pairs.ratios.columns].to_numpy()[own["case"], own["alternative"]]
        known.append(own.assign(measured=seconds, predicted=seconds).dropna())
    options = pd.concat([errors, *known], ignore_index=True)
    by_case = options.groupby(keys)
    lost = options["measured"][by_case["predicted"].idxmin()].to_numpy() / by_case["measured"].min() - 1
    return {"fastest_picked": float((lost <= 0).mean()), "time_lost": float(lost.mean())}


def _joined(frames: list[pd.DataFrame], columns: str) -> pd.DataFrame:
    return (pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()).reindex(
        columns=columns.split()
    )
