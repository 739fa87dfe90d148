"""Message times by mpi4py: ping-pong, streams of several pairs, and the rings behind tau-Lop's tables.

`measure_communication` starts the ranks, each of which runs this module.
"""

import importlib.util
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, Literal

import msgspec
import numpy as np

from perfcore.errors import PerfcoreError
from perfcore.measure import launcher as launching
from perfcore.measure.files import Communication, MessageTimes, TransferTimes, significant

_MOST_RANKS, _WINDOW, _TIMEOUT = 32, 16, 300
_MARK = "perfcore-communication "
Scope = Literal["intra", "inter"]


def measure_communication(
    cores: int, launcher: Sequence[str] | None, network: str, quick: bool
) -> Communication:
    if importlib.util.find_spec("mpi4py") is None:
        raise PerfcoreError("Timing messages needs mpi4py: install it with `pip install mpi4py`.")
    if not launcher and cores < 2:
        raise PerfcoreError("Timing messages needs two cores.")
    start = list(launcher or launching.launcher(min(cores, _MOST_RANKS)))
    # Through mpi4py's runner, an error on one rank ends them all instead of leaving them waiting.
    command = [*start, sys.executable, "-P", "-m", "mpi4py", "-m", __name__, network, "3" if quick else "7"]
    pipes: dict[str, Any] = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
    }
    try:
        process = subprocess.Popen(command, env=launching.mpi_environment(), errors="replace", **pipes)
    except OSError as error:
        raise PerfcoreError(f"Cannot run {start[0]!r} ({error.strerror}).") from error
    with process:
        try:
            output, complaints = process.communicate(timeout=_TIMEOUT)
        except subprocess.TimeoutExpired:
            process.terminate()  # a launcher passes this on to its ranks, as it cannot a kill
            raise PerfcoreError(f"`{shlex.join(start)}` had not finished after {_TIMEOUT} s.") from None
    for line in output.splitlines():
        if _MARK in line:
            return msgspec.json.decode(line.partition(_MARK)[2], type=Communication)
    cause = next((line.strip(" .") for line in complaints.splitlines() if line.strip("- ")), "no output")
    raise PerfcoreError(f"`{shlex.join(start)}` could not run two or more ranks of mpi4py ({cause}).")


def transfer_times(
    channel: Literal["SHM", "IB", "TCP"],
    sizes: list[int],
    overhead: float,
    rings: np.ndarray,
    shared_memory: TransferTimes | None = None,
) -> TransferTimes:
    """tau-Lop's L from the time of tau concurrent messages, given with one row a size and one column a tau.

    A message is two transfers in shared memory, one over InfiniBand, and over TCP one between two copies.
    """
    transfers = rings - overhead
    if channel == "SHM":
        transfers /= 2
    elif channel == "TCP" and shared_memory:
        copies = np.array(shared_memory.transfer)
        transfers -= 2 * copies[:, np.arange(rings.shape[1]).clip(max=copies.shape[1] - 1)]
    table = [[significant(value) for value in row] for row in transfers.clip(0)]
    return TransferTimes(channel, sizes, [significant(overhead)] * len(sizes), table)


class Benchmarks:
    """Run by every rank alike. `nodes` holds the ranks of each node."""

    sizes = [0, *(4**power for power in range(12))]

    def __init__(self, world: Any, nodes: list[list[int]], repeats: int) -> None:
        self._world, self._nodes, self._repeats = world, nodes, repeats
        self._sent, self._received = (np.ones(self.sizes[-1], np.uint8) for _ in range(2))

    def run(self, network: Literal["IB", "TCP"]) -> Communication:
        found, here = Communication([], []), self._nodes[0]
        if len(here) > 1:
            half = len(here) // 2
            one_way = self._messages(found, "intra", list(zip(here[:half], here[half:], strict=False)))
            rings = [self._ring(here[:tau]) for tau in range(2, len(here) + 1)]
            found.taulop.append(transfer_times("SHM", self.sizes, one_way[0], np.array([one_way, *rings]).T))
        if len(self._nodes) > 1:
            pairs = list(zip(here, self._nodes[1], strict=False))
            one_way = self._messages(found, "inter", pairs)
            # In a ring that alternates between two nodes, tau messages arrive at each.
            rings = [
                self._ring([r for pair in pairs[:tau] for r in pair]) for tau in range(2, len(pairs) + 1)
            ]
            table, within = np.array([one_way, *rings]).T, next(iter(found.taulop), None)
            found.taulop.append(transfer_times(network, self.sizes, one_way[0], table, within))
        return found

    def _messages(self, found: Communication, scope: Scope, pairs: list[tuple[int, int]]) -> list[float]:
        one_way = self._ping_pong(*pairs[0])
        found.messages.append(MessageTimes("pingpong", scope, 1, self.sizes, one_way))
        for count in sorted({min(2**power, len(pairs)) for power in range(len(pairs).bit_length() + 1)}):
            found.messages.append(
                MessageTimes("uniband", scope, count, self.sizes, self._stream(pairs[:count]))
            )
        return one_way

    def _ping_pong(self, first: int, second: int) -> list[float]:
        world, rank = self._world, self._world.rank

        def step(sent: np.ndarray, received: np.ndarray) -> None:
            if rank == first:
                world.Send(sent, second)
                world.Recv(received, second)
            elif rank == second:
                world.Recv(received, first)
                world.Send(sent, first)

        return self._time(step, 2)

    def _stream(self, pairs: list[tuple[int, int]]) -> list[float]:
        world, empty = self._world, self._sent[:0]
        to, source = dict(pairs).get(world.rank), {b: a for a, b in pairs}.get(world.rank)

        def step(sent: np.ndarray, received: np.ndarray) -> None:
            if to is not None:
                requests = [world.Isend(sent, to) for _ in range(_WINDOW)]
                requests[0].Waitall(requests)
                world.Recv(empty, to)
            elif source is not None:
                requests = [world.Irecv(received, source) for _ in range(_WINDOW)]
                requests[0].Waitall(requests)
                world.Send(empty, source)

        return self._time(step, _WINDOW)

    def _ring(self, ranks: list[int]) -> list[float]:
        world = self._world
        to = dict(zip(ranks, [*ranks[1:], ranks[0]], strict=True)).get(world.rank)
        source = dict(zip(ranks, [ranks[-1], *ranks[:-1]], strict=True)).get(world.rank)

        def step(sent: np.ndarray, received: np.ndarray) -> None:
            if to is not None:
                world.Sendrecv(sent, to, 0, received, source)

        return self._time(step, 1)

    def _time(self, step: Callable[[np.ndarray, np.ndarray], None], messages: int) -> list[float]:
        """Seconds a message at each size: the slowest rank's, in the median repeat."""
        seconds = np.zeros((len(self.sizes), self._repeats))
        for row, size in enumerate(self.sizes):
            buffers = self._sent[:size], self._received[:size]
            steps = max(1, min(200, 2**23 // (size + 1)) // messages)
            step(*buffers)
            for repeat in range(self._repeats):
                self._world.Barrier()
                start = time.perf_counter()
                for _ in range(steps):
                    step(*buffers)
                seconds[row, repeat] = (time.perf_counter() - start) / steps / messages
        return [significant(value) for value in np.median(np.max(self._world.allgather(seconds), 0), 1)]


def _on_each_rank(network: Any, repeats: str) -> None:
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    if world.size < 2:
        sys.exit("each rank started alone, as happens when mpi4py was built for another MPI")
    leaders = world.allgather(world.Split_type(MPI.COMM_TYPE_SHARED).bcast(world.rank))
    nodes = [[rank for rank, own in enumerate(leaders) if own == leader] for leader in sorted(set(leaders))]
    found = Benchmarks(world, [ranks[:_MOST_RANKS] for ranks in nodes], int(repeats)).run(network)
    if world.rank == 0:
        print(_MARK + msgspec.json.encode(found).decode(), flush=True)


if __name__ == "__main__":
    _on_each_rank(*sys.argv[1:])
