import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.errors import NotEnoughDataError
from perfcore.models.scaling import by_analogy, fit

COUNTS = np.array([1, 2, 4, 8, 16])


@pytest.mark.parametrize(
    ("law", "time"),
    [
        ("Amdahl", lambda p: 10 * (0.07 + 0.93 / p)),
        ("Universal scalability", lambda p: (1 + 0.03 * (p - 1) + 0.002 * p * (p - 1)) / p),
        ("Downey", lambda p: 1 / np.minimum(p, 6)),
        ("Power-log", lambda p: 3 + 0.5 * np.log2(p)),
        ("Power-log", lambda p: 1 + 0.1 * p**2),
    ],
)
def test_an_exact_law_is_named_and_followed(law, time):
    wanted = np.array([3, 12, 64])
    found = fit(COUNTS, time(COUNTS), wanted)
    assert found.law == law
    assert found.seconds == pytest.approx(time(wanted), rel=0.08)


def test_intervals_hold_noisy_truths_and_widen_with_distance():
    random, wanted = np.random.default_rng(0), np.array([12, 32, 256])
    inside = []
    for serial in random.uniform(0.005, 0.2, 40):
        times = (serial + (1 - serial) / np.append(COUNTS, wanted)) * random.lognormal(0, 0.05, 8)
        found = fit(COUNTS, times[:5], wanted)
        inside.append((found.low <= times[5:]) & (times[5:] <= found.high))
        assert (np.diff(found.high / found.low) > 0).all()
    assert np.mean(inside) > 0.85


@given(
    st.dictionaries(st.integers(1, 10**6), st.floats(1e-9, 1e7), min_size=2, max_size=8),
    st.integers(1, 10**6),
)
def test_no_runs_give_a_time_at_or_below_zero(runs, wanted):
    counts = np.array(sorted(runs))
    found = fit(counts, np.array([runs[count] for count in counts]), np.array([wanted]))
    assert 0 < found.low[0] <= found.seconds[0] <= found.high[0] < np.inf


def test_one_count_is_not_enough():
    with pytest.raises(NotEnoughDataError):
        fit(np.array([4]), np.array([1.0]), np.array([8]))


def other_apps(last_step):
    serial = np.linspace(0.01, 0.3, 12)[:, None]
    times = serial + (1 - serial) / COUNTS
    return pd.DataFrame(times * np.where(COUNTS == 16, last_step[:, None], 1), columns=COUNTS)


def test_other_apps_show_a_cliff_that_no_law_foresees():
    own = pd.Series(50 * (0.1 + 0.9 / COUNTS[:4]), COUNTS[:4])
    others = other_apps(np.full(12, 2.0))
    seconds, low, high = by_analogy(own, others, 16)
    assert seconds == pytest.approx(2 * 50 * (0.1 + 0.9 / 16), rel=0.05) and low < seconds < high
    assert by_analogy(own, others[:3], 16) is None
    assert by_analogy(own, other_apps(np.ones(12)), 16) is None  # here the law does better
