"""Small MPI programs written as lists of actions, for replay here and in SimGrid.

An action is ("compute", seconds); (call, peer, bytes) for send, ssend, isend, recv and irecv;
("waitall",); or (collective, bytes[, root[, communicator]]). Any other call is (name, seconds).
"""

from collections import defaultdict, deque
from itertools import zip_longest

import numpy as np

from perfcore.network.replay_collectives import KINDS
from perfcore.runs import TABLES, Chunk, Run

_INSTANT = 1e-9


def as_run(program, app="generated", platform="here", nodes=None, communicators=None):
    """A trace of the program. Calls take no time in it, except that the ranks' waits end together."""
    names, rows = {}, {table: [] for table in TABLES}
    sends, receives = defaultdict(deque), defaultdict(deque)
    longest = map(max, zip_longest(*map(_between_waits, program), fillvalue=0))
    wait_ends = np.cumsum([*longest]).tolist()
    for rank, actions in enumerate(program):
        now, waits, pending = 0.0, 0, []
        for name, *given in actions:
            if name == "compute":
                rows["bursts"].append((rank, now, given[0], 1, given[1] if len(given) > 1 else 0))
                now += given[0]
                continue
            end, size, root, communicator = now + _INSTANT, 0, -1, -1
            if name in ("send", "ssend", "isend"):
                sends[rank, given[0]].append((now, given[1]))
            elif name in ("recv", "irecv"):
                receives[given[0], rank].append(times := [now, end])
                pending += [times] * (name == "irecv")
            elif name == "waitall":
                end, waits = max(end, wait_ends[waits]), waits + 1
                while pending:
                    pending.pop()[1] = end
            elif name.removeprefix("i") in KINDS:
                size, root, communicator = (*given, *(0, -1, -1)[len(given) :])
            else:
                end += given[0]
            code = names.setdefault(f"MPI_{name.capitalize()}", len(names))
            rows["calls"].append((rank, now, end, code, size, size, root, communicator))
            now = end
    for (sender, receiver), sent in sends.items():
        for (moment, size), times in zip(sent, receives[sender, receiver], strict=False):
            rows["messages"].append((sender, receiver, moment, *times, size, 0))
    return Run(
        format="generated",
        kind="trace",
        app=app,
        platform=platform,
        thread_ranks=list(range(len(program))),
        rank_nodes=list(nodes or []),
        wall_seconds=max([row[2] for row in rows["calls"]] + [row[1] + row[2] for row in rows["bursts"]]),
        simulated=True,
        regions=[f"region {code}" for code in range(1 + max(row[4] for row in rows["bursts"]))],
        call_names=list(names),
        communicators=communicators or {},
        chunks=[_chunk(table, found) for table, found in rows.items() if found],
    )


def _between_waits(actions):
    stretches = [0.0]
    for name, *given in actions:
        stretches[-1] += given[0] if name == "compute" else 2 * _INSTANT
        stretches += [0.0] * (name == "waitall")
    return stretches


def _chunk(table, rows):
    columns = zip(TABLES[table].items(), zip(*rows, strict=True), strict=True)
    return Chunk(table, {name: np.array(values, dtype) for (name, dtype), values in columns})


def pattern(name, ranks=16, steps=20, size=4096, seconds=2e-5, seed=0):
    """One of PATTERNS, with computation that varies by 30% from burst to burst."""
    random = np.random.default_rng(seed)
    work = (seconds * random.uniform(0.7, 1.3, (ranks, steps))).tolist()
    return [
        [action for busy in work[rank] for action in [("compute", busy), *PATTERNS[name](rank, ranks, size)]]
        for rank in range(ranks)
    ]


def _halo(rank, ranks, size):
    near = [(rank + step) % ranks for step in (1, -1, 4, -4)]
    return [*((call, peer, size) for call in ("irecv", "isend") for peer in near), ("waitall",)]


def _pipeline(rank, ranks, size):
    return [("recv", rank - 1, size)] * (rank > 0) + [("send", rank + 1, size)] * (rank < ranks - 1)


def _workers(rank, ranks, size):
    if rank:
        return [("send", 0, size), ("recv", 0, 8)]
    others = range(1, ranks)
    return [
        *(("irecv", peer, size) for peer in others),
        ("waitall",),
        *(("send", peer, 8) for peer in others),
    ]


def _ping_pong(rank, ranks, size):
    return [(call, rank ^ 1, size) for call in (("recv", "send") if rank % 2 else ("send", "recv"))]


PATTERNS = {
    "ping-pong": _ping_pong,
    "pipeline": _pipeline,
    "halo": _halo,
    "workers": _workers,
    "halo and allreduce": lambda rank, ranks, size: [*_halo(rank, ranks, size), ("allreduce", 8)],
    "broadcast and barrier": lambda rank, ranks, size: [("bcast", min(size, 8192), 0), ("barrier", 0)],
    "all to all": lambda rank, ranks, size: [("alltoall", size * ranks)],
}
