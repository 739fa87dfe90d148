"""The kernels' counts from Valgrind's simulator, for a machine without hardware counters.

A worker runs under Valgrind and does as little as it can: inputs are made at native speed and handed
over in a file, and only a part of each burst is simulated.
"""

import ctypes
import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from perfcore.errors import PerfcoreError
from perfcore.measure import instruction_mix, simulator, suite
from perfcore.measure.kernels.inputs import Inputs, warm
from perfcore.measure.suite import Variant
from perfcore.progress import Progress, silent
from perfcore.readers.cachegrind import UNKNOWN, parse

_SIMULATED_PART = 12
_PAGE = 4096
# Valgrind acts on entering these functions, which nothing else in the worker calls.
_MARKERS = ("--zero-before=getpgrp", "--dump-before=getppid")
_BEYOND_VALGRIND = ("+avx512", "+avx10", "+avxvnni", "+avxifma", "+evex", "+amx", "+gfni", "+sve", "+sme")

Layout = list[int | tuple[int, str, tuple[int, ...]]]
"""A kernel's arguments: numbers as they are, and arrays as their offset in a file, type and shape."""


def simulate_kernels(
    variants: Sequence[Variant], progress: Progress = silent
) -> dict[Variant, dict[str, float]]:
    """The counts of one whole burst of each. Running on all cores changes a burst's time, not its counts."""
    alone = list(dict.fromkeys(Variant(variant.shape, variant.size) for variant in variants))
    progress(0, "Starting Valgrind")
    counts = {}
    with TemporaryDirectory(prefix="perfcore-") as scratch:
        worker = _Worker(Path(scratch), sorted({variant.shape.name for variant in alone}))
        try:
            worker.start_counting()
            for number, variant in enumerate(alone):
                progress(number / len(alone), f"Simulating {variant.shape.name}")
                counts[variant] = worker.count(variant)
        except (EOFError, BrokenPipeError, FileNotFoundError, subprocess.SubprocessError) as error:
            cause = simulator.failure(Path(scratch))
            raise PerfcoreError(f"Valgrind could not run the kernel suite: {cause}.") from error
        finally:
            worker.close()
    return {variant: counts[Variant(variant.shape, variant.size)] for variant in variants}


class _Worker:
    def __init__(self, folder: Path, shapes: list[str]) -> None:
        self._folder, self._dumps = folder, 0
        program, environment = [sys.executable, "-P", "-m", __name__, *shapes], _environment()
        # Compiling under Valgrind would take minutes, so a native start fills numba's cache first.
        subprocess.run(program, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        options = ["--instr-atstart=no", "--smc-check=none", f"--vgdb-prefix={folder}/vgdb", *_MARKERS]
        self._process = subprocess.Popen(
            [*simulator.callgrind(folder), *options, *program],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def start_counting(self) -> None:
        """Python starts many times faster with the simulator off."""
        self._ask("spin", self._folder / "counting")
        # Valgrind takes commands by polling while the worker runs; waking a sleeping one needs ptrace.
        where = [f"--vgdb-prefix={self._folder}/vgdb", f"--pid={self._process.pid}", "--max-invoke-ms=0"]
        subprocess.run(["vgdb", *where, "instrumentation", "on"], capture_output=True, check=True, timeout=60)
        (self._folder / "counting").touch()

    def count(self, variant: Variant) -> dict[str, float]:
        items, file = max(2, variant.items // _SIMULATED_PART), self._folder / "inputs"
        self._ask("run", (variant.shape.name, file, _store(variant.shape.inputs(variant.size), file), items))
        self._dumps += 1
        profile = parse(self._folder / f"counts.{self._process.pid}.{self._dumps}")
        total = np.zeros(len(profile.events) + len(instruction_mix.KINDS))
        for (library, _), function in profile.functions.items():
            # Compiled kernels belong to no file. All else but the maths library is the interpreter.
            if library == UNKNOWN:
                code_at = self._ask("read", list(function.executed)).get
            else:
                is_maths = Path(library).name.startswith(("libm.", "libm-"))
                code_at = instruction_mix.code_in_file(Path(library)) if is_maths else None
            if code_at:
                total += [*function.counts, *instruction_mix.mix(function.executed, code_at)]
        names = (*profile.events, *instruction_mix.KINDS)
        scaled = zip(names, (total * variant.items / items).tolist(), strict=True)
        return {name: count for name, count in scaled if np.isfinite(count)}

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _ask(self, request: str, argument: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        pickle.dump((request, argument), self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)


def _environment() -> dict[str, str]:
    """Valgrind shows its guest another processor, so numba is told of the real one."""
    import llvmlite.binding

    features = os.environ.get("NUMBA_CPU_FEATURES", llvmlite.binding.get_host_cpu_features().flatten())
    usable = [f"-{name[1:]}" if name.startswith(_BEYOND_VALGRIND) else name for name in features.split(",")]
    return os.environ | {
        "NUMBA_CPU_NAME": os.environ.get("NUMBA_CPU_NAME") or llvmlite.binding.get_host_cpu_name(),
        "NUMBA_CPU_FEATURES": ",".join(usable),
        "OPENBLAS_NUM_THREADS": "1",
    }


def _store(inputs: Inputs, path: Path) -> Layout:
    layout: Layout = []
    with path.open("wb") as file:
        for value in inputs:
            if isinstance(value, np.ndarray):
                # At its place within a page, so that it falls into the same cache sets as natively.
                offset = file.seek(file.tell() + (value.ctypes.data - file.tell()) % _PAGE)
                file.write(value.data)
                layout.append((offset, value.dtype.str, value.shape))
            else:
                layout.append(value)
    return layout


def _mapped(path: Path, layout: Layout) -> Inputs:
    memory = np.memmap(path, mode="c")
    return tuple(
        value if isinstance(value, int) else np.ndarray(value[2], value[1], memory, value[0])
        for value in layout
    )


def _serve(names: list[str]) -> None:
    shapes = {shape.name: shape for shape in suite.SHAPES if shape.name in names}
    for shape in shapes.values():
        inputs = shape.inputs(16 * suite.KIB)
        warm(inputs)
        shape.kernel(*inputs, 0, 1)
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        request, argument = pickle.load(sys.stdin.buffer)
        answer = None
        if request == "read":
            answer = {at: ctypes.string_at(at, _readable(at)) for at in argument}
        elif request == "run":
            name, path, layout, items = argument
            _count(shapes[name].kernel, _mapped(path, layout), items)
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.flush()
        while request == "spin" and not argument.exists():
            pass


def _count(kernel: Any, inputs: Inputs, items: int) -> None:
    warm(inputs, most_bytes=1.5 * simulator.CACHES["LL"])
    kernel(*inputs, 0, items // 4)
    os.getpgrp()
    kernel(*inputs, items // 4, items)
    os.getppid()


def _readable(address: int) -> int:
    """The page after an instruction's may not be mapped."""
    return min(instruction_mix.LONGEST, _PAGE - address % _PAGE)


if __name__ == "__main__":
    _serve(sys.argv[1:])
