from dataclasses import replace

import pytest

from perfcore.models.behaviours import behaviours
from perfcore.models.recipe import Recipe
from tests.models.made_pairs import two_kinds


@pytest.mark.parametrize("paired", [True, False])
def test_clusters_are_named_from_their_counters(paired):
    pairs = two_kinds()
    pairs = pairs if paired else replace(pairs, ratios=pairs.ratios[[]], measured=pairs.measured[[]])
    named = (
        behaviours(pairs, Recipe(clusters=2))["rows"]["behaviour"].groupby(pairs.bursts["region"]).agg(set)
    )
    assert named.to_dict() == {
        "compute": {"Limited by the core's speed"},
        "memory": {"Limited by memory bandwidth"},
    }


def test_a_cluster_has_its_ratios_and_profile():
    found = behaviours(two_kinds(), Recipe(clusters=2))
    ratios = found["ratios"].set_index(["behaviour", "target"])["ratio"]
    assert ratios["Limited by memory bandwidth", "wide"] == pytest.approx(0.4, rel=0.02)
    profile = found["profile"].set_index(["behaviour", "feature"])["value"]
    assert profile["Limited by the core's speed", "Instructions per cycle"] == pytest.approx(2.5, rel=0.05)
    assert found["clusters"]["time_share"].sum() == pytest.approx(1)


def test_like_clusters_are_told_apart():
    names = behaviours(two_kinds(20))["clusters"]["behaviour"]
    assert names.is_unique and len(names) > 2


def test_without_counters_there_is_one_cluster():
    found = behaviours(two_kinds(), Recipe(features=()))
    assert found["clusters"]["behaviour"].tolist() == ["All bursts"]
    assert found["rows"][["x", "y"]].notna().all(axis=None)
