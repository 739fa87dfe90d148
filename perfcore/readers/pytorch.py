"""PyTorch profiler traces. A burst is an operator with its GPU time; the rest of the step is the host's."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from perfcore.errors import InputError
from perfcore.progress import Progress
from perfcore.readers import pytorch_costs
from perfcore.readers.pytorch_events import Event, Trace, load
from perfcore.readers.pytorch_operators import Execution, OperatorTree, device_of, executions
from perfcore.runs import Chunk, ReadOptions, Run

_MICROSECOND = 1e-6
_LATEST = 1e19
# The profiler's categories, by their names today and before PyTorch 1.12.
_CATEGORIES = {
    **dict.fromkeys(("kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset"), "work"),
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "runtime", "xpu_runtime"), "launch"),
    **dict.fromkeys(("cpu_op", "operator"), "operator"),
    "user_annotation": "annotation",
}


def read(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
    """One run, with a thread for each GPU. A trace with no kernels gives the host's operators instead."""
    progress(0.0, f"Reading {path.name}")
    trace, last_line = load(path, options.partial)
    app = re.sub(r"((\.\d+)?\.pt\.trace)?(\.json)?(\.gz)?$", "", path.name, flags=re.IGNORECASE)
    run = Run(format="pytorch", kind="operators", app=app, platform="", partial=options.partial)
    if last_line:
        run.quality.notes.append(f"The trace breaks off at line {last_line:,}.")
    progress(0.5, f"Finding the operators of {path.name}")
    events = _sort_events(trace, run)
    tree = OperatorTree(events["operator"])
    threads = _gpu_threads(trace, tree, events, run) if events["work"] else _host_threads(tree, run)
    if not threads:
        raise InputError(f"{path.name} has neither GPU kernels nor operators from the PyTorch profiler.")
    everything = [*events["step"], *events["operator"], *events["work"]]
    origin = min(event.ts for event in everything)
    run.counters = list(pytorch_costs.COUNTERS)
    run.chunks = chunks = [_bursts(number, thread, origin, run) for number, thread in enumerate(threads)]
    run.thread_ranks = [0] * len(threads)
    steps = events["step"] or everything
    span = (max(event.end for event in steps) - min(event.ts for event in steps)) * _MICROSECOND
    busy = max(float(chunk.columns["seconds"].sum()) for chunk in chunks)
    run.wall_seconds = max(span, busy)
    run.quality.covered_share = busy / run.wall_seconds
    run.details["host_seconds"] = run.wall_seconds - busy
    if events["step"]:
        run.details["steps"] = len({event.name for event in events["step"]})
    yield run


def _sort_events(trace: Trace, run: Run) -> dict[str, list[Event]]:
    events: dict[str, list[Event]] = defaultdict(list)
    dropped = 0
    for event in trace.trace_events:
        kind = _CATEGORIES.get(event.cat.lower()) if event.ph == "X" else None
        if kind is None:
            continue
        # Records that the profiler could not finish have the time 0 or a negative length.
        if not (0 <= event.ts < _LATEST and 0 <= event.dur < _LATEST) or (kind == "work" and not event.ts):
            dropped += kind == "work"
        elif event.name.startswith("ProfilerStep#"):
            events["step"].append(event)
        else:
            events[kind].append(event)
    if dropped:
        run.quality.dropped["with impossible times"] = dropped
    return events


def _gpu_threads(
    trace: Trace, tree: OperatorTree, events: dict[str, list[Event]], run: Run
) -> list[list[Execution]]:
    found, leftovers = executions(tree, events["launch"], events["work"])
    devices: dict[str, list[Execution]] = defaultdict(list)
    for execution in found:
        if any(event.end > event.ts for event in execution.work):
            devices[device_of(execution.work[0])].append(execution)
    if empty := len(found) - sum(map(len, devices.values())):
        run.quality.dropped["of no length"] = empty
    # AMD's kernels number devices in another way than the list of devices does.
    used = [
        device for device in trace.device_properties if str(device.id) in devices
    ] or trace.device_properties
    run.platform = used[0].name.strip() if used else ""
    unowned = sum(execution.operator is None for execution in found)
    shapeless = unowned < len(found) and not any(item.operator and item.operator.tensors() for item in found)
    notes = {
        f"{leftovers:,} kernels were queued before profiling began, and are named after the operators "
        "that launch them in this step.": leftovers,
        f"{unowned:,} kernels have no operator, so they pair only with kernels of the same name.": unowned,
        "The trace has no shapes; profile with record_shapes=True for better predictions.": shapeless,
    }
    run.quality.notes += [note for note, applies in notes.items() if applies]
    return [devices[device] for device in sorted(devices, key=lambda device: (len(device), device))]


def _host_threads(tree: OperatorTree, run: Run) -> list[list[Execution]]:
    run.quality.notes.append("The trace has no GPU kernels, so its bursts are operators on the host.")
    threads = [
        [
            Execution(item, [item.event])
            for item in thread
            if item.owner is item and item.event.end > item.event.ts
        ]
        for thread in tree.by_thread.values()
    ]
    return [thread for thread in threads if thread]


def _shared_seconds(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Work that overlaps on several streams shares the time equally, so the sum is the device's busy time."""
    edges = np.unique(np.concatenate([starts, ends]))
    first, last = np.searchsorted(edges, starts), np.searchsorted(edges, ends)
    running = np.cumsum(np.bincount(first, minlength=len(edges)) - np.bincount(last, minlength=len(edges)))
    share = np.concatenate([[0], np.cumsum(np.diff(edges) / np.maximum(running[:-1], 1))])
    return share[last] - share[first]


def _bursts(thread: int, found: list[Execution], origin: float, run: Run) -> Chunk:
    found = sorted(found, key=lambda execution: min(event.ts for event in execution.work))
    sizes = np.array([len(execution.work) for execution in found])
    work = np.array([(event.ts - origin, event.dur) for execution in found for event in execution.work])
    firsts = np.cumsum(sizes) - sizes
    numbers = {name: number for number, name in enumerate(run.regions)}
    known: dict[tuple[str, int], list[float]] = {}
    regions, counters = [], []
    for execution in found:
        operator, first = execution.operator, execution.work[0]
        region = operator.region() if operator else f"kernel {first.name}"
        kernels = 0 if operator and first is operator.event else len(execution.work)
        if (region, kernels) not in known:
            name = operator.event.name if operator else first.name
            known[region, kernels] = pytorch_costs.describe(name, operator, kernels)
        regions.append(numbers.setdefault(region, len(numbers)))
        counters.append(known[region, kernels])
    run.regions = list(numbers)
    columns: dict[str, np.ndarray] = {
        "thread": np.full(len(found), thread, np.int32),
        "start": np.minimum.reduceat(work[:, 0], firsts) * _MICROSECOND,
        "seconds": np.add.reduceat(_shared_seconds(work[:, 0], work.sum(axis=1)), firsts) * _MICROSECOND,
        "calls": np.ones(len(found)),
        "region": np.array(regions, np.int32),
    }
    return Chunk("bursts", columns, pytorch_costs.counters(counters))
