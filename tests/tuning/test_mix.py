import numpy as np
import pandas as pd
from pytest import approx

from perfcore.runs import Run
from perfcore.tuning.mix import call_mix


def test_sizes_are_those_that_open_mpis_rules_see():
    names = ["MPI_Gather", "MPI_Allgather", "MPI_Bcast", "MPI_Recv", "MPI_Barrier"]
    run = Run("otf2", "trace", "a", "p", thread_ranks=[0, 1, 2, 3], wall_seconds=10, call_names=names)
    run.communicators = {7: [0, 1], 8: [0]}
    calls = pd.DataFrame(
        [
            (0, 16, 64, -1),
            *[(0, 16, 0, -1)] * 3,
            (1, 100, 200, 7),
            (1, 100, 200, 7),
            (2, 0, 8, -1),
            (3, 0, 0, -1),
            (4, 0, 0, 8),
        ],
        columns=["name", "sent_bytes", "received_bytes", "communicator"],
    ).assign(start=1.0, end=2.0)
    mix = call_mix(run, calls, np.array([1000, 1100])).set_index("collective")
    assert mix["bytes"].drop("compute").to_dict() == {
        "gather": 64,
        "allgather": 200,
        "bcast": 8,
        "pingpong": 1050,
    }
    assert mix.loc["allgather", ["ranks", "calls", "seconds"]].tolist() == [2, 0.5, 0.5]
    assert mix.at["compute", "seconds"] == approx(10 - 9 / 4)
