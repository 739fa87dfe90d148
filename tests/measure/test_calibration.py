import shutil

import numpy as np
import pytest

from perfcore.errors import PerfcoreError
from perfcore.measure import calibration, hardware_counters, host, simulator, suite, timing
from perfcore.measure.kernel_counts import simulate_kernels
from perfcore.measure.kernels import regular
from perfcore.measure.kernels.inputs import ROW
from perfcore.measure.suite import KIB, MIB, Variant
from tests.conftest import require

SHAPES = {shape.name: shape for shape in suite.SHAPES}
TASK_CLOCK = {"task-clock": (1, 1)}  # a software event, which a machine with no counters has too


def test_only_noisy_kernels_are_timed_again(monkeypatch):
    steady, noisy = Variant(suite.SHAPES[0], 16 * KIB), Variant(suite.SHAPES[1], 16 * KIB)
    disturbed = iter([1.0, 3.0, 1.0, 1.0, 1.0])

    def sample(kernel, inputs, items, *_):
        return timing.Samples(
            items, np.full(5, next(disturbed) if kernel is noisy.shape.kernel else 1.0), 7.0, {}
        )

    monkeypatch.setattr(calibration, "sample", sample)
    taken = calibration.time_kernels([steady, noisy], [0], {}, rounds=3)
    assert [len(taken[steady]), len(taken[noisy])] == [3, 5]
    assert calibration.noise(taken[noisy]) == pytest.approx(2 / 5)


def test_a_kernel_whose_result_changes_stops_the_calibration(monkeypatch):
    results = iter([1.0, 2.0])
    monkeypatch.setattr(calibration, "sample", lambda *_: timing.Samples(1, np.ones(5), next(results), {}))
    with pytest.raises(PerfcoreError, match="two different results"):
        calibration.time_kernels([Variant(suite.SHAPES[0], 16 * KIB)], [0], {}, rounds=2)


def test_counters_are_read_around_each_burst_on_every_core():
    with hardware_counters.Counters(TASK_CLOCK) as counters:
        require(counters.names, "perf events")
    a, b, c = regular.rows(16 * KIB, 3)
    taken = timing.sample(
        regular.triad, lambda: regular.rows(16 * KIB, 3), 200_000, 3, host.usable_cores()[:2], TASK_CLOCK
    )
    assert taken.checksum == pytest.approx(200_000 * np.mean(b[:, 0] + 3 * c[:, 0]))
    assert 0.5 < taken.counts["task-clock"] * 1e-9 / taken.seconds.mean() < 5


def test_a_failure_on_one_core_does_not_leave_the_others_waiting():
    enough_for_one = [regular.rows(16 * KIB, 3)]
    with pytest.raises(IndexError):
        timing.sample(regular.triad, enough_for_one.pop, 10, 1, host.usable_cores()[:1] * 2)


def test_events_that_took_turns_are_scaled_up():
    assert np.array_equal(
        hardware_counters.totals(np.array([[50, 100, 25], [0, 100, 0]])), [200, np.nan], True
    )


def test_counts_that_the_machine_cannot_give_are_refused_before_any_measuring(monkeypatch):
    monkeypatch.setattr(hardware_counters, "available", list)
    monkeypatch.setattr(simulator, "has_valgrind", bool)
    with pytest.raises(PerfcoreError, match="no access to hardware counters"):
        calibration.calibrate(counts="hardware")
    with pytest.raises(PerfcoreError, match="need Valgrind"):
        calibration.calibrate(counts="simulated")


def test_simulated_counts_are_those_of_the_triad_on_paper():
    require(shutil.which("valgrind"), "valgrind")
    cached, streamed = (Variant(SHAPES["streaming/triad"], size) for size in (4 * MIB, 16 * MIB))
    counts = simulate_kernels([cached, streamed])
    for variant, from_memory in ((cached, 0), (streamed, 1)):
        elements, found = variant.items * ROW, counts[variant]
        assert found["flops"] == pytest.approx(2 * elements, rel=0.01)
        assert found["D1mr"] + found["D1mw"] == pytest.approx(3 * elements / 8, rel=0.01)
        assert found["DLmr"] + found["DLmw"] == pytest.approx(
            from_memory * 3 * elements / 8, rel=0.01, abs=999
        )


def test_caches_are_read_from_sysfs_with_sharing_in_cores(tmp_path):
    (tmp_path / "topology").mkdir()
    (tmp_path / "topology/thread_siblings_list").write_text("0,64\n")
    described = [
        ("Data", 1, "48K", "0,64"),
        ("Instruction", 1, "32K", "0,64"),
        ("Unified", 3, "32768K", "0-7,64-71"),
    ]
    for number, values in enumerate(described):
        (index := tmp_path / f"cache/index{number}").mkdir(parents=True)
        for name, value in zip(("type", "level", "size", "shared_cpu_list"), values, strict=True):
            (index / name).write_text(f"{value}\n")
    assert host.caches(tmp_path) == [(48 * KIB, 1), (32 * MIB, 8)]
