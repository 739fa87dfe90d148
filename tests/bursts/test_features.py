import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.bursts.features import IPC, features

COUNTERS = {"instructions": 4e9, "cycles": 2e9, "l1_misses": 8e7, "l2_misses": 2e7, "stall_cycles": 5e8}


def test_rates_have_their_stated_units():
    found = features(pd.DataFrame([{"seconds": 2.0, "calls": 7, **COUNTERS}])).iloc[0]
    assert found[IPC] == 2
    assert found["L1 data misses per 1000 instructions"] == 20
    assert found["L1 data misses per microsecond"] == 40
    assert found["L2 misses per L1 miss"] == 0.25
    assert found["Stalled cycles per cycle"] == 0.25


@given(st.sets(st.sampled_from(sorted(COUNTERS))), st.floats(1e-6, 1e6))
def test_any_subset_gives_features_that_ignore_a_bursts_length(names, factor):
    short = {"seconds": 2.0, **{name: COUNTERS[name] for name in names}}
    found = features(pd.DataFrame([short, {name: value * factor for name, value in short.items()}]))
    assert found.columns.empty == (not names)
    np.testing.assert_allclose(found.iloc[0], found.iloc[1])


def test_missing_is_not_zero():
    groups = pd.DataFrame({"seconds": 1.0, "instructions": [1e9, 1e9, 0], "branches": [np.nan, 0, 5]})
    np.testing.assert_equal(
        features(groups)["Branches per 1000 instructions"].to_numpy(), [np.nan, 0, np.nan]
    )


def test_runs_from_different_tools_share_features():
    papi = {"l1_misses": 3e6}
    cachegrind = {"l1_load_misses": 2e6, "l1_store_misses": 1e6}
    found = features(pd.DataFrame([papi, cachegrind]).assign(seconds=1.0))
    assert found["L1 data misses per microsecond"].tolist() == [3, 3]


def test_unknown_counts_are_told_from_unknown_rates():
    random = np.random.default_rng(0)
    seconds = random.lognormal(0, 2, 30)
    level = random.lognormal(15, 0.5, 30)
    groups = pd.DataFrame({"seconds": seconds, "a": level * seconds, "b": level, "c": random.random(30)})
    found = features(groups)
    assert list(found) == ["a per microsecond", "b", "c"]
    assert found["a per microsecond"].to_numpy() == pytest.approx(level / 1e6)


def test_roofline_rates_give_the_same_features_as_counts():
    rates = features(pd.DataFrame([{"seconds": 2.0, "bytes_per_second": 1e9, "flops_per_byte": 0.5}]))
    counts = features(pd.DataFrame([{"seconds": 2.0, "bytes": 2e9, "flops": 1e9}]))
    pd.testing.assert_frame_equal(rates, counts, check_like=True)
