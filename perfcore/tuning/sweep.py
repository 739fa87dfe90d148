"""Measuring the training data with real Open MPI: shuffled, repeated, within a budget, and resumable."""

import csv
import json
import random
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import psutil

from perfcore.errors import InputError, PerfcoreError
from perfcore.measure.launcher import launcher, mpi_environment
from perfcore.progress import Progress, silent
from perfcore.tuning import open_mpi
from perfcore.tuning.open_mpi import DEFAULT

ALGORITHMS = "algorithms"
# Limits are only ever raised: a lower one can deadlock a program that relies on buffered sends.
JOB_SETTINGS = ("eager=8192", "eager=16384", "eager=32768", "eager=65536", "bind=none", "bind=core")
NETWORK_SETTINGS = ("tcp_eager=131072", "tcp_eager=262144")
_HEADER = ["platform", "collective", "nodes", "ppn", "bytes", "algorithm", "repeat", "seconds"]


class Launch(NamedTuple):
    ranks: int
    setting: str
    repeat: int

    @property
    def label(self) -> str:
        """Rows with one label are compared with each other. Algorithms bring their own default."""
        return f"{'a' if self.setting == ALGORITHMS else 'r'}{self.repeat}"


@dataclass
class SweepReport:
    measured: int = 0
    """Launches made now."""
    resumed: int = 0
    """Launches that the file held already."""
    remaining: int = 0
    """Launches that the budget left no time for."""
    failures: list[str] = field(default_factory=list)


def usual_ranks() -> list[int]:
    """The powers of two up to this machine's cores, and all of its cores."""
    cores = _cores()
    return sorted({2**power for power in range(1, cores.bit_length())} | {max(cores, 2)})


def sweep(
    path: Path,
    platform: str,
    ranks: Sequence[int] | None = None,
    budget: float = 300,
    repeats: int = 7,
    settings: Sequence[str] | None = None,
    mpirun_options: Sequence[str] = (),
    progress: Progress = silent,
) -> SweepReport:
    """Add to the table at `path` the launches that it lacks, for at most `budget` seconds.

    One repeat of everything comes before the next, so a sweep that stops early is still balanced.
    """
    counts = sorted(set(ranks or usual_ranks()))
    if counts[0] < 2 or not 1 <= repeats <= 1000 or not 0 < budget < 1e6:
        raise PerfcoreError("A sweep needs 2 ranks or more, 1 to 1000 repeats and a budget above 0 seconds.")
    if wrong := [s for s in settings or () if s != ALGORITHMS and not open_mpi.is_job_setting(s)]:
        raise PerfcoreError(f"{wrong[0]!r} is not a setting like algorithms, eager=16384 or bind=core.")
    if find_spec("mpi4py") is None:
        raise PerfcoreError("A sweep needs mpi4py: install it with `pip install mpi4py`.")
    journal, report, start = _Journal(path, platform), SweepReport(), monotonic()
    failed: set[tuple[int, str]] = set()
    for repeat in range(1, repeats + 1):
        plan = [
            Launch(count, setting, repeat)
            for count in counts
            for setting in dict.fromkeys([DEFAULT, *(settings or journal.usual_settings(count))])
        ]
        random.Random(repeat).shuffle(plan)
        if repeat == 1:  # if Open MPI cannot run at all, say so at once
            plan.sort(key=lambda launch: launch.setting != DEFAULT)
        for index, launch in enumerate(plan):
            spent = monotonic() - start
            if launch in journal.done:
                report.resumed += 1
            elif spent >= budget:
                report.remaining += 1
            elif launch[:2] not in failed:
                share = max((repeat - 1 + index / len(plan)) / repeats, spent / budget)
                progress(share, f"Repeat {repeat}: {launch.setting} on {launch.ranks} ranks")
                try:
                    journal.add(launch, _measure(launch, mpirun_options, budget - spent))
                    report.measured += 1
                except subprocess.TimeoutExpired:
                    report.remaining += 1
                except _LaunchError as error:
                    if launch.setting == DEFAULT:
                        raise
                    failed.add(launch[:2])
                    report.failures.append(str(error))
    return report


class _LaunchError(PerfcoreError):
    pass


class _Journal:
    """The table so far. It is replaced whole after each launch, so a kill loses that launch alone."""

    def __init__(self, path: Path, platform: str) -> None:
        if platform.startswith(("=", "+", "-", "@")) or not platform.isprintable():
            raise PerfcoreError(f"{platform!r} would not stay plain text in a table: choose another name.")
        self.path, self.platform, self.rows = path, platform, [_HEADER]
        self.done: set[Launch] = set()
        self._across_nodes: set[int] = set()
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            return
        try:
            header, *rows = csv.reader(path.read_text(encoding="utf-8-sig").splitlines())
            if header != _HEADER:
                raise ValueError
            for row in filter(None, rows):
                self._keep(row)
        except (ValueError, csv.Error):
            raise InputError(f"{path.name} is not a table that a sweep wrote: name another file.") from None

    def usual_settings(self, ranks: int) -> list[str]:
        return [ALGORITHMS, *JOB_SETTINGS, *(NETWORK_SETTINGS if ranks in self._across_nodes else ())]

    def add(self, launch: Launch, result: dict[str, Any]) -> None:
        nodes = result["nodes"]
        for name, size, algorithm, seconds in result["perfcore_sweep"]:
            setting = algorithm if launch.setting == ALGORITHMS else launch.setting
            ppn = f"{launch.ranks / nodes:.10g}"
            self._keep(
                [self.platform, name, str(nodes), ppn, str(size), setting, launch.label, f"{seconds:.4e}"]
            )
        draft = self.path.with_name(f".{self.path.name}.draft")
        with draft.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(self.rows)
        draft.replace(self.path)

    def _keep(self, row: list[str]) -> None:
        platform, _, nodes, ppn, _, setting, label, _ = row
        if platform != self.platform:
            raise InputError(
                f"{self.path.name} is the sweep of {platform!r}: name that platform or another file."
            )
        ranks = round(int(nodes) * float(ppn))
        self.done.add(Launch(ranks, ALGORITHMS if label.startswith("a") else setting, int(label[1:])))
        if int(nodes) > 1:
            self._across_nodes.add(ranks)
        self.rows.append(row)


def _cores() -> int:
    process = psutil.Process()
    allowed = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    return min(psutil.cpu_count(logical=False) or allowed, allowed)


def _measure(launch: Launch, mpirun_options: Sequence[str], timeout: float) -> dict[str, Any]:
    is_algorithms = launch.setting == ALGORITHMS
    chosen = open_mpi.parameters(filter(open_mpi.is_job_setting, [launch.setting]), is_algorithms)
    environment = mpi_environment() | {f"OMPI_MCA_{name}": value for name, value in chosen.items()}
    environment |= open_mpi.binding_environment(chosen) | {"OPENBLAS_NUM_THREADS": "1"}
    program = [sys.executable, "-P", "-m", "perfcore.tuning.patterns", str(launch.repeat)]
    command = [*launcher(launch.ranks), *mpirun_options, *program, *([ALGORITHMS] if is_algorithms else [])]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, errors="replace"
    ) as process:
        try:
            output, errors = process.communicate(timeout=timeout)
        except BaseException:
            process.terminate()  # mpirun passes this on to its ranks; a kill would leave them spinning
            process.communicate()
            raise
    results = [line for line in output.splitlines() if line.startswith('{"perfcore_sweep"')]
    if process.returncode or not results:
        raise _LaunchError(
            f"Open MPI could not run {launch.setting} on {launch.ranks} ranks: {open_mpi.cause(errors)}."
        )
    result = json.loads(results[0])
    if result["ranks"] != launch.ranks:
        raise PerfcoreError("mpirun and mpi4py belong to different MPI libraries, so the ranks ran apart.")
    return result
