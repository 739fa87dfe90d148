"""Output of the OSU micro-benchmarks and the Intel MPI Benchmarks, as message times by size."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from perfcore.errors import InputError
from perfcore.progress import Progress
from perfcore.readers.profiles import read_log
from perfcore.runs import Facts, ReadOptions

POINT_TO_POINT = ("pingpong", "uniband", "biband")
FASTEST_NETWORK_SECONDS = 0.6e-6
"""No interconnect delivers a message this soon, so a faster ping-pong stayed inside one node."""

_OSU_TITLE = re.compile(r"#\s*OSU\s+(.*?)\s*(?:Test)?\s*(?:v\d.*)?$", re.IGNORECASE)
_IMB_TITLE = re.compile(r"#\s*Benchmarking\s+(\S+)", re.IGNORECASE)
_OSU_BENCHMARKS = {
    "latency": "pingpong",
    "multi latency": "pingpong",
    "bandwidth": "uniband",
    "multiple bandwidth / message rate": "uniband",
    "bi-directional bandwidth": "biband",
    "all-to-all personalized exchange latency": "alltoall",
    "all-to-allv personalized exchange latency": "alltoallv",
    "broadcast latency": "bcast",
}
_COLLECTIVE = re.compile(r"(all)?(gather|reduce|scatter)(v|_scatter)?|alltoallv?|bcast|barrier")
_IMB_TIMES = ("t_max[usec]", "t[usec]", "msg/sec")
_NUMBER = re.compile(r"\d+\.?\d*(e[-+]?\d+)?", re.IGNORECASE)


@dataclass
class _Table:
    """One benchmark's block of output."""

    format: str
    benchmark: str | None
    """None for a benchmark that says nothing of two-sided messages or blocking collectives."""
    processes: int | None = None
    groups: int = 1
    has_idle_processes: bool = False
    columns: list[str] = field(default_factory=list)
    rows: list[list[float]] = field(default_factory=list)

    @property
    def pairs(self) -> int | None:
        if self.processes is None:  # OSU's collectives do not print their size
            return 1 if self.benchmark in POINT_TO_POINT else None
        return max(1, self.processes * self.groups // 2)


def read(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Facts]:
    """One Facts of kind "messages" for each table in the file."""
    tables = [table for table in _tables(path) if table.benchmark and table.rows]
    if not tables:
        raise InputError(f"{path.name} holds no ping-pong, bandwidth or collective results from OSU or IMB.")
    # IMB also runs on the first 2, 4, ... ranks alone. Whether those share a node is not recorded.
    complete = {table.benchmark for table in tables if not table.has_idle_processes}
    for table in tables:
        if table.has_idle_processes and table.benchmark in complete & set(POINT_TO_POINT):
            continue
        sizes, seconds = _times(table, path)
        body = {
            "benchmark": table.benchmark,
            "scope": _scope(table, min(seconds), options.input or path.stem),
            "pairs": table.pairs,
            "bytes": sizes,
            "seconds": seconds,
        }
        yield Facts(format=table.format, kind="messages", platform="", body=body)


def _tables(path: Path) -> list[_Table]:
    tables: list[_Table] = []
    for number, line in enumerate(read_log(path).splitlines(keepends=True), 1):
        text = line.strip()
        if title := _OSU_TITLE.match(text):
            tables.append(_Table("osu", _osu_benchmark(title[1])))
        elif title := _IMB_TITLE.match(text):
            name = title[1].lower().removeprefix("multi-")
            tables.append(
                _Table("imb", name if name in POINT_TO_POINT or _COLLECTIVE.fullmatch(name) else None)
            )
        elif not tables or not tables[-1].benchmark:
            continue
        elif text.startswith("#"):
            _read_comment(tables[-1], text.lower())
        elif tables[-1].columns and text and _NUMBER.fullmatch(text.replace(",", " ").split()[0]):
            _read_row(tables[-1], line, f"{path.name}, line {number}")
    return tables


def _osu_benchmark(title: str) -> str | None:
    name = re.sub(r"^mpi(-\w+)?\s+", "", title.lower())
    collective = name.removesuffix(" latency")
    return _OSU_BENCHMARKS.get(name) or (collective if _COLLECTIVE.fullmatch(collective) else None)


def _read_comment(table: _Table, text: str) -> None:
    if found := re.search(r"\[\s*pairs:\s*(\d{1,9})\s*\]", text):
        table.processes = 2 * int(found[1])
    elif found := re.search(r"#processes\s*=\s*(\d{1,9})", text):
        table.processes = int(found[1])
    elif found := re.search(r"(\d{1,9}) groups of (\d{1,9}) processes", text):
        table.groups, table.processes = int(found[1]), int(found[2])
    elif "waiting in mpi_barrier" in text:
        table.has_idle_processes = True
    elif text.startswith(("#bytes", "#repetitions")):
        table.columns = text.split()
    elif re.match(r"#\s*(size|avg latency)", text):
        table.columns = re.split(r"\s{2,}|\t|(?<=size) |(?<=\(us\)) ", text.lstrip("# "))
        table.columns = [column for column in table.columns if column]


def _read_row(table: _Table, line: str, place: str) -> None:
    if re.search(r"time-out|out-of-mem|int-overflow", line):  # IMB gave up on this size
        return
    cells = line.split()
    numbers = [cell for cell in cells if cell not in ("Pass", "Fail")]
    if len(cells) != len(table.columns) or not all(map(_NUMBER.fullmatch, numbers)):
        raise InputError(f"{place}: expected {len(table.columns)} numbers, as in the header above it.")
    # OSU and IMB print two decimals and end each line, so a bare last number may have lost digits.
    if not line.endswith("\n") and not re.search(r"\.\d\d$", line):
        raise InputError(f"{place}: the file ends inside this line.")
    table.rows.append([float(cell) for cell in numbers])


def _times(table: _Table, path: Path) -> tuple[list[int], list[float]]:
    """Sizes, and the time that one pair takes for one message (one each way, in biband)."""
    wanted = _IMB_TIMES if table.format == "imb" else ("latency", "mb/s")
    found = [index for name in wanted for index, column in enumerate(table.columns) if name in column]
    if not found or found[0] >= min(map(len, table.rows)):
        raise InputError(f"{path.name}: the {table.benchmark} table has no column of times or rates.")
    column = table.columns[found[0]]
    streams = (table.pairs or 1) * (2 if table.benchmark == "biband" else 1)
    times: dict[int, float] = {}
    for row in table.rows:
        size, value = (row[0] if table.columns[0] in ("size", "#bytes") else 0), row[found[0]]
        if not (math.isfinite(value) and size < 2**53):
            raise InputError(f"{path.name}: the {table.benchmark} table holds an impossible number.")
        if column == "msg/sec":
            seconds = streams / value if value else 0
        elif "mb/s" in column:
            seconds = streams * size / (value * 1e6) if value else 0
        else:
            seconds = value * 1e-6
        if seconds > 0:  # a rate that was rounded to 0.00 says nothing
            times[int(size)] = min(seconds, times.get(int(size), math.inf))
    if not times:
        raise InputError(f"{path.name}: every result in the {table.benchmark} table is zero.")
    return sorted(times), [times[size] for size in sorted(times)]


def _scope(table: _Table, least_seconds: float, label: str) -> str:
    """Neither suite says where its ranks ran. The label decides; else they were on different nodes."""
    words = set(re.split(r"[^a-z]+", label.lower()))
    if words & {"intra", "intranode", "shm"}:
        return "intra"
    if words & {"inter", "internode"}:
        return "inter"
    return "intra" if table.benchmark == "pingpong" and least_seconds < FASTEST_NETWORK_SECONDS else "inter"
