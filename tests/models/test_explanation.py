from dataclasses import replace

import numpy as np
import pytest

from perfcore.errors import NotEnoughDataError
from perfcore.models.explanation import explain
from perfcore.models.prediction import predict
from perfcore.models.recipe import Recipe
from tests.models.made_pairs import last_case, two_kinds

TWO = Recipe(clusters=2, ensemble=8)


def test_an_explanation_accounts_for_the_prediction():
    pairs = two_kinds(carried=1.0)
    found = explain(pairs, last_case(pairs), "fast", TWO)
    seconds = predict(pairs, [last_case(pairs)], TWO)["platforms"]["seconds"]
    steps = found["waterfall"]
    assert [steps["reference_seconds"].sum(), steps["target_seconds"].sum()] == pytest.approx(
        seconds[:2].tolist()
    )
    assert steps["change"].tolist() == pytest.approx([-3, 0, 0], abs=0.15)
    assert "Limited by the core's speed" in found["paragraph"]
    assert sorted(found["rules"]["ratio"]) == pytest.approx([0.5, 1.0], rel=0.04)
    assert found["rule_fidelity"] == 1
    similar = found["similar"]
    assert (similar["region"] == similar["similar_region"]).all() and "new" not in set(similar["similar_app"])


def test_importance_finds_the_feature_that_matters():
    pairs = two_kinds()
    features = pairs.features[["Instructions per cycle"]].assign(dice=np.random.default_rng(0).random(18))
    importance = explain(replace(pairs, features=features), last_case(pairs), "fast", TWO)["importance"]
    assert importance.at[0, "feature"] == "Instructions per cycle" and importance.at[0, "importance"] > 0.8


def test_without_counters_it_says_so():
    assert "No counters" in explain(two_kinds(), 0, "fast", Recipe(features=()))["paragraph"]


def test_what_cannot_be_predicted_is_not_explained():
    with pytest.raises(NotEnoughDataError):
        explain(two_kinds(2), 2, "fast", TWO)
