from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest

from perfcore import Study
from perfcore.models.evaluation import APPS_HELD_OUT, BURSTS, evaluate, leaderboard
from perfcore.models.methods import METHODS
from perfcore.models.prediction import predict
from tests.models.made_pairs import QUICK, no_signal, pairs_of, two_kinds


def test_the_constant_baseline_equals_the_sum_worked_out_by_hand():
    rows = pd.DataFrame({"app": list("abcd"), "region": "all", "seconds": 1.0})
    pairs = pairs_of(rows, pd.DataFrame({"other": [0.5, 0.8, 0.9, 2.0]}))
    found = evaluate(pairs, QUICK, ["constant"], [APPS_HELD_OUT])
    assert found["cases"]["predicted"].tolist() == pytest.approx([0.9, 0.9, 0.8, 0.8])
    summary = found["summary"].iloc[0]
    assert summary["mean_error"] == pytest.approx(np.mean([0.8, 0.125, 1 / 9, 0.6]))
    # Only d is sent to the wrong platform, where it takes twice as long.
    assert (summary["fastest_picked"], summary["time_lost"]) == pytest.approx((0.75, 0.25))


def test_both_protocols_show_the_model_beating_the_constant():
    errors = evaluate(two_kinds(), QUICK)["summary"].set_index(["protocol", "method"])["mean_error"]
    for protocol in (APPS_HELD_OUT, BURSTS):
        assert errors[protocol, "eccr"] < 0.04 < 0.1 < errors[protocol, "constant"]


def test_what_is_scored_is_what_predict_gives():
    pairs = two_kinds(5, carried=1.0)
    scored = evaluate(pairs, QUICK, ["eccr"], [APPS_HELD_OUT])["cases"].query("case == 2")
    given = predict(pairs, [2], QUICK, evidence=False)["platforms"].iloc[1:]
    assert scored[["predicted", "low", "high"]].to_numpy() == pytest.approx(given[["seconds", "low", "high"]])


def test_intervals_cover_nine_cases_in_ten():
    summary = evaluate(no_signal(60), QUICK, ["eccr"], [APPS_HELD_OUT])["summary"].iloc[0]
    assert 0.85 <= summary["coverage"] <= 0.96
    assert summary["width"] == pytest.approx(2 * 1.645 * 0.1, rel=0.25)


def test_every_method_is_scored_or_says_what_it_needs():
    found = leaderboard(replace(two_kinds(5), clocks={"base": 2.0, "fast": 4.0}), QUICK)
    assert list(found["skipped"]) == ["convolution"]
    errors = found["summary"].set_index("method")["mean_error"]
    assert set(errors.index) == set(METHODS) - {"convolution"}
    assert (
        errors[["linear", "neighbours", "random forest", "ccr", "eccr + probe"]] < errors["constant"]
    ).all()
    clock = found["rows"].query("method == 'clock'")
    assert set(clock["target"]) == {"fast"} and np.allclose(clock["predicted"], 0.5)


def test_results_do_not_depend_on_the_backend():
    alone = evaluate(two_kinds(4), QUICK)["scores"]
    with joblib.parallel_config(backend="threading", n_jobs=2):
        pd.testing.assert_frame_equal(evaluate(two_kinds(4), QUICK)["scores"], alone)


@pytest.mark.parametrize(
    ("name", "reference", "baseline", "most"),
    [
        ("nas-codelets", "nehalem", 0.165, 0.165),
        ("rajaperf", "quartz", 0.295, 0.21),
        ("dacapo", "zen4", 0.398, 0.30),
        ("proxy-apps", "quartz", 0.287, 0.287),
    ],
)
def test_public_studies_beat_their_baselines(public_data, tmp_path, name, reference, baseline, most):
    study = Study(tmp_path / "study.duckdb")
    study.import_files([public_data / "studies" / f"{name}.csv"])
    summary = evaluate(study.pairs(reference), protocols=[APPS_HELD_OUT])["summary"].set_index("method")
    assert summary.at["constant", "mean_error"] == pytest.approx(baseline, abs=0.001)
    assert summary.at["eccr", "mean_error"] < most
    assert summary.at["eccr", "coverage"] > 0.8
