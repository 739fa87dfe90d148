import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.choice.goals import Goal, Job
from perfcore.choice.options import frontier, mixed, outlook, ranked
from perfcore.choice.sentence import headline, recommendation
from perfcore.errors import NotEnoughDataError, PerfcoreError

NAN = math.nan


def machines(seconds, prices=NAN, watts=NAN, spread=0.0, nodes=1, shared_error=False):
    """Options a, b, c... whose times are lognormal about `seconds`."""
    names = list("abcdef"[: len(seconds)])
    errors = np.random.default_rng(1).normal(0, spread, (20_000, 1 if shared_error else len(names)))
    draws = pd.DataFrame(np.array(seconds) * np.exp(errors), columns=names)
    figures = {"seconds": seconds, "price_per_hour": prices, "watts": watts, "nodes": nodes}
    times = pd.DataFrame(figures | {"is_measured": spread == 0}, index=names)
    return outlook(times.assign(low=draws.quantile(0.05), high=draws.quantile(0.95)), draws)


def sentence(found, goal):
    return recommendation(ranked(found, goal), goal, "lulesh", "a")


def test_cost_and_energy_are_for_all_nodes():
    table = machines([1800.0], prices=3.0, watts=500.0, nodes=4).table
    assert table.loc["a", ["cost", "kwh"]].tolist() == pytest.approx([6.0, 1.0])


def test_each_objective_has_its_own_winner():
    found = machines([100.0, 50.0, 80.0], prices=[1, 9, 2], watts=[400, 900, 100])
    winners = [ranked(found, Goal(objective)).index[0] for objective in ("time", "cost", "energy")]
    assert winners == ["b", "a", "c"]


def test_chance_of_being_fastest_matches_the_normal_law():
    options = ranked(machines([100.0, 120.0], spread=0.1), Goal())
    expected = (1 + math.erf(math.log(1.2) / 0.1 / 2)) / 2
    assert options.at["a", "best_chance"] == pytest.approx(expected, abs=0.01)
    assert not options["tied"].any()


def test_an_error_shared_by_all_platforms_leaves_no_doubt():
    assert ranked(machines([100.0, 105.0], spread=0.3, shared_error=True), Goal()).at["a", "best_chance"] == 1
    assert headline(ranked(machines([100.0, 105.0], spread=0.3), Goal())) == "A tie: a or b"


def test_measured_times_a_hair_apart_are_a_tie():
    assert "b and a are too close to call" in sentence(machines([100.0, 99.5, 150.0]), Goal())


def test_a_platform_without_a_price_is_never_the_cheapest():
    options = ranked(machines([100.0, 1.0, 80.0], prices=[1, NAN, 2]), Goal("cost"))
    assert list(options.index) == ["a", "c", "b"]
    assert math.isnan(options.at["b", "cost"]) and not options.at["b", "frontier"]


@pytest.mark.parametrize(
    ("goal", "missing"), [(Goal("cost"), "price"), (Goal(budget=5), "price"), (Goal("energy"), "power")]
)
def test_no_figure_is_invented(goal, missing):
    with pytest.raises(NotEnoughDataError, match=missing):
        ranked(machines([1.0, 2.0]), goal)


def test_a_deadline_must_be_met_safely_and_not_just_on_average():
    found = machines([100.0, 50.0], prices=[1, 9], spread=0.1)
    assert ranked(found, Goal("cost", deadline=102)).index[0] == "b"
    assert ranked(found, Goal("cost", deadline=130)).index[0] == "a"


def test_a_budget_rules_out_the_fastest():
    found = machines([3600.0, 1800.0, 2700.0], prices=[1, 9, 2])
    assert sentence(found, Goal(budget=2)) == (
        "Run lulesh on c to stay within a budget of 2: it takes 45 min, 1.3 times as fast as a, "
        "and it was the fastest when measured."
    )


def test_an_impossible_deadline_names_the_closest():
    assert sentence(machines([100.0, 50.0], prices=[1, 9]), Goal("cost", deadline=10)).startswith(
        "Nothing safely runs lulesh within 10 s: b comes closest, taking 50 s"
    )


def test_sentence_says_which_how_much_and_how_sure():
    assert sentence(machines([3600.0, 1800.0], prices=[2, 2], spread=0.05), Goal("cost")) == (
        "Run lulesh on b: it costs about 1, 50% less than a, "
        "and the chance that it is the cheapest is over 99%."
    )


def test_the_weights_of_a_mix_decide_it():
    first, second = machines([10.0, 20.0, 5.0], prices=3600.0), machines([40.0, 10.0], prices=3600.0, nodes=2)
    mostly_first = ranked(mixed([(10, first), (1, second)]), Goal())
    assert mostly_first["seconds"].to_dict() == {"a": 140, "b": 210}  # c cannot run the second app
    assert mostly_first["cost"].to_dict() == {"a": 180, "b": 220}
    assert ranked(mixed([(1, first), (1, second)]), Goal()).index[0] == "b"


def test_errors_of_different_apps_partly_cancel():
    one = machines([100.0], spread=0.1)
    alone, four = mixed([(4, one)]).table, mixed([(1, one)] * 4).table
    assert (four["high"] - four["low"]).item() == pytest.approx(
        (alone["high"] - alone["low"]).item() / 2, rel=0.05
    )


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(1, 6)), min_size=1, max_size=8))
def test_frontier_is_what_a_sweep_by_time_finds(points):
    kept, cheapest = set(), math.inf
    for point in sorted(points):
        if point[1] < cheapest:
            kept.add(point)
            cheapest = point[1]
    assert frontier(*np.array(points, float).T).tolist() == [point in kept for point in points]


@pytest.mark.parametrize(
    "make", [lambda: Goal(deadline=0), lambda: Goal(budget=NAN), lambda: Job("x", runs=-1)]
)
def test_senseless_limits_are_refused(make):
    with pytest.raises(PerfcoreError, match="positive"):
        make()
