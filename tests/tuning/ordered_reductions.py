"""An MPI program: which reduction algorithms are right for an operation that does not commute?"""

import json

import numpy as np
from mpi4py import MPI

from perfcore.tuning.open_mpi import COLLECTIVES
from perfcore.tuning.patterns import ControlVariables, communicator_with

world, variables = MPI.COMM_WORLD, ControlVariables()


def append_digits(earlier, later, _):
    left, right = np.frombuffer(earlier, np.int64), np.frombuffer(later, np.int64)
    right += left * 10 ** len(str(right[0])) if len(right) else 0


def is_right(collective, comm, count, root):
    mine, result = np.full(count * world.size, world.rank + 1), np.zeros(count * world.size, np.int64)
    if collective == "allreduce":
        comm.Allreduce(mine, result, operation)
    elif collective == "reduce":
        comm.Reduce(mine, result, operation, root)
        result = result if world.rank == root else result[:0]
    elif collective == "reduce_scatter":
        comm.Reduce_scatter(mine, result := result[:count], [count] * world.size, operation)
    else:
        comm.Reduce_scatter_block(mine, result := result[:count], operation)
    return world.allreduce(bool((result == int("123456789"[: world.size])).all()), MPI.LAND)


operation = MPI.Op.Create(append_digits, commute=False)
right = {
    collective: [
        algorithm
        for algorithm in known.algorithms
        for comm in [communicator_with(variables, collective, algorithm)]
        if all(is_right(collective, comm, count, root) for count in (1, 3000) for root in (0, 1))
    ]
    for collective, known in COLLECTIVES.items()
    if known.reordering
}
if world.rank == 0:
    print(json.dumps(right))
