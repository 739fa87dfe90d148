import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

from perfcore.bursts.density import NOISE, choose_radius, dbscan


@given(
    st.lists(st.tuples(st.integers(0, 25), st.integers(0, 25)), min_size=1, max_size=120), st.integers(1, 6)
)
def test_the_same_noise_and_core_clusters_as_exact_dbscan(points, least):
    # No two whole-numbered points are anywhere near 2.5 apart, so the grid changes nothing.
    points = np.array(points, float)
    exact = DBSCAN(eps=2.5, min_samples=least).fit(points)
    found = dbscan(*points.T, 2.5, least)
    core = exact.core_sample_indices_
    assert ((found == NOISE) == (exact.labels_ == -1)).all()
    assert adjusted_rand_score(exact.labels_[core], found[core]) == 1


def test_many_points_agree_with_exact_dbscan():
    random = np.random.default_rng(0)
    centres = random.uniform(0, 10, (30, 2))
    points = np.vstack([random.normal(centres.repeat(1400, axis=0), 0.15), random.uniform(0, 10, (2000, 2))])
    exact = DBSCAN(eps=0.05, min_samples=10).fit_predict(points)
    assert adjusted_rand_score(exact, dbscan(*points.T, 0.05, 10)) > 0.95


@pytest.mark.parametrize("spread", [0.01, 0.1])
def test_the_chosen_radius_finds_clusters_of_any_spread(spread):
    random = np.random.default_rng(0)
    truth = np.arange(4).repeat(300)
    x, y = random.normal([truth * 12 * spread, truth % 2 * 12 * spread], spread)
    found = dbscan(x, y, choose_radius(x, y, 5, (0.001, 1)), 5)
    assert adjusted_rand_score(truth, found) > 0.85
