"""An MPI program that reports which settings it runs under, by their effects where it can."""

import json
import os

import numpy as np
from mpi4py import MPI

from perfcore.tuning.patterns import ControlVariables

world = MPI.COMM_WORLD
keep_first = MPI.Op.Create(
    lambda earlier, later, _: memoryview(later).__setitem__(slice(None), earlier), False
)


def is_reordered(size):
    """Of the allreduce algorithms, only the rings combine ranks out of order."""
    result = np.zeros(size, np.uint8)
    world.Allreduce(np.full(size, world.rank, np.uint8), result, keep_first)
    return bool(result.any())


def is_refused(collective, size):
    """On more than two ranks, only two_proc refuses to run."""
    whole = np.zeros(size, np.uint8)
    try:
        collective(whole[: size // world.size] if collective == world.Allgather else whole, whole.copy())
    except MPI.Exception:
        return True
    return False


observed = {
    "eager_limit": ControlVariables().read("btl_vader_eager_limit"),
    "cores": sorted(os.sched_getaffinity(0)),
    "ring": [size for size in (64, 2896, 2897, 2**16, 2**24) if is_reordered(size)],
    "two_proc": [
        [size for size in (300, 597, 600, 900) if is_refused(collective, size)]
        for collective in (world.Allgather, world.Alltoall)
        if world.size == 3
    ],
}
if world.rank == 0:
    print(json.dumps(observed))
