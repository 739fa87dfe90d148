"""The simulated demo: traces of made-up apps on made-up machines, from a mechanistic model with noise."""

import tomllib
from collections.abc import Iterator
from typing import Any

import numpy as np

from perfcore.resources import DEMO_DATA
from perfcore.runs import Chunk, Run

Figures = dict[str, Any]
_COUNTERS = ["PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_FP_OPS", "PAPI_LD_INS", "PAPI_BR_INS", "PAPI_BR_MSP"]
_COUNTERS += ["PAPI_L1_DCM", "PAPI_L2_DCM", "PAPI_L3_TCM"]
_LINE_BYTES, _WORD_BYTES = 64, 8
_CACHE_CYCLES = (3, 8)  # for a line from L2 and from L3, once the core has hidden what it can
_MISSES_IN_FLIGHT = 3
_IMBALANCE = 0.04
_HALO_BYTES = 4_000_000
_NETWORK_LATENCY, _NETWORK_BANDWIDTH = 2e-5, 2e8
_CALLS = ["MPI_Sendrecv", "MPI_Allreduce"]


def description() -> Figures:
    return tomllib.loads((DEMO_DATA / "simulated.toml").read_text(encoding="utf-8"))


def simulated_runs(demo: Figures) -> Iterator[Run]:
    random = np.random.default_rng(demo["seed"])
    machines = demo["machines"]
    reference = next(iter(machines))

    def finished(run: Run, machine: str) -> Run:
        run.platform, run.simulated = machine, True
        if machine == reference:
            run.counters = _COUNTERS
        else:
            next(iter(run.chunks)).counters = None
        return run

    for name, app in demo["apps"].items():
        work = _varied([demo["kinds"][kind] for kind, _ in app["phases"].values()], 0.7, random)
        instructions = np.array([billions * 1e9 for _, billions in app["phases"].values()])
        sizes = [(machine, demo["ranks"]) for machine in machines]
        sizes = sizes if app.get("measured_on_targets", True) else sizes[:1]
        loads = random.lognormal(0, _IMBALANCE, (demo["ranks"], 1, len(instructions)))
        for machine, ranks in sizes + [(reference, ranks) for ranks in app.get("other_ranks", [])]:
            share = demo["ranks"] / ranks
            each = np.repeat(loads[:ranks], demo["steps"], axis=1) * instructions * share
            own_work = work | {"working_set_kib": work["working_set_kib"] * share}
            seconds, counters = _execute(own_work, each, machines[machine], demo["noise"], random)
            yield finished(_trace(name, list(app["phases"]), seconds, counters), machine)

    kinds = [kind for kind in demo["kinds"] for _ in range(demo["kernels_per_kind"])]
    work = _varied([demo["kinds"][kind] for kind in kinds], 1.0, random)
    for machine, figures in machines.items():
        seconds, counters = _execute(work, np.full(len(kinds), 1e9), figures, demo["noise"], random)
        regions = [f"{kind}/{index % demo['kernels_per_kind'] + 1}" for index, kind in enumerate(kinds)]
        bursts = _bursts(
            np.zeros(len(kinds), int), np.full(len(kinds), np.nan), seconds, np.arange(len(kinds))
        )
        run = Run("simulation", "regions", "macrobenchmarks", machine, role="kernel", regions=regions)
        run.chunks = [Chunk("bursts", bursts, counters)]
        yield finished(run, machine)


def _varied(kinds: list[Figures], amount: float, random: np.random.Generator) -> dict[str, np.ndarray]:
    return {
        name: np.array([kind[name] for kind in kinds])
        * np.exp(random.uniform(-amount, amount, len(kinds)) * (1.3 if name == "working_set_kib" else 0.4))
        for name in kinds[0]
    }


def _execute(
    work: dict[str, np.ndarray],
    instructions: np.ndarray,
    machine: Figures,
    noise: float,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Seconds and counters. Misses rise steeply where the working set outgrows a cache: the cliff."""
    hertz = machine["clock_ghz"] * 1e9
    scattered = work["accesses"] * work["scattered"]
    lines = scattered + (work["accesses"] - scattered) * _WORD_BYTES / _LINE_BYTES
    missing = [1 / (1 + (size / work["working_set_kib"]) ** 3) for size in machine["caches"]]
    mispredicts = work["branches"] * work["mispredicted"]
    cycles = (
        1 / machine["issue_width"]
        + work["flops"] / machine["flops_per_cycle"]
        + mispredicts * machine["mispredict_cycles"]
        + lines * (missing[0] * _CACHE_CYCLES[0] + missing[1] * _CACHE_CYCLES[1])
    )
    memory = lines * _LINE_BYTES / machine["bandwidth"] + scattered * machine["memory_ns"] / _MISSES_IN_FLIGHT
    seconds = instructions * (cycles / hertz + missing[2] * memory * 1e-9)
    seconds *= random.lognormal(0, noise, seconds.shape)
    rates = [
        work["flops"],
        work["accesses"],
        work["branches"],
        mispredicts,
        *(lines * share for share in missing),
    ]
    counters = [instructions, seconds * hertz, *(instructions * rate for rate in rates)]
    return seconds, np.stack(counters, axis=-1).round().reshape(-1, len(_COUNTERS))


def _trace(app: str, phases: list[str], seconds: np.ndarray, counters: np.ndarray) -> Run:
    """Ranks in a ring pass a halo on after each phase, and end each step with a reduction."""
    ranks, steps, _ = seconds.shape
    begins, ends = np.zeros_like(seconds), np.zeros_like(seconds)
    now = np.zeros(ranks)
    for step, phase in np.ndindex(steps, len(phases)):
        begins[:, step, phase] = now
        arrived = now + seconds[:, step, phase]
        if phase == len(phases) - 1:
            now = np.full(ranks, arrived.max() + _NETWORK_LATENCY * (1 + np.log2(ranks)))
        else:
            now = (
                np.maximum(arrived, np.roll(arrived, 1)) + _NETWORK_LATENCY + _HALO_BYTES / _NETWORK_BANDWIDTH
            )
        ends[:, step, phase] = now
    thread, _, phase_of = np.mgrid[:ranks, :steps, : len(phases)]
    entered, reduces = begins + seconds, phase_of == len(phases) - 1
    calls = {
        "thread": thread,
        "start": entered,
        "end": ends,
        "name": reduces,
        "sent_bytes": reduces * _WORD_BYTES,
        "received_bytes": reduces * _WORD_BYTES,
        "root": np.full(seconds.shape, -1),
        "communicator": np.where(reduces, 0, -1),
    }
    messages = {
        "sender": np.roll(thread, 1, axis=0),
        "receiver": thread,
        "send_time": np.roll(entered, 1, axis=0),
        "post_time": entered,
        "receive_time": ends,
        "bytes": np.full(seconds.shape, _HALO_BYTES),
        "tag": phase_of,
    }
    run = Run("simulation", "trace", app, "", thread_ranks=list(range(ranks)), wall_seconds=float(now.max()))
    run.regions, run.call_names, run.communicators = phases, _CALLS, {0: list(range(ranks))}
    run.chunks = [
        Chunk("bursts", _bursts(thread, begins, seconds, phase_of), counters),
        Chunk("calls", {name: values.ravel() for name, values in calls.items()}),
        Chunk("messages", {name: values[~reduces] for name, values in messages.items()}),
    ]
    return run


def _bursts(
    thread: np.ndarray, start: np.ndarray, seconds: np.ndarray, region: np.ndarray
) -> dict[str, np.ndarray]:
    columns = {
        "thread": thread,
        "start": start,
        "seconds": seconds,
        "calls": np.ones_like(seconds),
        "region": region,
    }
    return {name: values.ravel() for name, values in columns.items()}
