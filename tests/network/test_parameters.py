import math

import numpy as np
import pytest

from perfcore.errors import PerfcoreError
from perfcore.network.parameters import Link, fit_network

SIZES = 2.0 ** np.arange(23)


def measured(seconds, benchmark="pingpong", scope="inter", pairs=1):
    return {
        "benchmark": benchmark,
        "scope": scope,
        "pairs": pairs,
        "bytes": SIZES.tolist(),
        "seconds": list(seconds),
    }


def test_a_fit_recovers_latency_bandwidth_and_the_handshake():
    times = 2e-6 + SIZES / 5e9 + 4e-6 * (SIZES >= 16384)
    network = fit_network([measured(times)])
    link = network.between
    assert (link.latency, link.bandwidth) == pytest.approx((2e-6, 5e9), rel=0.01)
    assert link.eager_limit == 16384
    assert link.seconds(SIZES) == pytest.approx(times)
    assert link.scaled(latency=3, bandwidth=0.5).seconds(SIZES[[0, -1]]) == pytest.approx(
        times[[0, -1]] * [3, 2], rel=0.01
    )
    assert network.covers(nodes=2) and not network.covers(nodes=1)


def test_one_disturbed_repeat_does_not_move_the_fit():
    times = 2e-6 + SIZES / 5e9
    assert fit_network([measured(times), measured(times * 9), measured(times)]).between.latency < 2.01e-6


@pytest.mark.parametrize(
    ("scope", "slowdown", "concurrent"), [("inter", 4, 2), ("intra", 2, 4), ("intra", 1, math.inf)]
)
def test_many_pairs_show_the_contention(scope, slowdown, concurrent):
    alone, crowd = 1e-6 + SIZES / 5e9, SIZES / 5e9 * slowdown
    network = fit_network([measured(alone, scope=scope), measured(crowd, "uniband", scope, pairs=8)])
    assert (network.within or network.between).concurrent == pytest.approx(concurrent, rel=0.01)


def test_bandwidth_tests_alone_give_no_network():
    assert fit_network([measured(SIZES / 5e9, "uniband")]) is None


@pytest.mark.parametrize("figures", [(-1, 1), (1, 0), (math.nan, 1), (1, 1, -1), (1, 1, 1, 0.5)])
def test_impossible_links_are_refused(figures):
    with pytest.raises(PerfcoreError):
        Link(*figures)
