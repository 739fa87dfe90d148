"""What all commands share: their common options, their output and their progress bar."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from perfcore.errors import PerfcoreError
from perfcore.progress import Progress, silent
from perfcore.text import one_line

if TYPE_CHECKING:
    import pandas as pd

    from perfcore.study.facade import Study


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise PerfcoreError(f"{message[0].upper()}{message[1:]}; see `{self.prog} --help`.")


Commands: TypeAlias = "argparse._SubParsersAction[Any]"


def add_common_options(parser: argparse.ArgumentParser) -> None:
    # Without defaults, so that they may stand before the command or after it.
    parser.add_argument(
        "--study",
        metavar="NAME_OR_FILE",
        default=argparse.SUPPRESS,
        help="the study to use (default: PERFCORE_STUDY, or else my-study)",
    )
    parser.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON alone")


def add_command(
    commands: Commands, name: str, summary: str, run: Callable[[argparse.Namespace], int | None] | None = None
) -> argparse.ArgumentParser:
    """A command with --study and --json. Leave `run` out for one that only holds subcommands."""
    parser = commands.add_parser(name, help=summary, description=summary)
    add_common_options(parser)
    if run is not None:
        parser.set_defaults(run=run)
    return parser


def add_scheduler_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="do the work on this Dask scheduler's workers")


def open_study(arguments: argparse.Namespace, create: bool = False) -> Study:
    from perfcore.study.facade import Study

    study = Study(arguments.study, create=create)
    arguments.opened_simulated = study.simulated
    return study


def warn(message: str) -> None:
    print(one_line(message), file=sys.stderr)


def confirm(arguments: argparse.Namespace, question: str) -> None:
    """Go on only with --yes, or with a yes typed at a terminal."""
    if arguments.yes:
        return
    if not sys.stdin.isatty():
        raise PerfcoreError(f"{question} Add --yes to confirm.")
    print(f"{one_line(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise PerfcoreError("Nothing was changed.")


def show(
    arguments: argparse.Namespace,
    result: pd.DataFrame | Sequence[Mapping[str, Any]] | Mapping[str, Any],
    columns: Sequence[str] | None = None,
    percent: Sequence[str] = (),
) -> None:
    """Print all of a result as JSON, or its `columns` as a table, with the `percent` ones as shares."""
    from perfcore.store.writer import to_json

    def plain(value: Any) -> Any:
        return value.to_dict("records") if hasattr(value, "to_dict") else value

    data = (
        {name: plain(value) for name, value in result.items()}
        if isinstance(result, Mapping)
        else plain(result)
    )
    if arguments.json:
        print(to_json(data))
    elif isinstance(data, Mapping):
        _print_table([[_heading(name), _cell(data[name], name in percent)] for name in columns or data])
    elif data:
        names = list(columns or data[0])
        rows = [[_cell(row[name], name in percent) for name in names] for row in data]
        numeric = [any(isinstance(row[name], int | float) for row in data) for name in names]
        _print_table([[_heading(name) for name in names], *rows], numeric)


def _heading(name: str) -> str:
    return one_line(name).replace("_", " ")


def _cell(value: Any, as_percent: bool) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.1%}" if as_percent else f"{value:.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
    return one_line(value)


def _print_table(rows: list[list[str]], numeric: Sequence[bool] = (False, False)) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, widths, numeric, strict=True)
        print("  ".join(f"{cell:{'>' if right else '<'}{width}}" for cell, width, right in cells).rstrip())


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on standard error, when that is a terminal."""
    if not sys.stderr.isatty():
        yield silent
        return
    from tqdm import tqdm

    with tqdm(
        total=1, bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}", leave=False, delay=0.3
    ) as bar:

        def report(share: float, activity: str) -> None:
            bar.set_description_str(one_line(activity), refresh=False)
            bar.update(min(share, 1) - bar.n)

        yield report
