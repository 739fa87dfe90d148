"""Users' names, made safe for each place that we write them into."""

from __future__ import annotations

import html
import re
import shlex
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit finds links, emoji, icons and arrows after Markdown has removed the escapes.
_STREAMLIT_TRIGGERS = re.compile(r"(?<=[:@])(?=\S)|(?<=www)(?=\.)|(?<=[<>-])(?=[-=>])", re.IGNORECASE)
_WORD_JOINER = "\u2060"
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


def one_line(text: object) -> str:
    """Without line breaks or terminal control codes."""
    return _CONTROL.sub(" ", str(text))


def markdown(text: object) -> str:
    """For any Streamlit body or label."""
    return _PUNCTUATION.sub(r"\\\g<0>", _STREAMLIT_TRIGGERS.sub(_WORD_JOINER, one_line(text)))


def chart_label(text: object) -> str:
    """For Plotly, which reads tags in labels and %{...} in hover templates."""
    return html.escape(one_line(text), quote=False).replace("%{", "&#37;{")


def command(*words: object) -> str:
    """A line to paste into a shell. Pass a name that may start with a dash as `--option=name`."""
    return shlex.join(one_line(word) for word in words)


def listed(names: Iterable[object], conjunction: str = "and", most: int = 8) -> str:
    """Names for a message: "a, b and c", cut short when there are many."""
    words = [str(name) for name in names]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]])) or "none"


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A CSV download in which no cell is a spreadsheet formula."""

    def as_text(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    return table.map(as_text).rename(columns=as_text).to_csv(index=False).encode("utf-8-sig")
