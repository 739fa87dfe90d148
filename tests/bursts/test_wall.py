import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.bursts.sequence import Bursts
from perfcore.bursts.wall import summarise, wall_time


def bursts_of(rows, wall_seconds):
    frame = pd.DataFrame(rows, columns=["thread", "start", "seconds", "group"]).sort_values(
        ["thread", "start"]
    )
    return Bursts.from_frame(
        frame.astype({"start": float, "seconds": float}).assign(region=0), [""], wall_seconds
    )


def between_barriers(seconds, groups):
    """Both are by stretch and thread. Each barrier takes 1 s after the last thread reaches it."""
    starts = np.append(0, np.cumsum(seconds.max(axis=1) + 1))
    rows = [(t, starts[s], seconds[s, t], groups[s, t]) for s, t in np.ndindex(seconds.shape)]
    return bursts_of(rows, starts[-1])


def timed(bursts, ratios):
    return wall_time(summarise(bursts), pd.DataFrame({"there": ratios})).loc["there"].to_dict()


def test_threads_that_are_slowest_by_turns_wait_for_each_other():
    bursts = between_barriers(np.array([[4.0, 2], [2, 4]]), np.array([[7, 8], [8, 7]]))
    assert timed(bursts, {7: 1, 8: 1}) == {"seconds": 10, "computation": 6, "waiting": 2, "communication": 2}
    assert summarise(bursts).groups["critical"].to_dict() == {7: 8, 8: 0}


def test_another_thread_can_become_the_slowest():
    bursts = between_barriers(np.array([[4.0, 2]]), np.array([[7, 8]]))
    assert timed(bursts, {7: 0.25, 8: 1.5}) == {
        "seconds": 4,
        "computation": 2,
        "waiting": 1,
        "communication": 1,
    }


def test_a_group_without_a_ratio_takes_the_mean_of_the_others():
    bursts = between_barriers(np.array([[3.0], [1], [4]]), np.array([[0], [1], [2]]))
    assert timed(bursts, {0: 1, 1: 5})["computation"] == pytest.approx(8 * 2)


def test_a_profile_takes_its_slowest_thread():
    bursts = bursts_of([(0, np.nan, 3, 0), (0, np.nan, 2, 1), (1, np.nan, 4, 0)], 5)
    assert timed(bursts, {0: 3, 1: 1})["seconds"] == 12


def test_a_wide_run_is_close_to_the_exact_sum_of_slowest_threads():
    random = np.random.default_rng(0)
    groups = np.arange(40)[:, None] % 2 * 2 + (np.arange(300) < 100)
    seconds = np.array([5.0, 3, 1, 2])[groups] * random.uniform(0.98, 1.02, groups.shape)
    ratios = np.array([0.5, 2, 3, 1])
    exact = (seconds * ratios[groups]).max(axis=1).sum() + 40
    assert timed(between_barriers(seconds, groups), ratios)["seconds"] == pytest.approx(exact, rel=0.01)


@given(
    st.lists(st.tuples(st.integers(0, 4), st.floats(0, 2), st.floats(1e-6, 3), st.integers(0, 3)), min_size=1)
)
def test_the_parts_add_up_and_ratios_of_one_change_nothing(steps):
    clocks, rows = [0.0] * 5, []
    for thread, pause, seconds, group in steps:
        rows.append((thread, clocks[thread] + pause, seconds, group))
        clocks[thread] += pause + seconds
    bursts = bursts_of(rows, max(clocks))
    same, halved = timed(bursts, [1.0] * 4), timed(bursts, [0.5] * 4)
    assert same["seconds"] == max(clocks)
    assert sum(same.values()) == pytest.approx(2 * max(clocks))
    assert halved["seconds"] == pytest.approx((max(clocks) + same["communication"]) / 2)
    busiest = np.bincount(bursts.thread, bursts.seconds).max()
    assert same["computation"] + same["waiting"] >= busiest * (1 - 1e-9)
