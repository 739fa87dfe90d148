from itertools import groupby, permutations, product

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pytest import approx

from perfcore.errors import InputError
from perfcore.network.partition import extrapolation_note, partition
from perfcore.network.partition_problem import Cluster, Kernel
from perfcore.network.taulop_patterns import Send, TauLop
from perfcore.network.tiling import least_volume
from perfcore.network.tiling_cost import Pricer
from tests.network.clusters import CHANNELS, across, clusters

kernels = st.builds(
    Kernel,
    st.sampled_from(["summa", "stencil"]),
    st.integers(1, 40),
    broadcast=st.sampled_from(["direct", "ring"]),
    gflops=st.sampled_from([1, 1000]),
)


def every_cut(order):
    for ends in product((False, True), repeat=len(order) - 1):
        yield [column.tolist() for column in np.split(np.array(order), np.flatnonzero(ends) + 1)]


@settings(max_examples=25)
@given(clusters(4, 4), kernels)
def test_every_tiling_covers_the_grid_once_and_the_search_never_loses(cluster, kernel):
    assume(len(cluster.speeds) <= kernel.blocks**2)
    equal, volume, searched = partition(cluster, kernel, CHANNELS)
    assert searched.seconds <= volume.seconds
    for layout in (equal, volume, searched):
        covered = np.zeros((kernel.blocks, kernel.blocks), int)
        for r in layout.rectangles:
            assert min(r.width, r.height) >= 1 and max(r.x + r.width, r.y + r.height) <= kernel.blocks
            covered[r.x : r.x + r.width, r.y : r.y + r.height] += 1
        assert (covered == 1).all()
        places = [(node, slot) for node, speeds in enumerate(cluster.nodes) for slot in range(len(speeds))]
        assert sorted((r.node, r.slot) for r in layout.rectangles) == places


@given(st.lists(st.floats(0.1, 10), min_size=1, max_size=5))
def test_least_volume_beats_every_other_column_tiling(speeds):
    shares = np.array(speeds) / sum(speeds)

    def volume(columns):
        return sum(1 + len(column) * shares[column].sum() for column in columns)

    best = min(volume(columns) for order in permutations(range(len(shares))) for columns in every_cut(order))
    assert volume(least_volume(shares, 100)) == approx(best)


@settings(max_examples=12)
@given(clusters(3, 2), kernels)
def test_the_search_equals_trying_every_order_and_cut(cluster, kernel):
    count = len(cluster.speeds)
    assume(count <= min(kernel.blocks**2, 5))
    pricer = Pricer(cluster, kernel, CHANNELS)
    best = min(
        pricer.seconds(columns) for order in permutations(range(count)) for columns in every_cut(order)
    )
    assert partition(cluster, kernel, CHANNELS)[2].seconds == approx(best, rel=1e-9)


def test_the_search_is_exhaustive_at_eight_processes():
    cluster, kernel = Cluster.parse("2x2x1,3x2.5,1x4"), Kernel("stencil", 30, gflops=100)
    ends = np.array([(*cut, True) for cut in product((False, True), repeat=7)])
    best, *_ = Pricer(cluster, kernel, CHANNELS).cheapest(
        np.array(list(permutations(range(8)))), ends, np.inf
    )
    assert partition(cluster, kernel, CHANNELS)[2].seconds == approx(best, rel=1e-9)


def overlap(start, length, other_start, other_length):
    return max(min(start + length, other_start + other_length) - max(start, other_start), 0)


def merged(model, sends):
    def queue(send):
        return model.nodes[send.destination], model.nodes[send.source] == model.nodes[send.destination]

    runs = [list(run) for _, run in groupby((send for send in sends if send.bytes), queue)]
    return [run[0]._replace(bytes=sum(send.bytes for send in run)) for run in runs]


def plainly_priced(tiles, kernel):
    """The kernel's messages written out one iteration at a time, from the rectangles alone."""
    model, edge = TauLop(CHANNELS, [tile.node for tile in tiles]), kernel.edge_bytes
    if kernel.name == "stencil":
        edges = [
            (a, b, overlap(a.y, a.height, b.y, b.height) * (a.x + a.width == b.x))
            for a, b in permutations(tiles, 2)
        ] + [(a, b, a.width * (a.x == b.x and a.y + a.height == b.y)) for a, b in permutations(tiles, 2)]
        return model.concurrent(
            [Send(p.rank, q.rank, length * edge)]
            for a, b, length in edges
            if length
            for p, q in ((a, b), (b, a))
        )

    def across_rows(senders, receivers):
        return model.concurrent(
            merged(
                model, [Send(a.rank, b.rank, overlap(a.y, a.height, b.y, b.height) * edge) for b in receivers]
            )
            for a in senders
        )

    def from_owner(items, owns):
        first = next(index for index, item in enumerate(items) if owns(item))
        return items[first:] + items[:first]

    columns, seconds = [list(column) for _, column in groupby(tiles, lambda tile: tile.x)], 0
    for k in range(kernel.blocks):
        ring = from_owner(columns, lambda column, k=k: k < column[0].x + column[0].width)
        if kernel.broadcast == "ring":
            seconds += sum(map(across_rows, ring, ring[1:]))
        else:
            seconds += across_rows(ring[0], sum(ring[1:], []))
        sequences = []
        for column in columns:
            turn = from_owner(column, lambda tile, k=k: k < tile.y + tile.height)
            senders = turn if kernel.broadcast == "ring" else turn[:1] * len(turn)
            sends = [Send(a.rank, b.rank, a.width * edge) for a, b in zip(senders, turn[1:], strict=False)]
            sequences.append(merged(model, sends))
        seconds += model.concurrent(sequences)
    return seconds


@settings(max_examples=20)
@given(clusters(4, 3), kernels)
def test_times_agree_with_a_plain_statement_of_the_kernels(cluster, kernel):
    assume(len(cluster.speeds) <= kernel.blocks**2)
    for layout in partition(cluster, kernel, CHANNELS):
        tiles = layout.rectangles
        assert layout.communication_seconds == approx(plainly_priced(tiles, kernel))
        slowest = max(t.width * t.height / cluster.nodes[t.node][t.slot][0][1] for t in tiles)
        assert layout.computation_seconds == approx(slowest * kernel.block_seconds)


def test_two_nodes_by_hand():
    equal, volume, _ = partition(
        Cluster.parse("1x1,1x3"), Kernel("summa", 8, block_size=10, gflops=1), CHANNELS
    )
    assert sorted(r.width * r.height for r in volume.rectangles) == [16, 48]
    # A block takes 8 updates of 2000 operations; each of 8 pivots sends 8 blocks of 800 bytes.
    assert (equal.computation_seconds, volume.computation_seconds) == approx((32 * 16e-6, 16 * 16e-6))
    assert volume.communication_seconds == approx(8 * across(6400))


def test_speed_is_read_at_the_size_that_a_process_gets():
    kernel = Kernel("stencil", 20)
    equal, *_ = partition(Cluster.parse("2x2@100/1@300"), kernel, CHANNELS)
    assert equal.computation_seconds == approx(200 / 1.5 * kernel.block_seconds)


def test_the_search_keeps_a_node_together_when_the_network_is_slow():
    slow = CHANNELS.with_typed(None, (0, 0.01))
    _, volume, searched = partition(Cluster.parse("4x16x1"), Kernel("stencil", 64), slow)
    # A quarter of the grid has 64 blocks of edge with other nodes; a strip has 128.
    assert searched.communication_seconds == approx(64 * 512 / 1e7, rel=0.01)
    assert volume.communication_seconds == approx(2 * searched.communication_seconds, rel=0.01)


def test_rankfiles_name_hosts_and_nothing_else():
    layout = partition(Cluster.parse("2x1,1x1"), Kernel("summa", 6), CHANNELS)[0]
    assert layout.rankfile() == "rank 0=+n0 slot=0\nrank 1=+n0 slot=1\nrank 2=+n1 slot=0\n"
    assert layout.rankfile(["a", "b.example"]).endswith("rank 2=b.example slot=0\n")
    for hosts in (["a"], ["a", "a"], ["a", "b slot=0\nrank 9=c"]):
        with pytest.raises(InputError):
            layout.rankfile(hosts)


def test_more_processes_than_blocks_are_refused():
    with pytest.raises(InputError, match="at least 3 blocks"):
        partition(Cluster.parse("5x1"), Kernel("summa", 2), CHANNELS)


def test_extrapolation_is_pointed_out():
    assert extrapolation_note(Cluster.parse("4x1,4x2"), CHANNELS) is None
    assert "only 4" in extrapolation_note(Cluster.parse("9x1"), CHANNELS)
