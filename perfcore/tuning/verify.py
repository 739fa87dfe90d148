"""Timing a user's command with Open MPI's defaults and with a parameter file."""

import random
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from perfcore import wording
from perfcore.errors import PerfcoreError
from perfcore.measure.launcher import mpi_environment, split_launcher
from perfcore.progress import Progress, silent
from perfcore.tuning import open_mpi
from perfcore.tuning.speedups import half_interval

_FILE_VARIABLE = "OMPI_MCA_mca_base_envar_file_prefix"  # what --tune sets; it reaches into scripts and srun


@dataclass(frozen=True)
class Verdict:
    default_seconds: float
    tuned_seconds: float
    speedup: float
    low: float
    high: float
    """With `low`, the speed-up's 95% interval."""
    repeats: int

    @property
    def summary(self) -> str:
        if self.low > 1:
            return f"The tuned run is faster, by {wording.percent(self.speedup - 1)}."
        if self.high < 1:
            return "The tuned run is slower: keep the defaults."
        return "The difference is within the noise: keep the defaults, or time more repeats."


def tuned_environment(parameters_file: Path) -> dict[str, str]:
    if not parameters_file.is_file():
        raise PerfcoreError(f"There is no {parameters_file}: `perfcore tune-mpi recommend` writes it.")
    chosen = open_mpi.read_parameters(parameters_file)
    rules = chosen.get("coll_tuned_dynamic_rules_filename")
    if rules and not Path(rules).is_file():  # Open MPI would go on without it, and say nothing
        raise PerfcoreError(f"{parameters_file.name} names the rules file {rules}, which does not exist.")
    path = open_mpi.plain_path(str(parameters_file.absolute()))
    return mpi_environment() | open_mpi.binding_environment(chosen) | {_FILE_VARIABLE: path}


def verify(
    command: Sequence[str], parameters_file: Path, repeats: int = 5, progress: Progress = silent
) -> Verdict:
    """One warm-up, then `repeats` pairs of runs, each pair in random order."""
    if repeats < 2:
        raise PerfcoreError("Telling a gain from noise needs 2 repeats or more.")
    if "--tune" in split_launcher(command)[0]:
        raise PerfcoreError("Give the command without --tune, so that it can also run with the defaults.")
    default = {name: value for name, value in mpi_environment().items() if name != _FILE_VARIABLE}
    environments = {"default": default, "tuned": tuned_environment(parameters_file)}
    progress(0, "Warming up")
    timed_run(command, default, "default")
    seconds: dict[str, list[float]] = {name: [] for name in environments}
    generator = random.Random(0)
    for repeat in range(repeats):
        progress(repeat / repeats, f"Timing pair {repeat + 1} of {repeats}")
        for name in generator.sample(list(environments), 2):
            seconds[name].append(timed_run(command, environments[name], name))
    logs = np.log([seconds["default"], seconds["tuned"]])
    gains = logs[0] - logs[1]
    doubt = half_interval(gains.std(ddof=1), repeats)
    default_seconds, tuned_seconds = np.exp(logs.mean(axis=1)).tolist()
    speedup, low, high = np.exp(gains.mean() + doubt * np.array([0, -1, 1])).tolist()
    return Verdict(default_seconds, tuned_seconds, speedup, low, high, repeats)


def timed_run(command: Sequence[str], environment: Mapping[str, str], label: str) -> float:
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        nothing = subprocess.DEVNULL
        status = subprocess.call(command, env=environment, stdin=nothing, stdout=nothing, stderr=errors)
        seconds = time.perf_counter() - start
        if status:
            errors.seek(max(errors.tell() - 2**16, 0))
            said = open_mpi.cause(errors.read().decode(errors="replace"))
            raise PerfcoreError(f"The {label} run ended with status {status}: {said}.")
    return seconds
