import json
import socket

import pytest

from perfcore.cli.main import main
from perfcore.measure import suite
from tests.making import run_json, run_mistake


def test_a_calibration_is_written_and_imports(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(suite, "SHAPES", suite.SHAPES[:1])
    out, study = tmp_path / "here.json", tmp_path / "study.duckdb"
    summary = run_json(capsys, "calibrate", "--quick", "--no-mpi", "--counts", "none", "--out", out)
    assert summary["memory_gb_per_second"] > 0 and summary["peak_gflops"] > 0
    assert f'"{socket.gethostname()}"' not in out.read_text()
    run_json(capsys, "import", out, "--study", study)
    (run,) = run_json(capsys, "runs", "--study", study)
    assert (run["platform"], run["bursts"], run["threads"]) == (summary["platform"], summary["bursts"], 1)


def test_a_recording_goes_to_a_file_without_the_command_and_its_output(tmp_path, capfd):
    out = tmp_path / "run.json"
    words = [
        "record",
        "--json",
        "--tool",
        "clock",
        "--app",
        "greeting",
        "--out",
        str(out),
        "--",
        "echo",
        "secret",
    ]
    assert main(words) == 0
    printed = capfd.readouterr()
    assert json.loads(printed.out)["app"] == "greeting" and "secret" in printed.err
    assert "secret" not in out.read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["calibrate", "--out", "kept.json"], "exists already"),
        (["calibrate", "--out", "absent/new.json"], "does not exist"),
        (["record", "--out", "kept.json", "--", "true"], "exists already"),
        (["record"], "Give the command"),
        (["record", "--", "no-such-program"], "no program"),
        (["record", "--seconds", "0", "--", "true"], "above zero"),
    ],
)
def test_mistakes_are_caught_before_any_measuring(tmp_path, capsys, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept.json").write_text("precious")
    assert cause in run_mistake(capsys, *words)
    assert (tmp_path / "kept.json").read_text() == "precious"
