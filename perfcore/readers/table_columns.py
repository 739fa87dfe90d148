"""Which of a file's columns is which of the format's."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

from perfcore.errors import InputError
from perfcore.readers.numbers import SECONDS_IN
from perfcore.text import listed

IGNORE = "ignore"
"""In a mapping of columns, the key of those to leave out."""
JOINER = "+"
"""Joins several columns into one label, as in platform=machine+compiler."""

_OTHER_NAMES = {
    "app": "application appname benchmark program workload",
    "platform": "platformname machine system host hostname",
    "seconds": "time runtime elapsed elapsedtime duration wall walltime wallclock wallclocktime "
    "executiontime exectime totaltime",
    "region": "regionname",
    "rank": "mpirank",
    "threads": "nthreads numthreads threadcount",
    "repeat": "repetition rep trial",
    "calls": "ncalls numcalls callcount",
}


def words_of(title: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", title))
    return re.findall(r"[^\W_]+", spaced.casefold())


def key_of(title: str) -> str:
    """A title without its case, spaces and punctuation."""
    return "".join(words_of(title))


def seconds_in_unit(title: str) -> float | None:
    """The unit of time that a title such as `time (ms)` names, in seconds."""
    units = [SECONDS_IN[word] for word in words_of(title) if word in SECONDS_IN]
    return units[-1] if units else None


@lru_cache(maxsize=1 << 16)
def resembles(title: str, column: str) -> bool:
    words = words_of(title)
    if column == "seconds" and words and words[-1] in SECONDS_IN:
        if words == ["min"] or words[-2:] == ["seconds", "min"]:
            return False  # The least of several repeats.
        words = [word for word in words[:-1] if word != "in"] or ["time"]
    elif column != "seconds":
        words = words_of(re.sub(r"\(.*\)|\[.*\]", "", title))
    return "".join(words) in (column, *_OTHER_NAMES.get(column, "").split())


def candidates(header: Sequence[str], column: str) -> list[str]:
    """The titles that may be this column. Its own name beats its other names."""
    exact = [title for title in header if key_of(title) == column]
    return exact or [title for title in header if resembles(title, column)]


def assign(
    name: str, header: Sequence[str], columns: Sequence[str], chosen: Mapping[str, str]
) -> dict[str, list[str]]:
    """The titles that make up each of `columns` that the file has: the user's choices, then by name."""
    assigned = {}
    for column, titles in chosen.items():
        if column not in (*columns, IGNORE):
            raise InputError(f"{column!r} is not a column of the format; choose from {', '.join(columns)}.")
        assigned[column] = _chosen_titles(name, header, titles) if titles else []
    taken = {title for titles in assigned.values() for title in titles}
    for column in columns:
        if column not in assigned:
            found = candidates([title for title in header if title not in taken], column)
            if len(found) > 1:
                raise InputError(
                    f"In {name}, {found[0]!r} and {found[1]!r} could both be the {column} column; "
                    f"choose one (--column {column}=TITLE)."
                )
            assigned[column] = found
    return {column: titles for column, titles in assigned.items() if titles}


def _chosen_titles(name: str, header: Sequence[str], wanted: str) -> list[str]:
    def find(title: str) -> str | None:
        alike = (other for other in header if key_of(other) == key_of(title))
        return title if title in header else next(alike, None)

    titles = [find(wanted)] if find(wanted) else [find(part) for part in wanted.split(JOINER)]
    if None in titles:
        raise InputError(f"{name} has no column {wanted!r}; its columns are {quoted(header)}.")
    return [title for title in titles if title]


def quoted(titles: Sequence[str]) -> str:
    return listed(repr(title[:40]) for title in titles)
