"""Commands that measure this machine, and programs on it."""

from __future__ import annotations

import argparse
import shlex
import signal
import statistics
from pathlib import Path

from perfcore.cli.data import show_import
from perfcore.cli.shell import Commands, add_command, open_study, progress_bar, show, warn
from perfcore.errors import PerfcoreError
from perfcore.text import command

_COUNTS = ("auto", "hardware", "simulated", "none")


def register(commands: Commands) -> None:
    parser = add_command(commands, "calibrate", "Measure this machine, for a file to import.", _calibrate)
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="the JSON file to write")
    parser.add_argument("--quick", action="store_true", help="a fifth of the kernels, timed once")
    _add_shared(parser, "auto takes hardware counters, or else Valgrind's; a target needs none")
    parser.add_argument("--no-mpi", action="store_true", help="do not time messages")
    parser.add_argument(
        "--launcher", metavar="WORDS", help="starts ranks on two nodes, as in 'srun -N 2 -n 16'"
    )
    parser.add_argument(
        "--network", choices=["IB", "TCP"], default="IB", help="between nodes; IB is any RDMA"
    )

    parser = add_command(commands, "record", "Run a program and import what it did.", _record)
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="as you would type it")
    parser.add_argument("--app", help="default: the program's name")
    parser.add_argument("--input", help="the problem that it solves; runs with the same labels are repeats")
    parser.add_argument("--seconds", type=float, help="stop the program after so long, for a partial run")
    parser.add_argument(
        "--tool",
        choices=["auto", "eztrace", "intervals", "functions", "clock"],
        default="auto",
        help="auto takes EZTrace for MPI, and else perf: intervals, or functions with simulated counts",
    )
    _add_shared(parser, "auto takes any hardware counters; simulated runs the program again, under Valgrind")
    parser.add_argument(
        "--simulation-seconds", type=float, default=120, metavar="S", help="Valgrind's time limit"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="write a file to import elsewhere instead")


def _add_shared(parser: argparse.ArgumentParser, counts_help: str) -> None:
    parser.add_argument("--platform", help="this machine's name (default: its processor and core count)")
    parser.add_argument("--counts", choices=_COUNTS, default="auto", help=counts_help)
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")


def _calibrate(arguments: argparse.Namespace) -> None:
    from perfcore.measure import files

    files.check_writable(arguments.out, arguments.overwrite)
    try:
        launcher = shlex.split(arguments.launcher or "")
    except ValueError as error:
        raise PerfcoreError(f"--launcher is not a command ({error}).") from error
    warn(
        f"Calibrating, for {'about a minute' if arguments.quick else 'a few minutes'}. Keep the machine idle."
    )
    from perfcore.measure.calibration import calibrate

    with progress_bar() as progress:
        found = calibrate(
            quick=arguments.quick,
            platform=arguments.platform,
            counts=arguments.counts,
            mpi=not arguments.no_mpi,
            launcher=launcher,
            network=arguments.network,
            progress=progress,
        )
    files.write(arguments.out, found)
    summary = {
        "file": str(arguments.out),
        "platform": found.platform,
        "bursts": len(found.bursts),
        "counts": found.counter_source or "none",
        "noise": statistics.median(burst.noise for burst in found.bursts),
    }
    show(arguments, summary | found.signature.headlines(), percent=["noise"])
    for note in found.notes:
        warn(note)
    _say_how_to_import(arguments.out)


def _record(arguments: argparse.Namespace) -> None:
    from perfcore.measure import files
    from perfcore.measure.launcher import split_launcher
    from perfcore.measure.recording import Request, recorded
    from perfcore.readers.recording import as_recording

    words = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    split_launcher(words)  # a mistyped command must not leave an empty study behind
    names = ("app", "platform", "input", "tool", "counts", "seconds", "simulation_seconds")
    options = {name: getattr(arguments, name) for name in names}
    request = Request(words, **options)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the program ends with us

    def announce(share: float, activity: str) -> None:
        warn(f"{activity}.")  # a bar would be torn by the program's own output

    if arguments.out is None:
        show_import(arguments, open_study(arguments, create=True).record(words, progress=announce, **options))
        return
    files.check_writable(arguments.out, arguments.overwrite)
    with recorded(request, announce) as run:
        files.write(arguments.out, as_recording(run))
    labels = {name: getattr(run, name) for name in ("app", "input", "platform", "wall_seconds", "partial")}
    show(arguments, {"file": str(arguments.out)} | labels)
    for note in run.quality.notes:
        warn(note)
    _say_how_to_import(arguments.out)


def _say_how_to_import(path: Path) -> None:
    warn(f"Upload the file on the Data page, or run: {command('perfcore', 'import', path)}")
