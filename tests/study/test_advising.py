import pandas as pd
import pytest
from pytest import approx

from perfcore import Study
from perfcore.errors import NotEnoughDataError
from perfcore.network.partition_problem import Kernel
from perfcore.runs import Facts
from perfcore.tuning.open_mpi import Rule
from tests.making import two_speed_runs
from tests.tuning.making import mpi_trace, sweep_facts, sweep_rows


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path / "study.duckdb")


def advice_for(study, calls, sweep=None, commutative=False, **trace):
    report = study.add([sweep or sweep_facts(), mpi_trace(calls, **trace)], "test")
    return study.tune_mpi(report.runs[0]["id"], commutative=commutative)


def test_the_whole_apps_gain_adds_up_its_calls(study):
    # 1 ms each of computing, messages and broadcasts; the last two are halved.
    advice = advice_for(
        study, [("MPI_Sendrecv", 2**13, 1e-5), ("MPI_Sendrecv", 64, 0), ("MPI_Bcast", 2**16, 1e-5)]
    )
    assert advice.settings == ["eager=16384"]
    assert advice.rules[0] == Rule("bcast", 2, 2897, "pipeline")
    assert advice.speedup == approx(
        3 / 2.25, rel=1e-3
    )  # the sweep charges half the messages' time to the small


def test_the_eager_limit_follows_the_message_sizes(study):
    advice = advice_for(study, [("MPI_Sendrecv", 2**15, 1e-5)])
    assert (advice.settings, advice.speedup) == (["eager=65536"], approx(2 / 1.5))


def test_waiting_is_not_saved(study):
    assert advice_for(study, [("MPI_Bcast", 2**16, 9e-5)]).speedup == approx(10 / 9.5)


def test_a_program_that_mostly_computes_keeps_the_defaults(study):
    advice = advice_for(study, [("MPI_Bcast", 2**16, 1e-5)], computing=1.0)
    assert advice.keeps_defaults and advice.speedup == 1
    assert all(line.startswith("#") for line in advice.files()["mca-params.conf"].splitlines())


def test_a_gain_within_the_noise_keeps_the_defaults(study):
    calls = [("MPI_Bcast", 2**16, 1e-5), ("MPI_Sendrecv", 2**13, 1e-5)]
    assert advice_for(study, calls, sweep_facts(noise=1.0, repeats=3)).keeps_defaults


@pytest.mark.parametrize("commutative", [False, True])
def test_a_ring_reduction_needs_the_users_word(study, commutative):
    advice = advice_for(study, [("MPI_Allreduce", 2**16, 1e-5)], commutative=commutative)
    assert any(rule.algorithm == "ring" for rule in advice.rules) == commutative
    assert any("--commutative" in note for note in advice.notes) != commutative


def test_an_algorithm_that_a_swept_layout_lacks_is_not_advised_there(study):
    rows = sweep_rows(layouts=((1, 2), (1, 4))).query("not (ppn == 4 and algorithm == 'pipeline')")
    rows = pd.concat(
        [rows, rows.query("collective == 'bcast' and algorithm == 'default'").assign(algorithm="chain")]
    )
    study.add([Facts("sweep", "sweep", "box", rows.to_dict("list"))], "test")
    assert {rule.ranks for rule in study.tune_mpi().rules} == {2}


def test_no_advice_far_from_the_sweep(study):
    advice = advice_for(study, [("MPI_Bcast", 2**16, 1e-5)], ranks=16)
    assert advice.keeps_defaults and "bcast on 16 ranks" in advice.notes[-1]


def test_tuning_says_what_it_lacks(study):
    with pytest.raises(NotEnoughDataError, match="tune-mpi sweep"):
        study.tune_mpi()
    report = study.add([sweep_facts(), *two_speed_runs(apps=1)], "test")
    with pytest.raises(NotEnoughDataError, match="trace of MPI calls"):
        study.tune_mpi(report.runs[0]["id"])


def test_speeds_come_from_predictions(study):
    table = {"channel": "IB", "bytes": [1, 1e9], "overhead": [0, 0], "transfer": [[0], [1e-3]]}
    study.add([*two_speed_runs(), Facts("taulop", "taulop", "base", table)], "test")
    volume = study.partition("1xbase,1xfast", Kernel("summa", 170), app="new")[1]
    areas = {tile.node: tile.width * tile.height for tile in volume.rectangles}
    assert areas[1] / areas[0] == approx(10 / 7, rel=0.08)
