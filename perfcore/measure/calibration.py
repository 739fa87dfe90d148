"""Calibrating this machine: the kernels' times and counts, its signature and its message times."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal

import numpy as np
import psutil

from perfcore.errors import PerfcoreError
from perfcore.measure import hardware_counters, host, simulator, suite
from perfcore.measure.files import FORMAT, Calibration, Communication, KernelBurst, significant
from perfcore.measure.hardware_counters import Counts
from perfcore.measure.kernel_counts import simulate_kernels
from perfcore.measure.message_times import measure_communication
from perfcore.measure.probing import measure_signature
from perfcore.measure.suite import Variant
from perfcore.measure.timing import Samples, sample
from perfcore.progress import Progress, part_of, silent

_BURSTS_A_ROUND = 5
_ROUNDS, _EXTRA_ROUNDS = 3, 2
_NOISY = 0.025
_MEMORY_A_CORE, _LEAST_MEMORY = 2**26, 2**30


def calibrate(
    *,
    quick: bool = False,
    platform: str | None = None,
    counts: Counts = "auto",
    mpi: bool = True,
    launcher: Sequence[str] | None = None,
    network: Literal["IB", "TCP"] = "IB",
    progress: Progress = silent,
) -> Calibration:
    """Measure this machine, which should be otherwise idle. `launcher` starts MPI ranks on two nodes."""
    cpus = host.usable_cores()
    if psutil.virtual_memory().available < (needed := max(_LEAST_MEMORY, _MEMORY_A_CORE * len(cpus))):
        raise PerfcoreError(f"Calibrating needs {needed / 2**30:.1f} GiB of free memory, which is not there.")
    events, source, notes = _choose_counts(counts)
    variants = suite.variants(quick, len(cpus))
    stages = _Stages(progress, check=1, mpi=0.5, kernels=8, signature=2, counts=6 * (source == "simulated"))

    shapes = list(dict.fromkeys(variant.shape for variant in variants))
    for number, shape in enumerate(shapes):
        stages["check"](number / len(shapes), "Compiling and checking the kernels")
        suite.verify(shape)

    communication = Communication()
    if mpi:
        stages["mpi"](0, "Timing messages")
        try:
            communication = measure_communication(len(cpus), launcher, network, quick)
        except PerfcoreError as error:
            if launcher:
                raise
            notes.append(f"Message times were not measured. {error}")

    rounds = time_kernels(variants, cpus, events, 1 if quick else _ROUNDS, stages["kernels"])
    signature = measure_signature(cpus, quick, stages["signature"])
    found = {variant: _median_counts(rounds[variant]) for variant in variants}
    if source == "simulated":
        try:
            found = simulate_kernels(variants, stages["counts"])
        except PerfcoreError as error:
            if counts == "simulated":
                raise
            source = None
            notes[0] = f"{hardware_counters.ABSENT}, so there are times alone. {error}"

    bursts = [_burst(variant, rounds[variant], found[variant], len(cpus)) for variant in variants]
    if (noisy := np.mean([burst.noise > 2 * _NOISY for burst in bursts])) > 0.2:
        notes.append(f"{noisy:.0%} of the kernels varied by over {2 * _NOISY:.0%}: was the machine busy?")
    if len(cpus) < host.machine_cores():
        notes.append(f"Only {len(cpus)} of the machine's {host.machine_cores()} cores could be used.")
    name = (platform or "").strip() or host.platform_name()
    return Calibration(FORMAT, suite.VERSION, name, quick, source, notes, signature, communication, bursts)


def time_kernels(
    variants: Sequence[Variant],
    cpus: Sequence[int],
    events: Mapping[str, tuple[int, int]],
    rounds: int,
    progress: Progress = silent,
) -> dict[Variant, list[Samples]]:
    """Whole rounds over the suite, so that a disturbance spoils one round of a kernel and not all.

    Each round makes its inputs afresh, on other pages. Kernels that are still noisy get more rounds.
    """
    taken: dict[Variant, list[Samples]] = {variant: [] for variant in variants}
    for number in range(rounds + _EXTRA_ROUNDS):
        due = [variant for variant in variants if number < rounds or noise(taken[variant]) > _NOISY]
        step = part_of(progress, number, rounds + _EXTRA_ROUNDS)
        for index, variant in enumerate(due):
            step(index / len(due), f"Timing {variant.shape.name}")
            inputs, team = (
                partial(variant.shape.inputs, variant.size),
                cpus if variant.all_cores else cpus[:1],
            )
            samples = sample(variant.shape.kernel, inputs, variant.items, _BURSTS_A_ROUND, team, events)
            taken[variant].append(samples)
            if not math.isclose(samples.checksum, taken[variant][0].checksum):
                raise PerfcoreError(f"The kernel {variant.name} gave two different results on this machine.")
    return taken


def noise(rounds: Sequence[Samples]) -> float:
    """The mean relative distance of the rounds from their median; of a lone round, that of its bursts."""
    seconds = np.array([taken.median for taken in rounds]) if len(rounds) > 1 else rounds[0].seconds
    return float(np.mean(np.abs(seconds / np.median(seconds) - 1)))


def _choose_counts(
    counts: Counts,
) -> tuple[dict[str, tuple[int, int]], Literal["hardware", "simulated"] | None, list[str]]:
    if counts == "none":
        return {}, None, []
    if counts == "simulated":
        simulator.require_valgrind()
        return {}, "simulated", []
    if names := hardware_counters.available():
        return {name: hardware_counters.EVENTS[name] for name in names}, "hardware", []
    if counts == "hardware":
        raise PerfcoreError(f"{hardware_counters.ABSENT}: use --counts simulated, or --counts none.")
    if simulator.has_valgrind():
        return {}, "simulated", [f"{hardware_counters.ABSENT}, so the counts are simulated by Valgrind."]
    advice = "That is enough for a target; for a reference, install Valgrind and calibrate again."
    return {}, None, [f"{hardware_counters.ABSENT}, so there are times alone. {advice}"]


def _median_counts(rounds: Sequence[Samples]) -> dict[str, float]:
    known = {
        name: [count for taken in rounds if math.isfinite(count := taken.counts.get(name, math.nan))]
        for name in rounds[0].counts
    }
    return {name: float(np.median(counts)) for name, counts in known.items() if counts}


def _burst(variant: Variant, rounds: Sequence[Samples], counts: dict[str, float], cores: int) -> KernelBurst:
    if counts:
        counts = counts | {host.BUSY_SHARE: host.busy_share(cores if variant.all_cores else 1)}
    return KernelBurst(
        variant.name,
        significant(float(np.median([taken.median for taken in rounds]))),
        significant(noise(rounds), 2),
        significant(rounds[0].checksum, 9),
        {name: significant(count) for name, count in counts.items()},
    )


class _Stages:
    """One progress bar over stages of unequal length."""

    def __init__(self, progress: Progress, **lengths: float) -> None:
        self._progress, self._lengths = progress, lengths

    def __getitem__(self, stage: str) -> Progress:
        lengths = list(self._lengths.values())
        before, own = sum(lengths[: list(self._lengths).index(stage)]), self._lengths[stage]
        return lambda share, activity: self._progress((before + share * own) / sum(lengths), activity)
