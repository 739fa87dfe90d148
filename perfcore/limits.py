"""The stated limits on input, set above what users really bring. docs/formats.md lists them."""

from pathlib import Path

from perfcore.errors import LimitError

MEGABYTE = 10**6
GIGABYTE = 10**9

MAX_LINE_BYTES = 16 * MEGABYTE
"""A Paraver header names every rank on one line, so lines may be long."""
MAX_THREADS = 1_000_000
"""Ranks times threads, in one run."""
MAX_COUNTERS = 2_000
"""In one run, and the columns of a table."""
MAX_NESTING = 5_000
"""Of regions in a profile."""
MAX_LABEL_CHARACTERS = 10_000
"""A label in a table. Names of C++ templates can run to thousands."""

MAX_TRACE_BYTES = 200 * GIGABYTE
"""A trace that is read as a stream, once decompressed."""
MAX_JSON_BYTES = 4 * GIGABYTE
"""A JSON trace, once decompressed; it is held in memory."""
MAX_PROFILE_BYTES = 250 * MEGABYTE
"""The output of a profiler or a benchmark."""
MAX_TABLE_BYTES = 500 * MEGABYTE
"""A table, once decompressed."""
MAX_TABLE_CELLS = 50_000_000
MAX_TABLE_RUNS = 200_000
MAX_SHEET_ROWS = 1_048_576

MAX_FILES = 200_000
"""In one import, the members of archives included."""
MAX_ARCHIVE_DEPTH = 3
MAX_EXPANSION = 200
"""Unpacked over packed size. Real traces reach about 30."""
FREE_EXPANSION_BYTES = 100 * MEGABYTE
"""Up to here, any expansion is accepted."""


def unpacked_limit(packed_bytes: int) -> int:
    """The most that a compressed file of this size may unpack to."""
    return min(max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed_bytes), MAX_TRACE_BYTES)


def check(amount: float, limit: int, path: Path | str, things: str) -> None:
    """Refuse a file that holds more `things`, such as "threads", than the limit."""
    if amount > limit:
        raise LimitError(f"{Path(path).name} has more than {limit:,} {things}, which is the limit.")


def check_lines(text: str, path: Path) -> None:
    """Refuse a text with a line past the limit."""
    start = 0
    while len(text) - start > MAX_LINE_BYTES:
        start = text.rfind("\n", start, start + MAX_LINE_BYTES + 1) + 1
        if not start:
            check(len(text), MAX_LINE_BYTES, path, "bytes in a line")
