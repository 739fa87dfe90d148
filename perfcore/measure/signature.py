"""A machine's signature: the rates at which it moves data and computes. Units are bytes and seconds."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from perfcore.errors import InputError

Pattern = Literal["unit", "random"]
"""Unit stride is a triad, counted as STREAM does. Random is independent loads, at 8 bytes each."""

Positive = Annotated[float, msgspec.Meta(gt=0, le=sys.float_info.max)]
Count = Annotated[int, msgspec.Meta(gt=0, le=2**31)]

WORD_BYTES = 8
MAIN_MEMORY = float(2**30)
"""The working set given to a main-memory rate whose source states none."""


@dataclass(frozen=True)
class Curve:
    """Bandwidth against working set, with so many cores active."""

    pattern: Pattern
    cores: Count
    working_sets: tuple[Positive, ...]
    """Of one core, ascending."""
    bandwidths: tuple[Positive, ...]
    """Of all the active cores together."""

    def __post_init__(self) -> None:
        _check_points(self.working_sets, self.bandwidths)

    def at(self, working_set: float) -> float:
        return _interpolate(working_set, self.working_sets, self.bandwidths)


@dataclass(frozen=True)
class Latency:
    """The time of one dependent load against working set, on one core."""

    working_sets: tuple[Positive, ...]
    seconds: tuple[Positive, ...]

    def __post_init__(self) -> None:
        _check_points(self.working_sets, self.seconds)

    def at(self, working_set: float) -> float:
        return _interpolate(working_set, self.working_sets, self.seconds)


@dataclass(frozen=True)
class Signature:
    """Any part may be unknown: None, or empty."""

    cpu_model: str | None = None
    cores: Count | None = None
    clock_ghz: Positive | None = None
    caches: tuple[Positive, ...] = ()
    """The size of one data cache at each level, L1 first."""
    cache_sharing: tuple[Count, ...] = ()
    """How many cores share each of `caches`."""
    core_flops: Positive | None = None
    """Peak double-precision operations a second on one core."""
    peak_flops: Positive | None = None
    """The same on all cores."""
    integer_rate: Positive | None = None
    """Independent scalar integer operations a second on one core."""
    branch_miss_seconds: Positive | None = None
    curves: tuple[Curve, ...] = ()
    latency: Latency | None = None

    @property
    def memory_latency(self) -> float | None:
        return self.latency.seconds[-1] if self.latency else None

    def curve(self, pattern: Pattern = "unit", cores: int | None = None) -> Curve | None:
        """The curve measured nearest to so many cores; by default the one with the most."""
        curves = [curve for curve in self.curves if curve.pattern == pattern]
        if cores is None:
            return max(curves, key=lambda curve: curve.cores, default=None)
        return min(curves, key=lambda curve: abs(np.log(curve.cores / cores)), default=None)

    def bandwidth(self, working_set: float, pattern: Pattern = "unit", cores: int = 1) -> float | None:
        """What one core gets while `cores` are active, each on a working set of its own."""
        curves = sorted((c for c in self.curves if c.pattern == pattern), key=lambda curve: curve.cores)
        if not curves:
            return None
        each = [curve.at(working_set) / curve.cores for curve in curves]
        return _interpolate(cores, [curve.cores for curve in curves], each)

    def memory_bandwidth(self, pattern: Pattern = "unit", cores: int | None = None) -> float | None:
        """Of the active cores together, by default all, on the largest working set."""
        curve = self.curve(pattern, cores)
        return curve.bandwidths[-1] if curve else None

    def headlines(self) -> dict[str, float | None]:
        """The figures that people quote, in the units that they quote them in."""
        one = self.curve("unit", 1)
        figures = {
            "cores": (self.cores, 1),
            "clock_ghz": (self.clock_ghz, 1),
            "peak_gflops": (self.peak_flops, 1e-9),
            "memory_gb_per_second": (self.memory_bandwidth(), 1e-9),
            "one_core_gb_per_second": (one.bandwidths[-1] if one and one.cores == 1 else None, 1e-9),
            "memory_latency_ns": (self.memory_latency, 1e9),
        }
        return {name: value and value * unit for name, (value, unit) in figures.items()}

    def to_body(self) -> dict[str, Any]:
        """The body of a Facts of kind "signature"."""
        return msgspec.json.decode(msgspec.json.encode(self, enc_hook=_python_number))

    @classmethod
    def from_body(cls, body: Any, source: str = "The signature") -> "Signature":
        try:
            return msgspec.convert(body, cls)
        except msgspec.ValidationError as error:
            raise InputError(f"{source} holds an impossible machine figure: {error}.") from error

    def checked(self, source: str) -> "Signature":
        """Itself, if every figure is positive and finite."""
        return self.from_body(msgspec.to_builtins(self, enc_hook=_python_number), source)

    @classmethod
    def from_data_sheet(
        cls,
        *,
        cores: int,
        clock_ghz: float,
        memory_bandwidth: float,
        flops_per_cycle: float = 16,
        caches: Sequence[float] = (32 * 2**10, 2**20, 32 * 2**20),
        memory_latency: float = 100e-9,
        cpu_model: str | None = None,
    ) -> "Signature":
        """A machine that nobody has measured; the last cache is shared by all cores.

        Cache rates follow from the clock by rules of thumb. `memory_bandwidth` is what all cores
        sustain together, which is about 80% of a data sheet's pin rate.
        """
        given = (cores, clock_ghz, memory_bandwidth, flops_per_cycle, memory_latency, *caches)
        if not all(0 < figure < np.inf for figure in given):
            raise InputError("A machine's figures must all be above zero.")
        if not 1 <= len(caches) <= 3 or list(caches) != sorted(set(caches)):
            raise InputError("A machine needs one to three cache sizes, each larger than the one before.")
        hertz = clock_ghz * 1e9
        sharing = (*[1] * (len(caches) - 1), cores if len(caches) > 1 else 1)
        delays = [cycles / hertz for cycles in _LATENCY_CYCLES[: len(caches)]] + [memory_latency]
        curves = []
        for active in sorted({1, cores}):
            shares = [size / min(active, shared) for size, shared in zip(caches, sharing, strict=True)]
            # Little's law: a core keeps only so many lines in flight.
            from_memory = min(memory_bandwidth / active, _STREAMED_LINES * 64 / memory_latency)
            unit = [rate * hertz for rate in _BYTES_PER_CYCLE[: len(caches)]] + [from_memory]
            random = [WORD_BYTES * min(hertz, _RANDOM_LINES / delay) for delay in delays]
            random[-1] = min(random[-1], from_memory * WORD_BYTES / 64)
            curves.append(Curve("unit", active, *_plateaus(shares, [rate * active for rate in unit])))
            curves.append(Curve("random", active, *_plateaus(shares, [rate * active for rate in random])))
        return cls(
            cpu_model=cpu_model,
            cores=cores,
            clock_ghz=clock_ghz,
            caches=tuple(caches),
            cache_sharing=sharing,
            core_flops=hertz * flops_per_cycle,
            peak_flops=hertz * flops_per_cycle * cores,
            curves=tuple(curves),
            latency=Latency(*_plateaus(caches, delays)),
        )


# Typical of recent server cores, for L1, L2 and L3.
_BYTES_PER_CYCLE = (48, 24, 12)
_LATENCY_CYCLES = (4, 14, 50)
_STREAMED_LINES, _RANDOM_LINES = 24, 10


def merge(signatures: Iterable[Signature]) -> Signature | None:
    """One signature from several, oldest first. The newest known figure wins.

    Among curves of one pattern and core count the fuller one wins, so that a lone STREAM figure does
    not displace a whole sweep.
    """
    known: dict[str, Any] = {}
    curves: dict[tuple[str, int], Curve] = {}
    for signature in signatures:
        known |= {f.name: value for f in fields(signature) if (value := getattr(signature, f.name))}
        for curve in signature.curves:
            older = curves.get((curve.pattern, curve.cores))
            if older is None or len(curve.working_sets) > 1 or len(older.working_sets) == 1:
                curves[curve.pattern, curve.cores] = curve
    if not known:
        return None
    known["curves"] = tuple(curves[key] for key in sorted(curves))
    return Signature(**known)


def _plateaus(caches: Sequence[float], values: Sequence[float]) -> tuple[tuple[float, ...], ...]:
    """A curve that is flat within each level. A cache no larger than the one before adds nothing."""
    points = [(caches[0] / 4, values[0])]
    for size, inside, outside in zip(caches, values, values[1:], strict=False):
        if size * 0.75 > points[-1][0]:
            points += [(size * 0.75, inside), (size * 1.5, outside)]
        else:
            points[-1] = (points[-1][0], outside)
    points.append((max(MAIN_MEMORY, 2 * points[-1][0]), values[-1]))
    return tuple(zip(*points, strict=True))


def _interpolate(x: float, xs: Sequence[float], ys: Sequence[float]) -> float:
    """Straight lines on log-log axes, flat beyond the ends."""
    return float(np.exp(np.interp(np.log(max(x, 1)), np.log(xs), np.log(ys))))


def _check_points(working_sets: Sequence[float], values: Sequence[float]) -> None:
    if not len(working_sets) or len(working_sets) != len(values) or np.any(np.diff(working_sets) <= 0):
        raise ValueError("a curve needs one value for each working set, in ascending order")


def _python_number(value: np.generic) -> Any:
    return value.item()
