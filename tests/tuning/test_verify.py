import sys

import pytest
from pytest import approx

from perfcore.errors import PerfcoreError
from perfcore.tuning import verify as verifying
from perfcore.tuning.advice import Advice
from perfcore.tuning.open_mpi import RULES_FILE, Rule
from perfcore.tuning.verify import verify


@pytest.fixture
def parameters(tmp_path):
    return Advice(None, rules=[Rule("bcast", 2, 0, "chain")]).write(tmp_path)


@pytest.mark.parametrize(
    ("tuned", "speedup", "verdict"),
    [([1, 1, 1], 2, "faster"), ([4, 4, 4], 0.5, "slower"), ([1, 2, 4], 1, "within the noise")],
)
def test_the_verdict_weighs_the_gain_against_the_noise(parameters, monkeypatch, tuned, speedup, verdict):
    times = iter(tuned)

    def timed_run(command, environment, label):
        return next(times) if str(parameters) in environment.values() else 2

    monkeypatch.setattr(verifying, "timed_run", timed_run)
    result = verify([sys.executable], parameters, repeats=3)
    assert result.speedup == approx(speedup) and verdict in result.summary


def test_a_run_that_fails_is_not_timed(parameters):
    with pytest.raises(PerfcoreError, match="default run ended with status 1: no input"):
        verify([sys.executable, "-c", "exit('no input')"], parameters)


def test_a_rules_file_that_has_moved_is_noticed(parameters):
    parameters.with_name(RULES_FILE).unlink()
    with pytest.raises(PerfcoreError, match="does not exist"):
        verify([sys.executable], parameters)
