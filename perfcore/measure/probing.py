"""Measuring this machine's signature."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from perfcore.measure import host
from perfcore.measure.kernels import branchy, indirect, probes, regular
from perfcore.measure.kernels.inputs import ROW, Inputs, power_of_two, uniform
from perfcore.measure.signature import WORD_BYTES, Curve, Latency, Pattern, Signature
from perfcore.measure.timing import sample
from perfcore.progress import Progress, silent

_SMALLEST, _LEAST_MEMORY, _LEAST_MEMORY_A_CORE = 2**13, 2**28, 2**25
_TRIAD_BYTES, _LONGEST_ROW = 3 * WORD_BYTES, 2**13
_FLOP_ELEMENTS = 1024
_BRANCH_SIZE = 2**22


def measure_signature(cpus: Sequence[int], quick: bool = False, progress: Progress = silent) -> Signature:
    rounds, one = 1 if quick else 2, cpus[:1]
    caches = host.caches()
    memory = max([_LEAST_MEMORY, *(2 * power_of_two(3 * size) for size, _ in caches)])
    teams = [one, cpus] if len(cpus) > 1 else [one]

    def rate(kernel: Any, inputs: Callable[[], Inputs], team: Sequence[int] = one) -> float:
        """Items a second on the whole team. Interference only slows a round, so the best one counts."""
        return len(team) * max(
            (samples := sample(kernel, inputs, None, 7, team)).items / samples.median for _ in range(rounds)
        )

    def sizes(team: Sequence[int]) -> list[int]:
        largest = max(power_of_two(2 * memory / len(team) - 1), _LEAST_MEMORY_A_CORE)
        powers = range(largest.bit_length() - 1, _SMALLEST.bit_length() - 2, -2 if quick else -1)
        return [2**power for power in reversed(powers)]

    def bandwidth(pattern: Pattern, size: int, team: Sequence[int]) -> float:
        if pattern == "random":
            return ROW * WORD_BYTES * rate(probes.random_loads, lambda: (uniform(size // 8, 1),), team)
        width = min(size // _TRIAD_BYTES // 32 * 32, _LONGEST_ROW)
        return width * _TRIAD_BYTES * rate(regular.triad, partial(regular.rows, size, 3, width=width), team)

    sweeps: list[tuple[Pattern, Sequence[int]]] = [(p, team) for team in teams for p in _PATTERNS]
    curves = []
    for number, (pattern, team) in enumerate(sweeps):
        progress(number / (len(sweeps) + 1), "Measuring bandwidth")
        rates = tuple(bandwidth(pattern, size, team) for size in sizes(team))
        curves.append(Curve(pattern, len(team), tuple(sizes(team)), rates))
    progress(len(sweeps) / (len(sweeps) + 1), "Measuring latency and peak rates")
    delays = tuple(1 / rate(indirect.chase, partial(indirect.chain_inputs, size)) for size in sizes(one))
    flops = [
        probes.MULTIPLY_ADD_FLOPS * _FLOP_ELEMENTS * rate(probes.multiply_adds, _flop_inputs, team)
        for team in teams
    ]
    never, half = (
        1 / ROW / rate(branchy.select, partial(branchy.filter_inputs, _BRANCH_SIZE, taken))
        for taken in (0, 0.5)
    )
    return Signature(
        cpu_model=host.cpu_model(),
        cores=len(cpus),
        clock_ghz=probes.CHAIN_CYCLES * rate(probes.dependent_chain, _operands) / 1e9,
        caches=tuple(size for size, _ in caches),
        cache_sharing=tuple(shared for _, shared in caches),
        core_flops=flops[0],
        peak_flops=flops[-1],
        integer_rate=probes.INTEGER_OPERATIONS * rate(probes.independent_chains, _operands),
        branch_miss_seconds=2 * (half - never) if half > never else None,
        curves=tuple(curves),
        latency=Latency(tuple(sizes(one)), delays),
    )


_PATTERNS: tuple[Pattern, ...] = ("unit", "random")


def _flop_inputs() -> Inputs:
    return uniform(_FLOP_ELEMENTS, 1, 0.5), uniform(_FLOP_ELEMENTS, 2)


def _operands() -> Inputs:
    return 12345, 67891
