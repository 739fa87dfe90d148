import numpy as np
import pytest
from pytest import approx

from benchmarks.partitioning import held_out_errors, measurements
from perfcore.errors import NotEnoughDataError
from perfcore.network.taulop import Channel, Channels
from perfcore.network.taulop_patterns import TauLop
from perfcore.runs import Facts
from tests.network.clusters import CHANNELS, inside, table_channel


def messages(benchmark, pairs, seconds, scope="inter"):
    body = {"benchmark": benchmark, "scope": scope, "pairs": pairs, "bytes": [1, 1000], "seconds": seconds}
    return Facts("osu", "messages", "cluster", body)


def test_tcp_adds_two_copies_through_memory():
    channels = Channels(CHANNELS.shared, table_channel("TCP", 3e-5, 1e-8, 1))
    assert TauLop(channels, [0, 1]).point_to_point(0, 1, 5e4) == approx(3e-5 + 5e4 * (2e-10 + 1e-8))


def test_concurrency_beyond_the_table_follows_its_trend():
    sizes, seconds = CHANNELS.message_seconds(64)
    assert seconds[0, 63, list(sizes).index(1e5)] == approx(inside(1e5, 64))


def test_a_falling_trend_is_not_followed():
    falling = Channel(
        "IB", np.array([1.0, 10]), np.zeros(2), np.array([1.0, 2]), np.array([[2.0, 1], [4, 3]])
    )
    assert falling.transfer_seconds([10], [50])[0, 0] == approx(3)


def test_multi_pair_benchmarks_give_the_transfer_and_a_ping_pong_the_overhead():
    facts = [
        messages("pingpong", 1, [2e-6, 9e-6]),
        messages("uniband", 1, [1e-7, 1e-6]),
        messages("uniband", 4, [1e-7, 4e-6]),
    ]
    channel = Channels.from_facts(facts).network
    assert channel.overhead[0] == 2e-6
    assert channel.transfer_seconds([1000], [2, 8])[0] == approx([2e-6, 8e-6])


def test_a_ping_pong_alone_is_reproduced():
    channels = Channels.from_facts([messages("pingpong", 1, [2e-6, 9e-6], "intra")])
    assert TauLop(channels, [0, 0]).point_to_point(0, 1, 1000) == approx(9e-6)


def test_a_typed_channel_is_a_latency_plus_a_bandwidth():
    model = TauLop(CHANNELS.with_typed(None, (10, 2)), [0, 0, 1])
    assert model.point_to_point(0, 2, 4e9) == approx(10e-6 + 2)
    assert model.point_to_point(0, 1, 1e5) == approx(inside(1e5))


@pytest.mark.parametrize(("nodes", "missing"), [([0, 0], "inside a node"), ([0, 1], "between nodes")])
def test_a_channel_without_parameters_is_refused(nodes, missing):
    with pytest.raises(NotEnoughDataError, match=missing):
        TauLop(Channels(), nodes)


@pytest.mark.parametrize("cluster", ["ciemat", "lusitania", "metropolis"])
def test_noisy_public_tables_never_make_more_work_cheaper(public_data, cluster):
    for network in ("IB", "TCP"):
        _, seconds = Channels.from_facts(
            measurements(public_data / "machines/taulop" / cluster), network
        ).message_seconds(40)
        assert (np.diff(seconds, axis=1) >= 0).all() and (np.diff(seconds, axis=2) >= 0).all()
        assert (seconds > 0).all()


def test_held_out_pair_counts_are_predicted_better_than_by_latency_and_bandwidth(public_data):
    errors = held_out_errors(public_data / "machines/osu-imb")
    assert errors["tau-Lop"].median() <= 0.15 < errors["latency + bandwidth"].median()
