import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.errors import InputError
from perfcore.measure.signature import Curve, Signature, merge

SWEEP = Curve("unit", 1, (1e4, 1e6, 1e8), (1e11, 4e10, 1e10))
ALL_CORES = Curve("unit", 16, (1e4, 1e8), (16e11, 4e10))


def test_bandwidth_is_interpolated_on_log_axes_and_flat_beyond_the_ends():
    signature = Signature(curves=(SWEEP, ALL_CORES))
    assert signature.bandwidth(1e7) == pytest.approx(2e10)
    assert signature.bandwidth(10) == pytest.approx(1e11)
    assert signature.bandwidth(1e12, cores=16) == pytest.approx(2.5e9)
    assert signature.bandwidth(1e12, cores=4) == pytest.approx(5e9)
    assert signature.bandwidth(1e6, "random") is None


def test_the_newest_figure_wins_but_one_point_does_not_displace_a_sweep():
    older = Signature(cores=16, clock_ghz=2.0, curves=(SWEEP,))
    newer = Signature(clock_ghz=3.0, curves=(Curve("unit", 1, (1e9,), (9e9,)), ALL_CORES))
    assert merge([older, newer]) == Signature(cores=16, clock_ghz=3.0, curves=(SWEEP, ALL_CORES))
    assert merge([]) is None


@given(
    st.integers(1, 512),
    st.floats(0.5, 6),
    st.floats(1e9, 1e12),
    st.lists(st.integers(2**13, 2**31), min_size=1, max_size=3, unique=True).map(sorted),
)
def test_a_data_sheet_gives_a_signature_that_keeps_its_figures_through_json(cores, clock, bandwidth, caches):
    made = Signature.from_data_sheet(cores=cores, clock_ghz=clock, memory_bandwidth=bandwidth, caches=caches)
    assert Signature.from_body(json.loads(json.dumps(made.to_body()))) == made
    assert made.peak_flops == pytest.approx(cores * clock * 16e9)
    assert made.memory_bandwidth() <= bandwidth * (1 + 1e-9)
    assert made.memory_latency == 100e-9


@pytest.mark.parametrize(
    "body",
    [
        {"cores": 0},
        {"clock_ghz": float("inf")},
        {"curves": [{"pattern": "unit", "cores": 1, "working_sets": [2, 1], "bandwidths": [1, 1]}]},
        {"latency": {"working_sets": [1, 2], "seconds": [1]}},
    ],
)
def test_impossible_figures_are_refused(body):
    with pytest.raises(InputError, match="impossible"):
        Signature.from_body(body)
