"""Runtimes of cases on every target, from a model that never saw their app."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from perfcore.errors import NotEnoughDataError
from perfcore.models.examples import Examples, examples_of
from perfcore.models.folds import Fold, run_all, what_to_measure
from perfcore.models.forecast import Forecast
from perfcore.models.pairs import Pairs
from perfcore.models.probes import ranked_probes
from perfcore.models.ranking import chances, error_draws
from perfcore.models.recipe import DEFAULT, Recipe
from perfcore.progress import Progress, silent
from perfcore.threads import on_one_thread

_ALIKE = 0.5
"""The least correlation of two targets' errors at which one may stand in for the other."""
_PLATFORM_COLUMNS = [
    *("case", "app", "input", "threads", "platform", "seconds", "low", "high", "speedup"),
    *("fastest_probability", "tied", "measured", "evidence", "unfamiliar_share"),
]


def predict(
    pairs: Pairs,
    cases: Sequence[int],
    recipe: Recipe = DEFAULT,
    evidence: bool = True,
    progress: Progress = silent,
) -> dict[str, pd.DataFrame]:
    """The frames "platforms", "ratios", "draws" and "unpredicted".

    With `evidence`, a case's runs on other targets and its probes are used. Its whole run on a target never
    informs the prediction for that target.
    """
    examples = checked_examples(pairs, recipe)
    by_app = pairs.cases.loc[list(cases)].groupby("app", sort=False).groups
    jobs = [(pairs, examples, list(own), recipe, evidence) for own in by_app.values()]
    results = [result for some in run_all(_predict_app, jobs, progress, "Predicting") for result in some]
    found = {result["case"]: result for result in results}
    unpredicted = [
        (case, target, what_to_measure(pairs.reference, target))
        for case in cases
        for target in examples.targets
        if case not in found or target not in found[case]["ratios"]
    ]
    if not found:
        raise NotEnoughDataError(unpredicted[0][2] if unpredicted else "There is no app to predict.")
    ordered = [found[case] for case in cases if case in found]
    return {
        "platforms": pd.DataFrame([row for r in ordered for row in r["platforms"]])[_PLATFORM_COLUMNS],
        "ratios": pd.concat([result["ratios"] for result in ordered]),
        "draws": pd.concat([result["draws"] for result in ordered], ignore_index=True),
        "unpredicted": pd.DataFrame(unpredicted, columns=["case", "platform", "reason"]),
    }


def recommend_probes(pairs: Pairs, case: int, recipe: Recipe = DEFAULT) -> pd.DataFrame:
    """For each target, the regions worth timing there, best first.

    `stand_in` is the platform whose run would say most about a target that is out of reach, if any would.
    """
    fold = fold_for(checked_examples(pairs, recipe), case, recipe)
    rows = on_one_thread(_probes, pairs, fold, case) if fold.predictable.any() else []
    columns = ["target", "row", "region", "cost_seconds", "share", "width", "width_after", "stand_in"]
    return pd.DataFrame(rows, columns=columns)


def checked_examples(pairs: Pairs, recipe: Recipe) -> Examples:
    if pairs.ratios.columns.empty:
        raise NotEnoughDataError(what_to_measure(pairs.reference, "another platform"))
    return examples_of(pairs, recipe)


def fold_for(examples: Examples, case: int, recipe: Recipe) -> Fold:
    return Fold.without_apps(examples, examples.app[examples.case == case][:1], recipe)


def forecast_case(pairs: Pairs, fold: Fold, case: int, evidence: bool) -> tuple[Examples, Forecast]:
    """The case's rows, holding just the evidence that was used, and their forecast."""
    rows, predicted = fold.case(case)
    if not evidence:
        rows = replace(rows, ratios=np.full_like(rows.ratios, np.nan))
    carried = float(pairs.cases.at[case, "carried"])
    return rows, fold.forecaster.forecast(rows, predicted, carried, _whole_runs(pairs, case))


def _whole_runs(pairs: Pairs, case: int) -> np.ndarray:
    return pairs.measured.loc[case].reindex(pairs.ratios.columns).notna().to_numpy()


def _probes(pairs: Pairs, fold: Fold, case: int) -> list[dict[str, Any]]:
    rows, predicted = fold.case(case)
    carried, whole = float(pairs.cases.at[case, "carried"]), _whole_runs(pairs, case)
    found = []
    for target in np.flatnonzero(fold.predictable):
        hidden = whole & (np.arange(len(whole)) == target)
        known = replace(rows, ratios=np.where(hidden, np.nan, rows.ratios))
        other = fold.forecaster.most_telling(int(target), np.flatnonzero(~whole).tolist())
        names = {"target": rows.targets[target], "stand_in": ""}
        if other is not None and fold.forecaster.correlation[target, other] >= _ALIKE:
            names["stand_in"] = rows.targets[other]
        for probe in ranked_probes(fold.forecaster, known, predicted, carried, int(target)):
            region = pairs.bursts["region"].iat[probe["row"]]
            found.append({"region": region, **names, **probe})
    return found


def _predict_app(
    pairs: Pairs, examples: Examples, cases: list[int], recipe: Recipe, evidence: bool
) -> list[dict[str, Any]]:
    cases = [case for case in cases if (examples.case == case).any()]
    if not cases or not (fold := fold_for(examples, cases[0], recipe)).predictable.any():
        return []
    targets = np.flatnonzero(fold.predictable)
    names = [examples.targets[target] for target in targets]
    errors = error_draws(fold.forecaster.correlation[np.ix_(targets, targets)], recipe.seed)
    results = []
    for case in cases:
        rows, forecast = forecast_case(pairs, fold, case, evidence)
        about = pairs.cases.loc[case]
        seconds = np.concatenate([[about["seconds"]], forecast.seconds[targets]])
        reach = np.concatenate([[0.0], forecast.reach[targets]])
        draws = pd.DataFrame(seconds * np.exp(np.pad(errors, ((0, 0), (1, 0))) * reach))
        draws.columns = pd.Index([pairs.reference, *names])
        platforms = chances(draws).assign(
            case=case,
            app=about["app"],
            input=about["input"],
            threads=about["threads"],
            platform=draws.columns,
            seconds=seconds,
            low=seconds * np.exp(-reach),
            high=seconds * np.exp(reach),
            speedup=seconds[0] / seconds,
            measured=[about["seconds"], *pairs.measured.loc[case].reindex(names)],
            evidence=["", *(evidence_words(pairs, fold, rows, int(target)) for target in targets)],
            unfamiliar_share=forecast.unfamiliar_share,
        )
        draws.insert(0, "case", case, allow_duplicates=True)
        ratios = pd.DataFrame(np.exp(forecast.ratios[:, targets]), pairs.bursts.index[rows.row], names)
        results.append(
            {"case": case, "platforms": platforms.to_dict("records"), "ratios": ratios, "draws": draws}
        )
    return results


def evidence_words(pairs: Pairs, fold: Fold, rows: Examples, target: int) -> str:
    """What `forecast_case` used beside the reference run; empty if nothing."""
    whole = _whole_runs(pairs, int(rows.case[0]))[target]
    parts = []
    if others := [rows.targets[other] for other in fold.forecaster.other_platforms(rows, target)]:
        parts.append(
            f"its run on {others[0]}" if len(others) == 1 else f"its runs on {len(others)} other targets"
        )
    if not whole and (share := rows.shares @ ~np.isnan(rows.ratios[:, target])):
        parts.append(f"a probe of regions that hold {share:.0%} of its compute time")
    return " and ".join(parts)
