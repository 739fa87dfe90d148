"""HPC Challenge output: the summaries in hpccoutf.txt, as a signature and ping-pong times."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from perfcore.errors import InputError
from perfcore.measure.signature import MAIN_MEMORY, WORD_BYTES, Curve, Pattern, Signature
from perfcore.progress import Progress
from perfcore.readers.mpi_benchmarks import FASTEST_NETWORK_SECONDS
from perfcore.readers.profiles import read_log
from perfcore.runs import Facts, ReadOptions

_BEGIN, _END = "Begin of Summary section", "End of Summary section"
_PING_BYTES, _BULK_BYTES = 8, 2_000_000
_SLOWEST_SHARED_MEMORY_SECONDS = 1e-6


def read(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Facts]:
    """HPCC appends each run to its file. The platform is all of a run's processes, on however many nodes."""
    before, *summaries = read_log(path).split(_BEGIN)
    if not summaries:
        raise InputError(f"{path.name} has no summary section: the HPCC run did not finish.")
    for text in summaries:
        summary, ended, after = text.partition(_END)
        if not ended:
            raise InputError(f"{path.name} is cut short inside its summary section.")
        platform = ["", *re.findall(r"Hostname: '([^'\n]{1,200})'", before)][-1]
        figures = _figures(summary)
        if "Success" not in figures:
            raise InputError(f"{path.name} is from an HPCC run that failed its own checks.")
        if not (signature := _signature(figures)).curves:
            raise InputError(f"{path.name} holds no STREAM or RandomAccess rates.")
        yield Facts("hpcc", "signature", platform, signature.checked(path.name).to_body())
        yield from (Facts("hpcc", "messages", platform, body) for body in _ping_pongs(figures))
        before = after


def _figures(summary: str) -> dict[str, float]:
    """A test that did not run leaves zero or -1."""
    pairs = re.findall(r"^\s*(\w+)=(\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)\s*$", summary, re.MULTILINE)
    return {name: float(value) for name, value in pairs if 0 < float(value) < math.inf}


def _signature(figures: dict[str, float]) -> Signature:
    """Single is one process alone, and Star is the mean process when all run the same test."""
    processes, threads = (max(1, int(figures.get(name, 1))) for name in ("CommWorldProcs", "STREAM_Threads"))
    tests: list[tuple[Pattern, str, int, float, int]] = [
        ("unit", "STREAM_Triad", 1, 3 * figures.get("STREAM_VectorSize", 0) / threads, threads),
        ("random", "RandomAccess_GUPs", WORD_BYTES, figures.get("RandomAccess_N", 0), 1),
    ]
    curves = {}
    for pattern, test, unit_bytes, words, cores in tests:
        for mode, active in (("Star", processes), ("Single", 1)):
            if rate := figures.get(mode + test):
                size, total = words * WORD_BYTES or MAIN_MEMORY, rate * 1e9 * unit_bytes * active
                curves[pattern, active] = Curve(pattern, active * cores, (size,), (total,))
    alone, together = figures.get("SingleDGEMM_Gflops"), figures.get("StarDGEMM_Gflops")
    return Signature(
        cores=processes * threads if processes * threads > 1 else None,
        core_flops=alone and alone * 1e9 / threads,
        peak_flops=together * 1e9 * processes if together and processes > 1 else None,
        curves=tuple(curves[key] for key in sorted(curves)),
    )


def _ping_pongs(figures: dict[str, float]) -> Iterator[dict[str, object]]:
    """HPCC gives the best, mean and worst pair of processes, and not which nodes they were on."""
    delay = {end: figures.get(f"{end}PingPongLatency_usec", 0) * 1e-6 for end in ("Min", "Avg", "Max")}
    rate = {end: figures.get(f"{end}PingPongBandwidth_GBytes", 0) * 1e9 for end in delay}
    if not all([*delay.values(), *rate.values()]):
        return
    if delay["Max"] < _SLOWEST_SHARED_MEMORY_SECONDS:
        links = {"intra": ("Avg", "Avg")}
    elif delay["Min"] >= FASTEST_NETWORK_SECONDS:
        links = {"inter": ("Avg", "Avg")}
    else:
        links = {"intra": ("Min", "Max"), "inter": ("Max", "Min")}
    for scope, (small, large) in links.items():
        times = {"bytes": [_PING_BYTES, _BULK_BYTES], "seconds": [delay[small], _BULK_BYTES / rate[large]]}
        yield {"benchmark": "pingpong", "scope": scope, "pairs": 1} | times
