"""Cachegrind and callgrind output: simulated instruction, cache and branch counts by function."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from perfcore import limits
from perfcore.errors import InputError
from perfcore.progress import Progress
from perfcore.readers.profiles import Burst, read_log, with_bursts
from perfcore.runs import ReadOptions, Run

UNKNOWN = "???"
_NOMINAL_HERTZ = 3e9
# Rough cycles for each event on a current out-of-order core.
_CYCLES = {
    "Ir": 0.35,
    "I1mr": 6,
    "D1mr": 2,
    "D1mw": 2,
    "ILmr": 100,
    "DLmr": 20,
    "DLmw": 20,
    "Bcm": 10,
    "Bim": 10,
}
_SPECIFICATION = re.compile(r"([a-z]+)=\s*(?:\((\d+)\)(?: +|$))?(.*)")
_HEADER = re.compile(r"([a-z]+):\s*(.*)")
_NAME_SPACES = {"fn": "fn", "cfn": "fn", "jfn": "fn", "ob": "ob", "cob": "ob"}


@dataclass
class Function:
    counts: list[int]
    """Its own, without those of the functions that it calls."""
    executed: dict[int, int] = field(default_factory=dict)
    """How often each address ran, where the file has addresses."""


@dataclass
class Profile:
    events: list[str] = field(default_factory=list)
    program: str = ""
    caches: dict[str, int] = field(default_factory=dict)
    functions: dict[tuple[str, str], Function] = field(default_factory=dict)
    """By library and name."""


def read(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
    profile = parse(path)
    by_name: dict[str, dict[str, float]] = {}
    for (_, name), function in profile.functions.items():
        counts = by_name.setdefault(name, dict.fromkeys(profile.events, 0.0))
        for event, count in zip(profile.events, function.counts, strict=True):
            counts[event] += count
    run = Run(
        "cachegrind", "regions", profile.program or path.stem, "", simulated=True, counter_source="simulated"
    )
    run.details["simulated_caches"] = profile.caches
    run.quality.notes.append(
        "Valgrind measures no time, so these times are estimated from the counts and the run is marked as "
        "simulated. For real times, use `perfcore record --counts simulated`."
    )
    bursts = [Burst(name, estimated_seconds(counts), counts) for name, counts in by_name.items()]
    yield with_bursts(run, bursts, path)


def estimated_seconds(counts: Mapping[str, float]) -> float:
    return sum(cycles * counts.get(event, 0) for event, cycles in _CYCLES.items()) / _NOMINAL_HERTZ


def parse(path: Path) -> Profile:
    """The sum of all the file's parts, checked against the totals that it states."""
    parser = _Parser()
    for number, line in enumerate(read_log(path).split("\n"), start=1):
        try:
            parser.take(line.strip())
        except (ValueError, KeyError, IndexError):
            raise InputError(f"Line {number} of {path.name} is not in Valgrind's profile format.") from None
    profile = parser.profile
    limits.check(len(profile.events), limits.MAX_COUNTERS, path, "counters")
    if "Ir" not in profile.events:
        raise InputError(f"{path.name} has no instruction counts (the event Ir).")
    if not parser.stated:
        raise InputError(f"{path.name} is cut short: the line with its totals is missing.")
    summed = [sum(column) for column in zip(*(f.counts for f in profile.functions.values()), strict=True)]
    if (summed or [0] * len(profile.events)) != parser.stated or max(parser.stated) >= 2**63:
        raise InputError(f"{path.name} is cut short or damaged: its counts do not add up to its totals.")
    return profile


class _Parser:
    def __init__(self) -> None:
        self.profile = Profile()
        self.stated: list[int] = []
        self._names: dict[tuple[str, str], str] = {}
        self._current = {"ob": UNKNOWN, "fn": UNKNOWN}
        self._function: Function | None = None
        self._positions, self._has_addresses, self._address = 1, False, 0
        self._is_call = self._has_costs = False

    def take(self, line: str) -> None:
        if not line or line[0] == "#":
            return
        if line[0] in "0123456789+-*":
            self._costs(line.split())
        elif found := _SPECIFICATION.fullmatch(line):
            self._specification(*found.groups())
        elif found := _HEADER.fullmatch(line):
            self._header(*found.groups())
        else:
            raise ValueError(line)

    def _costs(self, words: list[str]) -> None:
        if self._has_addresses and words[0] != "*":
            self._address = int(words[0], 0) + (self._address if words[0][0] in "+-" else 0)
        if self._is_call:  # the cost of everything inside the call, which is listed under the callee too
            self._is_call = False
            return
        if self._function is None:
            key = self._current["ob"], self._current["fn"]
            self._function = self.profile.functions.setdefault(key, Function([0] * len(self.profile.events)))
        counts, executed = self._function.counts, self._function.executed
        before, self._has_costs = counts[0], True
        for index, word in enumerate(words[self._positions :]):
            if word not in "0.":
                counts[index] += int(word)
        if self._has_addresses:
            executed[self._address] = executed.get(self._address, 0) + counts[0] - before

    def _specification(self, key: str, number: str | None, name: str) -> None:
        self._is_call = key == "calls"
        if space := _NAME_SPACES.get(key):
            if number and name:
                self._names[space, number] = name
            if key in self._current:
                name = self._names[space, number] if number else name
                # Callgrind lists a function that calls itself again as f'2.
                self._current[key], self._function = re.sub(r"'\d+$", "", name), None

    def _header(self, key: str, value: str) -> None:
        if key == "events":
            if self.profile.events not in ([], value.split()) or len(set(value.split())) < len(value.split()):
                raise ValueError(value)
            self.profile.events = value.split()
        elif key == "positions":
            self._positions, self._has_addresses = len(value.split()), value.startswith("instr")
        elif key == "cmd" and value:
            self.profile.program = Path(value.split()[0]).name
        elif key == "part":
            self._has_costs = False
        elif key == "desc" and (cache := re.match(r"(D1|LL|L2) cache:\s*(\d+) B", value)):
            self.profile.caches["D1" if cache[1] == "D1" else "LL"] = int(cache[2])
        elif key == "totals" or (key == "summary" and self._has_costs):
            # Cachegrind ends with a summary. Callgrind's comes first, and may count more than is listed.
            stated = self.stated or [0] * len(self.profile.events)
            for index, word in enumerate(value.split()):
                stated[index] += int(word)
            self.stated = stated
