from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from perfcore.errors import InputError
from perfcore.network.partition_problem import Cluster, Kernel


def test_nodes_may_be_repeated_mixed_or_named():
    cluster = Cluster.parse("2x2x1.5, 1x1 + 2X4,1x2x-big, old+new", {"2x-big, old+new": 3.0})
    assert cluster.process_nodes.tolist() == [0, 0, 1, 1, 2, 2, 2, 3]
    assert cluster.speed_table[1][:, 0].tolist() == [1.5] * 4 + [1, 4, 4, 3]


def test_a_speed_that_falls_with_size_earns_a_smaller_share():
    # 300 blocks at speed 1.5 and 200 at speed 1 both take 200.
    assert Cluster.parse("1x2@100/1@500,1x1").balanced_shares(500) == approx([0.6, 0.4])
    assert Cluster.parse("1x2@100/1@500,1x1").balanced_shares(90) == approx([2 / 3, 1 / 3])
    assert Cluster.parse("1x2@100/1@500,1x1").balanced_shares(5000) == approx([0.5, 0.5])


@pytest.mark.parametrize(
    "text",
    ["", "8", "8x", "0x1", "0x2x1", "8x0", "8x-1", "8xnan", "8x1e999", "8x1,5", "2x1@10/9@20", "9999999x9x1"],
)
def test_a_bad_description_is_refused(text):
    with pytest.raises(InputError):
        Cluster.parse(text)


@given(st.text("0129x,+.@/e- ", max_size=14))
def test_any_text_gives_a_sound_cluster_or_a_refusal(text):
    with suppress(InputError):
        shares = Cluster.parse(f"2x1{text}").balanced_shares(100)
        assert (shares > 0).all() and np.sum(shares) == approx(1)


@pytest.mark.parametrize("options", [{"blocks": 0}, {"blocks": 10**7}, {"blocks": 4, "gflops": float("nan")}])
def test_an_impossible_kernel_is_refused(options):
    with pytest.raises(InputError):
        Kernel("summa", **options)
