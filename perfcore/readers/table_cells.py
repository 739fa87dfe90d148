"""A table's cells, and their reading as labels and numbers."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from perfcore import limits
from perfcore.errors import InputError
from perfcore.readers import numbers, table_columns
from perfcore.readers.numbers import Mark
from perfcore.runs import ReadOptions

NOT_AVAILABLE = ("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n", "-", "--", "–", "—")
_NO_NUMBER = (
    *NOT_AVAILABLE,
    *("", ".", "?", "none", "nil", "missing", "unknown", "-nan", "<not counted>", "<not supported>"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv"),
)
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f]")


@dataclass
class _Reading:
    """A column under each decimal mark. NaN is missing, or not a number under that mark."""

    dot: np.ndarray
    comma: np.ndarray
    is_text: np.ndarray

    def marks_shown(self) -> set[Mark]:
        no_dot, no_comma = np.isnan(self.dot), np.isnan(self.comma)
        shown: dict[Mark, np.ndarray] = {".": no_comma & ~no_dot, ",": no_dot & ~no_comma}
        return {mark for mark, cells in shown.items() if cells.any()}


@dataclass
class Table:
    """What a file holds under its header."""

    name: str
    cells: pd.DataFrame
    """Stripped text, or floats where the file stores numbers. The index is the row's number in the file."""
    separator: str = ""

    @property
    def header(self) -> list[str]:
        return list(self.cells.columns)

    def clean(self, text: Sequence[str], numbers: Sequence[str], options: ReadOptions) -> pd.DataFrame:
        """Those of the named columns that the file has, under those names, with times in seconds."""
        assigned = table_columns.assign(self.name, self.header, [*text, *numbers], options.columns)
        labels = {column: self.labels(assigned[column]) for column in text if column in assigned}
        titles = {column: assigned[column][0] for column in numbers if column in assigned}
        values = self.numbers(list(titles.values()), [], titles.get("seconds"), options.decimal)
        return pd.DataFrame(labels | {column: values[title] for column, title in titles.items()})

    def labels(self, titles: Sequence[str]) -> pd.Series:
        """One label a row, from these columns together, without stray spaces."""
        parts = []
        for title in titles:
            codes, distinct = pd.factorize(self.cells[title], use_na_sentinel=False)
            tidy = [tidy_label(cell) for cell in distinct.tolist()]
            longest = max(map(len, tidy), default=0)
            limits.check(longest, limits.MAX_LABEL_CHARACTERS, self.name, "characters in a label")
            parts.append(pd.Series(pd.array(tidy, dtype="str").take(codes), self.cells.index))
        return parts[0] if len(parts) == 1 else parts[0].str.cat(parts[1:], sep=" ").str.strip()

    def numbers(
        self, required: Sequence[str], optional: Sequence[str], time: str | None, decimal: Mark | None
    ) -> dict[str, pd.Series]:
        """Columns as floats, by title. Those of `optional` that hold mostly text are left out."""
        readings = {}
        for title in (*required, *optional):
            reading = self._read(title, is_time=title == time)
            texts = int(reading.is_text.sum())
            if title in optional and texts >= (~np.isnan(np.fmax(reading.dot, reading.comma))).sum():
                continue
            if texts:
                row = self.cells.index[reading.is_text.argmax()]
                fix = (
                    "correct it"
                    if title in required
                    else "correct it or leave the column out (--column ignore=TITLE)"
                )
                raise InputError(f"{self._cell(row, title)} is not a number; {fix}.")
            readings[title] = reading
        in_file = set[Mark]().union(*(reading.marks_shown() for reading in readings.values()))
        return {
            title: pd.Series(self._settle(title, reading, in_file, decimal), self.cells.index)
            for title, reading in readings.items()
        }

    def _read(self, title: str, is_time: bool) -> _Reading:
        column = self.cells[title]
        scale = (table_columns.seconds_in_unit(title) or 1.0) if is_time else 1.0
        if column.dtype == float:
            values = column.to_numpy() * scale
            return _Reading(values, values, np.zeros(len(values), bool))
        if (plain := _plain_numbers(column)) is not None:
            return _Reading(plain.dot * scale, plain.comma * scale, plain.is_text)
        codes, distinct = pd.factorize(column)
        cells = pd.Series(distinct).str.normalize("NFKC").str.replace("−", "-")
        dot, comma = _under_mark(cells, ".") * scale, _under_mark(cells, ",") * scale
        is_text = np.isnan(dot) & np.isnan(comma) & ~cells.str.lower().isin(_NO_NUMBER).to_numpy()
        unusual = is_text & cells.str.fullmatch(r"(?i)[-+]?inf(inity)?|.{1,40}%" + r"|.{1,40}" * is_time)
        for index, cell in cells[unusual].items():
            dot[index], comma[index] = (_unusual_number(cell, mark, is_time) for mark in (".", ","))
        is_text &= np.isnan(dot) & np.isnan(comma)
        return _Reading(dot[codes], comma[codes], is_text[codes])

    def _settle(self, title: str, reading: _Reading, in_file: set[Mark], decimal: Mark | None) -> np.ndarray:
        """Decide cells such as 1,234: by their column, the user's word, then the rest of the file."""
        values = np.where(np.isnan(reading.dot), reading.comma, reading.dot)
        doubtful = ~np.isnan(reading.comma) & (values != reading.comma)
        if not doubtful.any():
            return values
        for marks in (reading.marks_shown(), {decimal} - {None}, in_file):
            if len(marks) == 1:
                return values if "." in marks else np.where(doubtful, reading.comma, values)
        # Programs write 1.234; only spreadsheets that separate with semicolons may mean a thousand by it.
        suspects = self.cells[title][doubtful]
        if self.separator != ";" and not in_file:
            suspects = suspects[suspects.str.contains(",", regex=False)]
        if suspects.empty:
            return values
        raise InputError(
            f"{self._cell(suspects.index[0], title)} could have a decimal mark or a thousands separator; "
            "say which mark is the decimal one (--decimal)."
        )

    def _cell(self, row: int, title: str) -> str:
        return f"In row {row} of {self.name}, {str(self.cells.at[row, title])[:40]!r} under {title!r}"


def tidy_label(cell: object) -> str:
    if isinstance(cell, float):
        return "" if np.isnan(cell) else f"{cell:.15g}"
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", str(cell))).split())


def _plain_numbers(column: pd.Series) -> _Reading | None:
    """The quick way, for a column that a program wrote: one cell shows that dots are decimal marks."""
    try:
        values = pa.array(column.where(column != "")).cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    has_dot = column.str.contains(".", regex=False).to_numpy()
    if has_dot.any() and all(numbers.parse(cell, ",") for cell in column.iloc[np.flatnonzero(has_dot)[:50]]):
        return None
    return _Reading(values, np.where(has_dot, np.nan, values), np.zeros(len(values), bool))


def _under_mark(cells: pd.Series, mark: Mark) -> np.ndarray:
    valid = cells.where(cells.str.fullmatch(numbers.pattern(mark)))
    plain = valid.str.replace(f"[^-+0-9eE{mark}]", "", regex=True).str.replace(",", ".")
    return pa.array(plain).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _unusual_number(cell: str, mark: Mark, is_time: bool) -> float:
    if re.fullmatch(r"[-+]?inf(inity)?", cell.lower()):
        return float(cell)
    if is_time:
        value = numbers.parse_duration(cell, mark)
        return np.nan if value is None else value
    percent = numbers.parse(cell[:-1].strip(), mark)
    return np.nan if percent is None else percent / 100
