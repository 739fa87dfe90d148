"""Kerncraft machine files: caches, peak flops, and bandwidth by cache level and core count."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from perfcore import limits
from perfcore.errors import InputError
from perfcore.measure.signature import Curve, Signature
from perfcore.progress import Progress
from perfcore.runs import Facts, ReadOptions

_QUANTITY = re.compile(r"(\d+(?:\.\d*)?(?:e[-+]?\d+)?) *([kKMGT]?)(i?)(?:B|B/s|Hz)")
_POWERS = {"": 0, "k": 1, "K": 1, "M": 2, "G": 3, "T": 4}
# Nearest to STREAM's triad first. Kerncraft's "triad" reads one array more.
_KERNELS = ("stream", "triad", "copy", "daxpy", "load")
_DEEPEST = 50


def read(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Facts]:
    text = path.read_text(encoding="utf-8-sig")
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        depth = 0
        for event in yaml.parse(text, loader):  # the fast loader would overflow its stack
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            limits.check(depth, _DEEPEST, path, "levels of nesting")
        signature = _signature(yaml.load(text, loader))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{path.name} is not valid YAML{f' at line {mark.line + 1}' if mark else ''}."
        ) from None
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else "a value has the wrong form"
        raise InputError(f"{path.name} is cut short or is no Kerncraft machine file: {cause}.") from None
    yield Facts("kerncraft", "signature", path.stem, signature.checked(path.name).to_body())


def _signature(machine: dict[str, Any]) -> Signature:
    """Figures that Kerncraft could not detect read INFORMATION_REQUIRED, and stay unknown."""
    cores = int(machine["sockets"]) * int(machine["cores per socket"])
    hertz = _quantity(machine.get("clock"))
    precisions = machine.get("FLOPs per cycle")
    per_cycle = precisions["DP"].get("total") if isinstance(precisions, dict) else None
    flops = hertz * per_cycle if hertz and isinstance(per_cycle, int | float) else None
    caches = [(size, level) for level in machine["memory hierarchy"] if (size := _cache_size(level))]
    curves = _curves((machine.get("benchmarks") or {}).get("measurements") or {})
    domain = int(machine.get("cores per NUMA domain") or machine["cores per socket"])
    if curves and domain <= (last := curves[-1]).cores < cores:
        # One socket or memory domain was measured, and the others have caches and memory of their own.
        rates = tuple(rate * cores / last.cores for rate in last.bandwidths)
        curves.append(Curve("unit", cores, last.working_sets, rates))
    return Signature(
        cpu_model=name if isinstance(name := machine.get("model name"), str) else None,
        cores=cores,
        clock_ghz=hertz and hertz / 1e9,
        caches=tuple(size for size, _ in caches),
        cache_sharing=tuple(max(1, int(level.get("cores per group") or 1)) for _, level in caches),
        core_flops=flops,
        peak_flops=flops and flops * cores,
        curves=tuple(curves),
    )


def _cache_size(level: dict[str, Any]) -> float | None:
    if level["level"] == "MEM":
        return None
    # Cache sizes are binary, though written as kB and MB.
    if size := _quantity(level.get("size per group"), 1024):
        return size
    layout = level.get("cache per group")
    parts = [layout.get(part) for part in ("sets", "ways", "cl_size")] if isinstance(layout, dict) else [None]
    return float(math.prod(parts)) if all(isinstance(part, int) for part in parts) else None  # type: ignore[arg-type]


def _curves(measurements: dict[str, Any]) -> list[Curve]:
    """With one thread a core, for powers of two and the most cores."""
    points: dict[int, dict[float, float]] = defaultdict(dict)
    for by_threads in measurements.values():
        level = by_threads[min(by_threads)]
        rates = level["results"][next((name for name in _KERNELS if name in level["results"]), "triad")]
        for cores, size, rate in zip(level["cores"], level["size per core"], rates, strict=True):
            points[int(cores)][_quantity(size) or 0] = _quantity(rate) or 0
    if points and "MEM" not in measurements:
        raise KeyError("measurements of MEM")
    return [
        Curve("unit", cores, *zip(*sorted(points[cores].items()), strict=True))
        for cores in sorted(points)
        if cores & (cores - 1) == 0 or cores == max(points)
    ]


def _quantity(text: object, base: int = 1000) -> float | None:
    if not (isinstance(text, str) and (found := _QUANTITY.fullmatch(text.strip()))):
        return None
    return float(found[1]) * (1024 if found[3] else base) ** _POWERS[found[2]]
