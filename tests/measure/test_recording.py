import shutil

import psutil
import pytest

from perfcore.errors import PerfcoreError
from perfcore.measure import hardware_counters, sampling
from perfcore.runs import WHOLE_RUN
from tests.conftest import require
from tests.measure.making import compiled

TWO_LOOPS = """
    #include <stdlib.h>
    double sum = 1;
    void divide(long n) { for (long i = 1; i <= n; i++) sum = 1 / (sum + 2); }
    void walk(volatile char *bytes) { for (long i = 0; i < 640000000; i += 64) bytes[i % 64000000]++; }
    int main(int count, char **words) {
        divide(5000000);
        walk(malloc(64000000));
        while (count > 1) divide(1000);
    }
"""
ALLREDUCES = """
    #include <mpi.h>
    #include <stdlib.h>
    int main(int count, char **words) {
        double x = 1, y;
        MPI_Init(&count, &words);
        for (int step = 0; step != atoi(words[1]); step++) {
            for (volatile int i = 0; i < 500000; i++);
            MPI_Allreduce(&x, &y, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        }
        return MPI_Finalize();
    }
"""


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    require(sampling.can_sample(), "perf")
    return compiled(tmp_path_factory.mktemp("loops"), "loops", TWO_LOOPS)


@pytest.fixture
def on_two_ranks(tmp_path, monkeypatch):
    require(shutil.which("eztrace"), "eztrace")
    monkeypatch.setenv("OMPI_MCA_rmaps_base_oversubscribe", "1")
    monkeypatch.setenv("OMPI_MCA_btl", "self,vader")
    monkeypatch.chdir(tmp_path)
    return ["mpirun", "-n", "2", compiled(tmp_path, "allreduces", ALLREDUCES, "mpicc")]


def recorded(study, command, **options):
    (run,) = study.record(command, **options).runs
    return run


def is_running(program):
    return any(process.info["exe"] == program for process in psutil.process_iter(["exe"]))


def test_simulated_counts_meet_native_times_by_function(study, loops):
    require(shutil.which("valgrind"), "valgrind")
    run = recorded(study, [loops], counts="simulated", platform="here")
    assert (run["app"], run["kind"], run["counter_source"], run["simulated"]) == (
        "loops",
        "regions",
        "simulated",
        False,
    )
    groups = study.groups(run["id"]).set_index("region")
    assert groups.loc["divide (loops)", ["divisions", "flops"]].tolist() == pytest.approx([5e6, 1e7])
    assert groups.loc["walk (loops)", "l3_load_misses"] == pytest.approx(1e7, rel=1e-3)

    recorded(study, [loops], tool="functions", counts="none", platform="there")
    assert study.map("loops", "here", "there")["matched_share"] > 0.9


def test_hardware_events_are_sampled_by_function(study, loops, monkeypatch):
    monkeypatch.setattr(hardware_counters, "available", lambda: ["page-faults"])
    run = recorded(study, [loops], tool="functions")
    faults = study.groups(run["id"]).set_index("region")["page_faults"]
    assert run["counter_source"] == "hardware"
    assert faults.idxmax() == "walk (loops)"


@pytest.mark.parametrize(
    ("tool", "kind"), [("auto", "intervals"), ("functions", "regions"), ("clock", "regions")]
)
def test_a_stopped_program_leaves_a_partial_run_and_no_process(study, loops, tool, kind):
    run = recorded(study, [loops, "for ever"], tool=tool, seconds=1.5)
    assert (run["kind"], run["partial"]) == (kind, True)
    assert not is_running(loops)


@pytest.mark.parametrize("tool", ["intervals", "functions", "clock"])
def test_a_program_that_fails_is_not_stored(study, loops, tool):
    with pytest.raises(PerfcoreError, match="status 3"):
        study.record(["sh", "-c", "exit 3"], tool=tool)
    assert study.runs().empty


def test_without_perf_a_program_is_timed_as_a_whole(study, monkeypatch):
    monkeypatch.setattr(sampling, "can_sample", bool)
    run = recorded(study, ["sleep", "0.2"])
    assert study.run(run["id"]).regions == [WHOLE_RUN]
    assert run["wall_seconds"] >= 0.2


def test_an_mpi_program_is_traced_and_counted(study, on_two_ranks, tmp_path):
    require(shutil.which("valgrind"), "valgrind")
    steps = 400  # enough that the loop outweighs start-up in the run's mean rates
    run = recorded(study, [*on_two_ranks, str(steps)], counts="simulated")
    names = study.run(run["id"]).call_names
    assert (study.calls(run["id"])["name"] == names.index("MPI_Allreduce")).sum() == 2 * steps
    # The loop is six instructions or so, and waiting inside MPI is not counted.
    assert 4 < run["instructions"] / (2 * steps * 500_000) < 25
    assert run["counter_source"] == "simulated" and "simulated_caches" in study.run(run["id"]).details
    assert any("simulated by Valgrind" in note for note in run["quality"]["notes"])
    assert not list(tmp_path.glob(".perfcore-*"))


def test_a_stopped_mpi_program_leaves_a_usable_trace(study, on_two_ranks):
    run = recorded(study, [*on_two_ranks, "-1"], seconds=4)
    assert (run["kind"], run["ranks"], run["partial"]) == ("trace", 2, True)
    assert run["bursts"] > 10
    assert not is_running(on_two_ranks[-1])
