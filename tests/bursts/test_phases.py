import numpy as np
import pytest

from benchmarks.generated_bursts import SET_UP, STENCIL, as_bursts, elsewhere, program, thread_of
from perfcore.bursts.phases import describe, label_bursts


def phases_of(bursts):
    return describe(bursts, label_bursts(bursts, "trace"))


@pytest.mark.parametrize("counters", [True, False])
def test_each_kind_of_burst_is_a_phase_numbered_by_time(counters):
    random = np.random.default_rng(0)
    threads = [elsewhere(program(200), random, noise=0.01) for _ in range(4)]
    phases = phases_of(as_bursts(threads, counters))
    # Elsewhere the first two kinds take half and one and a half times their 4 ms and 1 ms.
    assert phases.table["mean_seconds"][:2].tolist() == pytest.approx([2e-3, 1.5e-3], rel=0.01)
    assert phases.table["bursts"][:2].tolist() == pytest.approx([800, 800], abs=4)
    assert phases.table["share"].sum() > 0.97
    assert phases.spmd == pytest.approx(1, abs=0.02)


def test_a_few_long_bursts_are_a_phase_among_very_many_short_ones():
    checkpoint = ("MPI_File_write", 3.0, 0.2)
    phases = phases_of(as_bursts([thread_of([*SET_UP, *[*STENCIL * 2000, checkpoint] * 4])]))
    assert phases.least_points > 4
    assert phases.table.query("mean_seconds > 1")["bursts"].tolist() == [4]
    assert phases.spmd is None


def test_a_burst_without_counters_joins_those_like_it():
    thread = program(100)
    thread.loc[len(SET_UP) + 7 * 50, "instructions"] = np.nan
    assert phases_of(as_bursts([thread])).table.at[0, "bursts"] == 100


def test_a_run_with_nothing_alike_has_no_phases():
    phases = phases_of(as_bursts([thread_of([("MPI_Init", 1, 1), ("end", 3, 2)])] * 2))
    assert phases.table.empty
    assert phases.groups["phase"].tolist() == [-1, -1]
