"""Three ways to share a grid among unequal processes, each with its predicted time, and their exports."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from perfcore.errors import InputError
from perfcore.network.partition_problem import Cluster, Kernel
from perfcore.network.taulop import Channels
from perfcore.network.tiling import Columns, equal_columns, least_volume
from perfcore.progress import Progress, silent

METHODS = {"equal": "Equal blocks", "volume": "Least volume", "taulop": "tau-Lop search"}


@dataclass(frozen=True)
class Rectangle:
    """One rank's blocks, and where that rank runs: `slot` counts the processes of `node` as described."""

    x: int
    y: int
    width: int
    height: int
    rank: int
    node: int
    slot: int


@dataclass(frozen=True)
class Layout:
    """A tiling with its predicted times. Ranks run down each column, from the left."""

    method: str
    seconds: float
    computation_seconds: float
    communication_seconds: float
    rectangles: list[Rectangle]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2) + "\n"

    def rankfile(self, hosts: Sequence[str] | None = None) -> str:
        """For `mpirun --rankfile`. Without `hosts`, node i is the i-th host of a batch job."""
        nodes = 1 + max(rectangle.node for rectangle in self.rectangles)
        if hosts is None:
            hosts = [f"+n{node}" for node in range(nodes)]
        elif len(hosts) != nodes:
            raise InputError(f"The cluster has {nodes} nodes, but {len(hosts)} host names were given.")
        elif wrong := [host for host in hosts if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", host)]:
            raise InputError(f"{wrong[0]!r} is not a host name.")
        elif len(set(hosts)) < nodes:
            raise InputError("Two nodes have the same host name, so their ranks would share cores.")
        return "".join(f"rank {r.rank}={hosts[r.node]} slot={r.slot}\n" for r in self.rectangles)


def partition(
    cluster: Cluster, kernel: Kernel, channels: Channels, progress: Progress = silent
) -> list[Layout]:
    """Equal blocks, the tiling of least volume and the result of the tau-Lop search, in that order."""
    processes = len(cluster.speeds)
    if processes > kernel.blocks**2:
        side = int(np.ceil(processes**0.5))
        raise InputError(f"{processes} processes need a grid of at least {side} blocks a side.")
    channels.require_for(cluster.process_nodes.tolist())

    from perfcore.network.partition_search import search  # these load numba
    from perfcore.network.tiling_cost import Pricer

    nodes = cluster.process_nodes
    slots = np.arange(processes) - np.searchsorted(nodes, nodes)

    def layout(method: str, pricer: Pricer, columns: Columns) -> Layout:
        computation, communication, cells = pricer.price(columns)
        rectangles = []
        for rank, process in enumerate(process for column in columns for process in column):
            x, y, width, height = cells[process].tolist()
            rectangles.append(Rectangle(x, y, width, height, rank, int(nodes[process]), int(slots[process])))
        return Layout(method, computation + communication, computation, communication, rectangles)

    progress(0, "Pricing the simple tilings")
    equal = Pricer(cluster, kernel, channels, shares=np.ones(processes))
    balanced = Pricer(cluster, kernel, channels)
    volume = least_volume(balanced.shares, kernel.blocks)
    return [
        layout("equal", equal, equal_columns(processes, kernel.blocks)),
        layout("volume", balanced, volume),
        layout("taulop", balanced, search(cluster, kernel, balanced, volume, progress)),
    ]


def extrapolation_note(cluster: Cluster, channels: Channels) -> str | None:
    """A sentence for the user when a node has more processes than a channel was measured with."""
    fullest = max(map(len, cluster.nodes))
    used = [channels.shared, channels.network if len(cluster.nodes) > 1 else None]
    measured = min((int(c.taus[-1]) for c in used if c and not c.typed), default=fullest)
    if fullest <= measured:
        return None
    return (
        f"A node has {fullest} processes, but a channel was measured with only {measured} at once; "
        "the cost of more is extrapolated."
    )
