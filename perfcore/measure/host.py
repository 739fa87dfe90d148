"""What this machine says about itself."""

import os
import platform
import re
from functools import cache
from pathlib import Path

import psutil

from perfcore.wording import counted

_CPUS = Path("/sys/devices/system/cpu")
BUSY_SHARE = "other cores busy (share)"
"""The feature that tells work on one core from the same work on a full machine."""


@cache
def cpu_model() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.exists() and (named := re.search(r"^model name\s*: *(.+)", cpuinfo.read_text(), re.MULTILINE)):
        model = named[1]
    else:  # Linux on Arm names no model, but LLVM knows the core
        import llvmlite.binding

        model = f"{platform.machine()} {llvmlite.binding.get_host_cpu_name()}"
    return " ".join(re.sub(r"\((R|TM)\)|\b(CPU|Processor|\d+-Cores?)\b|@.*", "", model).split())


def platform_name() -> str:
    """The same on every node of one kind, unlike a host name, and it gives nothing private away."""
    return f"{cpu_model()} ({counted(machine_cores(), 'core')})"


def machine_cores() -> int:
    return psutil.cpu_count(logical=False) or os.cpu_count() or 1


def usable_cores() -> list[int]:
    """One logical CPU of each core that this process may use, within a container's or a job's quota."""
    import joblib

    if not hasattr(os, "sched_getaffinity"):
        return list(range(machine_cores()))
    by_core: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = _CPUS / f"cpu{cpu}/topology/thread_siblings_list"
        by_core.setdefault(siblings.read_text() if siblings.exists() else str(cpu), cpu)
    return list(by_core.values())[: joblib.cpu_count()]


def busy_share(threads: int) -> float:
    return min(1.0, (threads - 1) / max(machine_cores() - 1, 1))


def caches(cpu_folder: Path = _CPUS / "cpu0") -> list[tuple[int, int]]:
    """The size of each data cache, L1 first, with the number of cores that share it."""
    levels = {}
    for index in cpu_folder.glob("cache/index*"):
        try:
            kind, level, size, shared = (
                (index / name).read_text().strip() for name in ("type", "level", "size", "shared_cpu_list")
            )
            threads = _count_cpus((cpu_folder / "topology/thread_siblings_list").read_text())
        except OSError:  # some firmware leaves the sizes out
            continue
        if kind != "Instruction" and (size_bytes := int(size.removesuffix("K")) * 1024):
            levels[int(level)] = (size_bytes, max(1, _count_cpus(shared) // threads))
    return [levels[level] for level in sorted(levels)]


def _count_cpus(ranges: str) -> int:
    ends = [part.split("-") for part in ranges.split(",")]
    return sum(int(part[-1]) - int(part[0]) + 1 for part in ends)
