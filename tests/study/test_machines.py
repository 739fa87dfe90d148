import zipfile

import pytest

from perfcore.errors import NotEnoughDataError
from perfcore.resources import DEMO_DATA
from tests.making import profile
from tests.measure.making import calibration_file


def solver(source="simulated"):
    """Six seconds of arithmetic, and four that are two thirds memory."""
    counts = {"Ir": [6e10, 4e10 / 3], "D1mr": [0, 2e8 / 3], "DLmr": [0, 1e8 / 3], "flops": [1.5e10, 1e10]}
    return profile("solver", "base", {"dense": 6.0, "sparse": 4.0}, counters=counts, counter_source=source)


@pytest.fixture
def calibrated(study, tmp_path):
    (folder := tmp_path / "files").mkdir()
    calibration_file(folder, "base")
    calibration_file(folder, "fast", compute=0.5, shapes=6, source=None)
    calibration_file(folder, "newer", suite=2)
    study.import_files(folder)
    return study


def test_two_calibrations_and_one_run_give_a_prediction(calibrated):
    calibrated.add([solver()], "made")
    predicted = calibrated.predict("base", "solver").set_index("platform")["seconds"]
    assert predicted["fast"] == pytest.approx(3 + 4 * (0.5 / 3 + 2 / 3), rel=0.05)


def test_kernels_pair_on_what_two_calibrations_share(calibrated):
    ratios = calibrated.kernel_ratios("base", "fast").set_index(["shape", "working_set"])
    assert len(ratios) == 6 * 3 and ratios["same_result"].all()
    assert ratios.loc["family 5/plain", "ratio"].to_dict() == pytest.approx(
        {2**14: 0.5, 2**22: 2 / 3, 2**27: 5 / 6}
    )


def test_differing_suite_versions_are_not_paired(calibrated):
    assert list(calibrated.pairs("base").ratios) == ["fast"]
    with pytest.raises(NotEnoughDataError, match="same suite version"):
        calibrated.kernel_ratios("base", "newer")


def test_an_app_lies_beside_the_kernels_that_it_resembles(calibrated):
    calibrated.add([solver()], "made")
    bursts = calibrated.among_kernels("solver", "base")["app"].set_index("region")
    assert bursts.loc["dense", "nearest"].endswith("16 KiB")
    assert bursts.loc["sparse", "nearest"] == "family 5/plain, 128 MiB"
    points = calibrated.roofline_points("solver", "base").set_index("region")
    assert points.loc["sparse", ["flops", "intensity"]].tolist() == pytest.approx([2.5e9, 300 / 64])


def test_hardware_counts_are_not_placed_among_simulated_ones(calibrated):
    calibrated.add([solver("hardware")], "made")
    with pytest.raises(NotEnoughDataError, match="counts of one kind"):
        calibrated.among_kernels("solver", "base")


def test_the_measured_demo_pairs_real_programs_on_every_configuration(study):
    study.load_measured_demo()
    reference, *targets = study.references()
    pairs = study.pairs(reference)
    scored = pairs.cases[pairs.measured.notna().all(axis=1) & (pairs.cases["role"] == "app")]
    assert reference == "Xeon VM"
    assert len(targets) >= 4 and scored["app"].nunique() >= 5 and not study.simulated
    assert all(study.kernel_ratios(reference, target)["same_result"].all() for target in targets)


def test_the_measured_demo_is_small_and_holds_no_path():
    archives = list((DEMO_DATA / "measured/platforms").iterdir())
    assert 0 < sum(archive.stat().st_size for archive in archives) < 10e6
    for archive in archives:
        with zipfile.ZipFile(archive) as packed:
            assert not [name for name in packed.namelist() if b'"/' in packed.read(name)]
