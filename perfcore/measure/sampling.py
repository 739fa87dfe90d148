"""A native run's time, and any hardware counts, by function: sampled with `perf record`."""

import re
import shutil
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from perfcore.errors import PerfcoreError
from perfcore.measure.supervisor import RANK

SECONDS = "seconds"
UNNAMED = "other code"
HELPERS = ("orted", "prted", "prte", "eztrace")
"""Programs that start with a rank, and are no part of it."""
Place = tuple[str, str]
"""A library or program, without folder and version, and a function in it."""

_CLOCK, _HERTZ = "cpu-clock", 2000
_SAMPLE = re.compile(
    r"\s*(.*?)\s+(\d+)\s+([\d.]+):\s+(\d+)\s+(\S+?)(?::\w+)?:\s+[0-9a-f]+ (.*?) \((/.*|\[.*\])\)\s*"
)
# Waiting for other ranks and threads is no part of a program's computation, and nor is tracing it.
_RUNTIME = re.compile(
    r"mca_.*|lib(mca_.*|mpi(_.*|ch.*|fort|cxx)?|open-(pal|rte)|pmix?2?|uc[mpts](_.*)?|fabric|psm.*"
    r"|[gi]?omp5?|eztrace.*|(open-trace-format|otf)2|event_.*|hwloc)"
)


@dataclass
class Thread:
    """What one thread did, by place: its SECONDS and counts."""

    rank: int
    first: float
    last: float
    amounts: dict[Place, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    @property
    def seconds(self) -> float:
        return sum(amounts[SECONDS] for amounts in self.amounts.values())


@cache
def can_sample() -> bool:
    """Whether perf is installed and this user may use it."""
    if not shutil.which("perf"):
        return False
    with TemporaryDirectory(prefix="perfcore-") as folder:
        return not subprocess.run([*perf_record(Path(folder)), "true"], capture_output=True).returncode


def perf_record(folder: Path, events: Sequence[str] = ()) -> list[str]:
    """The start of a command. Only user code is sampled, which needs no privilege."""
    listed = ",".join(f"{event}:u" for event in (_CLOCK, *events))
    options = ["--quiet", "--no-buildid", "--no-buildid-cache", "-F", str(_HERTZ), "-e", listed]
    return ["perf", "record", *options, "-o", str(folder / f"{RANK}.samples"), "--"]


def read_samples(folder: Path) -> list[Thread]:
    threads = []
    for file in sorted(folder.glob("*.samples"), key=lambda file: int(file.stem)):
        command = ["perf", "script", "-i", str(file), "-F", "comm,tid,time,period,event,ip,sym,dso"]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, errors="replace"
        ) as perf:
            threads += parse_samples(perf.stdout or (), int(file.stem))
        if perf.returncode:
            raise PerfcoreError(
                f"perf could not read back its samples of rank {file.stem}: is the disk full?"
            )
    return threads


def parse_samples(lines: Iterable[str], rank: int) -> list[Thread]:
    threads: dict[str, Thread] = {}
    for line in lines:
        if (found := _SAMPLE.fullmatch(line)) and found[1] not in HELPERS:
            number, time, period, event, function, file = found.groups()[1:]
            if (thread := threads.get(number)) is None:
                thread = threads[number] = Thread(rank, float(time), float(time))
            thread.last = float(time)
            if where := place(file, function):
                name, amount = (SECONDS, int(period) * 1e-9) if event == _CLOCK else (event, int(period))
                thread.amounts[where][name] += amount  # type: ignore[assignment]
    return list(threads.values())


@lru_cache(maxsize=2**16)
def place(file: str, function: str) -> Place | None:
    """Names on which perf and Valgrind agree, on any machine. None is a place in a parallel runtime."""
    library = re.sub(r"(-r?[\d.]+)?\.so(\.[\d.]+)?$", "", Path(file.removesuffix(" (deleted)")).name)
    if _RUNTIME.fullmatch(library):
        return None
    if re.fullmatch(r"\[unknown\]|\?\?\?|anon|perf-\d+\.map", library):
        library = "generated code"
    # A C++ name loses its parameters, and any name its symbol version and the compiler's clone suffix.
    name = re.sub(r"(?<=[\w>\]])\(.*|@.*|\.(isra|part|constprop|cold|lto_priv)\b.*", "", function)
    return library, UNNAMED if re.fullmatch(r"\[unknown\]|\?\?\?|0x[0-9a-f]+|", name) else name
