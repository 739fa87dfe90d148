import shlex

import pytest

from perfcore import Study
from perfcore.choice.goals import Goal, Job
from perfcore.cli.main import build_parser
from perfcore.errors import NotEnoughDataError, PerfcoreError
from tests.making import profile, two_speed_runs


@pytest.fixture
def learned(study):
    study.add(two_speed_runs(), "runs")
    return study


def test_an_unmeasured_platform_is_chosen_on_its_prediction(learned):
    decision = learned.decide("base", "new")
    assert decision.headline == "Choose fast"
    assert decision.options.at["fast", "seconds"] == pytest.approx(7, rel=0.03)
    assert "1.4 times as fast as base" in decision.sentence
    assert decision.options["cost"].isna().all()


def test_a_measurement_outranks_the_prediction(learned):
    learned.add([profile("new", "fast", {"compute": 9.0, "memory": 6.0})], "a surprise")
    decision = learned.decide("base", "new")
    assert decision.headline == "Choose base"
    assert decision.options.loc["fast", ["seconds", "predicted"]].tolist() == pytest.approx([15, 7], rel=0.03)
    assert "The model alone would have picked fast" in decision.cautions[0]
    assert learned.decide("base", "new", Goal(use_measured=False)).headline == "Choose fast"


def test_one_app_on_two_platforms_is_decided_without_a_model(study):
    study.add([profile("solo", "a", 10.0), profile("solo", "b", 5.0)], "runs")
    decision = study.decide("a", "solo")
    assert decision.sentence == (
        "Run solo on b: it takes 5 s, 2.0 times as fast as a, and it was the fastest when measured."
    )
    assert decision.options["predicted"].isna().all()


def test_times_within_the_spread_of_repeats_are_a_tie(study):
    times = {"a": (90.0, 100.0, 110.0), "b": (86.0, 95.0, 105.0)}
    study.add([profile("solo", name, s, repeat=str(s)) for name in times for s in times[name]], "runs")
    assert study.decide("a", "solo").headline == "A tie: b or a"


def test_one_platform_gives_advice_and_no_number(study):
    study.add([profile("solo", "a", 10.0)], "runs")
    with pytest.raises(NotEnoughDataError):
        study.decide("a", "solo")


def test_cost_counts_the_nodes_that_the_threads_need(study):
    study.add([profile("wide", "a", 3600.0, threads=64), profile("wide", "b", 1800.0, threads=64)], "runs")
    study.set_platform("a", price_per_hour=2, cores=64, watts=500)
    study.set_platform("b", price_per_hour=2, cores=16, watts=200)
    options = study.decide("a", "wide", Goal("cost")).options
    assert options["cost"].to_dict() == pytest.approx({"a": 2, "b": 4})
    assert options["kwh"].to_dict() == pytest.approx({"a": 0.5, "b": 0.4})


def test_a_mix_adds_up_its_runs(learned):
    alone = [learned.decide("base", app).options["seconds"] for app in ("new", "app0")]
    mix = learned.decide("base", [Job("new", runs=3), Job("app0", runs=2)])
    assert mix.options["seconds"].to_dict() == pytest.approx((3 * alone[0] + 2 * alone[1]).to_dict())
    with pytest.raises(PerfcoreError, match="one app at a time"):
        learned.decide_nodes(mix)


def test_the_fewest_nodes_that_meet_a_deadline_are_cheapest(study):
    amdahl = {threads: 100 + 6400 / threads for threads in (8, 16, 32, 64)}
    study.add(
        [profile("solver", "a", seconds, threads=threads) for threads, seconds in amdahl.items()], "runs"
    )
    study.add([profile("solver", "b", 2 * amdahl[16], threads=16)], "runs")
    for name, price in (("a", 1.0), ("b", 0.1)):
        study.set_platform(name, price_per_hour=price, cores=8)

    def choice(deadline):
        return study.decide_nodes(study.decide("a", "solver", Goal("cost", deadline)))

    assert choice(600).headline == "Choose b with 64 ranks on 8 nodes"
    assert choice(600).options["cost"].iloc[0] == pytest.approx(8 * 0.1 * 400 / 3600)
    assert choice(5000).headline == "Choose b with 8 ranks on 1 node"
    assert choice(600).notes[0].startswith("b: taken to scale as a does")


def test_nodes_are_not_guessed_from_one_size(learned):
    with pytest.raises(NotEnoughDataError, match="two or more rank counts"):
        learned.decide_nodes(learned.decide("base", "new"))


def test_of_several_inputs_the_one_taken_is_named(study):
    sizes = {"small": 1.0, "large": 50.0}
    study.add([profile("x", name, s, input=size) for size, s in sizes.items() for name in "ab"], "runs")
    assert study.decide("a", "x").work == "x (large)"
    assert study.decide("a", Job("x", input="small")).options.at["b", "seconds"] == 1


def test_following_the_next_measurement_improves_the_evidence(learned, monkeypatch):
    before = learned.decide("base", "new")
    measurement = learned.next_measurement(before)
    region = measurement.advice.split("“")[1].split("”")[0]
    monkeypatch.chdir(learned.path.parent)
    (learned.path.parent / "times.csv").write_text(f"region,seconds,calls\n{region},30,10\n")
    arguments = build_parser().parse_args(shlex.split(measurement.command)[1:])
    arguments.run(arguments)
    after = learned.decide("base", "new")
    assert "probe" in after.prospects[0].times.at["fast", "evidence"]
    assert not after.options.at["fast", "is_measured"]


def test_the_command_for_a_trace_is_one_that_perfcore_takes():
    demo = Study.demo()
    decision = demo.decide(None, "ocean-model")
    arguments = build_parser().parse_args(shlex.split(demo.next_measurement(decision).command)[1:])
    assert (arguments.command_name, arguments.app, arguments.study) == ("record", "ocean-model", "demo")
    assert arguments.platform in decision.options.index[:2]
