"""`perfcore serve` and `perfcore report`."""

import argparse
import os
import socket
import threading
import time
import webbrowser
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from perfcore import warming
from perfcore.choice.goals import OBJECTIVES, Goal, Job
from perfcore.cli.shell import Commands, add_command, open_study, progress_bar, show, warn
from perfcore.errors import PerfcoreError
from perfcore.progress import part_of
from perfcore.resources import APP_ROOT

_LOOPBACK = "127.0.0.1"
_EVERY_INTERFACE = "0.0.0.0"
_USUAL_PORTS = range(8501, 8601)
_CLASSROOM_UPLOAD_MB = 10


def register(commands: Commands) -> None:
    parser = add_command(commands, "serve", "Open the dashboard.", _serve)
    parser.add_argument("--port", type=int, help="default: the first free one from 8501")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")
    parser.add_argument(
        "--classroom",
        action="store_true",
        help="let others on your network in; each gets a private, temporary copy of the demos",
    )
    parser.add_argument("--address", help="with --classroom, the one address to listen on (default: all)")

    parser = add_command(commands, "report", "Write a recommendation as one HTML file.", _report)
    parser.add_argument("--reference", help="the platform that the app was measured on")
    parser.add_argument("--app", action="append", required=True, help="repeat it for a mix of apps")
    parser.add_argument("--runs", type=int, action="append", help="how often each --app runs (default: 1)")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")
    parser.add_argument("--input", help="default: the largest that ran on the most platforms")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--steps", type=int, help="the whole run's steps, if only its start was traced")
    parser.add_argument("--best", choices=list(OBJECTIVES), default="time", help="what to minimise")
    parser.add_argument("--deadline", type=float, metavar="SECONDS")
    parser.add_argument("--budget", type=float, help="in the currency of your prices")
    parser.add_argument("--model", help="a saved recipe (default: the study's model)")


def _report(arguments: argparse.Namespace) -> None:
    from perfcore.report.page import render

    apps, out = arguments.app, arguments.out
    runs = arguments.runs or [1] * len(apps)
    if len(runs) != len(apps):
        raise PerfcoreError("Give one --runs for each --app, or none.")
    size = {name: getattr(arguments, name) for name in ("input", "threads", "steps")}
    if len(apps) > 1 and any(value is not None for value in size.values()):
        raise PerfcoreError("--input, --threads and --steps describe one app, not a mix.")
    if out.is_file() and out.suffix.lower() not in (".html", ".htm") and out.stat().st_size:
        raise PerfcoreError(f"{out} exists and is not a web page, so it is left alone: choose another --out.")
    jobs = [Job(app, runs=count, **size) for app, count in zip(apps, runs, strict=True)]
    goal = Goal(arguments.best, arguments.deadline, arguments.budget)
    study = open_study(arguments)
    with progress_bar() as progress:
        decision = study.decide(arguments.reference, jobs, goal, arguments.model, part_of(progress, 0, 2))
        out.write_text(render(study, decision, arguments.model, part_of(progress, 1, 2)), encoding="utf-8")
    for caution in decision.cautions:
        warn(caution)
    show(arguments, {"recommendation": decision.sentence, "simulated": study.simulated, "file": str(out)})


def _serve(arguments: argparse.Namespace) -> None:
    serve(arguments.study, arguments.port, arguments.classroom, arguments.address, not arguments.no_browser)


def serve(
    study: str | None = None,
    port: int | None = None,
    classroom: bool = False,
    address: str | None = None,
    open_browser: bool = True,
) -> None:
    """Run the dashboard until it is interrupted."""
    if address and not classroom:
        raise PerfcoreError("The dashboard listens on this machine alone; --address needs --classroom.")
    if study and classroom:
        raise PerfcoreError("A classroom holds only the demos, so it takes no --study.")
    address = address or (_EVERY_INTERFACE if classroom else _LOOPBACK)
    port = _free_port(address, port)
    with ExitStack() as cleanup:
        os.environ.pop("PERFCORE_CLASSROOM", None)
        if classroom:
            # With a home of its own, the server has no name for any of the host's studies.
            home = cleanup.enter_context(TemporaryDirectory(prefix="perfcore-classroom-"))
            os.environ.update(PERFCORE_HOME=home, PERFCORE_CLASSROOM=home)
            os.environ.pop("PERFCORE_STUDY", None)
        elif study:
            os.environ["PERFCORE_STUDY"] = study

        builder = warming.build_demo()
        from streamlit.web import cli

        warming.start(builder, with_demos=classroom)
        threading.Thread(target=_announce, args=(address, port, classroom, open_browser), daemon=True).start()
        flags = [f"--{name}={value}" for name, value in streamlit_options(address, port, classroom).items()]
        cli.main(["run", str(APP_ROOT / "app.py"), *flags], standalone_mode=False)


def streamlit_options(address: str, port: int, classroom: bool) -> dict[str, object]:
    """As flags, these outrank any Streamlit setting in the user's environment."""
    options: dict[str, object] = {
        "server.address": address,
        "server.port": port,
        "server.headless": "true",
        "browser.gatherUsageStats": "false",
        "logger.hideWelcomeMessage": "true",  # writing it would look up the machine's public address
    }
    if classroom:
        options |= {
            "server.allowedHosts": "*",
            "server.maxUploadSize": _CLASSROOM_UPLOAD_MB,
            "client.showErrorDetails": "none",
        }
    return options


def _free_port(address: str, wanted: int | None) -> int:
    if wanted is not None and not 0 < wanted < 65536:
        raise PerfcoreError(f"A port is a number from 1 to 65535, not {wanted}.")
    cause = ""
    for port in [wanted] if wanted else _USUAL_PORTS:
        try:
            socket.create_server((address, port)).close()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        else:
            return port
    raise PerfcoreError(f"Cannot listen on {address}, port {port} ({cause.lower()}): choose another --port.")


def _announce(address: str, port: int, classroom: bool, open_browser: bool) -> None:
    """Once the server answers, say where."""
    local = _LOOPBACK if address == _EVERY_INTERFACE else address
    while True:
        with suppress(OSError), socket.create_connection((local, port)):
            break
        time.sleep(0.02)
    url = f"http://{local}:{port}"
    warn(f"perfcore is at {url} (Ctrl+C stops it)")
    if classroom and address == _EVERY_INTERFACE:
        warn(f"Visitors on your network open http://{socket.gethostname()}:{port}")
    if open_browser:
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
