"""Extra-P's text format: regions' times at several points, each a rank count and other parameters."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from perfcore import limits
from perfcore.errors import InputError
from perfcore.progress import Progress
from perfcore.readers.profiles import Burst, app_name, read_log, with_bursts
from perfcore.runs import WHOLE_RUN, ReadOptions, Run
from perfcore.text import listed

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_COUNT = re.compile(
    r"(?i)(n|num|mpi|omp)?_?(p|procs?|process(es|ors)|ranks?|tasks|threads?|cores|cpus|nodes|gpus)"
)
_TIME = re.compile(
    r"(?i)(run|wall|exec(ution)?|total|elapsed)?[ _-]?(time|seconds|duration)\W*(s|ms|us|ns)?\W*|"
)
_UNITS = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_TOP = re.compile(r"(?i)<?(main|total|program|root|all)>?(\(.*\))?")
_ROUNDING = 0.98


@dataclass
class _Experiment:
    parameters: list[str] = field(default_factory=list)
    points: list[list[float]] = field(default_factory=list)
    data: dict[str, dict[str, list[list[float]]]] = field(default_factory=lambda: defaultdict(dict))
    """By metric, region, point and repeat."""
    indents: dict[str, int] = field(default_factory=dict)


def read(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
    """One run for each point and repeat. The rank count is its threads; other parameters name its input."""
    experiment = _parse(path)
    metric, unit = _time_metric(experiment, path)
    times = experiment.data[metric]
    count = _count_parameter(experiment, path, options)
    children, notes = _nesting(experiment, times)
    for index, point in enumerate(experiment.points):
        progress(index / len(experiment.points), f"Reading {path.name}")
        for repeat in range(min(len(rows[index]) for rows in times.values())):
            run = Run("extrap", "regions", app_name(path), "", repeat=str(repeat + 1))
            run.threads = None if count is None else int(point[count])
            others = zip(experiment.parameters, point, strict=True)
            run.input = " ".join(
                f"{name}={value:.15g}" for at, (name, value) in enumerate(others) if at != count
            )
            run.quality.notes += notes
            bursts = []
            for region, inner in children.items():
                own = {
                    name: _own_value(by_region, region, inner, index, repeat)
                    for name, by_region in experiment.data.items()
                    if all(part in by_region for part in (region, *inner))
                }
                bursts.append(Burst(region, own.pop(metric) * unit, own, calls=own.pop("visits", 1.0)))
            yield with_bursts(run, bursts, path)


def _own_value(
    by_region: dict[str, list[list[float]]], region: str, inner: list[str], point: int, repeat: int
) -> float:
    whole, *parts = (
        by_region[name][point][repeat % len(by_region[name][point])] for name in (region, *inner)
    )
    return max(whole - sum(parts), 0.0) if parts else whole


def _parse(path: Path) -> _Experiment:
    experiment, metric, region = _Experiment(), "", WHOLE_RUN
    for number, line in enumerate(read_log(path).splitlines(), 1):
        place = f"{path.name}, line {number}"
        word, *_ = line.split(None, 1) or [""]
        rest = line.lstrip().removeprefix(word).rstrip()
        if word == "PARAMETER" and not experiment.points:
            experiment.parameters += rest.split()
        elif word == "POINTS" and experiment.parameters and not experiment.data:
            values, width = _numbers(re.sub(r"[()]", " ", rest), place), len(experiment.parameters)
            if len(values) % width:
                raise InputError(f"{place}: each point needs {width} coordinates, one for each parameter.")
            experiment.points += [values[start : start + width] for start in range(0, len(values), width)]
        elif word == "METRIC":
            metric = rest.strip()
        elif word == "REGION" and rest:
            region = re.sub(r"\s*->\s*", "->", rest.strip())
            experiment.indents.setdefault(region, len(rest) - len(rest.lstrip()))
        elif word == "DATA" and experiment.points:
            experiment.data[metric].setdefault(region, []).append(_numbers(rest, place))
        elif word and not word.startswith("#"):
            raise InputError(f"{place}: expected PARAMETER, POINTS, then METRIC, REGION and DATA lines.")
    limits.check(len(experiment.points), limits.MAX_TABLE_RUNS, path, "points")
    if not experiment.data:
        raise InputError(f"{path.name} has no DATA lines.")
    found = [(name, len(rows)) for by_region in experiment.data.values() for name, rows in by_region.items()]
    found += [(name, 0) for name in experiment.indents.keys() - {name for name, _ in found}]
    for name, lines in found:
        if lines != len(experiment.points):
            raise InputError(
                f"{path.name} has {len(experiment.points)} points, but {lines} DATA lines for {name!r}."
            )
    return experiment


def _numbers(text: str, place: str) -> list[float]:
    words = text.split()
    if not words or not all(_NUMBER.fullmatch(word) and np.isfinite(float(word)) for word in words):
        raise InputError(f"{place}: expected numbers with a decimal point, separated by spaces.")
    return [float(word) for word in words]


def _time_metric(experiment: _Experiment, path: Path) -> tuple[str, float]:
    """Its name, and its unit in seconds."""
    for name in experiment.data:
        if found := _TIME.fullmatch(name):
            return name, _UNITS.get((found[4] or "").lower(), 1.0)
    raise InputError(f"{path.name} has no METRIC named time; it has {listed(map(repr, experiment.data))}.")


def _count_parameter(experiment: _Experiment, path: Path, options: ReadOptions) -> int | None:
    """The parameter that counts ranks or threads: the one chosen, one so named, or a lone `x`."""
    names = experiment.parameters
    if (chosen := options.columns.get("threads")) and chosen not in names:
        raise InputError(f"{path.name} has no parameter {chosen!r}; it has {listed(map(repr, names))}.")
    fitting = [chosen] if chosen else ["x"] if names == ["x"] else list(filter(_COUNT.fullmatch, names))
    if not fitting:
        return None
    index = names.index(fitting[0])
    if not all(
        point[index].is_integer() and 1 <= point[index] <= limits.MAX_THREADS for point in experiment.points
    ):
        if fitting == ["x"] and not chosen:
            return None
        raise InputError(f"{path.name}: {fitting[0]!r} should count ranks, from 1 to {limits.MAX_THREADS:,}.")
    return index


def _nesting(
    experiment: _Experiment, times: dict[str, list[list[float]]]
) -> tuple[dict[str, list[str]], list[str]]:
    """The regions to keep, each with those whose time it includes, so that no time counts twice."""
    means = {region: np.array([np.mean(row) for row in rows]) for region, rows in times.items()}

    def holds(parent: str, parts: list[str]) -> bool:
        return bool((means[parent] >= _ROUNDING * sum(means[part] for part in parts)).all())

    children: dict[str, list[str]] = {region: [] for region in times}
    if any("->" in region for region in times):
        for region in times:
            parent = region
            while (parent := parent.rpartition("->")[0]) and parent not in times:
                pass
            children.get(parent, []).append(region)
        if any(children.values()) and all(holds(region, inner) for region, inner in children.items()):
            return children, ["Every caller outlasts its callees, so its time was taken to include theirs."]
        return {region: [] for region in times}, []

    outermost: list[str] = []
    open_regions: list[str] = []
    for region in times:
        while open_regions and experiment.indents.get(open_regions[-1], 0) >= experiment.indents.get(
            region, 0
        ):
            open_regions.pop()
        # Names may be aligned rather than nested: a region cannot outlast one that holds it.
        inside = open_regions and holds(open_regions[-1], [region])
        (children[open_regions[-1]] if inside else outermost).append(region)
        open_regions.append(region)
    for top in filter(_TOP.fullmatch, list(outermost)):
        if top in outermost and all(holds(top, [region]) for region in outermost):
            children[top] += [region for region in outermost if region != top]
            outermost = [top]

    kept, notes = {}, []
    for region in outermost:  # grows as regions are opened
        if not holds(region, children[region]):
            notes.append(f"The regions inside {region!r} overlap, so it was kept whole.")
            children[region] = []
        kept[region] = children[region]
        outermost += children[region]
    return kept, notes
