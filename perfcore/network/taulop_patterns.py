"""The tau-Lop cost of messages and collectives among ranks that are placed on nodes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from perfcore.network import taulop_operator as operator
from perfcore.network.taulop import Channels


class Send(NamedTuple):
    source: int
    destination: int
    bytes: float


class Compute(NamedTuple):
    seconds: float


class TauLop:
    """Prices patterns, in seconds. `nodes` gives the node of each rank; a size is in bytes."""

    def __init__(self, channels: Channels, nodes: Sequence[int]) -> None:
        channels.require_for(nodes)
        self.channels = channels
        self.nodes = np.unique(nodes, return_inverse=True)[1].tolist()
        self.ranks = len(nodes)
        self._tables = operator.cost_tables(channels, self.ranks)

    def concurrent(self, sequences: Iterable[Sequence[Send | Compute]]) -> float:
        """The sequences run at once, each one step after another."""
        sequences = list(sequences)
        if len(sequences) > self._tables[1].shape[1]:
            self._tables = operator.cost_tables(self.channels, len(sequences))
        steps = [self._queued(step, index) for index, sequence in enumerate(sequences) for step in sequence]
        return operator.concurrent_seconds(
            np.array([queue for queue, _ in steps], np.int64),
            np.array([amount for _, amount in steps], float),
            np.cumsum([0, *map(len, sequences)]),
            len(sequences),
            *self._tables,
            *operator.workspace(3 * max(self.ranks, len(sequences)), len(sequences)),
        )

    def point_to_point(self, source: int, destination: int, size: float) -> float:
        return self.concurrent([[Send(source, destination, size)]])

    def binomial_broadcast(self, size: float) -> float:
        """From rank 0: at each stage, every rank that has the data sends it half as far as before."""
        return sum(
            self._stage(size, [(rank, rank + gap) for rank in range(0, self.ranks - gap, 2 * gap)])
            for gap in (2**stage for stage in range((self.ranks - 1).bit_length()))
        )

    def ring_allgather(self, size: float) -> float:
        """`size` is one rank's part."""
        return (self.ranks - 1) * self._shift(size, 1)

    def recursive_doubling_allreduce(self, size: float) -> float:
        """Ranks past a power of two hand their data over first, and get the result last."""
        stages = self.ranks.bit_length() - 1
        core, reduction = 2**stages, self.channels.reduction_seconds(size)
        seconds = sum(
            self._stage(size, [(rank, rank ^ 2**stage) for rank in range(core)]) + reduction
            for stage in range(stages)
        )
        if extra := [(rank, rank - core) for rank in range(core, self.ranks)]:
            seconds += self._stage(size, extra) + reduction + self._stage(size, [p[::-1] for p in extra])
        return seconds

    def ring_allreduce(self, size: float) -> float:
        part = size / self.ranks
        return 2 * self.ring_allgather(part) + (self.ranks - 1) * self.channels.reduction_seconds(part)

    def pairwise_alltoall(self, size: float) -> float:
        """`size` goes from each rank to each other rank."""
        return sum(self._shift(size, distance) for distance in range(1, self.ranks))

    def _shift(self, size: float, distance: int) -> float:
        return self._stage(size, [(rank, (rank + distance) % self.ranks) for rank in range(self.ranks)])

    def _stage(self, size: float, pairs: Iterable[tuple[int, int]]) -> float:
        return self.concurrent([Send(source, destination, size)] for source, destination in pairs)

    def _queued(self, step: Send | Compute, sequence: int) -> tuple[int, float]:
        if not 0 <= step[-1] < np.inf:
            raise ValueError(f"{step} needs a finite amount of zero or more")
        if isinstance(step, Compute):
            return 3 * sequence + operator.COMPUTING, step.seconds / operator.COMPUTING_UNIT
        node = self.nodes[step.destination]
        channel = operator.SHARED if self.nodes[step.source] == node else operator.NETWORK
        return 3 * node + channel, step.bytes
