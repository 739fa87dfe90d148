from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from perfcore.errors import NotEnoughDataError
from perfcore.models.prediction import predict, recommend_probes
from tests.models.made_pairs import QUICK, last_case, no_signal, two_kinds


def platforms(pairs, case=None, **options):
    case = last_case(pairs) if case is None else case
    return predict(pairs, [case], QUICK, **options)["platforms"].set_index("platform")


def test_a_new_app_gets_the_times_worked_out_by_hand():
    pairs = two_kinds(carried=1.0)
    found = predict(pairs, [last_case(pairs)], QUICK)
    table = found["platforms"].set_index("platform")
    true = pd.Series({"base": 11, "fast": 1 + 6 * 0.5 + 4, "wide": 1 + 6 * 1.2 + 4 * 0.4})
    assert table["seconds"].to_dict() == pytest.approx(true.to_dict(), rel=0.03)
    assert true.between(table["low"], table["high"]).all()
    assert table.at["fast", "fastest_probability"] > 0.95
    assert found["draws"]["fast"].quantile([0.05, 0.95]).tolist() == pytest.approx(
        table.loc["fast", ["low", "high"]].tolist(), rel=1e-3
    )


def test_an_apps_own_run_on_a_target_never_informs_its_prediction_there():
    pairs = two_kinds()
    ratios, measured = pairs.ratios.copy(), pairs.measured.copy()
    ratios.loc[pairs.bursts["case"] == 0, "fast"] *= 5
    measured.loc[0, "fast"] *= 5
    changed, columns = replace(pairs, ratios=ratios, measured=measured), ["seconds", "low", "high"]
    assert platforms(changed, 0).loc["fast", columns].equals(platforms(pairs, 0).loc["fast", columns])
    assert platforms(changed, 0, evidence=False)[columns].equals(platforms(pairs, 0, evidence=False)[columns])


def test_kernels_alone_can_train():
    table = platforms(two_kinds(apps=0, kernels=12))
    assert table.at["fast", "seconds"] == pytest.approx(7, rel=0.03)
    assert table.at["fast", "low"] < 7 < table.at["fast", "high"]


def test_too_few_apps_are_refused_with_what_to_measure():
    with pytest.raises(NotEnoughDataError, match="measure at least three"):
        platforms(two_kinds(apps=2))


def test_a_target_with_too_few_apps_is_left_out_and_named():
    pairs = two_kinds()
    pairs.ratios.loc[2:, "wide"] = np.nan
    found = predict(pairs, [last_case(pairs)], QUICK)
    assert found["platforms"]["platform"].tolist() == ["base", "fast"]
    assert found["unpredicted"]["platform"].tolist() == ["wide"]


def test_an_app_without_counters_gets_the_constant_and_a_wider_interval():
    pairs = two_kinds()
    informed = platforms(pairs).loc["fast"]
    pairs.features.iloc[-2:] = np.nan
    blind = platforms(pairs).loc["fast"]
    typical = (pairs.measured["fast"] / pairs.cases["seconds"]).median()
    assert blind["seconds"] == pytest.approx(10 * typical, rel=0.002)
    assert blind["high"] / blind["low"] > informed["high"] / informed["low"] * 1.2


def test_unfamiliar_time_is_reported_and_widens_the_interval():
    pairs = two_kinds()
    usual = platforms(pairs).loc["fast"]
    pairs.features.iloc[-1] *= 30
    strange = platforms(pairs).loc["fast"]
    assert (usual["unfamiliar_share"], strange["unfamiliar_share"]) == pytest.approx((0, 0.4))
    assert strange["high"] / strange["low"] > usual["high"] / usual["low"]


def test_a_second_platform_corrects_the_prediction():
    pairs = no_signal(together=0.4)
    case = int(pairs.ratios["slow"].rank().sub(5).abs().idxmin())
    alone, helped = (platforms(pairs, case, evidence=flag).loc["fast"] for flag in (False, True))
    assert abs(helped["seconds"] - helped["measured"]) < abs(alone["seconds"] - alone["measured"]) / 2
    assert helped["high"] / helped["low"] < alone["high"] / alone["low"]
    assert helped["evidence"] == "its run on slow"


def test_a_probe_replaces_the_models_ratio_for_its_region():
    pairs = two_kinds(noise=0.2)
    before = platforms(pairs).loc["fast"]
    pairs.ratios.loc[len(pairs.ratios) - 1, "fast"] = 2.0
    found = predict(pairs, [last_case(pairs)], QUICK)
    after = found["platforms"].set_index("platform").loc["fast"]
    assert found["ratios"]["fast"].iloc[-1] == pytest.approx(2.0)
    assert after["high"] / after["low"] < before["high"] / before["low"]
    assert "40%" in after["evidence"]


def test_the_recommended_probe_is_the_region_that_takes_longest_there():
    pairs = two_kinds(noise=0.1)
    best = recommend_probes(pairs, last_case(pairs), QUICK).groupby("target").first()
    assert best.at["wide", "region"] == "compute"
    assert best.at["wide", "cost_seconds"] == pytest.approx(10 * 0.06 * 1.2, rel=0.2)
    assert (best["width_after"] < best["width"]).all()


def test_the_stand_in_is_the_platform_that_errs_alike_and_lacks_a_run():
    pairs = no_signal(together=0.4)
    apart = np.random.default_rng(1).lognormal(0, 0.4, len(pairs.ratios))
    ratios = pairs.ratios.assign(odd=apart)
    ratios.iloc[-1] = np.nan
    pairs = replace(pairs, ratios=ratios, measured=ratios)
    found = recommend_probes(pairs, last_case(pairs), QUICK).groupby("target")["stand_in"].first()
    assert found.to_dict() == {"fast": "slow", "slow": "fast", "odd": ""}
