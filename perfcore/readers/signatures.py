"""Tell a file's format from its name and a sample of its bytes. A format is named after its reader."""

import re
from pathlib import Path

TITLES = {
    "table": "Table",
    "paraver": "Paraver trace",
    "otf2": "OTF2 trace",
    "pytorch": "PyTorch profiler trace",
    "perf_stat": "perf stat output",
    "caliper": "Caliper profile",
    "likwid": "likwid-perfctr output",
    "cachegrind": "Cachegrind profile",
    "extrap": "Extra-P scaling study",
    "calibration": "Machine calibration",
    "recording": "Recorded run",
    "hpcc": "HPC Challenge output",
    "stream": "STREAM output",
    "kerncraft": "Kerncraft machine file",
    "mpi_benchmarks": "OSU or Intel MPI Benchmarks output",
    "taulop": "tau-Lop table",
    "sweep": "Tuning sweep",
}

TEXT_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
BINARY_TABLE_SUFFIXES = (".parquet", ".pq", ".xlsx", ".xlsm")

_OPENINGS = {
    "paraver": rb"(?i)\s*#Paraver",
    "otf2": rb"(?s).{2}OTF2\x00",
    "caliper": rb"\s*__rec=",
    "calibration": rb'\s*\{\s*"perfcore_calibration"',
    "recording": rb'\s*\{\s*"perfcore_recording"',
    "pytorch": rb'(?s)\s*(\{.*?"(traceEvents|deviceProperties)"\s*:|\[\s*\{.{0,2000}?"ph"\s*:)',
    "taulop": rb"\s*#[ \t]*m:?[ \t]+\d+\s*#[ \t]*(tau|max_ops)",
    "table": rb"PAR1",
}
# Logs often hold the program's own output too, so these may begin any line. The first format found wins.
_LINES = {
    "hpcc": rb"This is the DARPA/DOE HPC Challenge|Begin of Summary section",
    "likwid": rb"\| +(Event +\| +Counter|Metric) +\||TABLE,(Region [^\n]{1,300},)?Group \d+ (Raw|Metric)",
    "perf_stat": (
        rb" ?Performance counter stats for |# +time +.{0,60}counts"
        rb'|\{[^\n]{0,200}"counter-value" ?:'
        # With -x, a line ends in the event, its running time and the share of time that it was counted.
        rb"|[^\n]{0,80}?[\d>](?P<x>[,;\t|: ])(?:msec|ns|Joules|MiB)?(?P=x)[A-Za-z][^\n]{1,200}?(?P=x)"
        rb"\d+(?P=x)\d{1,3}[.,]\d\d(?:(?P=x)|\r?\n)"
    ),
    "mpi_benchmarks": rb"# OSU MPI|# +Intel ?\(R\) MPI Benchmark|# Benchmarking \w+",
    "stream": rb"STREAM version|Function +(Best )?Rate",
    "cachegrind": rb"# callgrind format|events: +Ir\b",
    "kerncraft": rb"kerncraft version:|memory hierarchy:",
    "extrap": rb"PARAMETER[ \t]+\S",
}
_LINE_PATTERNS = {name: re.compile(rb"\n(?:" + pattern + rb")") for name, pattern in _LINES.items()}
_HEADER_LINES = 50
_TIME_WORDS = {"seconds", "time", "runtime", "elapsed", "duration", "walltime"}


def recognise(path: Path, head: bytes, tail: bytes = b"") -> str | None:
    """The format that a file's content shows, or None."""
    head = head.removeprefix(b"\xef\xbb\xbf")
    for name, pattern in _OPENINGS.items():
        if re.match(pattern, head):
            return name
    if path.suffix.lower() in (".md", ".rst", ".html", ".py", ".c", ".sh"):
        return None  # Notes and scripts quote the output of tools.
    opening = (line.decode(errors="replace") for line in head.splitlines()[:_HEADER_LINES])
    table = next(filter(None, map(_table_with_header, opening)), None)
    if table and format_by_name(path) == "table":
        return table
    sample = as_plain_text(b"\n".join((b"", head, tail)).decode(errors="replace")).encode()
    return next((name for name, pattern in _LINE_PATTERNS.items() if pattern.search(sample)), table)


def as_plain_text(log: str) -> str:
    """Without what a terminal or a web page adds to a tool's output."""
    return re.sub(r"\x1b\[[0-9;]*m", "", log).replace("\u00a0", " ").replace("\r", "\n")


def format_by_name(path: Path) -> str | None:
    """The format that a file's name claims. Its reader can then say what is wrong with the content."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in TEXT_TABLE_SUFFIXES + BINARY_TABLE_SUFFIXES:
        return "table"
    return {".prv": "paraver", ".otf2": "otf2", ".cali": "caliper"}.get(suffix)


def is_sweep(header: list[str]) -> bool:
    return {"collective", "algorithm"} <= _first_words(header)


def _table_with_header(line: str) -> str | None:
    if line.startswith(("|", "TABLE,", "Region ")) and "seconds" not in line.lower():
        return None  # LIKWID's tables speak of regions and runtimes too.
    cells = re.split(r"[,;\t|]", line)
    if len(cells) == 1 and {"app", "platform", "seconds"} <= set(line.lower().split()):
        return "table"
    if is_sweep(cells):
        return "sweep"
    words = _first_words(cells)
    return "table" if words & _TIME_WORDS and words & {"app", "platform", "region"} else None


def _first_words(cells: list[str]) -> set[str]:
    return {word[0] for cell in cells if len(cell) < 40 and (word := re.search("[a-z]+", cell.lower()))}
