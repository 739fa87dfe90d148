"""Why a case was predicted as it was, computed from the model that predicted it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from perfcore.errors import NotEnoughDataError
from perfcore.models import weighted
from perfcore.models.behaviours import behaviours
from perfcore.models.blend import PARTS, RatioModel
from perfcore.models.examples import Examples
from perfcore.models.folds import what_to_measure
from perfcore.models.forecast import Forecast
from perfcore.models.naming import in_sentence
from perfcore.models.pairs import Pairs
from perfcore.models.prediction import checked_examples, evidence_words, fold_for, forecast_case
from perfcore.models.recipe import DEFAULT, Recipe
from perfcore.models.space import distances
from perfcore.runs import WHOLE_RUN
from perfcore.threads import on_one_thread
from perfcore.wording import duration, number

_OUTSIDE = "Communication and waiting"
_EXPLAINED_ROWS, _SHUFFLES = 30, 16
_SHOWN_REGIONS, _SHOWN_NEIGHBOURS = 5, 3


def explain(
    pairs: Pairs, case: int, target: str, recipe: Recipe = DEFAULT, evidence: bool = True
) -> dict[str, Any]:
    """A "paragraph", and the frames "waterfall", "rules", "importance", "similar" and "parts"."""
    return on_one_thread(_explain, pairs, case, target, recipe, evidence)


def _explain(pairs: Pairs, case: int, target: str, recipe: Recipe, evidence: bool) -> dict[str, Any]:
    examples = checked_examples(pairs, recipe)
    fold = fold_for(examples, case, recipe)
    if target not in examples.targets or not fold.predictable[column := examples.targets.index(target)]:
        raise NotEnoughDataError(what_to_measure(pairs.reference, target))
    rows, forecast = forecast_case(pairs, fold, case, evidence)
    names = behaviours(pairs, recipe)["rows"]["behaviour"].to_numpy()
    waterfall = _waterfall(names[rows.row], rows, forecast.ratios[:, column], pairs.cases.at[case, "carried"])
    rules, fidelity = _rules(fold.model, names[fold.training.row], column)
    importance = _importance(fold.model, rows, column)
    similar = _similar(pairs, fold.model, rows, column)
    used = evidence_words(pairs, fold, rows, column)
    return {
        "paragraph": _paragraph(pairs, case, target, forecast, column, waterfall, importance, similar, used),
        "waterfall": waterfall,
        "rules": rules,
        "rule_fidelity": fidelity,
        "importance": importance,
        "similar": similar,
        "parts": pd.DataFrame(
            [(PARTS[name], weight) for name, weight in fold.model.weights.items()], columns=["part", "weight"]
        ).sort_values("weight", ascending=False, ignore_index=True),
        "unfamiliar_share": forecast.unfamiliar_share,
    }


def _waterfall(names: np.ndarray, rows: Examples, ratios: np.ndarray, carried: float) -> pd.DataFrame:
    times = {"reference_seconds": rows.seconds, "target_seconds": rows.seconds * np.exp(ratios)}
    steps = pd.DataFrame(times).groupby(names).sum().sort_values("reference_seconds", ascending=False)
    if carried > 0:
        steps.loc[_OUTSIDE] = carried
    steps["change"] = steps["target_seconds"] - steps["reference_seconds"]
    return steps.rename_axis("behaviour").reset_index()


def _rules(model: RatioModel, names: np.ndarray, target: int) -> tuple[pd.DataFrame, float]:
    """A small tree that sorts the training rows into behaviours, and the share of time that it sorts right.

    Each rule comes with the ratio that the model gives to the rows that meet it.
    """
    training = model.training
    columns = ["behaviour", "rule", "share", "ratio"]
    if not model.space.varies.any() or len(set(names)) == 1:
        return pd.DataFrame(columns=columns), 1.0
    points, weights = model.space.place(training.features), training.weights / training.weights.sum()
    classifier = DecisionTreeClassifier(
        max_depth=3, max_leaf_nodes=7, min_weight_fraction_leaf=0.02, random_state=0
    )
    labels, codes = np.unique(names, return_inverse=True)
    tree, leaves = classifier.fit(points, codes, weights).tree_, classifier.apply(points)
    predicted = model.predict(training)[:, target]
    cuts = model.space.values_at(tree.threshold[:, None])
    found = []

    def descend(node: int, conditions: dict[tuple[int, str], float]) -> None:
        feature = tree.feature[node]
        if feature >= 0:
            for child, side in ((tree.children_left[node], "at most"), (tree.children_right[node], "above")):
                descend(child, conditions | {(feature, side): cuts[node, feature]})
            return
        words = [
            f"{in_sentence(training.feature_names[feature])} {side} {number(cut)}"
            for (feature, side), cut in conditions.items()
        ]
        own = leaves == node
        ratio = np.exp(np.average(predicted[own], weights=weights[own]))
        found.append(
            (labels[tree.value[node].argmax()], " and ".join(words) or "always", weights[own].sum(), ratio)
        )

    descend(0, {})
    rules = pd.DataFrame(found, columns=columns).sort_values("share", ascending=False, ignore_index=True)
    return rules, float(classifier.score(points, codes, weights))


def _importance(model: RatioModel, rows: Examples, target: int) -> pd.DataFrame:
    """How far the predicted ratios move when one feature is taken from training rows; shares of the sum."""
    chosen, weights = weighted.sample(rows.shares, _EXPLAINED_ROWS)
    count = len(rows.feature_names)
    copies = rows.take(np.tile(chosen, (count + 1) * _SHUFFLES))
    features = copies.features.reshape(count + 1, _SHUFFLES * len(chosen), count).copy()
    training = model.training
    chances = training.weights / training.weights.sum()
    donors = np.random.default_rng(0).choice(len(training), features.shape[1], p=chances)
    for column in range(count):
        features[column, :, column] = training.features[donors, column]
    predicted = model.predict(replace(copies, features=features.reshape(len(copies), count)))[:, target]
    predicted = predicted.reshape(count + 1, _SHUFFLES, len(chosen))
    moves = np.abs(predicted[:-1] - predicted[-1]).mean(axis=1) @ weights
    table = pd.DataFrame({"feature": rows.feature_names, "importance": moves / max(moves.sum(), 1e-9)})
    return table.sort_values("importance", ascending=False, ignore_index=True)


def _similar(pairs: Pairs, model: RatioModel, rows: Examples, target: int) -> pd.DataFrame:
    """For the case's heaviest regions, the nearest training rows that were measured on the target."""
    training = model.training
    known = np.flatnonzero(~np.isnan(training.ratios[:, target]))
    by_time = np.argsort(-rows.seconds, kind="stable")
    first_of_region = np.sort(np.unique(rows.region[by_time], return_index=True)[1])
    heaviest = by_time[first_of_region][: _SHOWN_REGIONS if model.space.varies.any() else 0]
    gaps = distances(model.place(rows)[heaviest], model.points[known])
    regions, apps = pairs.bursts["region"].to_numpy(), pairs.cases["app"].to_numpy()
    found = [
        pd.DataFrame(
            {
                "region": regions[rows.row[row]],
                "share": rows.shares[rows.region == rows.region[row]].sum(),
                "similar_app": apps[training.case[known]],
                "similar_region": regions[training.row[known]],
                "distance": own,
                "ratio": np.exp(training.ratios[known, target]),
            }
        )
        .sort_values("distance", kind="stable")
        .drop_duplicates(["similar_app", "similar_region"])
        .head(_SHOWN_NEIGHBOURS)
        for row, own in zip(heaviest, gaps, strict=True)
    ]
    columns = ["region", "share", "similar_app", "similar_region", "distance", "ratio"]
    return pd.concat(found, ignore_index=True) if found else pd.DataFrame(columns=columns)


def _paragraph(
    pairs: Pairs,
    case: int,
    target: str,
    forecast: Forecast,
    column: int,
    waterfall: pd.DataFrame,
    importance: pd.DataFrame,
    similar: pd.DataFrame,
    evidence: str,
) -> str:
    app, before = pairs.cases.at[case, "app"], pairs.cases.at[case, "seconds"]
    after, spread = forecast.seconds[column], np.exp(forecast.reach[column])
    sentences = [
        f"{app} takes {duration(before)} on {pairs.reference} and should take about {duration(after)} on "
        f"{target} ({_change(after / before)}); nine times in ten, the true time is between "
        f"{duration(after / spread)} and {duration(after * spread)}."
    ]
    if similar.empty:
        sentences.append("No counters tell its bursts apart, so this is the typical ratio of the other apps.")
    else:
        main = waterfall.loc[waterfall["change"].abs().idxmax()]
        share, change = main["reference_seconds"] / before, main["target_seconds"] / main["reference_seconds"]
        nearest = similar.iloc[0]
        twin, region = nearest["similar_app"], nearest["similar_region"]
        twin = twin if region == WHOLE_RUN else f'"{region}" of {twin}'
        sentences += [
            f'The largest change is in the cluster "{main["behaviour"]}", which holds {share:.0%} of its '
            f"time and takes {_change(change)} there.",
            f"Its heaviest part is most like {twin}, which was measured to take {_change(nearest['ratio'])}.",
        ]
        if importance.at[0, "importance"] > 0.01:
            sentences.append(f"The feature that matters most is {in_sentence(importance.at[0, 'feature'])}.")
    if evidence:
        sentences.append(f"The prediction was corrected by {evidence}.")
    if forecast.unfamiliar_share >= 0.05:
        sentences.append(
            f"{forecast.unfamiliar_share:.0%} of its compute time is unlike anything in training, which "
            f"widens the interval; timing its heaviest regions on {target} would narrow it."
        )
    return " ".join(sentences)


def _change(ratio: float) -> str:
    if abs(ratio - 1) < 0.02:
        return "about as long"
    return f"{1 - ratio:.0%} less time" if ratio < 1 else f"{ratio:.2f} times as long"
