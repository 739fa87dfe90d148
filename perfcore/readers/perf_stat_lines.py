"""One line of `perf stat` output, in its text, -x or -j form and under any locale."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from perfcore.readers.numbers import GROUPING

LONGEST_LINE = 2000
"""Only a long command, or the measured program's own output, makes a longer line."""

DECIMAL = r"\d+(?:[.,]\d+)?"
_TIME = r"(?P<time>\d+\.\d{9}|summary)"
_UNCOUNTED = r"<not (?:counted|supported)>"
_GROUP = r"(?:S\d+(?:-[A-Z]+\d+)*|N\d+)"  # A socket, die, core, cache or node; its CPU count may follow.
_TEXT = re.compile(
    rf"\s*(?:{_TIME}\s+)?(?:(?P<place>CPU\d+|[^\s#][^#]{{0,20}}?-\d+(?= )|{_GROUP}(?:\s+\d+(?=\s\s))?)\s+)?"
    rf"(?P<value>{_UNCOUNTED}|\d+(?:[.,{GROUPING}\ufffd]\d+)*)\s+"
    r"(?:(?P<unit>[mun]sec|[mun]?s|Joules|[KMG]i?B|Bytes|Watts|mWatts|C)\s+)?(?P<event>[A-Za-z]\S*)(?P<rest>.*)"
)
_TEXT_SHARE = re.compile(rf"[(\[]\s*({DECIMAL})%[)\]]\s*$")
_JSON_MEMBER = re.compile(rf'"([\w-]+)"\s*:\s*(?:"([^"]*)"|({DECIMAL}))')
_JSON_PLACES = ("cpu", "core", "cache", "cluster", "die", "socket", "node", "thread", "cgroup")


class Count(NamedTuple):
    """One event's count, in one interval and at one place, such as a CPU."""

    time: str
    """The interval's end; empty for the whole run."""
    place: str
    event: str
    value: float
    """NaN if it was not counted."""
    unit: str
    share: float
    """Of the time that the event had a counter. perf has already scaled the value up by it."""
    is_supported: bool
    running_seconds: float = 0.0
    busy_cpus: str = ""
    """The figure "CPUs utilized", as written."""


Parser = Callable[[str], Count | None]


def decimal(text: str) -> float:
    return float(text.replace(",", "."))


def parse_text(line: str) -> Count | None:
    if not (match := _TEXT.fullmatch(line)) or match["event"] == "seconds":
        return None
    share = _TEXT_SHARE.search(match["rest"])
    unit = "msec" if match["rest"].startswith(" (msec)") else match["unit"] or ""
    value = match["value"]
    if value[0] != "<":
        # perf prints 0, 2 or 6 decimals, so a mark before exactly three digits groups thousands.
        *whole, last = re.split(r"\D", value)
        value = "".join(whole) + ("." if whole and len(last) != 3 else "") + last
    return _count(match["time"], match["place"], match["event"], value, unit, share[1] if share else "100")


def parse_json(line: str) -> Count | None:
    """Not by a JSON parser: under some locales perf writes decimal commas."""
    members = {key: text or number for key, text, number in _JSON_MEMBER.findall(line)}
    value, share = members.get("counter-value", ""), members.get("pcnt-running", "100")
    time, running = members.get("interval", members.get("timestamp", "")), members.get("event-runtime", "0")
    is_sound = re.fullmatch(f"{_UNCOUNTED}|{DECIMAL}", value) and all(
        re.fullmatch(DECIMAL, number) for number in (share, time or "0", running)
    )
    if not is_sound or "event" not in members or not line.rstrip().endswith("}"):
        return None
    place = " ".join(members[key] for key in _JSON_PLACES if key in members)
    metric = (members.get("metric-value", ""), members.get("metric-unit", ""))
    return _count(time, place, members["event"], value, members.get("unit", ""), share, running, *metric)


def separated_parser(separator: str) -> Parser:
    """For -x. Under some locales the separator is also the decimal mark, so lines cannot just be split."""
    x = re.escape(separator)
    pattern = re.compile(
        rf"\s*(?:{_TIME}{x})?(?:(?P<place>CPU\d+|[^{x}]{{1,20}}-\d+|{_GROUP}{x}\d+|{_GROUP}){x})?"
        rf"(?P<value>{_UNCOUNTED}|{DECIMAL}){x}(?P<unit>[A-Za-z]*){x}(?P<event>[A-Za-z][^/{x}]*(?:/[^/]*/\w*)?"
        rf"|[A-Za-z]\S{{0,200}}?)(?:{x}(?P<cgroup>[A-Za-z/][^{x}]*))?(?:{x}{DECIMAL}%)?"
        rf"{x}(?P<running>\d+){x}(?P<share>\d{{1,3}}[.,]\d\d)"
        rf"(?:{x}(?P<metric>{DECIMAL})?(?P<metric_unit>.*))?"
    )
    return partial(_parse_separated, pattern)


def _parse_separated(pattern: re.Pattern[str], line: str) -> Count | None:
    if not (match := pattern.fullmatch(line)):
        return None
    time, place, value, unit, event, cgroup, running, share, metric, metric_unit = match.groups("")
    return _count(time, place + cgroup, event, value, unit, share, running, metric, metric_unit)


def _count(
    time: str | None,
    place: str | None,
    event: str,
    value: str,
    unit: str,
    share: str,
    running: str = "0",
    metric: str = "",
    metric_unit: str = "",
) -> Count:
    is_cpus = "CPUs" in metric_unit and "utilized" in metric_unit and re.fullmatch(DECIMAL, metric)
    return Count(
        "" if time in (None, "summary") else str(time),
        place or "",
        event,
        math.nan if value[0] == "<" else decimal(value),
        unit,
        decimal(share) / 100,
        value != "<not supported>",
        decimal(running) / 1e9,
        metric if is_cpus else "",
    )
