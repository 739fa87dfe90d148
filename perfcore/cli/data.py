"""Commands that fill a study and look after its runs."""

from __future__ import annotations

import argparse
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from perfcore.cli.shell import (
    Commands,
    add_command,
    add_scheduler_option,
    confirm,
    open_study,
    progress_bar,
    show,
    warn,
)
from perfcore.errors import PerfcoreError
from perfcore.text import listed

if TYPE_CHECKING:
    from perfcore.study.importing import ImportReport

_RUN_TABLE = ("id", "app", "input", "platform", "threads", "bursts", "compute_seconds", "wall_seconds")
_MOST_RUNS_SHOWN = 20
_FIGURES = {"price": "price_per_hour", "cores": "cores", "watts": "watts", "clock": "clock_ghz"}


def register(commands: Commands) -> None:
    parser = add_command(commands, "import", "Import traces, profiles, tables and machine files.", _import)
    parser.add_argument("paths", nargs="+", metavar="PATH", help="files, folders, zip or tar.gz archives")
    _add_labels(parser)
    parser.add_argument("--partial", action="store_true", help="take a cut trace, as a part of a run")
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="OURS=YOURS",
        help="a table's name for a column: seconds=elapsed, platform=machine+compiler or ignore=a+b",
    )
    parser.add_argument(
        "--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, if ambiguous"
    )
    add_scheduler_option(parser)

    add_command(commands, "runs", "List the study's runs.", _runs)

    parser = add_command(commands, "relabel", "Change the labels of runs.", _relabel)
    parser.add_argument("ids", nargs="+", type=int, metavar="ID", help="from `perfcore runs`")
    _add_labels(parser)
    parser.add_argument("--role", choices=["app", "kernel"])
    parser.add_argument("--partial", action=argparse.BooleanOptionalAction, help="only a part of a run")

    parser = add_command(commands, "delete", "Delete runs, after asking.", _delete)
    parser.add_argument("ids", nargs="+", type=int, metavar="ID", help="from `perfcore runs`")
    parser.add_argument("--yes", action="store_true", help="do not ask")

    parser = add_command(commands, "platforms", "List the platforms, or set one's figures.", _platforms)
    parser.add_argument("name", nargs="?", help="the platform to change")
    parser.add_argument("--price", type=float, help="for one hour")
    parser.add_argument("--cores", type=float)
    parser.add_argument("--watts", type=float, help="power draw under load")
    parser.add_argument("--clock", type=float, help="in GHz")

    parser = add_command(commands, "export", "Write a copy of the study to send to someone.", _export)
    parser.add_argument("--out", required=True, metavar="FILE")


def _add_labels(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--app", help="the application that ran")
    parser.add_argument("--platform", help="the machine that it ran on")
    parser.add_argument("--input", help="the problem that it solved")


def _import(arguments: argparse.Namespace) -> None:
    if wrong := [pair for pair in arguments.column if "=" not in pair]:
        raise PerfcoreError(f"--column takes OURS=YOURS, as in seconds=elapsed, not {wrong[0]!r}.")
    with progress_bar() as progress:
        report = open_study(arguments, create=True).import_files(
            arguments.paths,
            app=arguments.app,
            platform=arguments.platform,
            input=arguments.input,
            partial=arguments.partial,
            columns=dict(pair.split("=", 1) for pair in arguments.column),
            decimal=arguments.decimal,
            progress=progress,
        )
    show_import(arguments, report)


def show_import(arguments: argparse.Namespace, report: ImportReport) -> None:
    """What was stored, and on standard error how good it is."""
    if arguments.json:
        show(arguments, asdict(report))
    else:
        show(arguments, report.runs[:_MOST_RUNS_SHOWN], _RUN_TABLE)
        show(arguments, report.facts[:_MOST_RUNS_SHOWN], ("platform", "kind", "source"))
    for line in dict.fromkeys(line for run in report.runs for line in _quality(run)):
        warn(line)
    for note in dict.fromkeys(report.notes):
        warn(note)
    if report.already_stored:
        warn(f"Already in the study, and not stored again: runs of {listed(report.already_stored)}.")
    if report.passed_over:
        warn(f"Passed over, as they are not measurements: {listed(report.passed_over)}.")
    machines = f" and {len(report.facts)} machine measurement(s)" if report.facts else ""
    warn(f"Imported {len(report.runs)} run(s){machines}.")


def _quality(run: dict[str, Any]) -> list[str]:
    quality = run["quality"]
    lines = [f"counters: {listed(run['counters'])}"] if run["counters"] or run["format"] != "table" else []
    lines += [f"{count} dropped: {reason}" for reason, count in quality["dropped"].items()]
    if quality["impossible_values"]:
        lines.append(f"{quality['impossible_values']} impossible counter values were made missing")
    if quality["covered_share"] is not None:
        lines.append(f"{quality['covered_share']:.1%} of the time is covered")
    return [f"{run['source']}: {line}" for line in lines + quality["notes"]]


def _runs(arguments: argparse.Namespace) -> None:
    study = open_study(arguments)
    runs = [
        run | {"instructions": None if run["instructions"] is None else round(run["instructions"])}
        for run in study.run_records().values()
    ]
    flags = [flag for flag in ("partial", "simulated") if any(run[flag] for run in runs)]
    show(arguments, runs, (*_RUN_TABLE, "instructions", *flags))
    if not runs:
        warn("The study has no runs yet: `perfcore import` adds some.")


def _relabel(arguments: argparse.Namespace) -> None:
    names = ("app", "platform", "input", "role", "partial")
    labels = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    if not labels:
        raise PerfcoreError(f"Say what to change, with any of {listed(f'--{name}' for name in names)}.")
    study = open_study(arguments)
    study.relabel(arguments.ids, **labels)
    show(arguments, [study.run_records()[run_id] for run_id in arguments.ids], _RUN_TABLE)


def _delete(arguments: argparse.Namespace) -> None:
    study = open_study(arguments)
    runs = [study.run(run_id) for run_id in arguments.ids]
    confirm(arguments, f"Delete {listed(f'{run.app} on {run.platform}' for run in runs)} for good?")
    study.delete_runs(arguments.ids)
    show(arguments, {"deleted": len(set(arguments.ids))})


def _platforms(arguments: argparse.Namespace) -> None:
    study = open_study(arguments)
    figures = {
        name: value for option, name in _FIGURES.items() if (value := getattr(arguments, option)) is not None
    }
    if figures:
        if arguments.name not in (names := study.platforms().index):
            raise PerfcoreError(f"Name the platform to change: the study has {listed(map(repr, names))}.")
        study.set_platform(arguments.name, **figures)
    show(arguments, study.platforms().reset_index())


def _export(arguments: argparse.Namespace) -> None:
    show(arguments, {"file": str(open_study(arguments).export(arguments.out))})
