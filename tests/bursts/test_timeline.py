import numpy as np
import pytest

from benchmarks.generated_bursts import as_bursts, program
from perfcore.bursts.timeline import DIMMED, WAITING, draw, efficiency
from tests.bursts.test_wall import bursts_of

TWO_THREADS = bursts_of([(0, 0, 4, 0), (0, 5, 4, 1), (1, 2, 4, 0)], 10)


def test_each_cell_shows_what_ran_then():
    cells = draw(TWO_THREADS, np.array([0, 1, 0]), (0, 10), [0, 1]).cells
    assert cells[:, 50::100].tolist() == [
        [0] * 4 + [WAITING] + [1] * 4 + [WAITING],
        [WAITING] * 2 + [0] * 4 + [WAITING] * 4,
    ]


def test_groups_that_are_not_lit_are_dimmed_in_a_window():
    cells = draw(TWO_THREADS, np.array([0, 1, 0]), (3, 6), [0], np.array([False, True])).cells
    assert cells[0, [100, 500, 900]].tolist() == [DIMMED, WAITING, 1]


def test_the_picture_of_a_wide_run_stays_small():
    bursts = as_bursts([program(2)] * 300)
    timeline = draw(bursts, bursts.group, (0, bursts.wall_seconds), list(bursts.threads))
    assert timeline.cells.size <= 50_000
    assert (timeline.threads[0], timeline.threads[-1]) == (0, 299)


@pytest.mark.parametrize(
    ("window", "expected"), [(None, (6 / 10, 6 / 8, 8 / 10)), ((3, 7), (3 / 4, 1, 3 / 4))]
)
def test_pop_efficiencies(window, expected):
    found = efficiency(TWO_THREADS, window)
    assert (found.parallel, found.load_balance, found.communication) == pytest.approx(expected)
