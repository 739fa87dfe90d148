import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from perfcore.errors import PerfcoreError
from perfcore.measure.launcher import launcher, mpi_environment
from perfcore.measure.message_times import measure_communication, transfer_times
from tests.conftest import require

ON_TWO_NODES = """
import msgspec
from mpi4py import MPI
from perfcore.measure.message_times import Benchmarks
Benchmarks.sizes = [0, 2**22]
found = Benchmarks(MPI.COMM_WORLD, [[0, 1], [2, 3]], 1).run("TCP")
if MPI.COMM_WORLD.rank == 0:
    print(msgspec.json.encode(found).decode())
"""


@pytest.fixture
def crowded_mpi(monkeypatch):
    require(shutil.which("mpirun"), "an MPI")
    monkeypatch.setenv("OMPI_MCA_rmaps_base_oversubscribe", "1")
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")
    monkeypatch.setenv("OMPI_MCA_btl", "self,vader")


def test_transfer_times_give_the_message_times_back():
    rings = np.array([[1.0, 1.0], [5.0, 9.0]])
    within = transfer_times("SHM", [0, 8], 1.0, rings)
    assert within.transfer == [[0, 0], [2, 4]]
    assert transfer_times("IB", [0, 8], 1.0, rings, within).transfer == [[0, 0], [4, 8]]
    assert transfer_times("TCP", [0, 8], 3.0, rings * 3, within).transfer == [[0, 0], [8, 16]]


def test_two_ranks_give_a_ping_pong_a_stream_and_a_table(crowded_mpi):
    found = measure_communication(2, None, "IB", quick=True)
    assert [(times.benchmark, times.scope) for times in found.messages] == [
        ("pingpong", "intra"),
        ("uniband", "intra"),
    ]
    (table,) = found.taulop
    assert table.overhead[-1] + 2 * table.transfer[-1][0] == pytest.approx(
        found.messages[0].seconds[-1], rel=1e-4
    )


def test_ranks_on_two_nodes_give_the_network_too(crowded_mpi):
    command = [*launcher(4), sys.executable, "-m", "mpi4py", "-c", ON_TWO_NODES]
    found = json.loads(
        subprocess.run(command, env=mpi_environment(), capture_output=True, timeout=120).stdout
    )
    assert [times["pairs"] for times in found["messages"] if times["scope"] == "inter"] == [1, 1, 2]
    assert [(table["channel"], len(table["transfer"][0])) for table in found["taulop"]] == [
        ("SHM", 2),
        ("TCP", 2),
    ]


def test_a_launcher_that_fails_is_named():
    with pytest.raises(PerfcoreError, match="`false` could not run"):
        measure_communication(2, ["false"], "IB", quick=True)
