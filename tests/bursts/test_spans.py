import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.generated_bursts import (
    SET_UP,
    SHUT_DOWN,
    STENCIL,
    as_bursts,
    disturbed,
    elsewhere,
    pairing_quality,
    program,
    thread_of,
)
from perfcore.bursts.spans import pair_threads

both_ways = pytest.mark.parametrize("counters", [True, False])


def paired(reference, target, counters=True, partial=False):
    runs = as_bursts([reference], counters), as_bursts([target], counters, partial)
    return pair_threads(*runs, [(0, 0)], with_sites=False)


def quality(reference, target, **options):
    return pairing_quality(paired(reference, target, **options), [reference], [target])


def without_work(thread, calls):
    """The truth for a thread in which the bursts before these calls are no part of the program's work."""
    return thread.assign(until=thread["seconds"].where(~thread["call"].isin(calls), 0).cumsum())


@both_ways
@pytest.mark.parametrize("step", [STENCIL, [("MPI_Sendrecv", 3e-3, 4.0), ("MPI_Allreduce", 1e-3, 1.0)]])
def test_five_percent_of_calls_inserted_or_dropped(step, counters):
    random = np.random.default_rng(0)
    reference = program(2000, step)
    share, right = quality(
        reference, disturbed(elsewhere(reference, random), 0.05, random), counters=counters
    )
    assert right >= 0.99
    assert share >= 0.98


@both_ways
@pytest.mark.parametrize("poll", ["MPI_Test", "MPI_Iprobe"])
def test_polling_loops_that_differ_in_count(poll, counters):
    random = np.random.default_rng(0)

    def polling(most):
        steps = [
            [*STENCIL[:4], *[(poll, 1e-7, 1.0)] * random.integers(most), *STENCIL[4:]] for _ in range(60)
        ]
        return without_work(thread_of([*SET_UP, *sum(steps, []), *SHUT_DOWN]), [poll])

    share, right = quality(polling(5), elsewhere(polling(900), random), counters=counters)
    assert share > 0.99
    assert right > 0.999


def test_time_spent_spinning_is_left_out_of_the_pairs():
    def polling(count):
        step = [("MPI_Test", 4e-3, 4.0), *[("MPI_Test", 1e-4, 1.0)] * count, ("MPI_Barrier", 2e-3, 1.0)]
        return program(50, step)

    reference, target = polling(3), polling(40)
    ours, theirs = paired(reference, target).totals(
        *(run["seconds"].to_numpy() for run in (reference, target))
    )
    assert theirs.sum() == pytest.approx(ours.sum())
    assert ours.sum() == pytest.approx(reference["seconds"].sum() - 50 * 3e-4)


@both_ways
def test_a_long_block_of_familiar_calls_in_one_run_only(counters):
    extra = [("MPI_Bcast", 1e-6, 1.0), ("MPI_Barrier", 1e-6, 1.0)] * 400
    reference = program(6000)
    target = thread_of([*SET_UP, *STENCIL * 2000, *extra, *STENCIL * 4000, *SHUT_DOWN])
    target.loc[target["seconds"] == 1e-6, "seconds"] = 0
    target["until"] = target["seconds"].cumsum()
    assert quality(reference, target, counters=counters) == pytest.approx((1, 1), abs=1e-3)


@both_ways
def test_a_solver_that_needs_other_numbers_of_iterations(counters):
    random = np.random.default_rng(0)
    solve = [("MPI_Sendrecv", 2e-4, 2.0), ("MPI_Allreduce", 1e-4, 1.0), ("MPI_Allreduce", 5e-5, 1.0)]

    def solving():
        steps = [[("MPI_Alltoall", 5e-3, 4.0), *solve * random.integers(25, 35)] for _ in range(400)]
        return thread_of([*SET_UP, *sum(steps, []), *SHUT_DOWN])

    reference, target = solving(), solving()
    spans = paired(reference, target, counters)
    steps = [(run["call"] == "MPI_Alltoall").cumsum().to_numpy() for run in (reference, target)]
    assert (steps[0][spans.stop - 1] == steps[1][spans.target_stop - 1]).mean() > 0.995
    assert (
        spans.totals(*(run["seconds"].to_numpy() for run in (reference, target)))[0].sum()
        > 0.93 * reference["seconds"].sum()
    )


@pytest.mark.parametrize("share", [0, 0.05])
def test_a_partial_run_pairs_with_the_beginning_but_not_its_cut_burst(share):
    random = np.random.default_rng(0)
    reference = program(1000)
    target = disturbed(elsewhere(reference, random), share, random)[:2100].copy()
    target.loc[2099, ["call", "seconds"]] = "end", 1e-9
    spans = paired(reference, target, partial=True)
    paired_share, right = pairing_quality(spans, [reference], [target])
    assert paired_share == pytest.approx(target["until"].iloc[-1] / reference["until"].iloc[-1], rel=0.02)
    assert right > 0.995
    assert spans.target_stop.max() < len(target)


bursts = st.lists(
    st.tuples(st.sampled_from(["MPI_Send", "MPI_Recv", "MPI_Test"]), st.floats(1e-7, 1), st.just(1.0)),
    min_size=1,
    max_size=150,
)


@given(bursts, bursts, st.booleans(), st.booleans())
def test_pairs_keep_their_order_and_use_no_burst_twice(ours, theirs, counters, partial):
    spans = paired(thread_of(ours), thread_of(theirs), counters, partial)
    order = np.argsort(spans.first)
    for first, stop, size in (
        (spans.first, spans.stop, len(ours)),
        (spans.target_first, spans.target_stop, len(theirs)),
    ):
        edges = np.column_stack([first[order], stop[order]]).ravel()
        assert (stop > first).all()
        assert (np.diff([0, *edges, size]) >= 0).all()
