"""Turn a table's cells into checked rows of the table format, each belonging to one run."""

import re
import unicodedata
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from perfcore.errors import InputError
from perfcore.readers import table_columns
from perfcore.readers.table_cells import NOT_AVAILABLE, Table
from perfcore.readers.table_columns import IGNORE, key_of, quoted
from perfcore.runs import WHOLE_RUN, Quality, ReadOptions
from perfcore.text import listed

REQUIRED = ("app", "platform", "seconds")
COLUMNS = (*REQUIRED, "input", "region", "rank", "threads", "repeat", "calls", "role")
CONFIGURATION = ["app", "input", "platform", "threads"]
RUN = [*CONFIGURATION, "repeat"]

_LABELS = ("app", "platform", "input", "region", "repeat", "role")
_PLACE = ["region", "rank"]
_BOOKKEEPING = re.compile(
    r"(run|job|slurmjob)id|notes?|comments?|remarks?|user|author"
    r"|(start|end|run)?(date|datetime|timestamp)|(start|end)time"
)
# These may number the rows, or name different things.
_NUMBERING = re.compile(r"(untitled|unnamed)\d+|(row|run|job)?(id|index|number|no)?")
# Numbers that describe how a run was set up, not how it went.
_SETTING = re.compile(
    r"(n|num|mpi)?(ranks|procs|processes|tasks|nodes|cores|cpus|gpus|steps|iterations)|n|np|ppn|thread"
    r"|(problem|input|matrix|grid|batch|block)?size|class|version|config(uration)?"
)
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")


@dataclass
class Rows:
    """The format's columns, all filled in, and the features beside them. Both are indexed by row number."""

    columns: pd.DataFrame
    features: pd.DataFrame
    quality: Quality = field(default_factory=Quality)


def checked_rows(table: Table, options: ReadOptions) -> Rows:
    name, quality = table.name, Quality()
    assigned = table_columns.assign(name, table.header, COLUMNS, options.columns)
    for column in REQUIRED:
        if column not in assigned and not getattr(options, column, None):
            other_way = "" if column == "seconds" else f", or name the {column} (--{column})"
            raise InputError(
                f"{name} has no {column} column among {quoted(table.header)}; "
                f"say which it is (--column {column}=TITLE){other_way}."
            )
    table = _without_remarks(table, assigned, quality)
    rows, features, others = _read_cells(table, assigned, options, quality)
    _apply_labels(name, rows, options)
    _check_counts(name, rows)
    _unify_spelling(rows)
    _refuse_hidden_differences(name, rows, others)
    _number_repeats(name, rows)
    rows = _without_totals(_without_bad_times(name, rows, quality), quality)
    _fill_calls(name, rows, quality)
    features = features.loc[rows.index]
    quality.impossible_values = int(np.isinf(features.to_numpy()).sum())
    return Rows(rows, features.where(np.isfinite(features)), quality)


def _without_remarks(table: Table, assigned: dict[str, list[str]], quality: Quality) -> Table:
    """Leave out comment lines, and the totals and footnotes under a table."""
    cells = table.cells
    first = table.labels(table.header[:1]).str.lower()
    time = cells[assigned["seconds"][0]]
    is_untimed = time.isna() | (time == "")
    platform = table.labels(assigned["platform"]) if "platform" in assigned else first.where(is_untimed, "")
    is_remark = first.str.startswith(("#", "```")) & is_untimed
    is_remark |= first.str.rstrip(":").isin(_SUMMARIES) & platform.str.lower().isin(("", *_SUMMARIES))
    is_last = is_untimed[::-1].cummin()[::-1]
    tail = cells[is_last]
    is_footnote = (tail.notna() & (tail != "")).sum(axis=1).eq(1) & first[is_last].str.contains(" ")
    is_remark |= is_footnote.reindex(cells.index, fill_value=False)
    if not is_remark.any():
        return table
    quality.notes.append(f"Left out as comments or totals: {_rows(cells.index[is_remark])}.")
    return Table(table.name, cells[~is_remark], table.separator)


def _read_cells(
    table: Table, assigned: dict[str, list[str]], options: ReadOptions, quality: Quality
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, pd.Series]]:
    """The format's columns, the features, and the other columns that could tell runs apart."""
    index = table.cells.index
    rows = pd.DataFrame({c: table.labels(assigned[c]) if c in assigned else "" for c in _LABELS}, index)
    for column in set(_LABELS) - set(REQUIRED):
        rows[column] = rows[column].mask(rows[column].str.lower().isin(NOT_AVAILABLE), "")
    counts = {column: assigned[column] for column in COLUMNS if column in assigned and column not in _LABELS}
    if joined := [column for column, titles in counts.items() if len(titles) > 1]:
        raise InputError(f"The {joined[0]} of {table.name} must come from one column.")
    taken = {title for titles in assigned.values() for title in titles}
    rest = [title for title in table.header if title not in taken and not _is_bookkeeping(table, title)]
    time = assigned["seconds"][0]
    values = table.numbers([titles[0] for titles in counts.values()], rest, time, options.decimal)
    for column in ("seconds", "rank", "threads", "calls"):
        rows[column] = values[counts[column][0]] if column in counts else np.nan
    features = pd.DataFrame({title: values[title] for title in rest if title in values}, index, dtype=float)
    others = {title: table.labels([title]).str.lower() for title in rest if title not in values}
    others |= {title: features[title] for title in features if _SETTING.fullmatch(key_of(title))}

    for column, titles in assigned.items():
        if column not in (IGNORE, key_of(titles[0]), *options.columns):
            unit = (
                "" if column != "seconds" or table_columns.seconds_in_unit(time) else ", as it names no unit"
            )
            quality.notes.append(f"The column {titles[0]!r} was read as {column}{unit}.")
    if unused := [title for title in table.header if title not in taken and title not in features]:
        quality.notes.append(f"Columns not used: {quoted(unused)}.")
    return rows, features, others


def _is_bookkeeping(table: Table, title: str) -> bool:
    if key_of(title) and _NUMBERING.fullmatch(key_of(title)):
        return bool(table.labels([title]).str.fullmatch(r"(?i)(run|r|job)?[ _#-]?\d*").all())
    return bool(_BOOKKEEPING.fullmatch(key_of(title)))


def _apply_labels(name: str, rows: pd.DataFrame, options: ReadOptions) -> None:
    for column in ("app", "platform", "input"):
        if label := getattr(options, column):
            own = rows[column][rows[column] != ""].drop_duplicates()
            if own.map(_loosely).nunique() > 1:
                raise InputError(
                    f"{name} names its own {column}s ({quoted(own.tolist())}), and calling them all "
                    f"{label!r} would merge them; import it without that label."
                )
            rows[column] = label
        elif column in REQUIRED:
            _refuse(name, rows[column] == "", f"no {column}")
    role = rows["role"].str.lower()
    _refuse(name, ~role.isin(("", "app", "application", "kernel")), "a role other than app or kernel")
    by_app = rows["app"].str.lower()
    is_kernel = (role == "kernel").groupby(by_app).transform("any")
    _refuse(name, is_kernel & role.str.startswith("app"), "the role app for what other rows call a kernel")
    rows["role"] = np.where(is_kernel, "kernel", "app")
    rows["region"] = rows["region"].mask(rows["region"] == "", WHOLE_RUN)


def _check_counts(name: str, rows: pd.DataFrame) -> None:
    for column, least in (("rank", 0), ("threads", 1)):
        values = rows[column]
        is_whole = values.between(least, 2**31 - 1) & (values == values.round())
        _refuse(
            name, values.notna() & ~is_whole, f"a {column} value that is not a whole number from {least} up"
        )
    has_ranks = rows["rank"].notna().groupby([rows[column] for column in RUN], dropna=False).transform("any")
    _refuse(name, has_ranks & rows["rank"].isna(), "no rank, in a run whose other rows have one")
    rows[["rank", "threads"]] = rows[["rank", "threads"]].fillna(0)


def _unify_spelling(rows: pd.DataFrame) -> None:
    """Labels that differ only in case, width or a full stop take their commonest spelling.

    Inputs and regions stay apart if one run shows both, since `-n` and `-N` are then different things.
    """
    for column, within in (("app", []), ("platform", []), ("input", ["app", "platform"]), ("region", RUN)):
        spellings: dict[str, list[str]] = {}
        uses = rows[column].value_counts().to_dict()
        for label in sorted(uses, key=lambda label: (-uses[label], len(label.encode()))):
            spellings.setdefault(_loosely(label), []).append(label)
        usual = {label: alike[0] for alike in spellings.values() for label in alike if len(alike) > 1}
        if not usual:
            continue
        if within:
            seen = rows.loc[rows[column].isin(usual), [*within, column]].drop_duplicates()
            seen[column] = seen[column].map(usual)
            distinct = set(seen[column][seen.duplicated()])
            usual = {label: spelling for label, spelling in usual.items() if spelling not in distinct}
        rows[column] = rows[column].map({label: usual.get(label, label) for label in uses})


def _loosely(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def _refuse_hidden_differences(name: str, rows: pd.DataFrame, others: dict[str, pd.Series]) -> None:
    """Rows with one key count as repeats, which is wrong if a column such as `compiler` tells them apart."""
    if not others:
        return
    key = rows.groupby([*CONFIGURATION, *_PLACE], sort=False).ngroup()
    for title, column in others.items():
        codes = pd.Series(pd.factorize(column)[0], rows.index)
        differs = codes != codes.groupby(key).transform("first")
        if differs.any():
            row = differs.idxmax()
            first = (key == key[row]).idxmax()
            raise InputError(
                f"Rows {first} and {row} of {name} look like repeats but differ in {title!r}; "
                "make it part of the input, platform, region or threads (as in --column input=TITLE), "
                "or leave it out (--column ignore=TITLE)."
            )


def _number_repeats(name: str, rows: pd.DataFrame) -> None:
    places = rows.groupby([*RUN, *_PLACE], sort=False)
    occurrence = places.cumcount()
    if not occurrence.any():
        return
    _refuse(
        name, (occurrence > 0) & (rows["repeat"] != ""), "the same run, repeat and region as an earlier row"
    )
    count = places["seconds"].transform("size")
    most = count.groupby([rows[column] for column in RUN]).transform("max")
    if (count < most).any():
        row = (count < most).idxmax()
        raise InputError(
            f"In {name}, some regions of {rows.at[row, 'app']!r} have {most[row]} rows and that of "
            f"row {row} has {count[row]}, so they may be repeats or parts of one run; "
            "add a repeat column, or sum the parts."
        )
    _refuse(
        name,
        (count > 1)
        & (rows["repeat"] != "").groupby([rows[column] for column in CONFIGURATION]).transform("any"),
        "no repeat, though other rows of the app have one",
    )
    rows["repeat"] = rows["repeat"].mask(count > 1, (occurrence + 1).astype("str"))


def _without_bad_times(name: str, rows: pd.DataFrame, quality: Quality) -> pd.DataFrame:
    """Leave bad times out where no total suffers: a zero, or a run that has nothing else."""
    seconds = rows["seconds"]
    is_good = (seconds > 0) & np.isfinite(seconds)
    if len(rows) and is_good.all():
        return rows
    faults = {"zero": seconds == 0, "negative": seconds < 0, "missing": seconds.isna() | (seconds == np.inf)}
    faults = {fault: where for fault, where in faults.items() if where.any()}
    report = "; ".join(f"{fault} in {_rows(rows.index[where], 20)}" for fault, where in faults.items())
    if not is_good.any():
        raise InputError(f"{name} has no usable time{report and f' ({report})'}.")
    run = rows.groupby(RUN, sort=False).ngroup()
    is_incomplete = (~is_good & (seconds != 0)).groupby(run).transform("any")
    if (is_incomplete & is_good).any():
        raise InputError(
            f"In {name} the time is {report}, so a run's total would be wrong; correct those rows."
        )
    quality.dropped |= {f"{fault} time": int(where.sum()) for fault, where in faults.items()}
    quality.notes.append(f"Left out because the time is {report}.")
    return rows[is_good]


def _without_totals(rows: pd.DataFrame, quality: Quality) -> pd.DataFrame:
    """A row for the whole run beside its regions would count the time twice."""
    is_named_so = rows["region"].str.lower().isin((*_SUMMARIES[:4], "all", WHOLE_RUN))
    if is_named_so.all() or not is_named_so.any():
        return rows
    parts = rows["seconds"].mask(is_named_so, 0).groupby([rows[c] for c in (*RUN, "rank")]).transform("sum")
    is_total = is_named_so & (parts > 0) & (rows["seconds"] >= 0.98 * parts)
    if is_total.any():
        quality.dropped["total of other rows"] = int(is_total.sum())
        quality.notes.append(f"Left out as totals of the other regions: {_rows(rows.index[is_total])}.")
    return rows[~is_total]


def _fill_calls(name: str, rows: pd.DataFrame, quality: Quality) -> None:
    calls = rows["calls"]
    _refuse(name, (calls <= 0) | np.isinf(calls), "a time but a number of calls that is not positive")
    if calls.isna().any() and calls.notna().any():
        # Ratios are per call, so 1 here and 400 on another platform would be far off.
        usual = calls.groupby([rows[column] for column in ("app", "input", "region")]).transform("median")
        if (borrowed := calls.isna() & usual.notna()).any():
            quality.notes.append(f"Calls taken from the region's other rows: {_rows(rows.index[borrowed])}.")
        calls = calls.fillna(usual)
    rows["calls"] = calls.fillna(1.0)


def _refuse(name: str, is_wrong: pd.Series, fault: str) -> None:
    if is_wrong.any():
        raise InputError(f"{name} has {fault}: {_rows(is_wrong.index[is_wrong])}.")


def _rows(numbers: pd.Index, most: int = 8) -> str:
    return f"row{'s' * (len(numbers) > 1)} {listed(numbers, most=most)}"
