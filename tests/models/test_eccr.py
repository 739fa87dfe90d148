import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from perfcore import ECCRegressor
from perfcore.models.recipe import CLASSIFIERS, REGRESSORS


@parametrize_with_checks([ECCRegressor(n_clusters=4, n_estimators=3)])
def test_the_estimator_contract(estimator, check):
    check(estimator)


def cliff(count, seed, noise=0.0):
    random = np.random.default_rng(seed)
    X = random.random((count, 3))
    return X, np.where(X[:, 0] > 0.5, 3 - X[:, 1], X[:, 1]) + random.normal(0, noise, count)


def error(model, X, y):
    return np.abs(model.predict(X) - y).mean()


@pytest.mark.parametrize("regressor", ["linear", "kernel"])
def test_it_beats_a_single_regressor_of_the_same_kind_at_a_jump(regressor):
    single = ECCRegressor(1, 1, regressor=regressor).fit(*cliff(240, 0))
    clustered = ECCRegressor(4, 16, regressor=regressor).fit(*cliff(240, 0))
    assert error(clustered, *cliff(500, 1)) < 0.5 * error(single, *cliff(500, 1))


@pytest.mark.parametrize(
    "settings", [{"classifier": name} for name in CLASSIFIERS] + [{"regressor": name} for name in REGRESSORS]
)
def test_every_classifier_and_regressor_finds_the_jump(settings):
    plain = error(LinearRegression().fit(*cliff(200, 0)), *cliff(500, 1))
    assert error(ECCRegressor(4, 6, **settings).fit(*cliff(200, 0)), *cliff(500, 1)) < 0.6 * plain


def test_twenty_rows_are_enough_to_beat_the_mean():
    X, y = cliff(500, 1)
    assert error(ECCRegressor().fit(*cliff(20, 0)), X, y) < 0.5 * np.abs(y - y.mean()).mean()


def test_repeats_average_their_noise_away():
    X, y = cliff(50, 0)
    random = np.random.default_rng(1)
    rows = random.integers(50, size=60_000)
    jittered = X[rows] + random.normal(0, 1e-3, (len(rows), 3))
    model = ECCRegressor(n_estimators=4).fit(jittered, y[rows] + random.normal(0, 0.1, len(rows)))
    assert error(model, X, y) < 0.025


def test_many_rows_that_do_not_repeat_keep_the_jump_sharp():
    X, y = cliff(22_000, 0)
    X = np.hstack([X, np.random.default_rng(1).random((len(X), 6))])
    assert error(ECCRegressor(n_estimators=16).fit(X[:20_000], y[:20_000]), X[20_000:], y[20_000:]) < 0.02


def test_heavy_rows_decide_between_conflicting_ones():
    X, y = np.repeat([[0.0], [1.0]], 2, axis=0), np.array([0.0, 1.0, 2.0, 3.0])
    predicted = ECCRegressor().fit(X, y, sample_weight=[99, 1, 1, 99]).predict([[0.0], [1.0]])
    assert predicted == pytest.approx([0, 3], abs=0.15)


def test_a_sparse_target_borrows_from_a_full_one():
    random = np.random.default_rng(0)
    X, first = random.random((80, 4)), random.normal(size=80)
    y = np.column_stack([first, np.where(np.arange(80) < 40, 2 * first, np.nan)])
    predicted = ECCRegressor().fit(X, y).predict(X[40:])
    assert np.corrcoef(predicted[:, 1], first[40:])[0, 1] > 0.8


def test_missing_features_leave_the_others_useful():
    X, y = cliff(300, 0)
    X[::2, 2] = np.nan
    assert error(ECCRegressor(4, 8).fit(X[:200], y[:200]), X[200:], y[200:]) < 0.15


def test_held_out_predictions_have_not_seen_their_group():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 3)
    X, y = random.random((30, 5))[groups], random.normal(size=30)[groups]
    model = ECCRegressor().fit(X, y, groups=groups)
    assert error(model, X, y) < 0.2
    assert np.abs(model.held_out_[:, 0] - y).mean() > 0.6
