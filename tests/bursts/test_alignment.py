import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from perfcore.bursts.alignment import align
from perfcore.bursts.sequence import running_total


def aligned(first, second, work=None, cells=1e6):
    work = work or (np.ones(len(first)), np.ones(len(second)))
    totals = tuple(running_total(np.array(side, float)) for side in work)
    found = align((np.array(first, int), np.array(second, int)), totals, 1e-9, 0.01, cells)
    return [side.tolist() for side in found]


def test_work_tells_which_of_like_calls_is_missing():
    assert aligned([1] * 5, [1] * 4, ([1, 2, 3, 4, 5], [1, 2, 7, 5])) == [[0, 1, 3, 4], [0, 1, 2, 3]]


def test_an_insertion_longer_than_the_window_is_crossed():
    random = np.random.default_rng(0)
    first = random.integers(200, size=3000).tolist()
    second = first[:1000] + random.integers(200, 400, size=5000).tolist() + first[1000:]
    ours, theirs = aligned(first, second, cells=0)
    assert ours == list(range(3000))
    assert theirs == [*range(1000), *range(6000, 8000)]


@given(st.lists(st.integers(0, 3), max_size=200), st.lists(st.integers(0, 3), max_size=200))
def test_only_equal_calls_match_and_in_order(first, second):
    ours, theirs = aligned(first, second, cells=0)
    assert [first[index] for index in ours] == [second[index] for index in theirs]
    assert ours == sorted(set(ours))
    assert theirs == sorted(set(theirs))
