"""Recording an unmodified program with the tools that are installed."""

import math
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from perfcore.errors import InputError, PerfcoreError
from perfcore.measure import function_profile as profile
from perfcore.measure import hardware_counters, host, sampling, simulator
from perfcore.measure.function_profile import Simulation
from perfcore.measure.hardware_counters import Counts
from perfcore.measure.launcher import split_launcher
from perfcore.measure.sampling import SECONDS, Thread
from perfcore.measure.supervisor import Outcome, supervise
from perfcore.progress import Progress, silent
from perfcore.readers.formats import find_sources
from perfcore.readers.profiles import Burst, with_bursts
from perfcore.runs import WHOLE_RUN, Chunk, ReadOptions, Run

Tool = Literal["auto", "eztrace", "intervals", "functions", "clock"]
SIMULATION_SECONDS = 120.0
_INTERVAL_MILLISECONDS = 100
# Sampled events cannot take turns on the counters, so there are no more than any core has.
_MOST_SAMPLED_EVENTS = 5


@dataclass(frozen=True)
class Request:
    """What to run, and how to record and label it."""

    command: Sequence[str]
    app: str | None = None
    platform: str | None = None
    input: str | None = None
    tool: Tool = "auto"
    counts: Counts = "auto"
    seconds: float | None = None
    """Stop the program after so long, which gives a partial run."""
    simulation_seconds: float = SIMULATION_SECONDS

    def __post_init__(self) -> None:
        if not all(
            0 < limit < math.inf for limit in (self.seconds, self.simulation_seconds) if limit is not None
        ):
            raise PerfcoreError("A time limit must be a number of seconds above zero.")


@contextmanager
def recorded(
    request: Request, progress: Progress = silent, simulation: Simulation | None = None
) -> Iterator[Run]:
    """Run the program, and give its run, whose chunks can be read until the block ends.

    With simulated counts it runs a second time, unless the `simulation` of an earlier run is given.
    """
    launcher, program = split_launcher(request.command)
    events, tool = _events(request.counts), _choose_tool(request, bool(launcher))
    name, input_position = Path(program[0]).name, _input_position()
    with _scratch(bool(launcher)) as folder:
        progress(0, f"Running {name}")
        sampled = tool == "functions" or (
            tool == "eztrace" and bool(events or request.counts == "simulated") and sampling.can_sample()
        )
        words = sampling.perf_record(folder, events[:_MOST_SAMPLED_EVENTS]) if sampled else []
        outcome = _run_natively(tool, words, request, events, folder)
        if outcome.status:
            raise PerfcoreError(f"{name} ended with status {outcome.status}, so nothing was recorded.")
        if request.counts == "simulated" and simulation is None:
            progress(0.2, f"Running {name} again, under Valgrind")
            if input_position is not None:
                os.lseek(0, input_position, os.SEEK_SET)
            simulation = simulate(request)
        progress(0.9, "Reading what was recorded")
        if tool in ("eztrace", "intervals"):
            run = _read(folder / ("trace" if tool == "eztrace" else "intervals.csv"), outcome.stopped)
        else:
            run = Run(tool, "regions", name, "", wall_seconds=outcome.seconds)
        if tool != "intervals":
            _add_functions(run, sampling.read_samples(folder), simulation, outcome)
        run.app, run.input = (request.app or "").strip() or name, (request.input or "").strip()
        run.platform = (request.platform or "").strip() or host.platform_name()
        run.partial = outcome.stopped
        if outcome.stopped:
            run.quality.notes.append(f"Stopped after {request.seconds:g} s, so this is a partial run.")
        if request.counts == "auto" and not events:
            advice = "If it is your reference, record with --counts simulated to get features."
            run.quality.notes.append(f"{hardware_counters.ABSENT}. {advice}")
        yield run


def simulate(request: Request) -> Simulation:
    """Run the program under Valgrind, which is 50 to 200 times slower."""
    launcher, program = split_launcher(request.command)
    with _scratch(bool(launcher)) as folder:
        skipped = "--trace-children-skip=" + ",".join(f"*/{name}" for name in sampling.HELPERS)
        tool = [*simulator.callgrind(folder), "--vgdb=no", "--trace-children=yes", skipped]
        outcome = supervise(launcher, tool, program, folder, request.simulation_seconds, quiet=True)
        if outcome.status or not (simulation := profile.read_simulation(folder, outcome.stopped)).counts:
            raise PerfcoreError(
                f"Valgrind could not run {Path(program[0]).name}: {simulator.failure(folder)}."
            )
    return simulation


def _events(counts: Counts) -> list[str]:
    if counts == "simulated":
        simulator.require_valgrind()
    events = hardware_counters.available() if counts in ("auto", "hardware") else []
    if counts == "hardware" and not (events and sampling.can_sample()):
        raise PerfcoreError(f"{hardware_counters.ABSENT} through perf: use --counts simulated.")
    return events


def _choose_tool(request: Request, is_mpi: bool) -> Tool:
    tool, has_eztrace = request.tool, shutil.which("eztrace")
    if tool == "auto":
        if is_mpi and has_eztrace:
            return "eztrace"
        if not sampling.can_sample():
            return "clock"
        return "functions" if request.counts == "simulated" else "intervals"
    if tool == "eztrace" and not (has_eztrace and is_mpi):
        raise PerfcoreError(
            "Tracing needs EZTrace installed, and a command that starts with an MPI launcher."
        )
    if tool in ("intervals", "functions") and not sampling.can_sample():
        raise PerfcoreError(
            f"Recording {tool} needs perf installed, and kernel.perf_event_paranoid at 2 or less."
        )
    if tool == "intervals" and request.counts == "simulated":
        raise PerfcoreError("Simulated counts are by function, so they cannot go with --tool intervals.")
    return tool


def _run_natively(tool: Tool, words: list[str], request: Request, events: list[str], folder: Path) -> Outcome:
    launcher, program = split_launcher(request.command)
    if tool == "intervals":
        listed = ",".join(["task-clock", *(f"{event}:u" for event in events)])
        options = [
            "-I",
            str(_INTERVAL_MILLISECONDS),
            "-x",
            ";",
            "-e",
            listed,
            "-o",
            str(folder / "intervals.csv"),
        ]
        # With -I, perf stat forgets how its command ended, so a shell notes that.
        noting = ["sh", "-c", '"$@"; echo $? > "$0"', str(status := folder / "status")]
        outcome = supervise(
            [], ["perf", "stat", *options, "--", *noting], request.command, folder, request.seconds
        )
        ended = int(status.read_text() or 1) if status.exists() else 1
        return replace(outcome, status=0 if outcome.stopped else ended)
    if tool == "eztrace":
        words = [*words, "eztrace", "-t", _eztrace_module(), "-o", str(folder / "trace")]
        # On a signal EZTrace then writes its trace, after which it hangs.
        handler = {"EZTRACE_SIGNAL_HANDLER": "1"} if request.seconds else {}
        anchor = "trace/*/*.otf2"
        return supervise(
            launcher, words, program, folder, request.seconds, last_file=anchor, environment=handler
        )
    return supervise(launcher, words, program, folder, request.seconds)


def _eztrace_module() -> str:
    """The one for the MPI on the PATH. MPICH's serves its descendants too, such as Intel's."""
    if not shutil.which("mpirun"):
        return "openmpi"
    version = subprocess.run(["mpirun", "--version"], capture_output=True, text=True, errors="replace").stdout
    return "openmpi" if "Open" in version else "mpich"


def _read(path: Path, stopped: bool) -> Run:
    try:
        source = find_sources([path], path.parent)[0]
    except InputError as error:
        cause = (
            "was stopped at a bad moment: try again" if stopped else "may not use the MPI that the tool knows"
        )
        raise PerfcoreError(
            f"Nothing usable was recorded; the program {cause}, or use --tool functions."
        ) from error
    run = next(iter(source.read(ReadOptions(partial=stopped))))
    assert isinstance(run, Run)
    run.details.pop("command", None)
    return run


def _add_functions(run: Run, sampled: list[Thread], simulation: Simulation | None, outcome: Outcome) -> None:
    """Give a profile its regions, or a trace its counts."""
    threads = profile.lanes(sampled)
    same_work = not (outcome.stopped or (simulation and simulation.stopped))
    if any(thread.seconds for thread in threads):
        bursts = profile.region_bursts(
            threads, *profile.region_rates(profile.totals(threads), simulation, same_work)
        )
    elif run.format == "functions":
        raise PerfcoreError(f"{run.app} ended too soon to be sampled: record a run of at least a second.")
    else:
        everywhere = ("", WHOLE_RUN)
        whole = Thread(0, 0, outcome.seconds)
        whole.amounts[everywhere][SECONDS] = outcome.seconds  # type: ignore[assignment]
        if simulation:
            summed = profile.by_region(simulation.counts, dict.fromkeys(simulation.counts, WHOLE_RUN))
            simulation = Simulation({everywhere: dict(summed[WHOLE_RUN])}, simulation.stopped)
        # Without samples, the ranks' time in computation is not known.
        same_work, threads = same_work and run.kind == "regions" and outcome.ranks == 1, [whole]
        found = profile.region_bursts(threads, *profile.region_rates(whole.amounts, simulation, same_work))
        bursts = [burst._replace(region=WHOLE_RUN) for burst in found]
    busy = {host.BUSY_SHARE: host.busy_share(max(len(threads), outcome.ranks))}
    if run.kind == "regions":
        run.thread_ranks = [thread.rank for thread in threads]
        if run.format == "functions":  # perf's own start and end are no part of the run
            run.wall_seconds = max(max(thread.last - thread.first, thread.seconds) for thread in threads)
            run.quality.covered_share = max(thread.seconds for thread in threads) / run.wall_seconds
        else:
            run.threads = outcome.ranks
        with_bursts(run, [_with(burst, busy) for burst in bursts], Path(run.app))
    elif rates := profile.mean_rates(bursts):
        run.chunks = _counted(run, rates, busy)
        run.quality.notes.append("EZTrace reads no counters, so every burst has the whole run's mean rates.")
    if simulation:
        run.counter_source, run.details["simulated_caches"] = "simulated", simulator.CACHES
        run.quality.notes.append("The counts are simulated by Valgrind; the times are real.")
        if not same_work:
            run.quality.notes.append(
                "The simulated work cannot be matched to the timed work, so counts a second are estimates; "
                "counts an instruction are not. They are exact for a command that ends within its limits."
            )


def _with(burst: Burst, constants: dict[str, float]) -> Burst:
    return burst._replace(counters={**burst.counters, **constants}) if burst.counters else burst


def _counted(run: Run, rates: dict[str, float], constants: dict[str, float]) -> Iterator[Chunk]:
    chunks = run.chunks

    def named() -> Iterator[Chunk]:
        for chunk in profile.with_counts(chunks, rates, constants):
            run.counters = [*rates, *constants]  # the reader sets its own as it goes
            yield chunk
        run.counters = [*rates, *constants]

    return named()


@contextmanager
def _scratch(is_mpi: bool) -> Iterator[Path]:
    """Ranks on other nodes share the working folder, but not the system's temporary one."""
    beside = Path.cwd() if is_mpi and os.access(".", os.W_OK) else None
    with TemporaryDirectory(prefix=".perfcore-", dir=beside) as folder:
        yield Path(folder)


def _input_position() -> int | None:
    """Where standard input stands if it is a file, so that a second run can read it again."""
    with suppress(OSError):
        return os.lseek(0, 0, os.SEEK_CUR)
    return None
