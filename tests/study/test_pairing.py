from dataclasses import replace

import numpy as np
import pytest

from perfcore.errors import MappingError
from tests.making import profile


def paired(study, *runs):
    study.add(runs, "test")
    return study.pairs("p")


def test_a_ratio_compares_time_per_call(study):
    pairs = paired(
        study, profile("k", "p", {"x": 2}, calls=100, role="kernel"), profile("k", "q", {"x": 3}, calls=300)
    )
    assert pairs.ratios["q"].tolist() == pytest.approx([0.5])
    assert pairs.measured.loc[0, "q"] == pytest.approx(1.0)


def test_one_disturbed_repeat_changes_nothing_and_the_spread_is_kept(study):
    own = [profile("a", "p", time, repeat=str(time)) for time in (9.9, 10.0, 10.1, 10.0001, 50.0)]
    there = [profile("a", "q", time, repeat=str(time)) for time in (4.0, 5.0, 6.0)]
    pairs = paired(study, *own, *there)
    assert pairs.ratios.loc[0, "q"] == pytest.approx(0.5, rel=1e-4)
    assert pairs.noise.loc[0, ["p", "q"]].tolist() == pytest.approx([0.0148, 0.2965], rel=0.01)


def test_map_counts_the_time_that_found_a_partner(study):
    paired(study, profile("a", "p", {"x": 6, "y": 2, "z": 2}), profile("a", "q", {"x": 3, "y": 3, "w": 9}))
    found = study.map("a", "p", "q")
    assert (found["pairs"], found["matched_share"], found["ratio"]) == pytest.approx((2, 0.8, 0.75))


def test_runs_with_nothing_in_common_are_refused(study):
    pairs = paired(study, profile("a", "p", {"x": 1}), profile("a", "q", {"y": 1}))
    assert list(pairs.ratios) == []
    with pytest.raises(MappingError, match="no region in common"):
        study.map("a", "p", "q")


@pytest.mark.parametrize(
    "probe",
    [
        profile("a", "q", {"x": 3}, calls=100),
        profile("a", "q", {"x": 0.09, "y": 0.1}, calls=3),
        profile("a", "q", {"x": 3, "y": 4}, calls=100, partial=True),
    ],
)
def test_a_part_of_a_run_is_a_probe_and_never_a_measured_runtime(study, probe):
    pairs = paired(study, profile("a", "p", {"x": 6, "y": 4}, calls=100), probe)
    assert pairs.ratios.loc[0, "q"] == pytest.approx(0.5)
    assert np.isnan(pairs.measured.loc[0, "q"])
    assert study.coverage("p")["state"].tolist() == ["reference", "probe"]


def test_a_target_that_was_only_timed_as_a_whole_still_pairs(study):
    pairs = paired(study, profile("a", "p", {"x": 6, "y": 4}), profile("a", "q", 5.0))
    assert (pairs.ratios["q"].tolist(), pairs.measured.loc[0, "q"]) == ([0.5, 0.5], 5.0)


def test_whole_run_times_beside_regions_are_not_taken_for_repeats(study):
    regions = profile("a", "p", {"x": 6, "y": 4}), profile("a", "q", {"x": 3, "y": 4})
    pairs = paired(study, profile("a", "p", 30.0), profile("a", "q", 90.0), *regions)
    assert (pairs.cases.loc[0, "seconds"], pairs.measured.loc[0, "q"]) == (10, 7)


def test_thread_counts_pair_alike_unless_each_machine_has_just_one(study):
    sizes = {"p": {1: 8, 4: 2}, "q": {4: 1, 8: 0.5}}
    runs = [profile("a", name, time, threads=n) for name in sizes for n, time in sizes[name].items()]
    pairs = paired(study, *runs, profile("b", "p", 6, threads=36), profile("b", "q", 2, threads=48))
    np.testing.assert_allclose(pairs.ratios["q"], [np.nan, 0.5, 1 / 3])


def test_simulated_and_hardware_counts_never_meet_in_one_model(study):
    counters = {"instructions": [8e9], "branches": [1e9]}
    paired(
        study,
        profile("a", "p", 1.0, counters=counters),
        profile("b", "p", 2.0, counters=counters),
        profile("c", "p", 3.0, counters=counters, counter_source="simulated"),
    )
    assert study.pairs("p").features.notna().any(axis=1).tolist() == [True, True, False]
    assert study.pairs("p", "simulated").features.notna().any(axis=1).tolist() == [False, False, True]


def test_the_grid_shows_what_is_missing(study):
    paired(study, profile("a", "p", 1, counters={"cycles": [1]}), profile("a", "q", 1), profile("b", "q", 1))
    assert study.references() == ["p", "q"]
    grid = study.coverage("p").set_index(["app", "platform"])["state"].to_dict()
    assert grid == {
        ("a", "p"): "reference",
        ("a", "q"): "paired",
        ("b", "p"): "missing",
        ("b", "q"): "unpaired",
    }


def test_nas_regions_pair_as_a_plain_join_of_the_table_does(study, public_data):
    import pandas as pd

    path = public_data / "studies/nas-codelets.csv"
    study.import_files(path)
    table = pd.read_csv(path).assign(per_call=lambda rows: rows["seconds"] / rows["calls"])
    per_call = table.pivot(index=["app", "region"], columns="platform", values="per_call")
    pairs = study.pairs()
    keys = list(zip(pairs.bursts["case"].map(pairs.cases["app"]), pairs.bursts["region"], strict=True))
    expected = per_call.loc[keys].div(per_call.loc[keys, "nehalem"], axis=0)[pairs.ratios.columns]
    assert (pairs.reference, len(keys)) == ("nehalem", 95)
    np.testing.assert_allclose(pairs.ratios, expected)


def test_ratios_between_differing_rank_counts_give_the_targets_runtime(study, public_data):
    for platform, ranks in {"p": 4, "q": 8}.items():
        study.import_files(public_data / f"traces/epoch/epoch_{ranks}proc.prv.gz", "epoch", platform)
    pairs = study.pairs("p")
    implied = np.average(
        pairs.ratios["q"].dropna(), weights=pairs.bursts["seconds"][pairs.ratios["q"].notna()]
    )
    assert implied == pytest.approx(3.514 / 6.082, rel=0.05)


def sampled(platform, seconds, **labels):
    return replace(profile("a", platform, seconds, **labels), format="functions")


def test_sampled_repeats_that_name_other_functions_lose_no_time(study):
    counted = sampled("p", {"other code (lib)": 9, "small functions": 1}, counters={"Ir": [9e9, 1e9]})
    named = {"f (lib)": 6, "other code (lib)": 3, "small functions": 1}
    pairs = paired(study, counted, *(sampled("p", named, repeat=name) for name in "12"), sampled("q", named))
    assert pairs.cases["seconds"].tolist() == pytest.approx([10])
    assert pairs.ratios["q"].tolist() == pytest.approx([1, 1])


def test_a_function_that_only_one_platform_runs_pairs_with_what_replaces_it(study):
    here = {
        "shared (app)": 2,
        "simd (app)": 4,
        "other code (app)": 1,
        "dgemm (fast)": 2,
        "small functions": 1,
    }
    there = {"shared (app)": 1, "plain (app)": 15, "dgemm (slow)": 11, "small functions": 1}
    pairs = paired(study, sampled("p", here), sampled("q", there))
    assert pairs.ratios["q"].tolist() == pytest.approx([0.5, 3, 3, 4, 4])


@pytest.mark.parametrize("stopped", ["p", "q"])
def test_a_sampled_run_that_was_stopped_gives_no_ratio(study, stopped):
    runs = [
        sampled(name, {"f (app)": 30 if name == stopped else 600}, partial=name == stopped) for name in "pq"
    ]
    assert list(paired(study, *runs).ratios) == []
    with pytest.raises(MappingError, match="how far the stopped one got"):
        study.map("a", "p", "q")


def test_a_probe_on_both_platforms_compares_like_calls(study):
    probes = [
        profile("a", name, {"x": time}, calls=10, partial=True) for name, time in (("p", 3), ("q", 1.5))
    ]
    whole = [profile("a", name, {"x": x, "y": 4}, calls=100) for name, x in (("p", 6), ("r", 12))]
    ratios = paired(study, *whole, *probes).ratios
    assert ratios.loc[0, ["q", "r"]].tolist() == pytest.approx([0.5, 2])
