import numpy as np
import pytest

from benchmarks.generated_bursts import SET_UP, SHUT_DOWN, STENCIL, as_bursts, elsewhere, program, thread_of
from perfcore.bursts.iterations import find_iterations, warm_up_steps


def found(thread, traced_steps=None, partial=False):
    random = np.random.default_rng(0)
    return find_iterations(
        as_bursts([elsewhere(thread, random) for _ in range(3)], partial=partial), traced_steps
    )


@pytest.mark.parametrize("steps", [3, 4, 10, 500])
def test_steps_are_counted_and_start_after_the_set_up(steps):
    iterations = find_iterations(as_bursts([program(steps)] * 2))
    assert (iterations.count, iterations.finished) == (steps, True)
    assert iterations.boundaries[0] == pytest.approx(0.0502 + 22e-5)
    assert iterations.seconds == pytest.approx(sum(burst[1] for burst in STENCIL) + 7e-5)


def test_work_on_every_fifth_step_does_not_hide_the_steps():
    output = [("MPI_Gather", 3e-3, 1.0), ("MPI_Barrier", 1e-4, 1.0)]
    assert found(program(8, [*STENCIL * 5, *output])).count == 40


def test_two_like_sweeps_in_other_places_are_one_step():
    assert (
        found(
            program(20, [("MPI_Send", 4e-3, 4.0), ("MPI_Recv", 4e-3, 4.0), ("MPI_Barrier", 1e-5, 1.0)])
        ).count
        == 20
    )


def test_a_step_that_ends_in_another_call_still_counts():
    usual, printing = (
        [("MPI_Send", 4e-3, 4.0), ("MPI_Recv", 1e-5, 1.0)],
        [("MPI_Reduce", 4e-3, 4.0), ("MPI_Recv", 1e-5, 1.0)],
    )
    assert found(program(6, usual * 5 + printing + usual * 4)).count == 60


def test_the_user_can_choose_the_outer_of_two_loops():
    stages = program(30)
    assert found(stages).count == 30
    outer = found(stages, traced_steps=10)
    assert outer.count == 10
    assert outer.seconds.mean() == pytest.approx(3 * found(stages).seconds.mean(), rel=0.02)


def test_a_cut_step_is_not_taken_for_a_whole_one():
    iterations = found(thread_of([*SET_UP, *STENCIL * 4, *STENCIL[:2]]), partial=True)
    assert (len(iterations.seconds), iterations.finished) == (4, False)


def test_a_brief_run_that_ends_properly_has_finished_though_it_is_marked_partial():
    iterations = found(program(3), partial=True)
    assert (iterations.count, iterations.finished) == (3, True)


def test_a_loop_in_the_set_up_is_not_the_main_loop():
    assert found(thread_of([*SET_UP, *STENCIL, *SHUT_DOWN])).count == 0


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [([1, 1, 1], 0), ([3, 1], 1), ([4, 2, 1, 1, 1, 1], 2), ([1, 1, 5, 1, 1, 5], 0), ([5, 1, 1, 5, 1, 1], 0)],
)
def test_warm_up_is_the_first_steps_that_are_unlike_later_ones(seconds, expected):
    assert warm_up_steps(np.array(seconds, float)) == expected
