"""A network as replay sees it, and how it is fitted to measured message times."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from perfcore.errors import PerfcoreError

LARGE_MESSAGE_BYTES = 1 << 16
_LEAST_MESSAGES = 5


class ReplayError(PerfcoreError):
    """A trace that cannot be replayed."""


@dataclass(frozen=True)
class Link:
    """The way between two ranks. Alone on it, a message takes `latency + bytes / bandwidth`."""

    latency: float
    """Seconds, one way."""
    bandwidth: float
    """Bytes a second, for one pair of ranks."""
    eager_limit: float = 32768
    """A message of this many bytes or more moves only once its receive is posted."""
    concurrent: float = math.inf
    """How many messages a node carries at full speed at once. More than that queue."""
    busy_share: float = 0.0
    """The share of the latency for which a processor is busy, half of it at each end."""
    copied: bool = False
    """Processors copy the bytes, as in shared memory, so `busy_share` applies to the whole time."""
    shape: tuple[tuple[float, float], ...] = ()
    """(bytes, measured time over the straight line's): where a real network bends."""

    def __post_init__(self) -> None:
        if not (0 <= self.latency < math.inf and self.bandwidth > 0 and self.eager_limit >= 0):
            raise PerfcoreError(
                "A link needs a bandwidth above 0, and a latency and eager limit of 0 or more."
            )
        if not self.concurrent >= 1:
            raise PerfcoreError("A link carries at least 1 message at a time.")

    def seconds(self, size: np.ndarray | float) -> np.ndarray:
        """The time of one message alone."""
        line = self.latency + np.asarray(size) / self.bandwidth
        if not self.shape:
            return line
        sizes, factors = np.transpose(self.shape)
        return line * np.interp(np.log1p(size), np.log1p(sizes), factors)

    def busy_seconds(self, size: np.ndarray) -> np.ndarray:
        """The part of that time that the sender's processor spends, and the receiver's again."""
        whole = self.seconds(size)
        return (whole if self.copied else np.minimum(whole, self.latency)) * self.busy_share / 2

    def scaled(self, latency: float, bandwidth: float) -> "Link":
        return replace(self, latency=self.latency * latency, bandwidth=self.bandwidth * bandwidth)


@dataclass(frozen=True)
class Network:
    """Links within and between nodes. None is a link that nobody has measured."""

    within: Link | None
    between: Link | None

    def covers(self, nodes: int) -> bool:
        """Whether the link that matters most to a run on this many nodes is known."""
        return (self.between if nodes > 1 else self.within) is not None

    def links(self) -> tuple[Link, Link]:
        """Both links, with typical figures for an unknown one."""
        return self.within or SHARED_MEMORY, self.between or INTERCONNECT


SHARED_MEMORY = Link(0.4e-6, 8e9, eager_limit=4096, busy_share=1.0, copied=True)
INTERCONNECT = Link(1.5e-6, 12e9, concurrent=1)
"""About 100 Gbit/s InfiniBand."""
UNKNOWN = Network(None, None)
IDEAL = Network(Link(0.0, math.inf), Link(0.0, math.inf))


def fit_network(measurements: Iterable[Mapping[str, Any]]) -> Network | None:
    """From the bodies of "messages" facts. None without a ping-pong, which alone gives a latency."""
    usable = [body for body in measurements if len(body["bytes"]) > 1]
    within, between = (
        _fit_link([body for body in usable if body["scope"] == scope], scope == "intra")
        for scope in ("intra", "inter")
    )
    return Network(within, between) if within or between else None


def guess_link(typical: Link, sizes: np.ndarray, seconds: np.ndarray) -> Link | None:
    """A typical link, slowed or quickened to the times that messages took in a trace. None if too few."""
    octaves = np.log2(sizes + 1).astype(int)
    common = np.flatnonzero(np.bincount(octaves) >= _LEAST_MESSAGES)
    medians = [(np.median(sizes[octaves == one]), np.median(seconds[octaves == one])) for one in common]
    if not (points := [point for point in medians if point[1] > 0]):
        return None
    (small, quick), (large, slow) = points[0], points[-1]
    bandwidth = (large - small) / (slow - quick) if slow > 2 * quick else 0
    if bandwidth and quick > small / bandwidth:
        return replace(typical, latency=float(quick - small / bandwidth), bandwidth=float(bandwidth))
    # These sizes do not tell latency from bandwidth.
    factor = float(slow / typical.seconds(large))
    return typical.scaled(factor, 1 / factor)


def _fit_link(measurements: list[Mapping[str, Any]], within_node: bool) -> Link | None:
    pingpongs = [body for body in measurements if body["benchmark"] == "pingpong"]
    if not pingpongs:
        return None
    fewest = min(body["pairs"] for body in pingpongs)
    sizes, seconds = _median_curve([body for body in pingpongs if body["pairs"] == fewest])
    latency = float(np.median(seconds[sizes <= max(sizes[0], 8)]))
    bandwidth = float(sizes[-1] / max(seconds[-1] - latency, seconds[-1] / 100))
    factors = seconds / (latency + sizes / bandwidth)
    streams = [body for body in measurements if body["benchmark"] == "uniband"]
    return Link(
        latency,
        bandwidth,
        eager_limit=_eager_limit(sizes, seconds, latency) or (4096 if within_node else 32768),
        concurrent=_concurrent(streams, bandwidth, within_node),
        busy_share=1.0 if within_node else _busy_share(streams, latency),
        copied=within_node,
        shape=tuple(zip(sizes.tolist(), factors.tolist(), strict=True)),
    )


def _median_curve(bodies: list[Mapping[str, Any]]) -> tuple[np.ndarray, np.ndarray]:
    sizes = np.concatenate([body["bytes"] for body in bodies]).astype(float)
    seconds = np.concatenate([body["seconds"] for body in bodies])
    distinct = np.unique(sizes)
    return distinct, np.array([np.median(seconds[sizes == size]) for size in distinct])


def _eager_limit(sizes: np.ndarray, seconds: np.ndarray, latency: float) -> float | None:
    """The size at which a handshake appears: a step up that the slopes on neither side explain."""
    slopes = np.diff(seconds) / np.diff(sizes)
    steps = {}
    for index in range(1, len(slopes) - 1):
        expected = max(slopes[index - 1], slopes[index + 1], 0) * (sizes[index + 1] - sizes[index])
        step = seconds[index + 1] - seconds[index] - expected
        if 1024 <= sizes[index + 1] <= 1 << 19 and step > max(latency / 2, seconds[index] / 5):
            steps[float(sizes[index + 1])] = step / seconds[index]
    return max(steps, key=steps.__getitem__) if steps else None


def _concurrent(streams: list[Mapping[str, Any]], bandwidth: float, within_node: bool) -> float:
    """What many pairs move together, in units of one pair's bandwidth."""
    loaded = [body for body in streams if body["pairs"] > 1 and body["bytes"][-1] >= LARGE_MESSAGE_BYTES]
    if not loaded:
        return math.inf if within_node else 1.0
    most = max(body["pairs"] for body in loaded)
    sizes, seconds = _median_curve([body for body in loaded if body["pairs"] == most])
    together = most * sizes[-1] / seconds[-1] / bandwidth
    # Pairs that did not slow each other show no limit.
    return math.inf if within_node and together > 0.8 * most else max(1.0, float(together))


def _busy_share(streams: list[Mapping[str, Any]], latency: float) -> float:
    """A stream of small messages goes as fast as the processor at each end can handle them."""
    alone = [body for body in streams if body["pairs"] == 1 and body["bytes"][0] <= 64]
    return min(1.0, 2 * float(_median_curve(alone)[1][0]) / latency) if alone else 0.0
