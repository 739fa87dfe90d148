"""Load CSV, TSV, Parquet and xlsx files as people save them, and find the header."""

import csv
import datetime
import io
import itertools
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv

from perfcore import limits
from perfcore.errors import InputError, PerfcoreError
from perfcore.readers import archives, numbers, table_columns
from perfcore.readers.table_cells import Table, tidy_label

_SEPARATORS = ",;\t| "
_OPENING_ROWS = 200
_COMMON_COLUMNS = ("app", "platform", "seconds", "collective", "algorithm")
UNTITLED = "(untitled {})"


def load_table(path: Path, known: Sequence[str]) -> Table:
    """The file's table. `known` are the columns expected, by which the header is found below any title."""
    limits.check(path.stat().st_size, limits.MAX_TABLE_BYTES, path, "bytes")
    return {"parquet": _load_parquet, "xlsx": _load_workbook, "text": _load_text}[_kind(path)](path, known)


def header_of(path: Path) -> list[str]:
    """The titles in a Parquet or xlsx file, without loading it."""
    if _kind(path) == "parquet":
        with _open_parquet(path) as file:
            return list(file.schema_arrow.names)
    if _kind(path) == "xlsx":
        with _open_workbook(path) as workbook:
            openings = [list(itertools.islice(_rows(path, sheet), _OPENING_ROWS)) for sheet in workbook]
        rows = [row for opening in openings for row in opening]
        return _texts(rows[_find_header(rows, _COMMON_COLUMNS)[1]]) if rows else []
    return []


def _kind(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(8)
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{path.name} is an old or password-protected workbook; save it as plain xlsx or CSV."
        )
    return "parquet" if head.startswith(b"PAR1") else "xlsx" if archives.is_zip(head) else "text"


def _find_header(rows: Sequence[Sequence[Any]], known: Sequence[str]) -> tuple[tuple[int, int], int]:
    """The likeliest header's score and position: most known titles, then the widest with rows to match."""
    scores = []
    for position, row in enumerate(rows):
        titles = [cell for cell in row if isinstance(cell, str) and cell.strip()]
        words = [title for title in titles if len(title) < 60 and numbers.parse(title, ".") is None]
        below = [len(other) for other in rows[position + 1 : position + 6] if any(other)]
        fits = len(words) * 2 > len(titles) > 1 and bool(below) and max(below) * 2 > len(row)
        found = {column for column in known for title in words if table_columns.resembles(title, column)}
        scores.append((len(found) if len(found) > 1 else 0, len(titles) * fits))
        if len(found) >= 3 and len(row) in below:
            break
    best = max(scores, default=(0, 0))
    return best, scores.index(best) if scores else 0


def _load_text(path: Path, known: Sequence[str]) -> Table:
    text = path.read_text(encoding="utf-8-sig")
    if "\0" in text:
        raise InputError(f"{path.name} is not UTF-8 text; save it as UTF-8 and import it again.")
    limits.check_lines(text, path)
    opening = text[: limits.MEGABYTE].split("\n")[:_OPENING_ROWS]
    choices = []
    for separator in _SEPARATORS:
        rows = [_split(line[: csv.field_size_limit()], separator) for line in opening]
        (found, width), position = _find_header(rows, known)
        # Spaces also part the words of a title, so they count only where nothing else separates.
        rank = (found > 0 and separator != " ", found, separator != " " and width)
        choices.append((rank, separator, position, rows[position]))
        if found >= 3:
            break
    _, separator, position, header = max(choices, key=lambda choice: choice[0])
    limits.check(len(header), limits.MAX_COUNTERS, path, "columns")
    limits.check(text.count("\n") * len(header), limits.MAX_TABLE_CELLS, path, "cells")
    body = text[sum(len(line) + 1 for line in opening[: position + 1]) :]
    del text
    if not header or not body.strip():
        raise InputError(f"{path.name} has no rows under a header.")
    cells = _parse_body(path, body, separator, len(header), first_row=position + 2)
    return _finish(path, header, cells, separator)


def _split(line: str, separator: str) -> list[str]:
    line = line.strip().removeprefix("# ") if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _parse_body(path: Path, body: str, separator: str, width: int, first_row: int) -> pd.DataFrame:
    if separator == " ":
        body = re.sub(r"(?m)^ | $", "", re.sub(" +", " ", body))
    elif f'{separator} "' in body:
        body = body.replace(f'{separator} "', f'{separator}"')
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number + first_row - 1] = row.text
        return "skip"

    names = [str(position) for position in range(width)]
    try:
        cells = pyarrow.csv.read_csv(
            io.BytesIO(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=limits.MAX_LINE_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        ).to_pandas(use_threads=False)
    except pa.ArrowInvalid:
        raise InputError(f"{path.name} has a quotation mark that is never closed.") from None
    rows = np.arange(first_row, first_row + len(cells) + len(ragged))
    cells.index = rows[~np.isin(rows, list(ragged))]
    if ragged:
        last = -1 if body.endswith("\n") else rows[-1]
        mended = [_mend(path, row, line, separator, width, row == last) for row, line in ragged.items()]
        cells = pd.concat([cells, pd.DataFrame(mended, list(ragged), names, dtype="str")]).sort_index()
    if '"' in body:
        # An unclosed quotation mark takes the following rows into its cell.
        for _, column in cells.items():
            broken = column[column.str.contains("\n", regex=False)]
            if len(swallowed := broken[broken.str.count(re.escape(separator)) >= width - 1]):
                raise InputError(f"Row {swallowed.index[0]} of {path.name} has an unclosed quotation mark.")
    return cells


def _mend(path: Path, row: int, line: str, separator: str, width: int, is_unfinished: bool) -> list[str]:
    """People leave out the empty cells at a row's end, or add some."""
    cells = next(csv.reader([line], delimiter=separator), [])
    if any(cell.strip() for cell in cells[width:]):
        if line.startswith("#"):
            return [line, *[""] * (width - 1)]
        raise InputError(
            f"Row {row} of {path.name} has {len(cells)} cells under {width} titles; "
            f"put quotation marks around any cell that holds {separator!r}."
        )
    if is_unfinished and 1 < len(cells) < width:
        raise InputError(f"{path.name} ends in the middle of row {row}, so it may have been cut short.")
    return (cells + [""] * width)[:width]


@contextmanager
def _library_errors(path: Path, kind: str) -> Iterator[None]:
    """The libraries fail on a damaged file with errors of every type."""
    try:
        yield
    except (PerfcoreError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{path.name} is damaged, or is not {kind} file.") from error


@contextmanager
def _open_parquet(path: Path) -> Iterator[Any]:
    import pyarrow.parquet

    with _library_errors(path, "a Parquet"):
        # Text stays in its dictionaries until its full size is known.
        leaves = [column.path for column in pyarrow.parquet.read_metadata(path).schema]
        with pyarrow.parquet.ParquetFile(path, read_dictionary=leaves) as file:
            yield file


def _load_parquet(path: Path, known: Sequence[str]) -> Table:
    with _open_parquet(path) as file:
        about = file.metadata
        limits.check(about.num_columns, limits.MAX_COUNTERS, path, "columns")
        groups = [about.row_group(group) for group in range(about.num_row_groups)]
        values = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
        limits.check(values, limits.MAX_TABLE_CELLS, path, "cells")
        limits.check(sum(group.total_byte_size for group in groups), limits.MAX_TABLE_BYTES, path, "bytes")
        names = [
            field.name
            for field in file.schema_arrow
            if not pa.types.is_nested(field.type) and not field.name.startswith("__index_level_")
        ]
        batches, size = [], 0
        for batch in file.iter_batches(16384, columns=names, use_threads=False):
            batch.validate(full=True)
            size += sum(map(_unpacked_bytes, batch))
            limits.check(size, limits.MAX_TABLE_BYTES, path, "bytes once unpacked")
            batches.append(pa.record_batch([_as_cells(column) for column in batch], batch.schema.names))
        if not size:
            raise InputError(f"{path.name} has no rows under a header.")
        table = pa.Table.from_batches(batches)
        cells = table.to_pandas(use_threads=False)
    cells.index += 1
    return _finish(path, table.column_names, cells)


def _unpacked_bytes(column: Any) -> int:
    if not pa.types.is_dictionary(column.type):
        return column.nbytes
    lengths = pyarrow.compute.binary_length(column.dictionary.cast(pa.large_string()))
    return pyarrow.compute.sum(lengths.take(column.indices)).as_py() or 0


def _as_cells(column: Any) -> Any:
    kind = column.type
    if pa.types.is_duration(kind):
        seconds = column.cast(pa.int64()).to_numpy(zero_copy_only=False) * numbers.SECONDS_IN[kind.unit]
        return pa.array(
            ["" if np.isnan(value) else f"{value:.12e} s" for value in seconds], pa.large_string()
        )
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return column.cast(pa.float64(), safe=False)
    return column.cast(pa.large_string()).fill_null("")


@contextmanager
def _open_workbook(path: Path) -> Iterator[list[Any]]:
    """The visible sheets."""
    import openpyxl

    with _library_errors(path, "an xlsx"), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About styles and extensions, which do not matter here.
        size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        limit = min(limits.unpacked_limit(path.stat().st_size), limits.MAX_TABLE_BYTES)
        limits.check(size, limit, path, "bytes once unpacked")
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as workbook:
            yield [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]


def _rows(path: Path, sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # Some programs write them wrongly, which would lose rows.
    cells = 0
    for number, row in enumerate(sheet.iter_rows(values_only=True), start=1):
        cells += len(row)
        limits.check(number, limits.MAX_SHEET_ROWS, path, "rows in a sheet")
        limits.check(cells, limits.MAX_TABLE_CELLS, path, "cells")
        yield list(row)


def _load_workbook(path: Path, known: Sequence[str]) -> Table:
    with _open_workbook(path) as sheets:
        headers = [_find_header(list(itertools.islice(_rows(path, s), _OPENING_ROWS)), known) for s in sheets]
        (found, width), position = best = max(headers, key=lambda header: header[0])
        rivals = [
            s.title for s, (score, _) in zip(sheets, headers, strict=True) if score[0] == found and score[1]
        ]
        if not width:
            raise InputError(f"{path.name} has no rows under a header.")
        if len(rivals) > 1:
            raise InputError(
                f"{path.name} has tables on the sheets {table_columns.quoted(rivals)}; "
                "put all rows on one sheet, or hide the sheets to leave out."
            )
        sheet = sheets[headers.index(best)]
        rows = list(_rows(path, sheet))
        width = max(map(len, rows))
        limits.check(width * len(rows), limits.MAX_TABLE_CELLS, path, "cells")
        cells = pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object)
        _fill_merged(sheet, cells, below=position + 1)
    body = cells.iloc[position + 1 :]
    columns = {place: _typed(column) for place, column in body.items()}
    return _finish(path, _texts(cells.iloc[position].tolist()), pd.DataFrame(columns, body.index))


def _fill_merged(sheet: Any, cells: pd.DataFrame, below: int) -> None:
    """A label merged down several rows is stored in the first alone."""
    from openpyxl.utils import column_index_from_string

    with sheet._get_source() as source:  # A streamed sheet has no other way to its merged ranges.
        merged = re.findall(rb'mergeCell ref="([A-Z]+)(\d+):\1(\d+)"', source.read())
    for letters, top, bottom in merged:
        place = column_index_from_string(letters.decode()) - 1
        if below < int(top) <= len(cells) and place < cells.shape[1]:
            cells.loc[int(top) : int(bottom), place] = cells.at[int(top), place]


def _typed(column: pd.Series) -> pd.Series:
    if all(type(cell) in (int, float, type(None)) for cell in column):
        return column.astype(float)
    return pd.Series(_texts(column.tolist()), column.index, dtype="str")


def _texts(cells: Sequence[Any]) -> list[str]:
    def text(cell: Any) -> str:
        if isinstance(cell, datetime.timedelta):
            return f"{cell.total_seconds():.6f} s"
        # A stored 1.234 is no thousand, and a fourth decimal says so.
        written = "" if cell is None or cell != cell else str(cell)
        return written + "0" if isinstance(cell, float) and numbers.parse(written, ",") else written

    return [text(cell) for cell in cells]


def _finish(path: Path, header: Sequence[str], cells: pd.DataFrame, separator: str = "") -> Table:
    """Name the columns, and drop blank rows and columns, and the headers of files joined end to end."""
    limits.check(len(header), limits.MAX_COUNTERS, path, "columns")
    titles = [tidy_label(title) for title in header]
    if twice := [title for title, count in Counter(titles).items() if title and count > 1]:
        raise InputError(f"{path.name} has two columns titled {twice[0]!r}; rename or remove one.")
    columns = {}
    is_used, header_cells = np.zeros(len(cells), bool), np.zeros(len(cells), int)
    for place, (title, (_, column)) in enumerate(zip(titles, cells.items(), strict=True)):
        if column.dtype == float:
            filled = column.notna().to_numpy()
        else:
            column = column.str.strip(" \t\n\u00a0\u202f\u3000\ufeff\u200b")
            filled = (column != "").to_numpy()
            header_cells += filled & (column == title).to_numpy()
        if title or filled.any():
            columns[title or UNTITLED.format(place + 1)] = column
            is_used |= filled
    kept = pd.DataFrame(columns, cells.index)[is_used & (header_cells < max(2, sum(map(bool, titles))))]
    if kept.empty:
        raise InputError(f"{path.name} has no rows under a header.")
    return Table(path.name, _with_units_in_titles(kept), separator)


def _with_units_in_titles(cells: pd.DataFrame) -> pd.DataFrame:
    """Take out a rule or a row of units under the header. The time's unit joins its title."""
    first = cells.iloc[0].fillna("").astype("str")
    units = {
        title: f"{title} ({cell})"
        for title, cell in first.items()
        if table_columns.key_of(cell) in numbers.SECONDS_IN and table_columns.resembles(title, "seconds")
    }
    is_rule = first.str.fullmatch("[-=:]*").all()
    if (
        not (units or is_rule)
        or len(cells) == 1
        or any(numbers.parse(cell, ".") is not None for cell in first)
    ):
        return cells
    return cells.iloc[1:].rename(columns=units)
