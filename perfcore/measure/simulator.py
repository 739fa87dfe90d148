"""Valgrind's cache and branch simulator, set up alike for kernels and programs."""

import shutil
from pathlib import Path

from perfcore.errors import PerfcoreError

CACHES = {"D1": 32 * 2**10, "LL": 8 * 2**20}
"""The same on every machine, so that counts describe the code. LL is about one core's share of a server's."""


def has_valgrind() -> bool:
    return shutil.which("valgrind") is not None


def require_valgrind() -> None:
    if not has_valgrind():
        raise PerfcoreError("Simulated counts need Valgrind, which is not installed.")


def callgrind(folder: Path) -> list[str]:
    """The start of a command. Each process leaves `counts.PID` and `log.PID` in the folder."""
    place = str(folder).replace("%", "%%")
    return [
        "valgrind",
        "--tool=callgrind",
        "--quiet",
        "--cache-sim=yes",
        "--branch-sim=yes",
        "--dump-instr=yes",
        "--dump-line=no",
        f"--I1={CACHES['D1']},8,64",
        f"--D1={CACHES['D1']},8,64",
        f"--LL={CACHES['LL']},16,64",
        f"--callgrind-out-file={place}/counts.%p",
        f"--log-file={place}/log.%p",
    ]


def failure(folder: Path) -> str:
    """Why a run under Valgrind failed, as the end of a sentence."""
    logs = "".join(log.read_text(errors="replace") for log in folder.glob("log.*"))
    if "unhandled instruction" in logs or "SIGILL" in logs:
        return "it uses instructions that Valgrind lacks, such as AVX-512 or SVE; build it without them"
    return "it did not run to its end there"
