"""The parameters of the tau-Lop model: what a message costs on a channel while tau messages share it.

After Rico-Gallego, Diaz-Martin, Calvo-Jurado, Moreno-Alvarez and Garcia-Zapata (2019).
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from perfcore.errors import InputError, NotEnoughDataError
from perfcore.runs import Facts

SHARED, NETWORK = "SHM", "network"
FACT_KINDS = ("taulop", "gamma", "messages")
_LINE_SIZES = np.array([0.0, 2.0**40])


@dataclass(frozen=True)
class Channel:
    """The overhead o(m) and the transfer time L(m, tau), in seconds, at measured sizes and concurrencies."""

    name: str
    """SHM, IB and TCP count transfers as tau-Lop does; on any other channel a message is one transfer."""
    sizes: np.ndarray
    overhead: np.ndarray
    taus: np.ndarray
    transfer: np.ndarray
    """One row a size, one column a tau."""
    typed: bool = False
    """Made from a latency and a bandwidth, not measured."""

    @classmethod
    def from_table(cls, body: Mapping[str, Any]) -> "Channel":
        transfer = np.array(body["transfer"], float)
        taus = np.arange(1.0, transfer.shape[1] + 1)
        return cls(
            body["channel"], np.array(body["bytes"], float), np.array(body["overhead"]), taus, transfer
        )

    @classmethod
    def from_line(cls, name: str, latency: float, bandwidth: float) -> "Channel":
        """A latency in seconds, and a bandwidth in bytes a second that concurrent messages share."""
        if not (0 <= latency < np.inf and 0 < bandwidth < np.inf):
            raise InputError("A channel needs a latency of zero or more and a bandwidth above zero.")
        transfer = _LINE_SIZES[:, None] / bandwidth / _transfers(name)
        return cls(name, _LINE_SIZES, np.full(2, latency), np.ones(1), transfer, typed=True)

    @classmethod
    def from_benchmarks(cls, name: str, benchmarks: Iterable[Mapping[str, Any]]) -> "Channel | None":
        """From multi-pair bandwidth tests, with the overhead from a ping-pong; or from ping-pongs alone."""
        kinds: dict[str, list[Mapping[str, Any]]] = {}
        for body in benchmarks:
            kinds.setdefault(body["benchmark"], []).append(body)
        curves = kinds.get("uniband") or kinds.get("pingpong")
        if not curves:
            return None
        latency = min((min(body["seconds"]) for body in kinds.get("pingpong", [])), default=0.0)
        # A window of messages in flight hides the overhead; a ping-pong includes it.
        included = 0.0 if "uniband" in kinds else latency
        sizes = np.unique(np.concatenate([body["bytes"] for body in curves])).astype(float)
        taus = sorted({body["pairs"] for body in curves})
        columns = [
            np.median([_at(sizes, b["bytes"], b["seconds"]) for b in curves if b["pairs"] == tau], axis=0)
            for tau in taus
        ]
        transfer = (np.column_stack(columns) - included) / _transfers(name)
        return cls(name, sizes, np.full(len(sizes), latency), np.array(taus, float), transfer)

    def transfer_seconds(self, sizes: ArrayLike, taus: ArrayLike) -> np.ndarray:
        """L(m, tau), one row a size. Linear between measurements, and along their trend beyond them."""
        taus = np.asarray(taus, float)
        measured = np.column_stack([_at(sizes, self.sizes, column) for column in self.transfer.T])
        inside = np.array([np.interp(taus, self.taus, row) for row in measured])
        above = np.maximum(taus - self.taus[-1], 0) * self._growth(measured)[:, None]
        below = np.maximum(self.taus[0] - taus, 0) * self._growth(measured, first=True)[:, None]
        return inside + above - below

    def _growth(self, measured: np.ndarray, first: bool = False) -> np.ndarray:
        """The time that one more transfer adds: at least none, at most what taking turns would."""
        taking_turns = measured[:, 0] / self.taus[0] if first else measured[:, -1] / self.taus[-1]
        if len(self.taus) == 1:
            return taking_turns
        near = slice(2) if first else slice((len(self.taus) - 1) // 2, None)
        return np.clip(np.polyfit(self.taus[near], measured[:, near].T, 1)[0], 0, taking_turns)


@dataclass(frozen=True)
class Channels:
    """How a cluster's processes talk: inside a node, and between nodes."""

    shared: Channel | None = None
    network: Channel | None = None
    reduction: tuple[Sequence[float], Sequence[float]] | None = None
    """Sizes, and the time gamma(m) to sum two buffers of that size. Without it, summing is free."""

    @classmethod
    def from_facts(cls, facts: Iterable[Facts], network: str | None = None) -> "Channels":
        """tau-Lop tables come first, then benchmarks. `network` picks IB or TCP; IB is the default."""
        facts = list(facts)
        tables = {f.body["channel"]: Channel.from_table(f.body) for f in facts if f.kind == "taulop"}
        if network and network not in tables:
            raise NotEnoughDataError(f"There is no tau-Lop table for {network}; add {network}.txt.")

        def measured(name: str, scope: str) -> Channel | None:
            bodies = [f.body for f in facts if f.kind == "messages" and f.body["scope"] == scope]
            return Channel.from_benchmarks(name, bodies)

        return cls(
            tables.get(SHARED) or measured(SHARED, "intra"),
            tables.get(network or "IB") or tables.get("TCP") or measured(NETWORK, "inter"),
            next(((f.body["bytes"], f.body["seconds"]) for f in facts if f.kind == "gamma"), None),
        )

    def with_typed(self, shared: Sequence[float] | None, network: Sequence[float] | None) -> "Channels":
        """Replace either channel by a latency in microseconds and a bandwidth in GB/s."""
        return Channels(
            Channel.from_line(SHARED, shared[0] * 1e-6, shared[1] * 1e9) if shared else self.shared,
            Channel.from_line(NETWORK, network[0] * 1e-6, network[1] * 1e9) if network else self.network,
            self.reduction,
        )

    def require_for(self, nodes: Sequence[int]) -> None:
        """Refuse a placement of ranks on `nodes` that uses a channel with no parameters."""
        over_tcp = len(set(nodes)) > 1 and self.network is not None and self.network.name == "TCP"
        if self.shared is None and (len(set(nodes)) < len(nodes) or over_tcp):
            raise NotEnoughDataError(
                "Nothing says what a message costs inside a node: add SHM.txt or a calibration, "
                "or give a latency and a bandwidth with --shared-memory."
            )
        if self.network is None and len(set(nodes)) > 1:
            raise NotEnoughDataError(
                "Nothing says what a message costs between nodes: add IB.txt, TCP.txt or OSU multi-pair "
                "output, or give a latency and a bandwidth with --link."
            )

    def message_seconds(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Sizes from 0, and T(m, tau) as [shared or network, tau - 1, size] for tau up to `most`."""
        known = [channel.sizes for channel in (self.shared, self.network) if channel]
        sizes = np.unique(np.concatenate([[0.0, 1.0], *known]))
        taus = np.arange(1, most + 1)
        seconds = np.zeros((2, most, len(sizes)))
        for index, channel in enumerate((self.shared, self.network)):
            if channel is None:
                continue
            total = _transfers(channel.name) * channel.transfer_seconds(sizes, taus)
            if channel.name == "TCP" and self.shared:  # a copy into the kernel and one out of it
                total += 2 * self.shared.transfer_seconds(sizes, taus)
            total += np.interp(sizes, channel.sizes, channel.overhead)[:, None]
            seconds[index] = _rising(_rising(total.T, axis=0), axis=1)
        return sizes, seconds

    def reduction_seconds(self, size: float) -> float:
        return float(_at([size], *self.reduction)[0]) if self.reduction else 0.0


def _transfers(channel: str) -> int:
    """Shared memory copies a message into a common buffer and out again."""
    return 2 if channel == SHARED else 1


def _at(sizes: ArrayLike, measured_sizes: ArrayLike, seconds: ArrayLike) -> np.ndarray:
    """Interpolate in size; past the last measurement, time grows in proportion."""
    wanted, known = np.asarray(sizes, float), np.asarray(measured_sizes, float)
    return np.interp(wanted, known, np.asarray(seconds, float)) * np.maximum(wanted / max(known[-1], 1), 1)


def _rising(seconds: np.ndarray, axis: int) -> np.ndarray:
    """Even out the dips that noise leaves, and change nothing else: more work never takes less time."""
    ceiling = np.maximum.accumulate(seconds, axis)
    floor = np.flip(np.minimum.accumulate(np.flip(seconds, axis), axis), axis)
    return (ceiling + floor) / 2
