"""The commands and JSON keys that programs rely on, on the public studies."""

import subprocess
import sys

import pytest

from perfcore import Study
from tests.making import run_json, run_mistake, two_speed_runs

RUN_KEYS = {
    "app",
    "input",
    "platform",
    "threads",
    "bursts",
    "compute_seconds",
    "wall_seconds",
    "instructions",
}


@pytest.mark.parametrize(
    ("name", "reference", "app", "runs", "platforms", "baseline"),
    [
        ("nas-codelets", "nehalem", "bt", 112, 4, 0.165),
        ("rajaperf", "quartz", "Basic_DAXPY", 576, 9, 0.295),
        ("dacapo", "zen4", "avrora", 65, 3, 0.407),
        ("proxy-apps", "quartz", "laghos", 878, 2, None),
    ],
)
def test_a_public_study_imports_evaluates_and_predicts(
    capsys, monkeypatch, tmp_path, public_data, name, reference, app, runs, platforms, baseline
):
    monkeypatch.setenv("PERFCORE_STUDY", str(tmp_path / "study.duckdb"))
    run_json(capsys, "import", public_data / "studies" / f"{name}.csv")
    listed = run_json(capsys, "runs")
    assert len(listed) == runs
    assert set(listed[0]) >= RUN_KEYS

    scores = run_json(capsys, "evaluate", "--reference", reference)
    assert set(scores[0]) >= {"method", "target", "protocol", "mean_error", "median_error"}
    assert len(scores) == 2 * 2 * (platforms - 1)
    errors = Study().evaluate(reference).groupby(["protocol", "method"])["mean_error"].mean()
    if baseline:  # as published with the data
        assert errors["apps held out", "constant"] == pytest.approx(baseline, abs=0.005)
    if name == "rajaperf":
        assert errors["apps held out", "eccr"] <= 0.21

    predicted = run_json(capsys, "predict", "--reference", reference, "--app", app)
    assert len(predicted) == platforms * len({row["input"] for row in predicted})
    assert all(0 < row["low"] <= row["seconds"] <= row["high"] for row in predicted)


def test_map_gives_the_ratio_of_two_runs(capsys, study):
    study.add(two_speed_runs(), "test")
    times = study.runs().query("app == 'app0'")["compute_seconds"].tolist()
    found = run_json(
        capsys, "--study", study.path, "map", "--app", "app0", "--reference", "base", "--target", "fast"
    )
    assert (found["pairs"], found["matched_share"]) == (2, 1)
    assert found["ratio"] == pytest.approx(times[1] / times[0])


def test_tune_keeps_a_trial_and_saves_it(capsys, study):
    study.add(two_speed_runs(), "test")
    (trial,) = run_json(capsys, "tune", "--study", study.path, "--clusters", 2, "--name", "two", "--save")
    assert (trial["name"], trial["clusters"], trial["in_use"]) == ("two", 2, True)
    assert trial["mean_error"] < trial["baseline_error"]


def test_explain_and_probe_speak_of_the_app(capsys, study):
    study.add(two_speed_runs(), "test")
    case = ("--study", study.path, "--app", "new")
    waterfall = run_json(capsys, "explain", *case, "--target", "fast")["waterfall"]
    assert sum(row["reference_seconds"] for row in waterfall) == pytest.approx(10)
    assert {row["region"] for row in run_json(capsys, "probe", *case)} <= {"compute", "memory"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("predict --reference slow", "no run on 'slow'; it has 'base' and 'fast'"),
        ("predict --app old", "no run with app 'old'"),
        ("predict --steps many", "invalid int value"),
        ("predict --steps 0", "step"),
        ("map --app new --reference base --target fast", "no run with platform 'fast'"),
        ("evaluate --model best", "no model 'best'"),
        ("evaluate --method magic", "magic"),
        ("tune --clusters 0", "from 1 to"),
        ("import nowhere.csv", "does not exist"),
        ("delete 1", "--yes"),
        ("frobnicate", "invalid choice"),
    ],
)
def test_a_mistake_exits_2_with_one_sentence(capsys, monkeypatch, study, words, message):
    study.add(two_speed_runs(), "test")
    monkeypatch.setattr(sys.stdin, "isatty", lambda: False)
    assert message in run_mistake(capsys, "--study", study.path, *words.split())
    assert len(study.runs()) == 17


def test_a_mistyped_study_is_not_created(capsys, tmp_path):
    assert "no study" in run_mistake(capsys, "runs", "--study", tmp_path / "typo.duckdb")
    assert list(tmp_path.iterdir()) == []


def test_runs_are_relabelled_and_deleted(capsys, study):
    study.add(two_speed_runs(apps=1), "test")
    run_json(capsys, "relabel", 1, 3, "--platform", "laptop", "--study", study.path)
    run_json(capsys, "delete", 2, "--yes", "--study", study.path)
    assert [run["platform"] for run in run_json(capsys, "runs", "--study", study.path)] == ["laptop"] * 2


def test_listing_runs_loads_no_heavy_library(study):
    code = (
        "import sys; from perfcore.cli.main import main; main(['runs', '--study', sys.argv[1]]);"
        "print(sorted({'pandas', 'sklearn', 'numba', 'streamlit', 'scipy'} & set(sys.modules)))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, study.path], capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == "[]"
