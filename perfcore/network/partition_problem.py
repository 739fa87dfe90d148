"""What there is to partition: a cluster of unequal nodes, and a kernel on a square grid of blocks."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from perfcore.errors import InputError, LimitError

MAX_PROCESSES = 2048
MAX_BLOCKS = 1_000_000
KERNELS = ("summa", "stencil")
BROADCASTS = ("direct", "ring")
STENCIL_FLOPS = 10
"""For one point in one step."""

_EXAMPLE = "write a node as processes x speed, as in 8x1.0,4x2.5"
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE]-?\d+)?"

Speed = tuple[tuple[float, float], ...]
"""(blocks held, speed) points, joined by lines and flat beyond the ends. One point is a constant speed."""


@dataclass(frozen=True)
class Cluster:
    """The speed of each process of each node."""

    nodes: tuple[tuple[Speed, ...], ...]

    @classmethod
    def parse(cls, text: str, named_speeds: Mapping[str, float] | None = None) -> "Cluster":
        """Nodes between commas, each `[copies x] processes x speed [+ processes x speed]`.

        A speed is a number, a key of `named_speeds`, or `speed@blocks` points between slashes.
        """
        named_speeds = named_speeds or {}
        if named_speeds:  # first, since a name may hold a comma, a plus or an x
            text = speed_names(named_speeds).sub(lambda found: f"{named_speeds[found[1]]:.9f}", text)
        nodes: list[tuple[Speed, ...]] = []
        for node in text.split(","):
            copied = re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d+\s*[xX×].*)", node)
            copies, body = (int(copied[1]), copied[2]) if copied else (1, node)
            groups = [_processes(group, named_speeds) for group in body.split("+")]
            if copies == 0:
                raise InputError(f"'{node.strip()}' has no nodes: {_EXAMPLE}.")
            if sum(map(len, nodes)) + copies * sum(count for count, _ in groups) > MAX_PROCESSES:
                raise LimitError(
                    f"The cluster has more than the {MAX_PROCESSES} processes that can be placed."
                )
            nodes += [tuple(speed for count, speed in groups for _ in range(count))] * copies
        return cls(tuple(nodes))

    @cached_property
    def speeds(self) -> list[Speed]:
        """By process. Processes are numbered node after node."""
        return [speed for node in self.nodes for speed in node]

    @cached_property
    def process_nodes(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.nodes)), [len(node) for node in self.nodes])

    @cached_property
    def speed_table(self) -> tuple[np.ndarray, np.ndarray]:
        """Areas in blocks, and each process's speed at each."""
        areas = np.unique([area for speed in self.speeds for area, _ in speed]).astype(float)
        return areas, np.array([np.interp(areas, *np.transpose(speed)) for speed in self.speeds])

    def balanced_shares(self, blocks: int) -> np.ndarray:
        """Each process's share of `blocks` blocks such that all finish together."""
        areas, speeds = self.speed_table
        if len(areas) == 1:
            return speeds[:, 0] / speeds.sum()
        areas = np.concatenate([[0], areas, [areas[-1] + blocks]])
        speeds = np.pad(speeds, ((0, 0), (1, 1)), mode="edge")
        slopes = np.diff(speeds) / np.diff(areas).clip(1e-300)
        processes = np.arange(len(speeds))
        low, high = 0.0, blocks / speeds.min(axis=1).sum()
        for _ in range(80):  # bisect on the common time; on a straight piece, area = time * speed(area)
            time = (low + high) / 2
            piece = ((areas / speeds <= time).sum(axis=1) - 1).clip(0, len(areas) - 2)
            slope = slopes[processes, piece]
            held = time * (speeds[processes, piece] - slope * areas[piece]) / (1 - time * slope)
            low, high = (time, high) if held.sum() < blocks else (low, time)
        return held / held.sum()


@dataclass(frozen=True)
class Kernel:
    """A matrix product by SUMMA, or a five-point stencil, on `blocks` x `blocks` blocks."""

    name: str
    blocks: int
    block_size: int = 64
    """Elements along a block's side."""
    element_bytes: int = 8
    gflops: float = 10.0
    """What a process of speed 1 sustains on this kernel."""
    broadcast: str = "direct"
    """SUMMA's pivots go from their owner to each receiver in turn, or round a ring."""
    steps: int = 1
    """Of the stencil."""
    halo: int = 1
    """The depth of the edge that the stencil exchanges, in elements."""

    def __post_init__(self) -> None:
        if self.name not in KERNELS or self.broadcast not in BROADCASTS:
            raise InputError("The kernel must be summa or stencil, and its broadcast direct or ring.")
        for name in ("blocks", "block_size", "element_bytes", "gflops", "steps", "halo"):
            if not 1e-9 < getattr(self, name) < 1e12:
                raise InputError(f"The kernel's {name.replace('_', ' ')} must be above zero and below 10^12.")
        if self.blocks > MAX_BLOCKS:
            raise LimitError(f"The grid can have at most {MAX_BLOCKS:,} blocks a side.")

    @property
    def block_seconds(self) -> float:
        """The whole run's computation on one block, at speed 1."""
        side = self.block_size
        flops = 2 * side**3 * self.blocks if self.name == "summa" else STENCIL_FLOPS * side**2 * self.steps
        return flops / (self.gflops * 1e9)

    @property
    def edge_bytes(self) -> float:
        """What a message carries for each block along an edge."""
        depth = self.block_size if self.name == "summa" else self.halo
        return float(self.block_size * depth * self.element_bytes)


def speed_names(names: Iterable[str]) -> re.Pattern[str]:
    """Finds any of these names where a description has a speed."""
    choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.compile(rf"(?<=[xX×])\s*({choices})(?=\s*([,+]|$))")


def _processes(text: str, named_speeds: Mapping[str, float]) -> tuple[int, Speed]:
    found = re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\S.*?)\s*", text)
    if not found or int(found[1]) == 0:
        raise InputError(f"'{text.strip()}' is not a node: {_EXAMPLE}.")
    return int(found[1]), _speed(found[2], named_speeds)


def _speed(text: str, named_speeds: Mapping[str, float]) -> Speed:
    if re.fullmatch(_NUMBER, text):
        points = [(0.0, float(text))]
    elif re.fullmatch(rf"{_NUMBER}@\d{{1,15}}(/{_NUMBER}@\d{{1,15}})*", text):
        points = sorted((float(p.split("@")[1]), float(p.split("@")[0])) for p in text.split("/"))
    else:
        platforms = f"one of {', '.join(named_speeds)}" if named_speeds else "a platform, given --app"
        raise InputError(
            f"'{text}' is not a speed: give a number, points like 2@100/1.5@900, or {platforms}."
        )
    areas, speeds = np.transpose(points)
    if not ((speeds >= 1e-9) & (speeds <= 1e9)).all():
        raise InputError(f"The speed '{text}' must be above zero, between 1e-9 and 1e9.")
    if (np.diff(areas) == 0).any() or (np.diff(areas / speeds) <= 0).any():
        raise InputError(f"With the speeds '{text}', more blocks would not take more time.")
    return tuple(points)
