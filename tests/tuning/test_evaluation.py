import pandas as pd
import pytest
from pytest import approx

from perfcore.errors import NotEnoughDataError
from perfcore.tuning.evaluation import evaluate
from perfcore.tuning.learners import LEARNERS
from perfcore.tuning.speedups import speedups, sweep_table
from tests.tuning.making import sweep_facts, sweep_rows

NODES = ((2, 1), (4, 1), (8, 1))


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_finds_a_plain_crossover(learner):
    scores = evaluate(sweep_table([sweep_facts(layouts=NODES, repeats=2)]), learner)
    # Half the sizes gain a factor of 2.
    assert (scores["best_speedup"], scores["cases"], scores["held_out"]) == (
        approx(2**0.5),
        108,
        "node count",
    )
    assert scores["speedup"] > 1.3


def test_nothing_of_a_held_out_node_count_is_learned():
    times = {2: 0.5, 4: 2.0, 8: 0.5}
    rows = [
        ("box", "bcast", nodes, 1, 64, name, "", seconds)
        for nodes in times
        for name, seconds in (("default", 1), ("chain", times[nodes]))
    ]
    scores = evaluate(pd.DataFrame(rows, columns=sweep_table([]).columns))
    # Each count's nearest neighbours mislead it: 4 takes the loss, and the others miss their gain.
    assert (scores["speedup"], scores["slower_share"]) == approx((0.5 ** (1 / 3), 1 / 3))


@pytest.mark.parametrize(
    ("layouts", "held_out"), [(((1, 2), (1, 4)), "rank count"), (((1, 2),), "message size")]
)
def test_one_machine_holds_out_what_it_can(layouts, held_out):
    assert evaluate(sweep_table([sweep_facts(layouts=layouts, repeats=2)]))["held_out"] == held_out


def test_a_platform_with_nothing_to_compare_is_passed_over():
    rows = sweep_rows(NODES, repeats=1).assign(platform="box")
    assert evaluate(pd.concat([rows, rows[:1].assign(platform="other")])) == evaluate(rows)


def test_a_sweep_without_the_default_is_refused():
    with pytest.raises(NotEnoughDataError, match="compares nothing"):
        evaluate(sweep_rows().query("algorithm != 'default'").assign(platform="box"))


def test_drift_and_one_disturbed_launch_are_not_noise():
    rows = sweep_rows(repeats=7)
    rows["seconds"] *= 1 + rows["repeat"].astype(int)
    rows.loc[(rows["repeat"] == "3") & (rows["algorithm"] == "ring"), "seconds"] *= 50
    ring = speedups(rows).query("algorithm == 'ring' and bytes == 4096").iloc[0]
    assert (ring["gain"], ring["noise"]) == approx((0.693147, 0), abs=1e-6)
