"""Channels and clusters for the tests of tau-Lop and of partitioning."""

import numpy as np
from hypothesis import strategies as st

from perfcore.network.partition_problem import Cluster
from perfcore.network.taulop import Channel, Channels

SIZES = np.array([1.0, 1e3, 1e5, 1e7])


def table_channel(name, overhead, per_byte, sharing):
    """L(m, tau) = m * per_byte * (1 + sharing * (tau - 1)), measured up to tau = 4."""
    taus = np.arange(1.0, 5)
    return Channel(
        name, SIZES, np.full(4, overhead), taus, np.outer(SIZES * per_byte, 1 + sharing * (taus - 1))
    )


CHANNELS = Channels(table_channel("SHM", 1e-6, 1e-10, 0.25), table_channel("IB", 5e-6, 1e-9, 1))


def inside(size, tau=1):
    return 1e-6 + 2 * size * 1e-10 * (1 + 0.25 * (tau - 1))


def across(size, tau=1):
    return 5e-6 + size * 1e-9 * tau


def clusters(most_nodes, most_processes):
    node = st.builds(
        "{}x{}".format, st.integers(1, most_processes), st.sampled_from([0.1, 1, 1, 1.5, 2.5, 9])
    )
    return st.lists(node, min_size=1, max_size=most_nodes).map(lambda nodes: Cluster.parse(",".join(nodes)))
