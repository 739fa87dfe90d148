"""A study as format 1 stored it. Every later version must open it whole, so the file is never made again."""

import gzip
from pathlib import Path

import pytest

from perfcore import Study
from perfcore.models.recipe import Recipe


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old.duckdb"
    path.write_bytes(gzip.decompress(Path(__file__).with_name("format-1.duckdb.gz").read_bytes()))
    return Study(path, create=False)


def test_its_profiles_and_counters_are_there_and_predict(old):
    assert len(old.runs()) == 20
    groups = old.groups(old.find_run("new", "base")).set_index("region")
    assert groups["cycles"].to_dict() == {"compute": 12e9, "memory": 8e9}
    assert old.predict("base", "new").set_index("platform").at["fast", "seconds"] == pytest.approx(
        7, rel=0.05
    )


def test_its_trace_keeps_bursts_calls_and_messages(old):
    run = old.find_run("traced", "base")
    assert old.bursts(run)["seconds"].tolist() == [1.0, 2.0]
    assert old.run(run).call_names == ["MPI_Send", "MPI_Barrier", "MPI_Recv"] and len(old.calls(run)) == 4
    assert old.messages(run)[["sender", "receiver", "bytes"]].to_numpy().tolist() == [[0, 1, 4096]]


def test_its_machines_are_there(old):
    assert old.platforms().loc["fast", ["price_per_hour", "watts"]].tolist() == [2.5, 400]
    assert (old.signature("fast").clock_ghz, old.signature("quote").cores) == (4, 96)
    assert old.network("fast").within.latency == pytest.approx(1e-6, rel=0.1)
    assert len(old.kernel_ratios("base", "fast")) == 6
    assert old.channels("base").shared is not None
    assert set(old.sweep_table("base")["collective"]) >= {"bcast"}


def test_its_decisions_are_there(old):
    assert (old.model_name(), old.recipe()) == ("four", Recipe(4, 8))
    assert not old.trials()["stale"].any() and len(old.trial_predictions("four")) == 8
    assert old.what_if_machines()["doubled"].cpu_speed == 2
    assert old.documents("credit") == {"made up": {"text": "Made by this project."}}
