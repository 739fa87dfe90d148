"""Numbers as people write them: with either decimal mark, grouped thousands, or a unit of time."""

import re
from typing import Literal

Mark = Literal[".", ","]

_UNIT_NAMES = {
    1e-9: "ns nsec nsecs nanosecond nanoseconds",
    1e-6: "us usec usecs µs μs microsecond microseconds",
    1e-3: "ms msec msecs millis millisecond milliseconds",
    1.0: "s sec secs second seconds",
    60.0: "min mins minute minutes",
    3600.0: "h hr hrs hour hours",
}
SECONDS_IN = {name: seconds for seconds, names in _UNIT_NAMES.items() for name in names.split()}

GROUPING = " \u00a0\u202f\u2009'’_"
"""Characters that only ever separate thousands."""


def pattern(mark: Mark) -> str:
    """A regular expression, for Python and for Arrow, of the numbers whose decimal mark is `mark`."""
    group = f"[{',' if mark == '.' else '.'}{GROUPING}]"
    # Indian numbers group by two above the first thousand.
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    return f"[-+]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"


_PATTERNS: dict[Mark, re.Pattern[str]] = {".": re.compile(pattern(".")), ",": re.compile(pattern(","))}
_PLAIN = {
    ".": str.maketrans("", "", "," + GROUPING),
    ",": str.maketrans(",", ".", "." + GROUPING),
}


def parse(text: str, mark: Mark) -> float | None:
    """The number, or None if the text is not one under this decimal mark."""
    return float(text.translate(_PLAIN[mark])) if _PATTERNS[mark].fullmatch(text) else None


def parse_duration(text: str, mark: Mark) -> float | None:
    """Seconds in `12 ms`, the shell's `1m23.4s`, GNU time's `1:23.40` or Slurm's `1-02:03:04`."""
    text = text.lower().replace("\u00a0", " ")
    if clock := re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+):([0-5]\d)(?:[.,](\d+))?", text):
        days, hours, minutes, seconds, fraction = clock.groups()
        if hours is None and fraction is None:
            return None  # 1:23 may be hours and minutes.
        whole = ((float(days or 0) * 24 + float(hours or 0)) * 60 + float(minutes)) * 60
        return whole + float(f"{seconds}.{fraction or 0}")
    if shell := re.fullmatch(r"(\d+)m ?(\d+(?:[.,]\d+)?)s", text):
        return float(shell[1]) * 60 + float(shell[2].replace(",", "."))
    if (measure := re.fullmatch(r"(.*\d) ?([a-zµμ]+)", text)) and measure[2] in SECONDS_IN:
        amount = parse(measure[1], mark)
        return None if amount is None else amount * SECONDS_IN[measure[2]]
    return None
