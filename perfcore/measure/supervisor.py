"""Running a program under a tool, for at most so long, on whichever nodes its launcher picks.

The launcher starts this module once a rank. At the time limit it stops the program and spares the tool,
which then writes what it has. Stopping the launcher instead would kill both.
"""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from perfcore.errors import PerfcoreError
from perfcore.measure.launcher import mpi_environment

RANK = "{rank}"
"""Stands for the rank in a tool's words."""
_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID", "ALPS_APP_PE")
_TOOL_NAME = re.compile(r"perf(_[\d.]+)?|eztrace")
_GRACE_SECONDS = 30
_STANDARD_ERROR = 2


@dataclass(frozen=True)
class Outcome:
    seconds: float
    stopped: bool
    status: int
    ranks: int


def supervise(
    launcher: Sequence[str],
    tool: Sequence[str],
    program: Sequence[str],
    folder: Path,
    limit: float | None,
    *,
    last_file: str | None = None,
    environment: dict[str, str] | None = None,
    quiet: bool = False,
) -> Outcome:
    """The program's output goes to standard error, or nowhere if `quiet`.

    `last_file` is a pattern for the file that a stopped tool writes last, if it then fails to exit.
    """
    folder.mkdir(exist_ok=True)
    job = {"tool": tool, "program": program, "limit": limit, "last_file": last_file, "mpi": bool(launcher)}
    (folder / "job.json").write_text(json.dumps(job))
    variables = mpi_environment() | (environment or {})
    if limit is not None:
        variables |= {
            f"{prefix}_allowed_exit_without_sync": "1" for prefix in ("OMPI_MCA_orte", "PRTE_MCA_prte")
        }
    output = subprocess.DEVNULL if quiet else _STANDARD_ERROR
    command = [*launcher, sys.executable, "-P", "-m", __name__, str(folder)]
    with subprocess.Popen(command, env=variables, stdout=output, stderr=output) as process:
        try:
            status = process.wait()
        except BaseException:
            _end(_family(process.pid), psutil.Process.terminate)
            raise
    reports = [json.loads(file.read_text()) for file in folder.glob("*.ended")]
    if not reports:
        raise PerfcoreError(f"{command[0]} ended with status {status} before {program[0]} had run.")
    stopped = any(report["stopped"] for report in reports)
    failures = [report["status"] for report in reports if report["status"] and not stopped]
    status = 0 if stopped else next(iter(failures), status)
    return Outcome(max(report["seconds"] for report in reports), stopped, status, len(reports))


def _on_each_rank(folder: Path) -> int:
    job = json.loads((folder / "job.json").read_text())
    ranks = (os.environ[name] for name in _RANK_VARIABLES if job["mpi"] and name in os.environ)
    rank = next(ranks, "0")
    (folder / f"{rank}.started").touch()
    start, stopped = time.perf_counter(), False
    try:  # launchers pass their ranks open files, which the program needs
        words = [*(word.replace(RANK, rank) for word in job["tool"]), *job["program"]]
        child = subprocess.Popen(words, close_fds=False)
    except OSError as error:
        print(f"Cannot run {error.filename}: {error.strerror}.", file=sys.stderr)
        return 126
    try:
        child.wait(job["limit"])
    except subprocess.TimeoutExpired:
        stopped = True
    seconds = time.perf_counter() - start
    if stopped:
        _stop(child, folder, job["last_file"])
    draft = folder / f"{rank}.ending"
    draft.write_text(json.dumps({"seconds": seconds, "stopped": stopped, "status": child.returncode}))
    draft.replace(folder / f"{rank}.ended")
    if stopped:  # once one rank exits, a launcher may kill those that are still writing
        _wait_until(lambda: len(list(folder.glob("*.ended"))) == len(list(folder.glob("*.started"))))
    return 0 if stopped else child.returncode


def _stop(child: subprocess.Popen[bytes], folder: Path, last_file: str | None) -> None:
    family = _family(child.pid)
    tools = [process for process in family if _is_tool(process)]
    program = [process for process in family if process not in tools]
    _end(program, psutil.Process.terminate)

    def is_written() -> bool:
        return any(file.stat().st_size for file in folder.glob(last_file)) if last_file else False

    _wait_until(lambda: is_written() or not any(map(_is_running, program)))
    time.sleep(0.5 * is_written())
    _end(program, psutil.Process.kill)
    _wait_until(lambda: child.poll() is not None)
    _end(tools, psutil.Process.kill)
    child.wait()


def _family(pid: int) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        head = psutil.Process(pid)
        return [head, *head.children(recursive=True)]
    return []


def _is_tool(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(_TOOL_NAME.fullmatch(process.name()))
    return False


def _is_running(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def _end(processes: Iterable[psutil.Process], how: Callable[[psutil.Process], Any]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            how(process)


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        sys.exit(_on_each_rank(Path(sys.argv[1])))
    sys.exit(130)
