import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.models import weighted


@given(st.lists(st.floats(-1e3, 1e3), min_size=1, max_size=20))
def test_with_equal_weights_the_middle_quantile_is_the_median(values):
    assert weighted.quantile(np.array(values), np.ones(len(values)), 0.5) == pytest.approx(np.median(values))


def test_a_sample_keeps_heavy_rows_and_the_total():
    weights = np.r_[np.ones(10_000), 3000.0]
    rows, stands_for = weighted.sample(weights, 500)
    assert (len(rows), rows[-1], stands_for[-1]) == (500, 10_000, 3000)
    assert stands_for.sum() == pytest.approx(13_000, rel=0.1)


def test_means_pass_over_missing_values():
    values = np.array([[1.0, np.nan], [4.0, 2.0], [5.0, np.nan]])
    means = weighted.means_by(np.array([0, 0, 1]), values, np.array([2.0, 1.0, 1.0]), 2)
    np.testing.assert_equal(means, [[2, 2], [5, np.nan]])
