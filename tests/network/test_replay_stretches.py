import pytest

from benchmarks.generated_traces import as_run, pattern
from perfcore.network import replay_stretches
from perfcore.network.parameters import Link, Network
from perfcore.network.replay import replay
from perfcore.network.replay_stretches import StoredTrace

NETWORK = Network(Link(5e-6, 1e9), None)


@pytest.fixture
def trace(study):
    """A long, uneven start, then many short steps: 20,000 calls."""
    steps = pattern("halo and allreduce", ranks=4, steps=500)
    program = [[("compute", 0.004 * (rank + 1)), ("barrier", 0), *own] for rank, own in enumerate(steps)]
    study.add([as_run(program)], "generated")
    (run_id,) = study.run_records()
    return StoredTrace.open(study.store, run_id, study.run(run_id))


def test_a_trace_replayed_in_stretches_takes_the_same_time(trace, monkeypatch):
    whole = replay(trace.run, trace.stretches(), NETWORK, 0.5)
    monkeypatch.setattr(replay_stretches, "STRETCH_CALLS", 3000)
    stretches = list(trace.stretches())
    pieces = replay(trace.run, stretches, NETWORK, 0.5)
    assert len(stretches) == 7
    assert pieces.seconds == pytest.approx(whole.seconds, rel=0.005)
    assert pieces.computation == pytest.approx(whole.computation, rel=0.001)


def test_a_sample_stands_for_a_long_trace_and_its_start(trace, monkeypatch):
    whole = replay(trace.run, trace.stretches(), NETWORK, 0.5)
    monkeypatch.setattr(replay_stretches, "STRETCH_CALLS", 3000)
    monkeypatch.setattr(replay_stretches, "SAMPLE_CALLS", 4000)
    sample = trace.sample()
    assert sum(len(stretch.script.messages.size) for stretch in sample) < 8000 / 3
    assert replay(trace.run, sample, NETWORK, 0.5).seconds == pytest.approx(whole.seconds, rel=0.03)


def test_receives_without_any_message_are_an_obstacle(study):
    study.add([as_run([[("compute", 1), ("recv", 1, 8)], [("compute", 1)]])], "generated")
    (run_id,) = study.run_records()
    assert "not their messages" in StoredTrace.open(study.store, run_id, study.run(run_id)).obstacle
