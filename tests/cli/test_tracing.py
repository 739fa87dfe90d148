import pytest

from benchmarks.generated_bursts import as_run, program
from perfcore import Study
from perfcore.cli.main import main
from tests.making import run_json, run_mistake


@pytest.fixture
def study(tmp_path):
    study = Study(tmp_path / "study.duckdb")
    study.add([as_run([program(20)] * 4, platform=name) for name in ("old", "new")], "generated")
    return study.path


def test_phases_as_json_and_as_tables(study, capsys):
    found = run_json(capsys, "phases", "--study", study, "--platform", "new")
    assert (found["steps"], found["load_balance"], found["spmd_score"]) == (20, 1, 1)
    assert [found["phases"][0][key] for key in ("phase", "bursts", "ipc")] == pytest.approx([1, 80, 2])
    assert main(["phases", "--study", str(study), "--id", "1"]) == 0
    assert "MPI_Allreduce -> MPI_Irecv" in capsys.readouterr().out


def test_an_unclear_choice_of_run_is_refused(study, capsys):
    assert "--platform among 'new' and 'old'" in run_mistake(capsys, "phases", "--study", study)
    assert "no run 9" in run_mistake(capsys, "phases", "--study", study, "--id", 9)
