import pandas as pd
import pytest

from perfcore import Study
from perfcore.errors import InputError, PerfcoreError
from perfcore.tuning import sweep as sweeping
from perfcore.tuning.sweep import sweep
from tests.tuning.making import require_open_mpi


@pytest.fixture
def launches(monkeypatch):
    """Stand-in launches, each taking one second of a stand-in clock."""
    made = []

    def measure(launch, options, timeout):
        made.append(launch)
        if launch.setting == "bind=core":
            raise sweeping._LaunchError("No cores to bind to.")
        return {"nodes": 1, "perfcore_sweep": [["bcast", 8, "default", 1e-6]]}

    monkeypatch.setattr(sweeping, "_measure", measure)
    monkeypatch.setattr(sweeping, "find_spec", lambda name: True)
    monkeypatch.setattr(sweeping, "monotonic", lambda: len(made))
    return made


def test_a_sweep_keeps_to_its_budget_and_resumes(tmp_path, launches):
    options = {"ranks": [2, 4], "repeats": 3, "settings": ["algorithms", "eager=8192"]}
    first = sweep(tmp_path / "sweep.csv", "box", budget=7, **options)
    second = sweep(tmp_path / "sweep.csv", "box", budget=100, **options)
    assert (first.measured, first.remaining, second.resumed, second.measured) == (7, 11, 7, 11)
    assert len(set(launches)) == 18
    assert [launch.repeat for launch in launches] == [1] * 6 + [2] * 6 + [3] * 6
    assert [launch[:2] for launch in launches[6:12]] != [launch[:2] for launch in launches[12:]]


def test_a_setting_that_fails_is_reported_once(tmp_path, launches):
    report = sweep(tmp_path / "sweep.csv", "box", [2], repeats=3, settings=["bind=core"])
    assert (report.measured, report.failures) == (3, ["No cores to bind to."])


def test_another_file_is_left_alone(tmp_path, launches):
    (path := tmp_path / "results.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="not a table that a sweep wrote"):
        sweep(path, "box")
    assert path.read_text() == "a,b\n1,2\n"


def test_another_machines_sweep_is_not_resumed(tmp_path, launches):
    sweep(tmp_path / "sweep.csv", "box", [2], budget=1)
    with pytest.raises(InputError, match="the sweep of 'box'"):
        sweep(tmp_path / "sweep.csv", "laptop")


def test_a_real_sweep_times_every_algorithm(tmp_path, monkeypatch):
    require_open_mpi(monkeypatch)
    study, path = Study(tmp_path / "study.duckdb"), tmp_path / "sweep.csv"
    options = {"ranks": [2], "repeats": 1, "settings": ["algorithms"], "mpirun_options": ["--oversubscribe"]}
    assert study.sweep_mpi(path, "box", **options).measured == 2
    rows = study.sweep_table("box")
    assert len(rows) == len(pd.read_csv(path))
    assert rows.query("collective == 'bcast'")["algorithm"].nunique() == 10
    assert {"pingpong", "exchange", "compute"} < set(rows["collective"])


def test_a_launcher_that_refuses_is_quoted(tmp_path, monkeypatch):
    require_open_mpi(monkeypatch)
    with pytest.raises(PerfcoreError, match="could not run default on 2 ranks: .*no-such-option"):
        sweep(tmp_path / "sweep.csv", "box", [2], mpirun_options=["--no-such-option"])
