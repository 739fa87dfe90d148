import pytest

from tests.measure.making import calibration_file
from tests.study.test_machines import solver
from tests.ui.pages import run_page, words


def section(study, name):
    app = run_page("platforms", study, section=name)
    assert not app.error
    return words(app)


@pytest.fixture
def calibrated(study, tmp_path):
    (folder := tmp_path / "files").mkdir()
    calibration_file(folder, "base")
    calibration_file(folder, "**fast**", compute=0.5, memory=0.5)
    study.import_files(folder)
    study.add([solver()], "made")
    return study


@pytest.mark.parametrize(
    ("name", "finding"),
    [
        ("Signatures", "leads in peak arithmetic, with 2.0 times the lowest"),
        ("Kernel ratios", "On **fast** kernels typically take 0.50 times as long"),
        ("Your app among the kernels", "100% of the time of solver"),
        ("Price, cores and power", "Double-click a cell"),
    ],
)
def test_each_section_states_its_finding(calibrated, name, finding):
    assert finding in section(calibrated, name)


@pytest.mark.parametrize("name", ["Signatures", "Kernel ratios", "Add measurements"])
def test_an_empty_study_says_how_to_measure(study, name):
    assert "perfcore calibrate --out" in section(study, name)


def test_imported_benchmarks_are_shown_side_by_side(study, public_data):
    study.import_files([public_data / "machines/hpcc", public_data / "machines/kerncraft"])
    assert "A64FX_qpace4 leads in bandwidth" in section(study, "Signatures")
