"""MPI launch commands: making one, and finding the program inside the user's."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from perfcore.errors import PerfcoreError

LAUNCHERS = ("mpirun", "mpiexec", "srun", "orterun", "prterun", "aprun", "jsrun")

# Options whose values could be taken for a program, as in `--map-by node`.
_ONE_VALUE = (
    "x H host hosts hostfile machinefile rankfile map-by rank-by bind-to wdir wd path prefix launcher "
    "bootstrap envlist genvlist J job-name p partition A account C constraint w nodelist mpi export "
    "cpu-bind m distribution o output e error i input D chdir qos task-prolog task-epilog"
)
_TWO_VALUES = "mca gmca omca pmixmca prtemca env genv"
_VALUES = dict.fromkeys(_ONE_VALUE.split(), 1) | dict.fromkeys(_TWO_VALUES.split(), 2)


def launcher(ranks: int) -> list[str]:
    """The words that start so many ranks on this machine. Run them with `mpi_environment()`."""
    found = shutil.which("mpirun") or shutil.which("mpiexec")
    if found is None:
        raise PerfcoreError("There is no mpirun or mpiexec on the PATH: install an MPI or load its module.")
    return [Path(found).name, "-n", str(ranks)]


def mpi_environment() -> dict[str, str]:
    """This process's environment, with Open MPI allowed to start as root, as it is in most containers."""
    return {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"} | dict(os.environ)


def split_launcher(command: Sequence[str]) -> tuple[list[str], list[str]]:
    """A command's launcher with its options, which may be empty, and its program with its arguments."""
    if not command:
        raise PerfcoreError("Give the command to run after `--`, as in `-- mpirun -n 4 ./solver`.")
    if Path(command[0]).name.partition(".")[0] not in LAUNCHERS:
        if not shutil.which(command[0]):
            raise PerfcoreError(f"There is no program {command[0]!r} to run.")
        return [], list(command)
    if not shutil.which(command[0]):
        raise PerfcoreError(f"There is no launcher {command[0]!r}: install an MPI or load its module.")
    at = 1
    while at < len(command):
        word = command[at]
        if word.startswith("-"):
            at += _VALUES.get(word.lstrip("-"), 0)
        elif shutil.which(word):
            return list(command[:at]), list(command[at:])
        elif shutil.which(local := f"./{word}"):  # launchers look in the working folder too
            return list(command[:at]), [local, *command[at + 1 :]]
        at += 1
    raise PerfcoreError(f"Found no program to run after {command[0]!r} and its options.")
