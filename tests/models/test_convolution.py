from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.measure.signature import MAIN_MEMORY, Curve, Signature
from perfcore.models.convolution import Core, Profile, convolve, time_shares

LINES = np.array([1.0, 2, 5, 21])
CORE = Core(1, 1, 0.5, 10, np.array([1e3, 1e4, 1e6]), streamed=LINES, scattered=LINES * 3)


def profile(simulated_caches=None, **columns):
    return Profile.of(
        pd.DataFrame({name: np.atleast_1d(value) for name, value in columns.items()}), simulated_caches
    )


STREAM = {"instructions": 1000, "loads": 800, "l1_misses": 100, "l2_misses": 100, "l3_misses": 100}


def test_counts_are_priced_level_by_level():
    counts = STREAM | {"l2_misses": 40, "l3_misses": 10, "flops": 120, "branch_misses": 3}
    parts = convolve(profile(seconds=1, **counts), CORE).iloc[0]
    assert parts.to_dict() == pytest.approx(
        {
            "floating point": 120 * 0.5,
            "L1 cache": 800 / 8 - 60,
            "other instructions": 1000 - 100 + 3 * 10,
            "L2 cache": 60 * (2 - 1),
            "L3 cache": 30 * (5 - 1),
            "main memory": 10 * (21 - 1),
        },
        rel=1e-3,
    )
    assert convolve(profile(seconds=99, **counts), CORE).iloc[0].to_numpy() == pytest.approx(parts)


def test_misses_on_most_accesses_are_priced_between_streamed_and_random():
    memory = convolve(profile(seconds=1, **STREAM | {"loads": 100}), CORE)["main memory"][0]
    assert memory == pytest.approx(100 * ((21 + 63) / 2 - 1), rel=1e-3)


def test_each_upgrade_reaches_its_own_part():
    stream = profile(seconds=3000, **STREAM)  # 1000 in the core and 2000 in memory

    def ratio(**upgrade):
        return time_shares(stream, CORE, CORE.upgraded(**upgrade)).sum(axis=1)[0]

    assert ratio() == pytest.approx(1)
    assert ratio(core_speed=2) == pytest.approx(2.5 / 3, abs=0.02)
    assert ratio(memory_bandwidth=2) == pytest.approx(2 / 3, abs=0.02)
    assert ratio(cache_size=4) == pytest.approx(1)  # a stream reuses nothing


def test_a_larger_cache_catches_reuse():
    reuse = profile(seconds=1, **STREAM | {"l3_misses": 10})
    assert reuse.misses_at(CORE.caches, CORE.caches * [1, 1, 4])[0] == pytest.approx([100, 100, 5], rel=1e-3)


def test_simulated_misses_are_moved_to_the_real_caches():
    counts = {"instructions": 1e5, "loads": 9e4, "l1_misses": 10000, "l3_misses": 100}
    simulated = profile({"D1": 1e3, "LL": 1e7}, seconds=1, **counts)
    assert convolve(simulated, CORE)["main memory"][0] == pytest.approx(316.2 * 20, rel=0.01)


def test_top_down_shares_stand_in_for_counts():
    shares = time_shares(profile(seconds=1, dram_bound=0.6), CORE, CORE.upgraded(memory_bandwidth=2))
    assert shares.sum(axis=1)[0] == pytest.approx(0.7)


def test_a_lone_stream_figure_changes_memory_alone():
    signature = Signature(curves=(Curve("unit", 1, (MAIN_MEMORY,), (64 / 42,)),))
    core = Core.of(signature).completed(like=CORE)
    assert core.streamed == pytest.approx([1, 2, 5, 42]) and core.instruction == 1


def test_busy_cores_share_the_last_cache_and_the_memory():
    sheet = Signature.from_data_sheet(
        cores=16, clock_ghz=2, memory_bandwidth=32e9, caches=(2**15, 2**19, 2**25)
    )
    crowded = Core.of(sheet, active=16)
    assert crowded.caches[-1] == 2**21 and Core.of(sheet).caches[-1] == 2**25
    assert crowded.streamed[-1] == pytest.approx(64 / 2e9)


_count = st.one_of(st.floats(0, 1e12), st.just(np.nan))


@given(st.fixed_dictionaries(dict.fromkeys([*STREAM, "flops", "cycles"], _count)), st.floats(1e-9, 1e4))
def test_any_counters_give_ratio_one_at_home_and_a_half_on_a_machine_twice_as_fast(counts, seconds):
    some, core = profile(seconds=seconds, **counts), Core.typical()
    assert time_shares(some, core, replace(core)).sum(axis=1)[0] == pytest.approx(1)
    assert time_shares(some, core, core.upgraded(2, 2)).sum(axis=1)[0] == pytest.approx(0.5)
