"""The `perfcore` command."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module

import perfcore
from perfcore.cli.shell import Parser, add_common_options, warn
from perfcore.errors import PerfcoreError

_GROUPS = ("dashboard", "data", "datasets", "tracing", "modelling", "measuring", "whatif", "advising")


def build_parser() -> Parser:
    parser = Parser(
        prog="perfcore",
        description="Which machine should my parallel application run on? Alone, opens the dashboard.",
    )
    add_common_options(parser)
    parser.set_defaults(study=None, json=False, scheduler=None, opened_simulated=False)
    commands = parser.add_subparsers(metavar="COMMAND", dest="command_name")
    for group in _GROUPS:
        import_module(f"perfcore.cli.{group}").register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        # Searching the libraries for garbage, as they load and at exit, took a tenth of a short command.
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        parser = build_parser()
        arguments = parser.parse_args(words)
        if arguments.command_name is None:
            arguments = parser.parse_args([*words, "serve"])
        with perfcore.on_scheduler(arguments.scheduler) if arguments.scheduler else nullcontext():
            status = arguments.run(arguments) or 0
        sys.stdout.flush()
        if arguments.opened_simulated:
            warn("This study holds simulated data, which says nothing of real machines.")
    except BrokenPipeError:  # as in `perfcore runs | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except PerfcoreError as error:
        warn(f"perfcore: {error}")
        return 2
    except OSError as error:
        warn(f"perfcore: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}.")
        return 2
    except KeyboardInterrupt:
        return 130
    return status
