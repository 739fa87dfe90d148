"""Joining a native run's times with counts, function by function.

Regions are named after functions, so they pair across platforms, and their counts have the kernels' names.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from perfcore.errors import PerfcoreError
from perfcore.measure import instruction_mix
from perfcore.measure.sampling import SECONDS, UNNAMED, Place, Thread, place
from perfcore.readers import cachegrind
from perfcore.readers.profiles import Burst
from perfcore.runs import Chunk

Amounts = Mapping[Place, Mapping[str, float]]
SMALL_FUNCTIONS = "small functions"
_LEAST_SHARE = 0.02
_BUSY_THREAD = 0.1
"""Of the time of its rank's busiest thread."""
# Instructions a second, beyond which the simulated run cannot have been the native one.
_SLOWEST, _FASTEST = 2e7, 4e10


@dataclass(frozen=True)
class Simulation:
    """A run's counts under Valgrind, summed over its ranks."""

    counts: dict[Place, dict[str, float]]
    stopped: bool


def read_simulation(folder: Path, stopped: bool) -> Simulation:
    counts: dict[Place, Counter[str]] = defaultdict(Counter)
    code = {}
    for file in folder.glob("counts.*"):
        if not file.stat().st_size:  # a process that was killed, or that replaced itself
            continue
        profile = cachegrind.parse(file)
        for (library, name), function in profile.functions.items():
            if (where := place(library, name)) is None:
                continue
            counts[where].update(dict(zip(profile.events, function.counts, strict=True)))
            if library not in code:
                code[library] = instruction_mix.code_in_file(Path(library))
            if code_at := code[library]:
                mix = instruction_mix.mix(function.executed, code_at)
                counts[where].update(dict(zip(instruction_mix.KINDS, mix.tolist(), strict=True)))
    return Simulation({where: dict(found) for where, found in counts.items()}, stopped)


def totals(threads: Iterable[Thread]) -> dict[Place, Counter[str]]:
    summed: dict[Place, Counter[str]] = defaultdict(Counter)
    for thread in threads:
        for where, amounts in thread.amounts.items():
            summed[where].update(amounts)
    return summed


def lanes(threads: Sequence[Thread]) -> list[Thread]:
    """Each rank's busy threads, with those that ran one after another joined, as the steps of a script do."""
    packed: list[Thread] = []
    for rank in sorted({thread.rank for thread in threads}):
        own = sorted((thread for thread in threads if thread.rank == rank), key=lambda thread: thread.first)
        least = _BUSY_THREAD * max(thread.seconds for thread in own)
        rows: list[list[Thread]] = [[]]
        for thread in (thread for thread in own if thread.seconds >= least):
            if (row := next((row for row in rows if not row or row[-1].last <= thread.first), None)) is None:
                rows.append(row := [])
            row.append(thread)
        rows[0] += [thread for thread in own if thread.seconds < least]
        packed += [Thread(rank, own[0].first, max(t.last for t in own), totals(row)) for row in rows]
    return packed


def region_rates(
    native: Amounts, simulation: Simulation | None, same_work: bool
) -> tuple[dict[Place, str], dict[str, dict[str, float]]]:
    """The region of each sampled place, and each region's counts a second of native time.

    A function with too few samples to time joins the rest of its library, and a small library joins the
    other small ones. So do functions that only one of the tools has a name for.
    """
    least = _LEAST_SHARE * sum(amounts.get(SECONDS, 0) for amounts in native.values())
    counted = simulation.counts if simulation else native
    regions = {
        where: f"{where[1]} ({where[0]})"
        for where, amounts in native.items()
        if amounts.get(SECONDS, 0) >= least and where[1] != UNNAMED and (where in counted or not same_work)
    }
    rest: Counter[str] = Counter()
    for where, amounts in native.items():
        rest.update({where[0]: 0 if where in regions else amounts.get(SECONDS, 0)})
    for where in (*native, *counted):
        regions.setdefault(where, f"{UNNAMED} ({where[0]})" if rest[where[0]] >= least else SMALL_FUNCTIONS)
    times, counts = by_region(native, regions), by_region(counted, regions)
    rates = {}
    for region, amounts in counts.items():
        seconds = (
            times[region][SECONDS] if same_work or not simulation else cachegrind.estimated_seconds(amounts)
        )
        if seconds > 0:
            rates[region] = {name: count / seconds for name, count in amounts.items() if name != SECONDS}
    if simulation and same_work:
        _check_same_work(sum(c["Ir"] for c in counts.values()), sum(t[SECONDS] for t in times.values()))
    return regions, rates


def by_region(amounts: Amounts, regions: Mapping[Place, str]) -> dict[str, Counter[str]]:
    summed: dict[str, Counter[str]] = defaultdict(Counter)
    for where, found in amounts.items():
        summed[regions[where]].update(found)
    return summed


def region_bursts(
    threads: Sequence[Thread], regions: Mapping[Place, str], rates: Mapping[str, Mapping[str, float]]
) -> list[Burst]:
    return [
        Burst(region, seconds, {name: rate * seconds for name, rate in rates.get(region, {}).items()}, index)
        for index, thread in enumerate(threads)
        for region, amounts in sorted(by_region(thread.amounts, regions).items())
        if (seconds := amounts[SECONDS])
    ]


def mean_rates(bursts: Iterable[Burst]) -> dict[str, float]:
    """Counts a second over the bursts that have them."""
    counts: Counter[str] = Counter()
    seconds = 0.0
    for burst in bursts:
        counts.update(burst.counters)
        seconds += burst.seconds * bool(burst.counters)
    return {name: count / seconds for name, count in counts.items()}


def with_counts(
    chunks: Iterable[Chunk], rates: Mapping[str, float], constants: Mapping[str, float]
) -> Iterator[Chunk]:
    """A trace's chunks, each burst counted at the run's mean rates."""
    for chunk in chunks:
        if chunk.table == "bursts":
            seconds = chunk.columns["seconds"]
            columns = [seconds * rate for rate in rates.values()]
            columns += [np.full(len(seconds), value) for value in constants.values()]
            chunk = replace(chunk, counters=np.column_stack(columns))
        yield chunk


def _check_same_work(instructions: float, seconds: float) -> None:
    if seconds > 0.05 and not _SLOWEST < instructions / seconds < _FASTEST:
        raise PerfcoreError(
            "The program did other work under Valgrind than natively: it must do the same when run twice, "
            "so give it its input as a file and not through a pipe."
        )
