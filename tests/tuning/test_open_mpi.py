import os
import re
import subprocess

import pytest

from perfcore.errors import PerfcoreError
from perfcore.network.partition import partition
from perfcore.network.partition_problem import Cluster, Kernel
from perfcore.tuning.advice import Advice
from perfcore.tuning.open_mpi import COLLECTIVES, Rule, rules_text, usable_algorithms
from perfcore.tuning.verify import tuned_environment
from tests.network.clusters import CHANNELS
from tests.tuning.making import launch, require_open_mpi

RING = [Rule("allreduce", 2, 2897, "ring"), Rule("allreduce", 2, 2**20, "default")]


def test_rules_start_at_zero_and_end_after_their_rank_count():
    text = rules_text([Rule("bcast", 8, 100, "pipeline")])
    numbers = [int(word) for word in re.sub("#.*", "", text).split()]
    assert numbers == [1, 7, 3, *(1, 1, 0, 0, 0, 0), *(8, 2, 0, 0, 0, 0, 100, 3, 4, 0), *(9, 1, 0, 0, 0, 0)]


def test_two_proc_is_for_two_ranks_alone():
    assert ["two_proc" in usable_algorithms("alltoall", ranks) for ranks in (2, 3)] == [True, False]


def test_a_file_of_the_users_own_is_never_replaced(tmp_path):
    (tmp_path / "mca-params.conf").write_text("btl = self\n")
    with pytest.raises(PerfcoreError, match="not written by perfcore"):
        Advice(None, rules=RING).write(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["btl = self\n"]


@pytest.mark.parametrize("folder", ["a b", "a\nbtl=self", "a,b"])
def test_a_folder_that_open_mpi_would_misread_is_refused(folder):
    with pytest.raises(PerfcoreError, match="choose a folder"):
        Advice(None, rules=RING).files(folder)


def test_algorithms_are_numbered_as_open_mpi_numbers_them(monkeypatch):
    require_open_mpi(monkeypatch)
    info = subprocess.check_output(
        ["ompi_info", "--parsable", "--level", "9", "--param", "coll", "tuned"], text=True
    )
    for name, known in COLLECTIVES.items():
        theirs = re.findall(rf"coll_tuned_{name}_algorithm:enumerator:value:\d+:(.*)", info.replace("-", "_"))
        # Open MPI calls one allgatherv algorithm "default", which here means its own choice.
        ours = [algorithm.replace("gatherv_bcast", "default") for algorithm in known.algorithms]
        assert theirs[1 : len(ours) + 1] == ours


def test_real_open_mpi_loads_both_files_and_uses_their_values(tmp_path, monkeypatch):
    require_open_mpi(monkeypatch)
    advice = Advice(None, settings=["eager=16384", "bind=none"], rules=RING)
    path = advice.write(tmp_path)
    default = launch("observed_settings.py", 2)
    assert (default["eager_limit"], default["ring"]) == (4096, [])
    tuned = {
        "eager_limit": 16384,
        "cores": sorted(os.sched_getaffinity(0)),
        "ring": [2897, 2**16],
        "two_proc": [],
    }
    assert launch("observed_settings.py", 2, *advice.command(path).split()[1:]) == tuned
    assert launch("observed_settings.py", 2, environment=tuned_environment(path)) == tuned


def test_real_open_mpi_counts_the_whole_buffer_and_keeps_rank_counts_apart(tmp_path, monkeypatch):
    require_open_mpi(monkeypatch)
    rules = [*RING, *(Rule(name, 3, 600, "two_proc") for name in ("allgather", "alltoall"))]
    observed = launch(
        "observed_settings.py", 3, "--oversubscribe", "--tune", Advice(None, rules=rules).write(tmp_path)
    )
    assert (observed["two_proc"], observed["ring"]) == ([[600, 900]] * 2, [])


def test_exactly_the_barred_reductions_go_wrong_in_real_open_mpi(monkeypatch):
    require_open_mpi(monkeypatch)
    right = launch("ordered_reductions.py", 4, "--oversubscribe", "--mca", "coll_tuned_use_dynamic_rules", 1)
    reductions = ("allreduce", "reduce", "reduce_scatter", "reduce_scatter_block")
    assert right == {name: usable_algorithms(name, 4, commutative=False) for name in reductions}


def test_real_open_mpi_places_ranks_by_the_rankfile(tmp_path, monkeypatch):
    require_open_mpi(monkeypatch)
    layout = partition(Cluster.parse("1x3+1x1"), Kernel("summa", 8), CHANNELS)[1]
    assert layout.rectangles[0].slot == 1
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "rankfile").write_text(layout.rankfile(["localhost"]))
    observed = launch("observed_settings.py", 2, "--rankfile", path.name)
    assert min(os.sched_getaffinity(0)) not in observed["cores"]
