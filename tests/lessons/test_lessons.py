"""Each lesson's experiment must really show what its text says."""

import pytest

from perfcore.lessons import models, traces


def test_one_slow_rank_makes_the_others_wait():
    assert traces.bursts_lesson(0).shares["Load balance"] == pytest.approx(1)
    assert traces.bursts_lesson(1).shares["Load balance"] == pytest.approx((2 + 1 + 1 + 1) / 4 / 2)


@pytest.mark.parametrize("writes_log", [False, True])
@pytest.mark.parametrize("cut_short", [False, True])
def test_mapping_joins_like_with_like_whatever_disturbs_it(writes_log, cut_short):
    outcome = traces.mapping_lesson(writes_log, cut_short)
    ribbons = [trace.x for trace in outcome.chart.figure.data if trace.type == "scatter"]
    widths = {(round(x[1] - x[0], 6), round(x[2] - x[3], 6)) for x in ribbons}
    assert widths == {(0.5, 0.25), (0.3, 0.36), (0.2, 0.16)}
    assert (outcome.shares["Target's time paired"] < 0.99) == (writes_log or cut_short)


@pytest.mark.parametrize("memory_share", [0.05, 0.95])
def test_one_ratio_fails_an_unusual_mix(memory_share):
    one, several = models.one_ratio_lesson(memory_share).shares.values()
    assert one > 0.25 and several < 0.05


def test_a_line_a_class_follows_the_jump():
    errors = {
        stage: models.ccr_lesson(stage, 2).shares.get("Mean error of the line") for stage in models.STAGES
    }
    assert max(errors["Regress"], errors["Ensemble"]) < errors["One regressor"] / 5


def test_random_folds_flatter_only_when_bursts_repeat():
    once, often = (models.validation_lesson(repeats).chart.figure.data[0].x for repeats in (1, 10))
    assert once[0] > once[1] / 2
    assert often[0] < often[1] / 5


def test_ten_steady_steps_give_the_whole_run():
    traced, error, naive_error = traces.short_run_lesson(10, 0.03).shares.values()
    assert traced < 0.05 and error < 0.02 and naive_error > 0.5
