"""Machines that exist only on paper: as a data sheet, or as changes to real ones."""

from dataclasses import dataclass, replace
from typing import Any

import msgspec

from perfcore.errors import PerfcoreError
from perfcore.measure.signature import Signature
from perfcore.network.parameters import Link

DOCUMENT_KIND = "what-if machine"
FACTORS = {
    "cpu_speed": "CPU speed",
    "core_speed": "core speed",
    "memory_bandwidth": "memory bandwidth",
    "cache_size": "cache size",
    "latency": "network latency",
    "network_bandwidth": "network bandwidth",
}
"""The fields that multiply a figure of the real machine, in plain words."""
_LARGEST_FACTOR = 1e6


@dataclass(frozen=True)
class DataSheet:
    """One node's figures, in the units that vendors print."""

    cores: int
    clock_ghz: float
    memory_gbs: float
    flops_per_cycle: float = 16
    l2_mib: float = 1
    l3_mib: float = 32

    def signature(self) -> Signature:
        return Signature.from_data_sheet(
            cores=self.cores,
            clock_ghz=self.clock_ghz,
            memory_bandwidth=self.memory_gbs * 1e9,
            flops_per_cycle=self.flops_per_cycle,
            caches=[2.0**15, self.l2_mib * 2**20] + [self.l3_mib * 2**20] * (self.l3_mib != 0),
        ).checked("The data sheet")


@dataclass(frozen=True)
class WhatIfMachine:
    processor: str | None = None
    """The platform whose processor it has; by default the run's own."""
    network: str | None = None
    """The platform whose network it has; by default the run's own."""
    cpu_speed: float = 1.0
    """Divides the whole of every burst, as Dimemas does."""
    core_speed: float = 1.0
    """Divides the time in the core and its caches, but not in main memory."""
    memory_bandwidth: float = 1.0
    cache_size: float = 1.0
    """Of the last level."""
    latency: float = 1.0
    network_bandwidth: float = 1.0
    ranks_per_node: int | None = None
    ideal_network: bool = False
    within_node: Link | None = None
    """A link given by its figures, in place of the network's own."""
    between_nodes: Link | None = None

    def __post_init__(self) -> None:
        for name, words in FACTORS.items():
            least = 0 if name == "latency" else 1 / _LARGEST_FACTOR
            if not least <= (factor := getattr(self, name)) <= _LARGEST_FACTOR:
                raise PerfcoreError(
                    f"The factor on {words} must be from {least:g} to {_LARGEST_FACTOR:g}, not {factor:g}."
                )
        if self.ranks_per_node is not None and not 1 <= self.ranks_per_node < 2**31:
            raise PerfcoreError(f"A node holds at least 1 rank, not {self.ranks_per_node}.")

    def times(self, name: str, factor: float) -> "WhatIfMachine":
        changes: dict[str, Any] = {name: getattr(self, name) * factor}
        return replace(self, **changes)

    def replaces_network(self, of_platform: str) -> bool:
        return bool(self.network not in (None, of_platform) or self.within_node or self.between_nodes)

    def changes_network(self, of_platform: str) -> bool:
        scaled = (self.latency, self.network_bandwidth) != (1, 1)
        return scaled or self.ideal_network or self.replaces_network(of_platform)

    def describe(self) -> str:
        """Such as "zen4 with 2× memory bandwidth, an ideal network"."""
        changes = [
            f"{getattr(self, name):g}× {words}" for name, words in FACTORS.items() if getattr(self, name) != 1
        ]
        if self.ranks_per_node:
            changes.append(f"{self.ranks_per_node} ranks a node")
        if self.ideal_network:
            changes.append("an ideal network")
        elif self.within_node or self.between_nodes:
            changes.append("a network given by its figures")
        elif self.network not in (None, self.processor):
            changes.append(f"the network of {self.network}")
        return " with ".join(filter(None, [self.processor or "the same machine", ", ".join(changes)]))

    def to_body(self) -> dict[str, Any]:
        """JSON has no infinity, so an unlimited figure is stored as text."""
        body = msgspec.to_builtins(self)
        for name in ("within_node", "between_nodes"):
            if body[name]:
                body[name] = {
                    key: "inf" if value == float("inf") else value for key, value in body[name].items()
                }
        return body

    @classmethod
    def from_body(cls, body: Any) -> "WhatIfMachine":
        try:
            return msgspec.convert(body, cls, strict=False)
        except msgspec.ValidationError as error:
            raise PerfcoreError(f"A saved what-if machine is damaged: {error}.") from error
