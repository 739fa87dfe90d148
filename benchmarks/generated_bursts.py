"""Simulated traces whose true pairing is known, for the benchmarks and tests of mapping.

A thread is a table with a row for each burst: its `seconds`, its `instructions`, the `call` that ends it,
and `until`, how much of the program's work is done by then. Bursts are truly partners where that overlaps.
"""

import numpy as np
import pandas as pd

from perfcore.bursts.groups import group_keys
from perfcore.bursts.sequence import Bursts
from perfcore.runs import Chunk, Run

CALL_SECONDS = 1e-5
COUNTERS = ["PAPI_TOT_INS", "PAPI_TOT_CYC"]
# The call that ends each burst, its seconds, and its instructions a nanosecond.
STENCIL = [
    ("MPI_Irecv", 4e-3, 4.0),
    ("MPI_Irecv", 2e-6, 1.0),
    ("MPI_Isend", 1e-4, 2.0),
    ("MPI_Isend", 1e-4, 2.0),
    ("MPI_Waitall", 2e-6, 1.0),
    ("MPI_Allreduce", 1e-3, 1.0),
    ("MPI_Allreduce", 3e-4, 3.0),
]
SET_UP = [("MPI_Init", 0.02, 0.5), *[("MPI_Bcast", 1e-5, 1.0)] * 20, ("MPI_Barrier", 0.03, 2.0)]
SHUT_DOWN = [("MPI_Gather", 2e-3, 1.0), ("MPI_Finalize", 1e-3, 1.0), ("end", 1e-6, 1.0)]


def thread_of(bursts):
    table = pd.DataFrame(bursts, columns=["call", "seconds", "rate"])
    table["instructions"] = table["seconds"] * table.pop("rate") * 1e9
    return table.assign(until=table["seconds"].cumsum())


def program(steps, step=STENCIL):
    return thread_of([*SET_UP, *step * steps, *SHUT_DOWN])


def elsewhere(thread, random, noise=0.03):
    """The same calls on another machine, where each kind of work has its own ratio, from 0.5 to 1.5."""
    rate = (thread["instructions"] / thread["seconds"] / 1e9).fillna(1)
    ratio = np.interp(rate, [1, 4], [1.5, 0.5])
    return thread.assign(
        seconds=thread["seconds"] * ratio * random.lognormal(0, noise, len(thread)),
        instructions=thread["instructions"] * random.lognormal(0, 0.002, len(thread)),
    )


def disturbed(thread, share, random):
    """With this share of calls dropped, which joins two bursts, or inserted, which splits one."""
    total = thread[["seconds", "instructions"]].cumsum().assign(until=thread["until"], call=thread["call"])
    fate = random.random(len(thread))
    fate[[0, -1]] = 1
    split = np.flatnonzero(fate < share / 2)
    before, after = (total.drop(columns="call").iloc[rows].to_numpy() for rows in (split - 1, split))
    inserted = pd.DataFrame(
        before + (after - before) * random.random((len(split), 1)), split - 0.5, total.columns[:-1]
    ).assign(call=random.choice(thread["call"].to_numpy()[1:-2], len(split)))
    total = pd.concat([total[(fate < share / 2) | (fate >= share)], inserted]).sort_index()
    amounts = {name: np.diff(total[name], prepend=0) for name in ("seconds", "instructions")}
    return total.assign(**amounts).reset_index(drop=True)


def as_run(threads, app="generated", platform="here", counters=True, **labels):
    """Each thread goes at its own pace, with CALL_SECONDS in every call."""
    rows = pd.concat(threads, keys=range(len(threads)), names=["thread"]).reset_index("thread")
    by_thread = rows.groupby("thread")
    start = by_thread["seconds"].cumsum() - rows["seconds"] + by_thread.cumcount() * CALL_SECONDS
    region, regions = pd.factorize(by_thread["call"].shift(fill_value="start") + " -> " + rows["call"])
    columns = {
        "thread": rows["thread"].to_numpy(np.int32),
        "start": start.to_numpy(),
        "seconds": rows["seconds"].to_numpy(),
        "calls": np.ones(len(rows)),
        "region": region.astype(np.int32),
    }
    counts = np.column_stack([rows["instructions"], rows["seconds"] * 2e9]) if counters else None
    return Run(
        "generated",
        "trace",
        app,
        platform,
        thread_ranks=labels.pop("thread_ranks", list(range(len(threads)))),
        wall_seconds=float((start + rows["seconds"]).max()),
        simulated=True,
        counters=COUNTERS * counters,
        regions=list(regions),
        chunks=[Chunk("bursts", columns, counts)],
        **labels,
    )


def as_bursts(threads, counters=True, partial=False):
    run = as_run(threads, counters=counters)
    (chunk,) = run.chunks
    rows = pd.DataFrame(chunk.columns)
    rows["group"] = group_keys("trace", chunk.columns["region"], chunk.columns["seconds"], None)
    if counters:
        rows[["instructions", "cycles"]] = chunk.counters
    return Bursts.from_frame(rows, run.regions, run.wall_seconds, partial)


def pairing_quality(spans, reference, target):
    """The share of the reference's work that was paired, and the share of that which was paired rightly."""
    edges = []
    for threads, first, stop in (
        (reference, spans.first, spans.stop),
        (target, spans.target_first, spans.target_stop),
    ):
        ends = np.concatenate([thread["until"] for thread in threads])
        starts = np.concatenate([thread["until"].shift(fill_value=0) for thread in threads])
        edges.append((starts[first], ends[stop - 1]))
    (our_start, our_end), (their_start, their_end) = edges
    shared = np.maximum(np.minimum(our_end, their_end) - np.maximum(our_start, their_start), 0)
    ours = our_end - our_start
    total = sum(thread["until"].iloc[-1] for thread in reference)
    return ours.sum() / total, shared.sum() / np.maximum(ours, their_end - their_start).sum()
