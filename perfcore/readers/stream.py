"""STREAM output, of the C, Fortran and MPI versions: the triad's rate, as a signature."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from perfcore.errors import InputError
from perfcore.measure.signature import MAIN_MEMORY, WORD_BYTES, Curve, Signature
from perfcore.progress import Progress
from perfcore.readers.profiles import read_log
from perfcore.runs import Facts, ReadOptions

_TRIAD = re.compile(r"^ *Triad *:" + r" +(\d{0,12}\.\d{1,12})" * 4 + " *$", re.MULTILINE)
_UNITS = {"MB": 1e6, "GB": 1e9, "MiB": 2**20, "GiB": 2**30}


def read(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Facts]:
    """A file may hold many runs, as a sweep over threads or sizes does. Repeats give their median."""
    text = read_log(path).replace("\t", " ")
    if "Failed Validation" in text:
        raise InputError(f"{path.name} is from a STREAM run that failed its own validation.")
    triads = list(_TRIAD.finditer(text))
    if not triads or len(triads) != len(re.findall(r"^ *Function +(?:Best )?Rate", text, re.MULTILINE)):
        raise InputError(f"{path.name} is cut short or damaged: a table of rates lacks its Triad line.")
    rates: dict[int, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
    for start, triad in zip([0, *(found.end() for found in triads)], triads, strict=False):
        cores, working_set, rate = _run(text[start : triad.start()], triad, path)
        rates[cores][working_set].append(rate)
    curves = tuple(
        Curve("unit", cores, tuple(sorted(found)), tuple(median(found[size]) for size in sorted(found)))
        for cores, found in sorted(rates.items())
    )
    yield Facts("stream", "signature", "", Signature(curves=curves).checked(path.name).to_body())


def _run(heading: str, triad: re.Match[str], path: Path) -> tuple[int, float, float]:
    def stated(*patterns: str) -> int | None:
        found = (re.findall(pattern.replace("#", r"\s*(\d{1,15})\b"), heading) for pattern in patterns)
        return next((int(numbers[-1]) for numbers in found if numbers), None)

    unit = re.search(r"Rate \(?([MG]i?B)/s", heading)
    if unit is None:
        raise InputError(f"{path.name} does not give the unit of its rates.")
    threads = stated(r"Threads counted[^=\n]{0,40}=#", r"Number of Threads[^=\n]{0,40}=#") or 1
    cores = threads * (stated(r"distributed across#") or 1)
    element = stated(r"system uses#") or WORD_BYTES
    moved = 3 * element * (stated(r"Aggregate Array size *=#", r"Array size *=#") or 0)
    rate, shortest = float(triad[1]) * _UNITS[unit[1]], float(triad[3])
    rounding = 10.0 ** -len(triad[3].partition(".")[2])
    if not rate or (moved and abs(moved / rate - shortest) > rounding + 0.01 * shortest):
        raise InputError(f"{path.name} is damaged: its Triad rate does not fit its array size and time.")
    return cores, moved / cores or MAIN_MEMORY, rate
