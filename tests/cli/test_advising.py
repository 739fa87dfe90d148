import json

import pytest
from pytest import approx

from perfcore import Study
from tests.making import run_json, run_mistake
from tests.tuning.making import mpi_trace, sweep_facts

TYPED = ("--link", 2, 10, "--shared-memory", 0.5, 5)


def test_partition_from_tables_needs_no_study(capsys, tmp_path, public_data):
    layouts = run_json(
        capsys,
        *("partition", "--nodes", "8x1.0,4x2.5", "--taulop", public_data / "machines/taulop/ciemat"),
        *("--kernel", "summa", "--blocks", 48, "--out", tmp_path / "layout.json"),
        *("--rankfile", tmp_path / "rankfile", "--hosts", "a,b"),
    )
    assert [layout["method"] for layout in layouts] == ["equal", "volume", "taulop"]
    assert layouts[0]["seconds"] > layouts[1]["seconds"] >= layouts[2]["seconds"]
    assert all(sum(r["width"] * r["height"] for r in layout["rectangles"]) == 48**2 for layout in layouts)
    assert json.loads((tmp_path / "layout.json").read_text()) == layouts[2]
    assert (tmp_path / "rankfile").read_text().count("=b ") == 4


def test_partition_from_osu_output(capsys, public_data):
    words = (
        "partition",
        "--nodes",
        "2x1,2x3",
        "--taulop",
        public_data / "machines/osu-imb/ib-gcc9-impi-verbs/omb",
    )
    assert "--shared-memory" in run_mistake(capsys, *words)
    assert run_json(capsys, *words, *TYPED[3:])[2]["communication_seconds"] > 0


def test_tables_of_several_clusters_are_not_mixed(capsys, public_data):
    folder = public_data / "machines/taulop"
    assert "several clusters" in run_mistake(capsys, "partition", "--nodes", "2x1", "--taulop", folder)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("partition", "--nodes", "8"), "is not a node"),
        (("partition", "--nodes", "8x1"), "--taulop"),
        (("partition", "--nodes", "8x1", "--blocks", 2, *TYPED), "at least 3 blocks"),
        (("tune-mpi",), "required"),
        (("tune-mpi", "evaluate", "absent.csv"), "absent.csv"),
        (("tune-mpi", "verify"), "after `--`"),
    ],
)
def test_mistakes(capsys, words, cause):
    assert cause in run_mistake(capsys, *words)


def test_held_out_node_counts_of_a_public_sweep(capsys, public_data):
    scores = run_json(capsys, "tune-mpi", "evaluate", public_data / "tuning/collectives.csv")
    assert (scores["cases"], scores["best_speedup"]) == (118, approx(1.245, abs=0.002))
    assert scores["speedup"] >= 1.18 and scores["slower_share"] <= 0.03


def test_recommend_writes_both_files(capsys, tmp_path):
    study, out = Study(tmp_path / "study.duckdb"), tmp_path / "out"
    study.add([sweep_facts(), mpi_trace([("MPI_Bcast", 2**16, 1e-5)])], "test")
    advice = run_json(capsys, "tune-mpi", "recommend", "--app", "solver", "--study", study.path, "--out", out)
    assert advice["speedup"] == approx(2 / 1.5)
    assert f"={out / 'collective-rules.txt'}\n" in (out / "mca-params.conf").read_text()
    assert "2897 3 4 0" in (out / "collective-rules.txt").read_text()
