import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perfcore.errors import InputError, PerfcoreError, TruncatedError
from perfcore.readers import otf2 as reader
from perfcore.runs import Run
from tests.conftest import require
from tests.readers.trace_tables import assert_passes_with_bounds_checked, assert_sound, load, tables

otf2 = pytest.importorskip("otf2")
from perfcore.readers import otf2_events  # noqa: E402
from perfcore.readers.otf2_run import Conversion  # noqa: E402

NO_ROOT = 2**32 - 1
OPENMP_ROLES = {
    "parallel": otf2.RegionRole.PARALLEL,
    "barrier": otf2.RegionRole.BARRIER,
}


def write(folder, ranks, workers=(), creator="", eztrace=False):
    """Write a trace whose ticks are seconds. An event is (time, method, *arguments); `workers` join rank 0.

    Regions go by name, communicators by "world" or "reversed", and a metric is a list of counts.
    """
    shutil.rmtree(folder, ignore_errors=True)
    with otf2.writer.open(str(folder), timer_resolution=1) as trace:
        trace.creator = creator
        define = trace.definitions
        nodes = [define.system_tree_node(f"node {rank}") for rank in range(2)]
        processes = [
            define.location_group(f"{n}", system_tree_parent=nodes[n // 2]) for n in range(len(ranks))
        ]
        locations = [define.location("main", group=process) for process in processes]
        mpi = {"paradigm": otf2.Paradigm.MPI}
        define.group("", group_type=otf2.GroupType.COMM_LOCATIONS, members=locations, **mpi)
        locations += [define.location(f"worker {n}", group=processes[0]) for n in range(len(workers))]
        named = {
            name: define.comm(
                name, define.group(name, group_type=otf2.GroupType.COMM_GROUP, members=ranks, **mpi)
            )
            for name, ranks in (("world", range(len(ranks))), ("reversed", range(len(ranks))[::-1]))
        }
        members = [
            define.metric_member(
                name,
                metric_type=otf2.MetricType.PAPI,
                value_type=otf2.Type.UINT64,
                metric_mode=otf2.MetricMode.ACCUMULATED_START,
            )
            for name in ("PAPI_TOT_INS", *(f"counter {n}" for n in range(11)), "never recorded")
        ]
        metric = define.metric_class(members[:12])
        define.metric_class(members[12:])
        if eztrace:
            define.region("EZTrace finalize")

        def region(name):
            if name.startswith("!$omp"):
                return define.region(
                    name, paradigm=otf2.Paradigm.OPENMP, region_role=OPENMP_ROLES[name.split()[1]]
                )
            return define.region(name, **(mpi if name.startswith("MPI_") and not eztrace else {}))

        for location, events in zip(locations, [*ranks, *workers], strict=True):
            writer = trace.event_writer_from_location(location)
            for time, method, *fields in events:
                if method == "metric":
                    fields = [metric, [fields[0] * (n + 1) for n in range(12)]]
                arguments = [
                    (named.get(item) or region(item)) if isinstance(item, str) else item for item in fields
                ]
                getattr(writer, method)(time, *arguments)
        gpu = define.location("stream", type=otf2.LocationType.ACCELERATOR_STREAM, group=processes[0])
        trace.event_writer_from_location(gpu).enter(0, region("a kernel"))
    return folder / "traces.otf2"


def call(name, start, end, *inside):
    return [(start, "enter", name), *((start, *event) for event in inside), (end, "leave", name)]


def main(end, *parts, start=0):
    return [(start, "enter", "main"), *(event for part in parts for event in part), (end, "leave", "main")]


def convert(anchor):
    """As the worker process does, but here: starting one takes a second."""
    run = Run(format="otf2", kind="trace", app="", platform="")
    return tables(run, [chunk for _, chunk in Conversion(anchor, run).chunks() if chunk])


def reference_bursts(anchor):
    """(rank, ticks, cycles) of the gaps between MPI calls, by the library's own Python reader."""
    since, cycles, bursts = {}, {}, []
    with otf2.reader.open(str(anchor)) as trace:
        for location, event in trace.events:
            rank = int(location.group.name.split()[-1])
            if isinstance(event, otf2.events.Metric):
                cycles[rank] = event.values[0]
            elif isinstance(event, otf2.events.Enter | otf2.events.Leave) and event.region.name[:4] == "MPI_":
                if isinstance(event, otf2.events.Leave):
                    since[rank] = (event.time, cycles[rank])
                elif rank in since:
                    bursts.append((rank, event.time - since[rank][0], cycles[rank] - since[rank][1]))
        return np.array(sorted(bursts, key=lambda burst: burst[0])), trace.timer_resolution


@pytest.fixture
def ping_pong(public_data, tmp_path):
    source = public_data / "traces/ping-pong/ping-pong-otf2-papi"
    return shutil.copytree(source, tmp_path / "pong", copy_function=shutil.copyfile) / "traces.otf2"


def test_score_p_agrees_with_the_python_reader(ping_pong):
    trace = load(reader, ping_pong)
    expected, rate = reference_bursts(ping_pong)
    inner = trace.bursts[~trace.bursts["region"].str.contains("^start|end$")]
    np.testing.assert_allclose(inner[["thread", "seconds", "PAPI_TOT_CYC"]], expected / [1, rate, 1])
    assert trace.messages["bytes"].tolist() == [16384 * 2**step for step in range(8)] * 2
    assert (trace.run.app, trace.run.wall_seconds) == ("pong", pytest.approx(451610534 / rate))
    assert_sound(trace)


def test_a_stencil_with_measurement_switched_off(public_data):
    trace = convert(public_data / "traces/stencil4d/traces-32/traces.otf2")
    assert trace.run.rank_nodes == [0, 1] * 16
    assert len(trace.messages) == (trace.calls["name"] == "MPI_Send").sum() == 512
    assert trace.run.details["unmatched_messages"] == 0
    assert "Measurement was switched off for part of the run." in trace.run.quality.notes
    assert_sound(trace)


def test_bursts_are_named_by_calls_and_functions_and_counted_by_differences(tmp_path):
    events = main(
        100,
        [(0, "metric", 5), (4, "enter", "solve"), (10, "metric", 25), (10, "enter", "MPI_Barrier")],
        [(30, "leave", "MPI_Barrier"), (30, "metric", 1000), (50, "leave", "solve"), (100, "metric", 1700)],
    )
    trace = convert(write(tmp_path / "t", [events]))
    assert trace.bursts[["start", "seconds", "region", "PAPI_TOT_INS", "counter 10"]].to_numpy().tolist() == [
        [0, 10, "start -> MPI_Barrier @ solve < main", 20, 240],
        [30, 70, "MPI_Barrier @ solve < main -> end", 700, 8400],
    ]
    assert "never recorded" not in trace.run.counters
    assert trace.run.quality.notes == ["Locations for GPUs or metrics were left out (1)."]


def test_a_counter_that_runs_backwards_is_missing(tmp_path):
    trace = convert(write(tmp_path / "t", [main(9, [(0, "metric", 50), (9, "metric", 20)])]))
    assert trace.bursts["PAPI_TOT_INS"].isna().all()
    assert trace.run.quality.impossible_values == 12


def test_lost_events_flushes_and_pauses_are_not_computation(tmp_path):
    events = main(
        100,
        [(5, "leave", "never entered"), (10, "enter", "MPI_Send")],
        call("MPI_Recv", 20, 30),
        [(40, "buffer_flush", 45), (40, "enter", "solve"), (50, "leave", "solve")],
        [
            (60, "measurement_on_off", otf2.MeasurementMode.OFF),
            (90, "measurement_on_off", otf2.MeasurementMode.ON),
        ],
    )
    trace = convert(write(tmp_path / "t", [events]))
    assert trace.bursts[["start", "seconds"]].to_numpy().tolist() == [[0, 10], [30, 10], [45, 15], [90, 10]]
    assert trace.calls["name"].tolist() == ["MPI_Send", "MPI_Recv", "tracer flush"]
    assert "2 Enter or Leave events had no counterpart." in trace.run.quality.notes


def test_an_openmp_worker_computes_only_inside_its_regions(tmp_path):
    def parallel(start, barrier, end):
        name = "!$omp parallel @/home/ada/a.c:7"
        return [(start, "enter", name), *call("!$omp barrier @a.c:9", barrier, end), (end, "leave", name)]

    worker = [*parallel(12, 20, 30), *parallel(52, 70, 70)]
    trace = convert(write(tmp_path / "t", [main(100, parallel(10, 30, 30), parallel(50, 60, 70))], [worker]))
    assert trace.run.thread_ranks == [0, 0]
    assert trace.bursts.groupby("thread")["seconds"].agg(list).tolist() == [[10, 20, 20, 10, 30], [8, 18]]
    assert trace.bursts["region"].iloc[-1] == "omp parallel @ a.c:7 -> omp barrier @ a.c:9"


def test_an_idle_worker_under_eztrace_does_not_compute(tmp_path):
    worker = [(0, "enter", "Working"), *call("OpenMP Parallel", 10, 30), (90, "leave", "Working")]
    trace = convert(
        write(tmp_path / "t", [main(99, call("OpenMP Parallel", 10, 30))], [worker], eztrace=True)
    )
    assert trace.bursts.query("thread == 1")["seconds"].tolist() == [20]


def test_messages_match_in_the_order_of_posting_on_their_communicator(tmp_path):
    sender = main(
        99,
        call("MPI_Send", 10, 11, ("mpi_send", 0, "reversed", 5, 100)),
        call("MPI_Isend", 20, 21, ("mpi_isend", 0, "reversed", 5, 200, 1)),
        call("MPI_Send", 30, 31, ("mpi_send", 2, "world", 5, 300)),
        call("MPI_Send", 40, 41, ("mpi_send", 1, "world", 9, 400)),
    )
    receiver = main(
        99,
        *(call("MPI_Irecv", post, post + 1, ("mpi_irecv_request", post)) for post in (1, 3, 5)),
        call("MPI_Cancel", 7, 8, ("mpi_request_cancelled", 5)),
        call("MPI_Recv", 50, 51, ("mpi_recv", 0, "world", 5, 300)),
        call("MPI_Wait", 60, 61, ("mpi_irecv", 2, "reversed", 5, 200, 3)),
        call("MPI_Wait", 70, 71, ("mpi_irecv", 2, "reversed", 5, 100, 1)),
    )
    trace = convert(write(tmp_path / "t", [sender, main(99), receiver]))
    assert trace.messages.to_numpy().tolist() == [
        [0, 2, 10, 1, 70, 100, 5],
        [0, 2, 20, 3, 60, 200, 5],
        [0, 2, 30, 50, 50, 300, 5],
    ]
    assert trace.run.details == {"unmatched_messages": 1, "inferred_messages": 0}
    assert trace.run.rank_nodes == [0, 0, 1]


def test_eztrace_clocks_are_aligned_and_receives_inferred(tmp_path):
    def rank(peer, lead):
        barrier = ("mpi_collective_end", otf2.CollectiveOp.BARRIER, "world", NO_ROOT, 0, 0)
        steps = [call("MPI_Barrier", lead + 5, lead + 5, barrier)]
        for now in (lead + 10, lead + 30):
            steps.append(call("MPI_Irecv", now, now + 1, ("mpi_irecv_request", 77)))
            steps.append(call("MPI_Send", now + 2, now + 3, ("mpi_send", peer, "world", 0, now - lead)))
            steps.append(call("MPI_Wait", now + 4, now + 5))
        return main(lead + 50, *steps, start=lead)

    trace = convert(write(tmp_path / "t", [rank(1, 1000), rank(0, 0)], eztrace=True))
    assert trace.run.wall_seconds == 50
    assert trace.messages.to_numpy().tolist() == [
        [sender, 1 - sender, now + 2, now, now + 5, now, 0] for sender in (0, 1) for now in (10, 30)
    ]


@pytest.mark.parametrize(
    ("tracer", "name", "recorded", "buffers"),
    [
        ({"creator": "Score-P 8.1"}, "Allreduce", (16, 16), [[8, 8], [8, 8]]),
        ({"eztrace": True}, "Allreduce", (8, 8), [[8, 8], [8, 8]]),
        ({"eztrace": True}, "Alltoall", (8, 8), [[16, 16], [16, 16]]),
        ({"eztrace": True}, "Gather", (8, 8), [[8, 0], [8, 16]]),
    ],
)
def test_a_collective_has_the_sizes_of_its_buffers(tmp_path, tracer, name, recorded, buffers):
    root = 0 if name == "Gather" else NO_ROOT
    end = ("mpi_collective_end", getattr(otf2.CollectiveOp, name.upper()), "reversed", root, *recorded)
    trace = convert(write(tmp_path / "t", [main(9, call(f"MPI_{name}", 1, 2, end))] * 2, **tracer))
    assert trace.calls[["sent_bytes", "received_bytes"]].to_numpy().tolist() == buffers
    assert trace.calls["root"].tolist() == [1 if name == "Gather" else -1] * 2
    assert trace.run.communicators[trace.calls["communicator"][0]] == [1, 0]


@given(
    st.lists(st.tuples(st.integers(1, 9), st.integers(0, 9), st.integers(0, 99)), min_size=1, max_size=9),
    st.integers(1, 60),
)
def test_any_program_gives_its_bursts_wherever_batches_end(tmp_path_factory, steps, batch_rows):
    events, now, count = [(0, "metric", 0)], 0, 0
    for work, wait, instructions in steps:
        now, count = now + work, count + instructions
        events += [(now, "metric", count), (now, "enter", "MPI_Barrier")]
        now, count = now + wait, count + wait
        events += [(now, "metric", count), (now, "leave", "MPI_Barrier")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(otf2_events, "BATCH_ROWS", batch_rows)
        trace = convert(write(tmp_path_factory.getbasetemp() / "program", [events]))
    assert trace.bursts[["seconds", "PAPI_TOT_INS"]].to_numpy().tolist() == [[a, c] for a, _, c in steps]
    assert (trace.calls["end"] - trace.calls["start"]).tolist() == [wait for _, wait, _ in steps]


def test_a_cut_file_is_refused_or_gives_its_true_beginning(ping_pong):
    whole = convert(ping_pong).bursts.query("thread == 1")
    events = ping_pong.with_suffix("") / "1.evt"
    os.truncate(events, 1000)
    with pytest.raises(TruncatedError, match=r"traces/1.evt of pong/traces.otf2 breaks off 0\.2\d+ s into"):
        load(reader, ping_pong)
    trace = load(reader, ping_pong, partial=True)
    part = trace.bursts.query("thread == 1")
    assert trace.run.partial and 8 < len(part) < len(whole)
    assert part["seconds"][:-1].tolist() == whole["seconds"][: len(part) - 1].tolist()


def test_a_run_that_a_signal_stopped_under_eztrace_is_partial(tmp_path):
    stopped = [(0, "enter", "Working"), (10, "enter", "MPI_Recv"), (12, "leave", "Working")]
    anchor = write(tmp_path / "t", [[*stopped, *call("EZTrace finalize", 12, 13)]], eztrace=True)
    with pytest.raises(TruncatedError, match="stops inside MPI_Recv, 13 s into the run"):
        convert(anchor)
    assert load(reader, anchor, partial=True).bursts["seconds"].tolist() == [10]


def test_missing_files_are_named(ping_pong):
    ping_pong.with_suffix("").chmod(0o755)
    (ping_pong.with_suffix("") / "1.evt").unlink()
    with pytest.raises(TruncatedError, match="1.evt of pong/traces.otf2 is missing"):
        convert(ping_pong)
    os.truncate(ping_pong.with_suffix(".def"), 500)
    with pytest.raises(InputError, match="needs traces.def"):
        convert(ping_pong)


def test_without_the_library_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "_otf2", None)
    with pytest.raises(InputError, match="pip install otf2"):
        load(reader, Path("traces.otf2"))


@settings(max_examples=int(os.environ.get("PERFCORE_FUZZ_EXAMPLES", 4)))
@given(
    st.sampled_from(["traces/0.evt", "traces.def", "traces/1.def", "traces.otf2"]),
    st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), min_size=1, max_size=6),
)
def test_damage_gives_a_refusal_or_a_sound_run(public_data, tmp_path_factory, name, changes):
    folder = tmp_path_factory.mktemp("damaged")
    source = public_data / "traces/ping-pong/ping-pong-otf2-papi"
    shutil.copytree(source, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    data = bytearray((folder / name).read_bytes())
    for place, value in changes:
        data[int(place * len(data))] = value
    (folder / name).write_bytes(data)
    try:
        trace = load(reader, folder / "traces.otf2")
    except PerfcoreError as error:
        assert "traces" in str(error)
    else:
        assert_sound(trace)


def test_the_callbacks_and_the_sweep_stay_in_bounds(tmp_path):
    assert_passes_with_bounds_checked(
        __file__, "any_program or lost_events or messages_match or inferred", tmp_path
    )


def test_a_recording_by_eztrace(tmp_path):
    require(shutil.which("eztrace") and shutil.which("mpicc"), "EZTrace and Open MPI")
    (tmp_path / "ring.c").write_text("""#include <mpi.h>
        int main(int argc, char **argv) {
            int rank, out[50] = {0}, in[50];
            MPI_Request request;
            MPI_Init(&argc, &argv);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            for (int step = 1; step <= 5; step++) {
                MPI_Barrier(MPI_COMM_WORLD);
                MPI_Irecv(in, 50, MPI_INT, 1 - rank, step, MPI_COMM_WORLD, &request);
                MPI_Send(out, 10 * step, MPI_INT, 1 - rank, step, MPI_COMM_WORLD);
                MPI_Wait(&request, MPI_STATUS_IGNORE);
            }
            return MPI_Finalize();
        }""")
    launch = [
        "mpirun",
        "--allow-run-as-root",
        "--oversubscribe",
        "-n",
        "2",
        "eztrace",
        "-t",
        "openmpi",
        "./ring",
    ]
    for command in (["mpicc", "ring.c", "-o", "ring"], launch):
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=120)
    trace = load(reader, tmp_path / "ring_trace/eztrace_log.otf2")
    assert trace.run.app == "ring"
    assert trace.messages["bytes"].tolist() == [40, 80, 120, 160, 200] * 2
    waits = trace.calls.query("name == 'MPI_Wait'").sort_values("thread", ascending=False, kind="stable")
    assert trace.messages["receive_time"].tolist() == waits["end"].tolist()
    assert_sound(trace)
