import numpy as np
import pandas as pd
import pytest

from benchmarks.generated_bursts import SET_UP, SHUT_DOWN, STENCIL, as_run, elsewhere, program, thread_of
from benchmarks.mapping import cut_epoch
from perfcore import Study
from perfcore.errors import NotEnoughDataError, PerfcoreError
from tests.making import profile

EPOCH_SECONDS = {1: 21.899, 4: 6.082, 16: 2.340}
# When the last rank ends its third particle push, and when the first starts its fourth.
THIRD_STEP_ENDS = {1: (9.025, 9.168), 4: (2.83, 2.845), 16: (1.483, 1.492)}


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path / "study.duckdb")


def stored(study, *threads, **labels):
    return study.add([as_run(threads, **labels)], "generated").runs[0]["id"]


def two_ratios(study, run_id):
    """On "there", bursts of 3 ms and more take half their time and all others twice theirs."""
    seconds = study.groups(run_id)["seconds"]
    return pd.DataFrame({"here": 1.0, "there": np.where(seconds > 3e-3, 0.5, 2.0)}, index=seconds.index)


@pytest.mark.parametrize(
    ("ranks", "side", "how"),
    [
        (1, 0, "line"),
        (1, 1, "header"),
        (4, 0, "no pcf"),
        (4, 1, "line"),
        (16, 0, "header"),
        (16, 1, "no pcf"),
    ],
)
def test_three_of_epochs_ten_steps_predict_its_runtime(study, public_data, tmp_path, ranks, side, how):
    trace = cut_epoch(public_data, tmp_path, ranks, THIRD_STEP_ENDS[ranks][side], how)
    run_id = study.import_files(trace, partial=True).runs[0]["id"]
    whole = study.extrapolate(run_id, steps=10).table.iloc[0]
    assert whole["seconds"] == pytest.approx(EPOCH_SECONDS[ranks], rel=0.05)
    assert whole["low"] < EPOCH_SECONDS[ranks] < whole["high"]


def test_epoch_with_faster_processors_agrees_with_dimemas(study, public_data):
    run_id = study.import_files(public_data / "traces/epoch/epoch_16proc.prv.gz").runs[0]["id"]
    times = study.wall_time(run_id, pd.DataFrame({"same": 1, "twice": 0.5}, index=study.groups(run_id).index))
    assert (times["seconds"] - times["communication"]).tolist() == pytest.approx([2.310, 1.155], rel=0.002)
    assert study.critical_seconds(run_id).sum() == pytest.approx(2.310, rel=0.002)
    measured = study.run(run_id).wall_seconds
    assert times.at["same", "seconds"] == measured
    assert study.extrapolate(run_id, steps=10).table.iloc[0, :3].tolist() == pytest.approx([measured] * 3)


@pytest.mark.parametrize("ending", [SHUT_DOWN, STENCIL[:2]])
@pytest.mark.parametrize("given", ["steps", "full_seconds"])
def test_a_brief_run_gives_the_whole_one_on_every_platform(study, ending, given):
    whole = stored(study, program(1000), program(1000))
    brief = stored(study, *[thread_of([*SET_UP, *STENCIL * 5, *ending])] * 2, partial=ending != SHUT_DOWN)
    truth = study.wall_time(whole, two_ratios(study, whole))
    length = {"steps": 1000, "full_seconds": truth.at["here", "seconds"]}
    found = study.extrapolate(brief, two_ratios(study, brief), **{given: length[given]})
    assert found.table[truth.columns].to_numpy() == pytest.approx(truth.to_numpy(), rel=0.002, abs=1e-6)
    assert (found.traced_steps, found.too_short) == (5, False)


def test_slow_first_steps_count_once(study):
    slow = [(call, 3 * seconds, rate) for call, seconds, rate in STENCIL]
    whole, brief = (
        stored(study, thread_of([*SET_UP, *slow * 2, *STENCIL * count, *SHUT_DOWN])) for count in (998, 8)
    )
    found = study.extrapolate(brief, steps=1000)
    assert found.table["seconds"].iloc[0] == pytest.approx(study.run(whole).wall_seconds)
    assert found.convergence["seconds"].iloc[0] > 2 * found.convergence["seconds"].iloc[-1]
    assert "the first 2 were warming up" in found.note


def test_the_interval_holds_noisy_runs_about_nine_times_in_ten(study):
    random = np.random.default_rng(0)
    wholes = [elsewhere(program(300), random, noise=0.15) for _ in range(30)]
    runs = study.add([as_run([whole[:80]], partial=True) for whole in wholes], "generated").runs
    tables = [study.extrapolate(run["id"], steps=300).table.iloc[0] for run in runs]
    held = [
        row["low"] < as_run([whole]).wall_seconds < row["high"]
        for row, whole in zip(tables, wholes, strict=True)
    ]
    assert sum(held) >= 24
    assert np.median([row["high"] / row["low"] for row in tables]) < 1.25


def test_steps_that_keep_growing_are_too_short_a_run(study):
    steps = [(call, seconds * (1 + step / 10), rate) for step in range(10) for call, seconds, rate in STENCIL]
    found = study.extrapolate(stored(study, thread_of([*SET_UP, *steps]), partial=True), steps=100)
    assert found.too_short
    assert "still getting slower" in found.note


def test_a_run_without_steps_needs_to_be_told_its_length(study):
    run_id = study.add([profile("app", "here", {"a": 6.0, "b": 2.0})], "table").runs[0]["id"]
    with pytest.raises(NotEnoughDataError, match="'app' on 'here' shows no repeating steps"):
        study.extrapolate(run_id, steps=10)
    ratios = pd.DataFrame({"there": [0.5, 1]})
    assert study.extrapolate(run_id, ratios, steps=10, traced_steps=2).table.at[
        "there", "seconds"
    ] == pytest.approx(25)
    assert study.extrapolate(run_id, ratios, full_seconds=80).table.at["there", "seconds"] == pytest.approx(
        50
    )


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({}, "Give either"),
        ({"steps": 30, "full_seconds": 9}, "Give either"),
        ({"steps": 0}, "whole number"),
        ({"steps": 30, "traced_steps": -1}, "whole number"),
        ({"steps": 5}, "already holds 20 steps"),
        ({"full_seconds": 0.01}, "cannot take"),
        ({"full_seconds": float("nan")}, "cannot take"),
    ],
)
def test_an_impossible_length_is_refused(study, asked, message):
    with pytest.raises(PerfcoreError, match=message):
        study.extrapolate(stored(study, program(20)), **asked)
