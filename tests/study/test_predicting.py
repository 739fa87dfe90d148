import numpy as np
import pytest

from perfcore import Study
from perfcore.errors import NotEnoughDataError
from perfcore.models.recipe import Recipe
from tests.making import profile, two_speed_runs


@pytest.fixture
def two_speeds(study):
    study.add(two_speed_runs(), "test")
    return study


def on(table, platform):
    return table.set_index("platform").loc[platform]


def test_without_an_app_it_predicts_the_one_that_lacks_a_run(two_speeds):
    table = two_speeds.predict("base")
    assert table[["app", "platform"]].to_numpy().tolist() == [["new", "fast"], ["new", "base"]]
    assert on(table, "base")[["seconds", "low", "high", "measured"]].tolist() == [10] * 4
    fast = on(table, "fast")
    assert fast["seconds"] == pytest.approx(7, rel=0.03)
    assert fast["low"] < 7 < fast["high"]
    assert np.isnan(fast["measured"])
    assert table["fastest_chance"].sum() == pytest.approx(1)


def test_an_apps_own_run_on_the_target_never_informs_its_prediction(two_speeds):
    before = on(two_speeds.predict("base", "new"), "fast")
    two_speeds.add([profile("new", "fast", {"compute": 600, "memory": 400})], "absurd")
    after = on(two_speeds.predict("base", "new"), "fast")
    assert after[["seconds", "low", "high"]].tolist() == pytest.approx(
        before[["seconds", "low", "high"]].tolist()
    )
    assert after["measured"] == 1000


def test_another_input_of_the_same_app_is_not_trained_on_either(two_speeds):
    before = on(two_speeds.predict("base", "new"), "fast")["seconds"]
    counters = {"PAPI_TOT_CYC": [2e9], "PAPI_TOT_INS": [5e9]}
    other = profile("new", "base", 1.0, counters=counters, input="b"), profile("new", "fast", 90.0, input="b")
    two_speeds.add(other, "absurd")
    assert on(two_speeds.predict("base", "new", input=""), "fast")["seconds"] == pytest.approx(before)


def test_a_probe_on_the_target_is_used(two_speeds):
    two_speeds.add([profile("new", "fast", {"compute": 12.0})], "probe")
    fast = on(two_speeds.predict("base"), "fast")
    assert "probe" in fast["evidence"]
    assert fast["seconds"] > 12


def test_with_too_little_data_it_says_what_to_measure(study):
    study.add(two_speed_runs(apps=1), "test")
    with pytest.raises(NotEnoughDataError, match="calibrate"):
        study.predict("base")


def test_the_full_reference_time_scales_a_partial_profile(two_speeds):
    part = two_speeds.predict("base", "new")
    whole = two_speeds.predict("base", "new", full_seconds=1000)
    np.testing.assert_allclose(whole["seconds"], 100 * part["seconds"])


def test_a_forecast_agrees_with_its_own_parts(two_speeds):
    forecast = two_speeds.forecast("base", "new")
    fast = on(forecast.table, "fast")
    assert fast["seconds"] == on(two_speeds.predict("base", "new"), "fast")["seconds"]
    assert forecast.by_behaviour.sum().to_dict() == pytest.approx({"fast": fast["seconds"], "base": 10})
    assert forecast.draws["fast"].quantile([0.05, 0.95]).tolist() == pytest.approx(
        [fast["low"], fast["high"]], 0.01
    )
    assert forecast.ratios["fast"].tolist() == pytest.approx([0.5, 1.0], rel=0.05)


def test_results_read_back_from_the_file_equal_the_computed_ones(two_speeds):
    from perfcore.study import memory

    first = two_speeds.forecast("base", "new"), two_speeds.evaluate("base"), two_speeds.behaviours("base")
    memory._kept.clear()
    again = two_speeds.forecast("base", "new"), two_speeds.evaluate("base"), two_speeds.behaviours("base")
    assert first[0].table is not again[0].table
    assert first[0].table.equals(again[0].table)
    assert first[0].by_behaviour.equals(again[0].by_behaviour)
    assert first[1].equals(again[1])
    assert first[2].rows.equals(again[2].rows)


def test_the_demo_is_labelled_and_its_wall_times_add_up():
    table = Study.demo().predict()
    assert set(table["app"]) == {"ocean-model"}
    assert len(table) == 5
    assert table["simulated"].all()
    np.testing.assert_allclose(
        table[["computation", "waiting", "communication"]].sum(axis=1), table["seconds"]
    )
    assert (table["waiting"] > 0).all()


def test_a_saved_recipe_becomes_the_model(two_speeds):
    name = two_speeds.try_recipe(Recipe(clusters=2, ensemble=2, features=()), "base")
    assert on(two_speeds.predict("base"), "fast")["seconds"] == pytest.approx(7, rel=0.03)
    two_speeds.use_model(name)
    # Without features, both regions get one ratio.
    assert two_speeds.forecast("base", "new").ratios["fast"].round(9).nunique() == 1
    assert Study(two_speeds.path).model_name() == name
    two_speeds.delete_trial(name)
    assert two_speeds.recipe() == Recipe()


@pytest.mark.parametrize(
    "change", [lambda study: study.delete_runs([2]), lambda study: study.relabel([2], app="x")]
)
def test_scores_go_stale_with_the_runs_behind_them(two_speeds, change):
    name = two_speeds.try_recipe(Recipe(ensemble=2), "base")
    assert len(two_speeds.trial_predictions(name)) == 8
    two_speeds.add([profile("later", "base", 1.0)], "more")
    assert two_speeds.trials().loc[0, ["stale", "newer_runs"]].tolist() == [False, 1]
    change(two_speeds)
    assert two_speeds.trials()["stale"].tolist() == [True]
    two_speeds.try_recipe(two_speeds.recipe(name), "base", name)
    assert two_speeds.trials()["stale"].tolist() == [False]
