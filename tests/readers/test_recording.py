"""The files that calibrate and record write."""

import msgspec
import pandas as pd
import pytest
from hypothesis import given

from perfcore.errors import InputError, PerfcoreError
from perfcore.measure import files
from perfcore.readers.formats import find_sources
from perfcore.readers.recording import as_recording
from perfcore.runs import ReadOptions
from tests.making import profile
from tests.measure.making import calibration
from tests.readers.reading import mangled, read_runs, write

RUN = profile("app", "here", {"f": 1.5, "g": 2.5}, counters={"Ir": [3e9, float("nan")]}, wall_seconds=5.0)
RECORDING = msgspec.json.format(msgspec.json.encode(as_recording(RUN)))
CALIBRATION = msgspec.json.format(msgspec.json.encode(calibration("here", shapes=1)))


def test_a_trace_comes_back_as_it_was(tmp_path, public_data):
    anchor = next((public_data / "traces/ping-pong").rglob("*.otf2"))
    (original,), (source,) = read_runs(anchor), find_sources([anchor], tmp_path)
    files.write(tmp_path / "run.json", as_recording(next(source.read(ReadOptions()))))
    (copy,) = read_runs(tmp_path / "run.json")
    for table in ("bursts", "calls", "messages"):
        pd.testing.assert_frame_equal(getattr(copy, table), getattr(original, table), rtol=1e-5)
    assert (copy.run.communicators, copy.run.quality) == (original.run.communicators, original.run.quality)


def test_a_calibration_is_one_kernel_run_with_its_facts(study, tmp_path):
    report = study.import_files(write(tmp_path / "here.json", b"\xef\xbb\xbf" + CALIBRATION))
    (run,) = report.runs
    assert [run[label] for label in ("app", "input", "role", "bursts")] == [
        "macrobenchmarks",
        "suite 1",
        "kernel",
        3,
    ]
    assert [item["kind"] for item in report.facts] == ["signature", "messages"]
    assert study.signature("here").headlines() == calibration("here").signature.headlines()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CALIBRATION[:-40], "cut short"),
        (CALIBRATION.replace(b'calibration": 1', b'calibration": 2'), "newer perfcore"),
        (CALIBRATION.replace(b'"seconds": 0.004', b'"seconds": -0.004'), "damaged"),
        (RECORDING.replace(b"2.5", b"null"), "out of range"),
        (RECORDING.replace(b'"f",', b""), "out of range"),
    ],
)
def test_an_unsound_file_is_refused(study, tmp_path, content, cause):
    with pytest.raises(InputError, match=f"file.json.*{cause}"):
        study.import_files(write(tmp_path / "file.json", content))
    assert study.runs().empty


@given(content=mangled(RECORDING) | mangled(CALIBRATION))
def test_damage_gives_an_error_or_a_sound_run(study, tmp_path, content):
    try:
        report = study.import_files(write(tmp_path / "file.json", content))
    except PerfcoreError as error:
        assert "\n" not in str(error)
    else:
        assert all(0 < run["compute_seconds"] < float("inf") for run in report.runs)
