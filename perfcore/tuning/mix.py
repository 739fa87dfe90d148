"""A program's features, from one trace: its mix of calls, message sizes and ranks."""

import numpy as np
import pandas as pd

from perfcore.runs import Run
from perfcore.tuning.open_mpi import COLLECTIVES, COMPUTE_BYTES, SIZELESS

PINGPONG, EXCHANGE, COMPUTE = "pingpong", "exchange", "compute"
CALL_COLUMNS = ("start", "end", "name", "sent_bytes", "received_bytes", "communicator")

_POINT_TO_POINT = (
    "send",
    "bsend",
    "ssend",
    "rsend",
    "isend",
    "issend",
    "recv",
    "irecv",
    "wait",
    "test",
    "start",
)
_GATHERING = ("gather", "scatter", "allgather", "allgatherv")


def size_class(sizes: np.ndarray) -> np.ndarray:
    """The nearest power of two."""
    return 2 ** np.log2(np.maximum(sizes, 1)).round().astype(np.int64)


def call_mix(run: Run, calls: pd.DataFrame, message_sizes: np.ndarray) -> pd.DataFrame:
    """One row for each kind of call, rank count and size class, with the mean rank's calls and seconds.

    `bytes` is the mean size as Open MPI's rules count it: the whole buffer of all ranks for the gathers,
    scatters and all-to-alls. Computation has a row too.
    """
    world = len(set(run.thread_ranks))
    names = np.array([name.lower().removeprefix("mpi_") for name in run.call_names] or [""])
    codes, seconds = calls["name"].to_numpy(), (calls["end"] - calls["start"]).to_numpy()
    is_collective = np.isin(names, list(COLLECTIVES))[codes]
    is_message = np.array([name.startswith(_POINT_TO_POINT) for name in names])[codes]
    blocking, posted = (np.isin(names, kinds)[codes].sum() for kinds in (["recv"], ["irecv", "sendrecv"]))

    collectives = _collectives(run, calls[is_collective].assign(seconds=seconds[is_collective]), names, world)
    sizes, counts = np.unique(message_sizes, return_counts=True)
    messages = pd.DataFrame({"ranks": world, "bytes": sizes, "calls": counts})
    # A wait does not say which message it waited for, so the sweep's times share this out later.
    messages["seconds"] = seconds[is_message].sum() * counts / max(counts.sum(), 1)
    messages["collective"] = PINGPONG if blocking > posted else EXCHANGE
    rows = pd.concat([collectives, messages]).query("ranks > 1")
    rows = rows.assign(size_class=size_class(rows["bytes"].to_numpy()), volume=rows["bytes"] * rows["calls"])
    mix = rows.groupby(["collective", "ranks", "size_class"], as_index=False)[
        ["calls", "seconds", "volume"]
    ].sum()
    mix["bytes"] = mix.pop("volume") / mix["calls"]
    mix[["calls", "seconds"]] = mix[["calls", "seconds"]] / world
    computing = max((run.wall_seconds or 0) - seconds.sum() / len(run.thread_ranks), 0)
    mix.loc[len(mix)] = [COMPUTE, world, COMPUTE_BYTES, np.nan, computing, COMPUTE_BYTES]
    return mix


def _collectives(run: Run, calls: pd.DataFrame, names: np.ndarray, world: int) -> pd.DataFrame:
    keys = ["name", "communicator", "sent_bytes", "received_bytes"]
    rows = calls.groupby(keys, as_index=False)["seconds"].agg(calls="size", seconds="sum")
    collective = names[rows["name"].to_numpy()]
    members = {key: len(ranks) for key, ranks in run.communicators.items()}
    ranks = rows["communicator"].map(members).fillna(world).to_numpy(np.int64)
    sent, received = rows["sent_bytes"].to_numpy(), rows["received_bytes"].to_numpy()
    larger = np.maximum(sent, received)
    # A rank that is not the root sees only its own part.
    own_part = np.isin(collective, _GATHERING) & ((sent == 0) | (received == 0) | (sent == received))
    sizes = np.where(np.isin(collective, SIZELESS), 0, np.where(own_part, larger * ranks, larger))
    return rows[["calls", "seconds"]].assign(collective=collective, ranks=ranks, bytes=sizes)
