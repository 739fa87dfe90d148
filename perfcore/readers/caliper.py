"""Caliper profiles (.cali): each region's own time, without that of the regions inside it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from caliperreader.metadatadb import MetadataDB

from perfcore import limits
from perfcore.errors import InputError, TruncatedError
from perfcore.progress import Progress
from perfcore.readers.numbers import SECONDS_IN
from perfcore.readers.profiles import Burst, app_name, read_log, with_bursts
from perfcore.runs import ReadOptions, Run

OUTSIDE = "(outside regions)"
_TEXT = r"((?:[^\\,]++|\\.)*+)"
_NODE = re.compile(rf"__rec=node,id=(\d+),attr=(\d+)(?:,data={_TEXT})?(?:,parent=(\d+))?")
_RECORD = re.compile(rf"__rec=(ctx|globals)(?:,ref=([\d=]*))?(?:,attr=([\d=]+),data={_TEXT})?")
_VALUE = re.compile(r"=((?:[^\\=]++|\\.)*+)")
_DURATION = re.compile(r"time(\.inclusive)?\.duration(\.ns)?")
_CALLS = ("rc.count", "region.count")
_NOT_A_COUNTER = re.compile(r"time\b.*|.*\.(slot|duration|starttime|endtime)|[sr]?count|mpi\.rank|loop\..*")
_THREAD_KEYS = ("mpi.rank", "omp.thread.id", "pthread.id")

_Place = tuple[tuple[str, ...], tuple[str, ...]]
"""A thread's identifiers, and a region's path."""


@dataclass(frozen=True)
class _Metric:
    """An attribute such as avg#inclusive#sum#time.duration: what was measured, and how it was combined."""

    key: str

    @property
    def name(self) -> str:
        return self.key.rpartition("#")[2]

    @property
    def is_inclusive(self) -> bool:
        return "inclusive" in self.key or "iscale#" in self.key

    @property
    def adds_up(self) -> bool:
        return not self.key.startswith(("any#", "min#", "max#")) and "topdown" not in self.key

    @property
    def preference(self) -> tuple[int, bool]:
        """Across ranks, only the means are a consistent set. Exclusive values lose no digits."""
        first = self.key.partition("#")[0]
        return {"avg": 0, "max": 2, "min": 3}.get(first, 1), self.is_inclusive


def read(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
    progress(0.0, f"Reading {path.name}")
    profile = _Profile(path, options.partial)
    # Spot keeps a time series of the main loop beside the profile, which already holds that time.
    records = [
        record for record in profile.records if record.get("spot.channel", "regionprofile") == "regionprofile"
    ]
    metrics = _metrics(profile, records)
    time, scale = _time_metric(path, profile, metrics)
    calls = next((metric for metric in metrics if metric.name in _CALLS), None)
    counters = [m for m in metrics if m not in (time, calls) and not _NOT_A_COUNTER.fullmatch(m.name)]
    values = _exclusive(path, records, time, [time, *counters, *filter(None, [calls])])

    threads = {
        ids: index for index, ids in enumerate(sorted({ids for ids, _ in values}, key=_in_number_order))
    }
    limits.check(len(threads), limits.MAX_THREADS, path, "threads")
    run = _labelled_run(path, profile.globals, list(threads))
    in_mpi = {tuple(record.get("path", ())) for record in records if "mpi.function" in record}
    bursts, totals, names = [], [0.0] * len(threads), {metric.key: metric.name for metric in counters}
    for (ids, regions), found in values.items():
        seconds = found[time.key] * scale
        totals[threads[ids]] += seconds
        if regions not in in_mpi:
            measured = {name: found[key] for key, name in names.items() if key in found}
            count = found.get(calls.key, 1.0) if calls else 1.0
            bursts.append(Burst("/".join(regions) or OUTSIDE, seconds, measured, threads[ids], count))
    with_bursts(run, sorted(bursts, key=lambda burst: burst.thread), path)
    outside = sum(burst.seconds for burst in bursts if burst.region == OUTSIDE)
    if not sum(totals) >= outside or not max(totals) < 1e9:
        raise InputError(f"{path.name} is damaged: it holds a time that cannot be true.")
    run.wall_seconds, run.quality.covered_share = max(totals), 1 - outside / max(sum(totals), 1e-300)
    if in_mpi:
        run.quality.notes.append("Time in MPI calls counts towards the wall time, but not as computation.")
    if time.key.startswith(("avg#", "max#")) and (run.threads or 1) > 1:
        run.quality.notes.append(f"The file combines its {run.threads} ranks; the times are those of one.")
    yield run


class _Profile:
    """A file's records, on caliper-reader's tree of metadata.

    The library's own line splitter goes a character at a time, and loops for ever on some damaged trees.
    """

    def __init__(self, path: Path, partial: bool) -> None:
        self.tree = MetadataDB()
        self.records: list[dict[str, Any]] = []
        self.globals: dict[str, Any] = {}
        self._depths = dict.fromkeys(self.tree.nodes, 0)
        self._value_names: dict[str, list[str]] = {}
        lines = read_log(path).split("\n")
        if not any(line.startswith("__rec=globals") for line in lines):
            if not partial:
                raise TruncatedError(
                    f"{path.name} is cut short at line {len(lines)}; import it as partial (--partial)."
                )
            lines.pop()
        for number, line in enumerate(map(str.strip, lines), start=1):
            try:
                if node := _NODE.fullmatch(line):
                    limits.check(
                        self._add_node(*node.groups()), limits.MAX_NESTING, path, "levels of nesting"
                    )
                elif record := _RECORD.fullmatch(line):
                    self._add_record(*record.groups(""))
                elif line:
                    raise ValueError(line)
            except (LookupError, ValueError, AttributeError, TypeError):
                raise InputError(f"{path.name} is damaged at line {number}.") from None

    def _add_node(self, number: str, attribute: str, data: str | None, parent: str | None) -> int:
        """Returns the node's depth."""
        if parent and int(parent) == int(number):
            raise ValueError(number)
        self._depths[int(number)] = depth = self._depths[int(parent)] + 1 if parent else 0
        self.tree.import_node(int(number), int(attribute), _unescaped(data or ""), int(parent or -1))
        return depth

    def _add_record(self, kind: str, nodes: str, attributes: str, data: str) -> None:
        record: dict[str, Any] = {}
        for node in filter(None, nodes.split("=")):
            record |= self.tree.nodes[int(node)].expand()
        if attributes:
            if attributes not in self._value_names:
                found = [self.tree.attributes_by_id[int(number)] for number in attributes.split("=")]
                self._value_names[attributes] = ["" if one.is_hidden() else one.name() for one in found]
            values = map(_unescaped, _VALUE.findall(f"={data}")) if "\\" in data else data.split("=")
            record.update(zip(self._value_names[attributes], values, strict=True))
        if kind == "ctx":
            self.records.append(record)
        else:
            self.globals = record


def _unescaped(text: str) -> str:
    return (
        re.sub(r"\\(.)", lambda found: " " if found[1] == "n" else found[1], text) if "\\" in text else text
    )


def _metrics(profile: _Profile, records: Iterable[dict[str, Any]]) -> list[_Metric]:
    """The best form of each thing measured."""
    best: dict[str, _Metric] = {}
    for key in dict.fromkeys(key for record in records for key in record):
        is_measured = "#" in key or key.startswith(("papi.", "topdown.", "time")) or key in _CALLS
        if is_measured and key in profile.tree.attributes and profile.tree.attributes[key].is_value():
            metric = _Metric(key)
            best[metric.name] = min(best.get(metric.name, metric), metric, key=lambda m: m.preference)
    return list(best.values())


def _time_metric(path: Path, profile: _Profile, metrics: list[_Metric]) -> tuple[_Metric, float]:
    """The metric that holds the time, and its unit in seconds."""

    def unit(metric: _Metric) -> float | None:
        attribute = profile.tree.attributes[metric.key]
        return SECONDS_IN.get(attribute.get("attribute.unit") or attribute.get("time.unit"))

    timers = [metric for metric in metrics if _DURATION.fullmatch(metric.name)]
    # A sampling profile has no timer, but scales its sample counts to seconds.
    timers = timers or [
        metric for metric in metrics if metric.name in ("count", "scount", "time") and unit(metric)
    ]
    if not timers:
        raise InputError(
            f"{path.name} holds no times; record it with Caliper's timer, as in CALI_CONFIG=spot."
        )
    time = min(timers, key=lambda metric: metric.preference)
    if scale := unit(time):
        return time, scale
    if "scale#" in time.key:
        return time, 1.0
    if time.name.endswith(".ns"):
        return time, 1e-9
    version = re.findall(r"\d{1,4}", str(profile.globals.get("cali.caliper.version", "")))
    return time, 1.0 if [int(part) for part in version[:2]] >= [2, 4] else 1e-6


def _exclusive(
    path: Path, records: list[dict[str, Any]], time: _Metric, metrics: list[_Metric]
) -> dict[_Place, dict[str, float]]:
    """Each place's values by key, summed over its records, less those of the regions directly inside it."""
    values: dict[_Place, dict[str, float]] = defaultdict(dict)
    adds_up = {metric.key: metric.adds_up or metric is time for metric in metrics}
    for record in records:
        if time.key in record:
            found = values[
                tuple(str(record.get(key, "")) for key in _THREAD_KEYS), tuple(record.get("path", ()))
            ]
            try:
                for key in adds_up.keys() & record.keys():
                    found[key] = float(record[key]) + (found.get(key, 0.0) if adds_up[key] else 0.0)
            except (ValueError, TypeError):
                raise InputError(f"{path.name} is damaged: a value of {key} is not a number.") from None
    for key in (metric.key for metric in metrics if metric.is_inclusive and adds_up[metric.key]):
        inside: dict[_Place, float] = defaultdict(float)
        for (ids, regions), found in values.items():
            outer = ((ids, regions[:depth]) for depth in range(len(regions) - 1, 0, -1))
            if parent := next((place for place in outer if place in values), None):
                inside[parent] += found.get(key, 0.0)
        for place, amount in inside.items():
            if key in values[place]:
                values[place][key] = max(values[place][key] - amount, 0.0)
    return values


def _in_number_order(ids: tuple[str, ...]) -> list[tuple[int, str]]:
    return [(len(text), text) for text in ids]


def _labelled_run(path: Path, about: dict[str, Any], threads: list[tuple[str, ...]]) -> Run:
    """Caliper names files by date and process, so the labels come from the metadata where it has any."""
    program, *arguments = str(about.get("cmdline", "")).strip("[]").split(",")
    program = PurePosixPath(str(about.get("executable") or about.get("executablepath") or program)).name
    # One command can write a file for each variant of its kernels.
    variant = [
        str(about[key]) for key in ("variant", "tuning") if key in about and about[key] not in arguments
    ]
    ranks = {rank: index for index, rank in enumerate(dict.fromkeys(ids[0] for ids in threads))}
    size = str(about.get("mpi.world.size") or about.get("jobsize") or "")
    world = int(size) if re.fullmatch("[0-9]{1,12}", size) else 1
    limits.check(world, limits.MAX_THREADS, path, "ranks")
    return Run(
        format="caliper",
        kind="regions",
        app=program or app_name(path),
        platform=str(about.get("cluster", "")),
        input=" ".join([*arguments, *variant]),
        threads=max(world, len(threads)),
        thread_ranks=[ranks[ids[0]] for ids in threads],
        details={
            key: about[key] for key in ("compiler", "launchdate", "cali.caliper.version") if key in about
        },
    )
