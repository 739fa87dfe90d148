"""The MPI program that a sweep launches. It times communication patterns, and rank 0 prints the rows.

Run as `mpirun -n N python -m perfcore.tuning.patterns SEED [algorithms]`.
"""

import ctypes
import json
import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from mpi4py import MPI

from perfcore.tuning.open_mpi import COLLECTIVES, COMPUTE_BYTES, DEFAULT, SIZELESS, usable_algorithms

_COLLECTIVE_SIZES = [8 * 4**power for power in range(10)]
# An eager limit acts at one exact size, so messages are timed on both sides of each likely limit.
_MESSAGE_SIZES = sorted(
    {8, 64, 512, 2048, 2**20, 2**22}
    | {int(2**power * part) for power in range(12, 19) for part in (0.96, 1, 1.4)}
)
_SWEPT = (
    "allreduce",
    "bcast",
    "reduce",
    "allgather",
    "alltoall",
    "gather",
    "scatter",
    "reduce_scatter",
    "barrier",
)
_CASE_SECONDS = 0.002
_WORLD = MPI.COMM_WORLD


class ControlVariables:
    """Open MPI's parameters in this process, through the MPI tool interface, which mpi4py does not wrap."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL(MPI.__file__)
        self._call("MPI_T_init_thread", 0, ctypes.byref(ctypes.c_int()))

    def read(self, name: str) -> int:
        value = ctypes.c_int64()
        self._call("MPI_T_cvar_read", self._handle(name), ctypes.byref(value))
        return value.value

    def write(self, name: str, value: int) -> None:
        self._call("MPI_T_cvar_write", self._handle(name), ctypes.byref(ctypes.c_int(value)))

    def _handle(self, name: str) -> ctypes.c_void_p:
        index, handle = ctypes.c_int(), ctypes.c_void_p()
        self._call("MPI_T_cvar_get_index", name.encode(), ctypes.byref(index))
        self._call("MPI_T_cvar_handle_alloc", index, None, ctypes.byref(handle), ctypes.byref(ctypes.c_int()))
        return handle

    def _call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self._library, function)(*arguments):
            raise RuntimeError(f"{function} failed with status {status}")


def communicator_with(variables: ControlVariables, collective: str, algorithm: str) -> MPI.Intracomm:
    """A communicator keeps the algorithm forced when it was made, so one launch can time them all."""
    name = f"coll_tuned_{collective}_algorithm"
    variables.write(name, (DEFAULT, *COLLECTIVES[collective].algorithms).index(algorithm))
    communicator = _WORLD.Dup()
    variables.write(name, 0)
    return communicator


def _operation(
    name: str, size: int, comm: MPI.Intracomm, out: np.ndarray, into: np.ndarray
) -> Callable[[], Any]:
    """One call on buffers of `size` bytes in all. Partners are half the ranks apart, so on other nodes."""
    rank, ranks, count = comm.rank, comm.size, size // 8
    whole, received, part = out[:count], into[:count], out[: count // ranks]
    half = ranks // 2

    def pingpong() -> None:
        if rank < half:
            comm.Send(whole, rank + half)
            comm.Recv(received, rank + half)
        elif rank < 2 * half:
            comm.Recv(received, rank - half)
            comm.Send(received, rank - half)

    def exchange() -> None:
        request = comm.Irecv(received, (rank - half) % ranks)
        comm.Send(whole, (rank + half) % ranks)
        request.Wait()

    own, counts = into[: len(part)], [len(part)] * ranks
    operations: dict[str, Callable[[], Any]] = {
        "pingpong": pingpong,
        "exchange": exchange,
        "compute": lambda: np.sqrt(whole, received),
        "allreduce": lambda: comm.Allreduce(whole, received),
        "bcast": lambda: comm.Bcast(received if rank else whole),
        "reduce": lambda: comm.Reduce(whole, received),
        "allgather": lambda: comm.Allgather(part, received),
        "alltoall": lambda: comm.Alltoall(whole, received),
        "gather": lambda: comm.Gather(part, received),
        "scatter": lambda: comm.Scatter(whole, own),
        "reduce_scatter": lambda: comm.Reduce_scatter(whole, own, counts),
        "barrier": comm.Barrier,
    }
    return operations[name]


def _seconds(operation: Callable[[], Any], data: np.ndarray) -> float:
    """The median over calls of the slowest rank's time."""

    def timed(calls: int) -> np.ndarray:
        seconds = np.empty(calls)
        for call in range(calls):
            data.fill(call + 1)  # programs send what they have just written, not a copy that is still cached
            _WORLD.Barrier()
            start = MPI.Wtime()
            operation()
            seconds[call] = MPI.Wtime() - start
        _WORLD.Allreduce(MPI.IN_PLACE, seconds, MPI.MAX)
        return seconds

    warm = timed(2).min()
    return float(np.median(timed(int(np.clip(_CASE_SECONDS / max(warm, 1e-7), 5, 60)))))


def _sizes(name: str) -> list[int]:
    if name in ("pingpong", "exchange"):
        return [size // 8 * 8 for size in _MESSAGE_SIZES]
    if name in SIZELESS or name == "compute":
        return [COMPUTE_BYTES if name == "compute" else 0]
    unit = 8 if name in ("allreduce", "bcast", "reduce") else 8 * _WORLD.size
    return sorted({max(size // unit, 1) * unit for size in _COLLECTIVE_SIZES})


def main(seed: int, algorithms: bool) -> None:
    if MPI.get_vendor()[0] != "Open MPI":
        sys.exit(f"mpi4py uses {MPI.get_vendor()[0]}, and only Open MPI can be tuned")
    nodes = _WORLD.allreduce(_WORLD.Split_type(MPI.COMM_TYPE_SHARED).rank == 0)
    communicators = {(name, DEFAULT): _WORLD for name in ("pingpong", "exchange", "compute", *_SWEPT)}
    if algorithms:
        variables = ControlVariables()
        # Across nodes, version 5's default is another component, which only a plain launch can time.
        baseline = [DEFAULT] if nodes == 1 or MPI.get_vendor()[1][0] < 5 else []
        communicators = {
            (name, algorithm): communicator_with(variables, name, algorithm)
            for name in _SWEPT
            for algorithm in baseline + usable_algorithms(name, _WORLD.size)
        }
    generator = random.Random(seed)  # every rank shuffles alike
    cases = [
        (name, size) for name in dict.fromkeys(name for name, _ in communicators) for size in _sizes(name)
    ]
    out, into = (np.ones(max(size for _, size in cases) // 8) for _ in range(2))
    rows = []
    for name, size in generator.sample(cases, len(cases)):
        rivals = [algorithm for collective, algorithm in communicators if collective == name]
        for algorithm in generator.sample(rivals, len(rivals)):
            operation = _operation(name, size, communicators[name, algorithm], out, into)
            seconds = _seconds(operation, out[: size // 8]) / (2 if name == "pingpong" else 1)
            rows.append([name, size, algorithm, max(seconds, MPI.Wtick())])
    if _WORLD.rank == 0:
        print("\n" + json.dumps({"perfcore_sweep": rows, "nodes": nodes, "ranks": _WORLD.size}), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), "algorithms" in sys.argv)
