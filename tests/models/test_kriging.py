import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from perfcore.models.kriging import Kriging
from perfcore.models.space import similarity


@given(st.integers(0, 1000))
def test_closed_forms_equal_refitting_without_the_unit(seed):
    random = np.random.default_rng(seed)
    points, values = random.random((12, 2)), random.normal(size=(12, 2))
    values[random.integers(12), 1] = np.nan
    pieces = np.unique(random.integers(8, size=12), return_inverse=True)[1]
    units, shares = pieces // 2, random.random(12) + 0.1
    covariance = similarity(points, points) + 0.1 * np.eye(12)
    fit = Kriging(covariance, values)
    held_out, variance = fit.held_out(units), fit.held_out_variance(units, pieces, shares)
    for row, column in np.argwhere(~np.isnan(values)):
        known = ~np.isnan(values[:, column])
        rest, own = known & (units != units[row]), known & (pieces == pieces[row])
        inverse = np.linalg.inv(covariance[np.ix_(rest, rest)])
        np.testing.assert_allclose(
            held_out[row, column], covariance[row, rest] @ inverse @ values[rest, column]
        )
        cross, share = covariance[np.ix_(own, rest)], shares[own] / shares[own].sum()
        left = covariance[np.ix_(own, own)] - cross @ inverse @ cross.T
        np.testing.assert_allclose(variance[pieces[row], column], share @ left @ share)
