"""The output of likwid-perfctr and likwid-mpirun, as text or CSV, with or without marked regions."""

import math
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

_HEADING = re.compile(r"(?:TABLE,)?(?:Region (.{1,300}?), ?)?Group:? (\d{1,4})(?:$|:| Raw,)")
_REGION = re.compile(r"Region: (.+)")
_CPU_NAME = re.compile(r"CPU name:[\s,]*([^,]+)")
_TITLES = ("Event", "Metric", "Region Info")
_RUNTIMES = ("RDTSC Runtime [s]", "Runtime (RDTSC) [s]")
_CALLS = ("call count", "Region calls")
_OF_A_CORE = re.compile(r"(PMC|FIXC|TMA|MPERF|APERF)\d*(:.*)?|")


@dataclass
class _Group:
    """One group of events in one region. Each array has a value for each hardware thread."""

    region: str
    number: str
    cpu_name: str
    threads: list[str] = field(default_factory=list)
    seconds: np.ndarray | None = None
    calls: np.ndarray | None = None
    events: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)
    """By event and register."""


def read(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
    calls: list[dict[tuple[str, str], _Group]] = []
    for group in _groups(path):
        if group.seconds is None:
            raise InputError(f"{path.name} has no runtime for {group.region!r}; it may be cut short.")
        if not calls or (group.region, group.number) in calls[-1]:
            calls.append({})
        calls[-1][group.region, group.number] = group
    if not calls:
        raise InputError(f"{path.name} holds no table of likwid-perfctr.")
    for number, groups in enumerate(calls, start=1):
        progress((number - 1) / len(calls), f"Reading {path.name}")
        yield _run(path, list(groups.values()), str(number) if len(calls) > 1 else "")


def _groups(path: Path) -> list[_Group]:
    groups: list[_Group] = []
    region, cpu_name, titles, is_csv, borders = WHOLE_RUN, "", [""], False, 0
    lines = read_log(path).split("\n")
    for number, line in enumerate(map(str.strip, lines), start=1):
        cells = [
            cell.strip()
            for cell in (line.strip("|").split("|") if line[:1] == "|" else line.rstrip(",").split(","))
        ]
        if heading := _HEADING.match(line):
            groups.append(_Group(heading[1] or region, heading[2], cpu_name))
            titles = [""]
        elif named := _REGION.fullmatch(line):
            region = named[1]
        elif named := _CPU_NAME.match(line):
            cpu_name, titles = " ".join(named[1].split()), [""]
        elif cells[0] in _TITLES and len(cells) > 1:
            # The tables of sums and means repeat what the others hold.
            titles, is_csv, borders = [""] if "Sum" in cells else cells, line[0] != "|", 0
            groups = groups or [_Group(region, "1", cpu_name)]
        elif not titles[0]:
            continue
        elif line.startswith("+-") and not is_csv:
            borders += 1
            titles = titles if borders < 2 else [""]
        elif (
            is_csv
            and (len(cells) < 2 or cells[0] in ("TABLE", "STRUCT"))
            and (not line or number < len(lines))
        ):
            titles = [""]
        elif len(cells) != len(titles) or (number == len(lines) if is_csv else not line.endswith("|")):
            raise InputError(f"{path.name} is cut short or damaged at line {number}.")
        else:
            _add_row(groups[-1], titles, cells, f"line {number} of {path.name}")
    if titles[0]:
        raise InputError(f"{path.name} is cut short at line {len(lines)}.")
    return [group for group in groups if group.threads or group is groups[-1] and group.region != WHOLE_RUN]


def _add_row(group: _Group, titles: list[str], cells: list[str], where: str) -> None:
    first = 2 if titles[1] == "Counter" else 1
    name, threads = cells[0], titles[first:]
    if titles[0] == "Metric" and name not in _RUNTIMES:
        return  # Derived from the events.
    try:
        values = np.array([math.nan if cell in ("-", "nil") else float(cell) for cell in cells[first:]])
    except ValueError:
        raise InputError(f"A value in {where} is not a number.") from None
    if not threads or len(threads) != len(group.threads or threads):
        raise InputError(f"The table at {where} has other threads than the one before it.")
    group.threads = group.threads or threads
    if name in _RUNTIMES:
        if group.seconds is None:  # The metrics repeat it with fewer digits.
            group.seconds = np.nan_to_num(values, posinf=np.inf, neginf=-np.inf)
    elif name in _CALLS:
        group.calls = np.nan_to_num(values)
    elif titles[0] == "Event":
        group.events[name, cells[1] if first == 2 else ""] = values


def _run(path: Path, groups: list[_Group], repeat: str) -> Run:
    threads = {name: index for index, name in enumerate(dict.fromkeys(t for g in groups for t in g.threads))}
    limits.check(len(threads), limits.MAX_THREADS, path, "threads")
    run = Run("likwid", "regions", app_name(path), groups[0].cpu_name, repeat=repeat)
    run.thread_ranks, run.rank_nodes = _ranks_and_nodes(list(threads))
    slices = defaultdict(list)
    for group in groups:
        for thread, burst in zip(group.threads, _bursts(group), strict=True):
            slices[threads[thread], group.region].append(burst)
    bursts = [_joined(slices[key])._replace(thread=key[0]) for key in sorted(slices, key=lambda key: key[0])]
    if any(len(parts) > 1 for parts in slices.values()):
        run.quality.notes.append("Groups of events took turns, so each count is scaled up to the whole time.")
    if any(group.region != WHOLE_RUN for group in groups):
        run.quality.notes.append(
            "The time is that of the marked regions, which must not lie inside one another."
        )
    else:
        run.quality.covered_share = 1.0
    return with_bursts(run, bursts, path)


def _bursts(group: _Group) -> list[Burst]:
    assert group.seconds is not None
    totals: dict[str, np.ndarray] = {}
    is_active = group.seconds > 0
    for (event, register), values in group.events.items():
        if register.startswith(("PWR", "TMP", "VTG")):
            continue  # Energy, temperature and voltage describe the machine.
        if not _OF_A_CORE.fullmatch(register) and not np.isnan(values).all():
            # One thread reads a socket's memory and cache counters for all.
            values = np.where(is_active, np.nansum(values) / max(is_active.sum(), 1), math.nan)
        elif event in totals:
            continue
        totals[event] = totals.get(event, 0) + values
    calls = np.ones(len(group.threads)) if group.calls is None else group.calls
    return [
        Burst(group.region, seconds, {event: values[i] for event, values in totals.items()}, calls=calls[i])
        for i, seconds in enumerate(group.seconds)
    ]


def _joined(slices: list[Burst]) -> Burst:
    """One burst from the turns that several groups took on it."""
    if len(slices) == 1:
        return slices[0]
    seconds = sum(part.seconds for part in slices)
    counters = {}
    for event in dict.fromkeys(event for part in slices for event in part.counters):
        counted = [part for part in slices if part.seconds > 0 and part.counters.get(event, -1) >= 0]
        if counted:
            counters[event] = (
                seconds * sum(p.counters[event] for p in counted) / sum(p.seconds for p in counted)
            )
    calls = 1.0 if slices[0].region == WHOLE_RUN else sum(part.calls for part in slices)
    return Burst(slices[0].region, seconds, counters, calls=calls)


def _ranks_and_nodes(threads: list[str]) -> tuple[list[int], list[int]]:
    """likwid-mpirun titles a column host:rank:cpu; likwid-perfctr measures one process."""
    processes = [tuple(thread.split(":")[:2]) if thread.count(":") == 2 else ("",) for thread in threads]
    ranks = {process: rank for rank, process in enumerate(dict.fromkeys(processes))}
    nodes = {host: node for node, host in enumerate(dict.fromkeys(process[0] for process in ranks))}
    return [ranks[process] for process in processes], [nodes[process[0]] for process in ranks]
