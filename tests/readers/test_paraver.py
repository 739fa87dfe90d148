import gzip
import os
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perfcore import limits
from perfcore.errors import InputError, LimitError, PerfcoreError, TruncatedError
from perfcore.readers import paraver, paraver_lines
from tests.readers.trace_tables import assert_passes_with_bounds_checked, assert_sound, damaged, load

INSTRUCTIONS, CYCLES = 42000050, 42000059
TWO_RANKS = "#Paraver (02/01/2027 at 10:30):900_ns:2(1,1):1:2(1:1,1:2),1"
EXCHANGE = """c:1:1:2:1:2
1:1:1:1:1:0:100:1
2:1:1:1:1:0:40000001:1:42000050:0
1:2:1:2:1:0:50:1
2:2:1:2:1:0:40000001:1:42000050:0
1:2:1:2:1:50:220:3
2:2:1:2:1:50:50000001:2:42000050:70
1:1:1:1:1:100:200:4
2:1:1:1:1:100:50000001:1:42000050:300:70000001:3:80000001:3
3:1:1:1:1:100:200:2:1:2:1:50:220:4096:7
1:1:1:1:1:200:600:1
2:1:1:1:1:200:50000001:0:42000050:11
1:2:1:2:1:220:700:1
2:2:1:2:1:220:50000001:0:42000050:12
1:1:1:1:1:600:800:13
2:1:1:1:1:600:50000002:7:50100001:64:50100002:0:50100003:1:50100004:1:42000050:900
1:2:1:2:1:700:800:13
2:2:1:2:1:700:50000002:7:50100001:0:50100002:64:50100004:1:42000050:1000
1:1:1:1:1:800:900:1
2:1:1:1:1:800:50000002:0:42000050:13
1:2:1:2:1:800:900:1
2:2:1:2:1:800:50000002:0:42000050:14
2:1:1:1:1:900:42000050:5:40000001:0
2:2:1:2:1:900:42000050:6:40000001:0
"""
WHOLE = f"{TWO_RANKS}\n{EXCHANGE}".encode()
CALL_SITES = """EVENT_TYPE
0 70000001 Caller at level 1
VALUES
3 exchange
EVENT_TYPE
0 80000001 Caller line at level 1
VALUES
3 41 (halo_exc..ange.c) [41 (halo_exchange.c, solver-avx2)]
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paraver")

    def read(text, pcf=None, name="app.prv", **options):
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
        (folder / "app.pcf").unlink(missing_ok=True)
        if pcf:
            (folder / "app.pcf").write_text(pcf)
        return load(paraver, folder / name, **options)

    return read


def one_thread(*records, duration=1000):
    """Records are "kind:time:..." with the thread left out."""
    lines = [f"{record[0]}:1:1:1:1{record[1:]}\n" for record in records]
    return f"#Paraver (02/01/2027 at 10:30):{duration}_ns:1(1):1:1(1:1),0\n" + "".join(lines)


def nanoseconds(seconds):
    return np.rint(np.asarray(seconds) * 1e9).astype(int).tolist()


def assert_same(trace, other):
    for table in ("bursts", "calls", "messages"):
        pd.testing.assert_frame_equal(getattr(trace, table), getattr(other, table), check_like=True)


def reference_bursts(text):
    """(thread, begin, end, instructions) of each Running record, straight from the format's definition."""
    running, readings = set(), defaultdict(list)
    for line in text.splitlines():
        if line.startswith(("1:", "2:")):
            kind, _, application, task, thread, time, *rest = map(int, line.split(":"))
            if kind == 1 and rest[1] == 1 and rest[0] > time:
                running.add(((application, task, thread), time, rest[0]))
            for event_type, value in zip(rest[::2], rest[1::2], strict=True):
                if kind == 2 and event_type == INSTRUCTIONS:
                    readings[application, task, thread].append((time, value))
    bursts = []
    for thread, begin, end in sorted(running):
        inside = [value for time, value in readings[thread] if begin < time < end]
        counts = inside + [value for time, value in readings[thread] if time == end][:1]
        bursts.append((thread, begin, end, sum(counts) if counts else np.nan))
    return bursts


@pytest.mark.parametrize(
    ("name", "threads", "running", "instructions"),
    [
        ("epoch/epoch_16proc.prv.gz", 16, 35617915654, 93158874793),
        ("epoch/epoch_4proc.prv.gz", 4, 23684668073, 88518412143),
        ("epoch/epoch_1proc.prv.gz", 1, 21882362819, 84790848422),
        ("ho/HO.12.4its.prv", 12, 24252717598, 73583921976),
        ("lulesh/lulesh_4+4_with_uncores_sockets1+2.chop_5it.prv", 8, 11795065899, 96764006056),
    ],
)
def test_public_traces_have_the_known_totals(public_data, name, threads, running, instructions):
    trace = load(paraver, public_data / "traces" / name)
    assert trace.bursts["thread"].nunique() == len(trace.run.thread_ranks) == threads
    assert sum(nanoseconds(trace.bursts["seconds"])) == running
    assert trace.bursts["PAPI_TOT_INS"].sum() == instructions
    assert trace.run.quality.covered_share > 0.99
    assert not trace.run.simulated
    assert_sound(trace)


@pytest.mark.parametrize("name", ["mandel/mandel-omp_8_DYNAMIC,10.prv", "qsort/qsort_beo3.prv"])
def test_openmp_and_old_traces_agree_with_the_reference(public_data, name):
    path = public_data / "traces" / name
    trace, expected = load(paraver, path), reference_bursts(path.read_text())
    unit = 1000 if "qsort" in name else 1
    assert sum(nanoseconds(trace.bursts["seconds"])) == unit * sum(
        end - begin for _, begin, end, _ in expected
    )
    assert trace.bursts["PAPI_TOT_INS"].sum() == np.nansum([count for *_, count in expected])


def test_a_simulated_twin_has_the_same_bursts_and_is_labelled(public_data):
    real, twin = (load(paraver, public_data / f"traces/ho/HO.12.4its{end}.prv") for end in ("", ".sim"))
    assert twin.run.simulated
    pd.testing.assert_frame_equal(
        *(trace.bursts[["thread", "seconds", "PAPI_TOT_INS"]] for trace in (real, twin))
    )
    assert (real.bursts["region"] == twin.bursts["region"]).mean() > 0.99


def test_runs_with_other_ids_share_region_names(public_data):
    few, many = (load(paraver, public_data / f"traces/epoch/epoch_{n}proc.prv.gz").bursts for n in (2, 8))
    assert few["seconds"][few["region"].isin(many["region"])].sum() > 0.98 * few["seconds"].sum()


def test_corrupt_counters_become_missing(public_data):
    trace = load(paraver, public_data / "traces/imagemagick/omp2.prv.gz")
    assert trace.run.quality.impossible_values > 1000
    assert trace.bursts["PAPI_L3_TCM"].sum() < trace.bursts["PAPI_TOT_INS"].sum() / 100


def test_bursts_calls_and_messages(read):
    trace = read(WHOLE, CALL_SITES)
    assert nanoseconds(trace.bursts["seconds"]) == [100, 400, 100, 50, 480, 100]
    assert trace.bursts["PAPI_TOT_INS"].tolist() == [300, 900, 5, 70, 1000, 6]
    assert trace.bursts["region"][:3].tolist() == [
        "application -> MPI_Send @ halo_exchange.c:41",
        "MPI_Send @ halo_exchange.c:41 -> MPI_Bcast",
        "MPI_Bcast -> application",
    ]
    assert trace.calls.drop(columns=["start", "end"]).to_numpy().tolist() == [
        [0, "MPI_Send", 0, 0, -1, -1],
        [0, "MPI_Bcast", 64, 0, 0, 1],
        [1, "MPI_Recv", 0, 0, -1, -1],
        [1, "MPI_Bcast", 0, 64, -1, 1],
    ]
    assert nanoseconds(trace.calls[["start", "end"]]) == [[100, 200], [600, 800], [50, 220], [700, 800]]
    assert trace.messages.to_numpy().tolist() == [[0, 1, 100e-9, 50e-9, 220e-9, 4096, 7]]
    run = trace.run
    assert (run.app, run.rank_nodes, run.communicators, run.wall_seconds) == (
        "app",
        [0, 1],
        {1: [0, 1]},
        900e-9,
    )
    assert run.quality.covered_share == pytest.approx(1)


def test_without_a_pcf_no_id_gets_into_a_name(read):
    assert read(WHOLE).bursts["region"][1] == "MPI_Send -> MPI_Bcast"


@pytest.mark.parametrize(
    "saved",
    [
        WHOLE.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + WHOLE,
        WHOLE.rstrip(),
        WHOLE.replace(b"\n", b" \n\n"),
        WHOLE.replace(b"c:1:1", b"# a comment\ni:1:2:1:1:1:2\nc:1:1"),
        gzip.compress(WHOLE),
        *(WHOLE.replace(b"2(1,1)", nodes) for nodes in (b"2", b"0", b"2(1,1,)")),
        WHOLE.replace(b":900_ns", b":77000_ns"),
        WHOLE.replace(b":900_ns", b":5_ns"),
        WHOLE.replace(b"\n1:1:1:1:1", b"\n1:0:1:1:1"),
    ],
)
def test_other_ways_of_writing_give_the_same(read, saved):
    assert_same(read(saved), read(WHOLE))


def test_no_unit_means_microseconds(read):
    assert read(WHOLE.replace(b"_ns", b"")).run.wall_seconds == 900e-6


def test_a_trace_with_no_states_has_its_bursts_between_calls(read):
    events = b"".join(line for line in WHOLE.splitlines(keepends=True) if not line.startswith(b"1:"))
    assert_same(read(events), read(WHOLE))


def test_two_applications_keep_their_ranks_and_communicators_apart(read):
    header = "#Paraver (02/01/2027 at 10:30):9_ns:1(4):2:1(2:1),1:2(1:1,1:1),1\n"
    trace = read(header + "c:1:1:1:1\nc:2:1:2:1:2\n1:1:1:1:2:0:9:1\n1:1:2:2:1:0:9:1\n")
    assert trace.run.thread_ranks == [0, 0, 1, 2]
    assert trace.bursts["thread"].tolist() == [1, 3]
    assert sorted(trace.run.communicators.values()) == [[0], [1, 2]]


def test_a_count_is_the_sum_after_the_begin_up_to_the_first_reading_at_the_end(read):
    trace = read(
        one_thread(
            "1:0:1000:1",
            "2:0:42000050:1",
            "2:400:42000050:20:42000050:300",
            "2:1000:42000050:4000:42000050:50000",
            "2:1000:42000050:600000",
        )
    )
    assert trace.bursts["PAPI_TOT_INS"].tolist() == [4320]


def test_a_counter_that_covers_only_part_of_a_burst_is_missing(read):
    trace = read(
        one_thread(
            "1:0:500:1",
            "2:200:42000050:10:42000000:3:41999999:2:42000002:0",
            "2:500:42000050:20:42000002:4:50000001:1",
            "2:600:50000001:0",
            "1:600:1000:1",
            "2:1000:42000050:40:42000002:0",
        )
    )
    counts = trace.bursts[["PAPI_TOT_INS", "PAPI_L1_DCM", "PAPI_L2_DCM"]].to_numpy()
    np.testing.assert_array_equal(counts, [[30, np.nan, np.nan], [40, np.nan, 0]])


@pytest.mark.parametrize("garbage", [2**63, 2**64 + 5, 10**30, 140023815294363, -4])
def test_an_impossible_count_is_missing(read, garbage):
    trace = read(one_thread("1:0:1000:1", f"2:1000:42000050:{garbage}:42000059:2000"))
    assert trace.bursts["PAPI_TOT_INS"].isna().all()
    assert (trace.bursts["PAPI_TOT_CYC"][0], trace.run.quality.impossible_values) == (2000, 1)


def test_the_zeros_of_a_cut_are_missing(read):
    text = one_thread("1:0:1000:1", "2:1000:42000050:0:42000059:0").replace("\n", "\n#1:CUTTER:x\n", 1)
    assert read(text).bursts["PAPI_TOT_INS"].isna().all()


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("PAPI_LST_INS [L/S completed]", "PAPI_LST_INS"),
        ("(PAPI_TOT_CYC) Total cycles", "PAPI_TOT_CYC"),
        ("PAPI_L1_DCM ([L1D cache misses])", "PAPI_L1_DCM"),
        ("Total cycles (Total cycles)", "PAPI_TOT_CYC"),
        ("Level 2 data cache misses", "PAPI_L2_DCM"),
        ("RESOURCE_STALLS:SB ([Store buffer, full])", "RESOURCE_STALLS:SB"),
        ("(PM_CMPLU_STALL) Completion stalled", "PM_CMPLU_STALL"),
    ],
)
def test_counters_go_by_their_labels(read, label, name):
    trace = read(one_thread("1:0:1000:1", "2:1000:42000060:5"), f"EVENT_TYPE\n7 42000060 {label}\n")
    assert trace.run.counters == [name]


def test_odd_states_are_dropped_and_counted(read):
    trace = read(
        one_thread("1:0:100:1", "1:0:100:1", "1:20:60:1", "1:200:200:1", "1:400:300:1", "1:900:1000:1")
    )
    assert nanoseconds(trace.bursts["seconds"]) == [100, 100]
    assert trace.run.quality.dropped == dict.fromkeys(
        ("repeats of another record", "inside another burst", "of no length", "ending before they begin"), 1
    )


def test_only_outermost_mpi_calls_count(read):
    records = [
        "1:0:10:1",
        "2:10:50000002:10",
        "2:12:50000002:9:50000300:4",
        "4:12:91:8:16:1:0",
        "2:20:50000002:0",
    ]
    trace = read(one_thread(*records, "2:30:50000002:0", "1:30:1000:1", "2:40:50000300:2"))
    assert trace.calls.to_numpy().tolist() == [[0, 10e-9, 30e-9, "MPI_Allreduce", 8, 16, -1, 91]]


def test_openmp_bursts_are_named_by_their_function(read):
    records = ["2:0:60000018:3", "1:0:400:1", "1:400:500:5", "2:400:60000005:1", "2:500:60000005:0"]
    pcf = "EVENT_TYPE\n0 60000018 Executed OpenMP parallel function\nVALUES\n3 solve._omp_fn.0\n"
    trace = read(one_thread(*records, "1:500:1000:1", "2:1000:60000018:0"), pcf)
    assert trace.bursts["region"].tolist() == [
        "omp body -> omp barrier in solve._omp_fn.0",
        "omp barrier -> omp body in solve._omp_fn.0",
    ]
    assert trace.calls["name"].tolist() == ["Synchronization"]


def test_no_cut_is_taken_for_the_whole(read):
    whole = read(WHOLE)
    for length in range(WHOLE.index(b"1:2:1:2:1:0"), len(WHOLE), 3):
        try:
            trace = read(WHOLE[:length])
        except TruncatedError as error:
            assert f"line {len(WHOLE[:length].splitlines())}," in str(error)
        else:
            assert trace.run.partial or trace.bursts.equals(whole.bursts)


def test_a_truncated_trace_can_be_taken_as_partial(read):
    trace = read(WHOLE[: WHOLE.index(b":700:50000002")], partial=True)
    assert trace.run.partial
    assert nanoseconds(trace.bursts["seconds"]) == [100, 400, 50, 480]
    assert "The trace breaks off at line 19." in trace.run.quality.notes


def test_a_trace_shortened_on_purpose_is_partial_without_being_asked(read):
    trace = read(WHOLE[: WHOLE.index(b"1:1:1:1:1:600")].replace(b":900_ns", b":600_ns"))
    assert trace.run.partial
    assert nanoseconds(trace.bursts["seconds"]) == [100, 400, 50]
    assert trace.run.quality.dropped == {"unfinished where the trace breaks off": 1}


def test_a_gzip_stream_that_breaks_off_is_truncated(read, public_data):
    packed = (public_data / "traces/epoch/epoch_1proc.prv.gz").read_bytes()
    with pytest.raises(TruncatedError, match="app.prv.gz breaks off at line"):
        read(packed[:-4000], name="app.prv.gz")
    assert 15 < read(packed[:-4000], name="app.prv.gz", partial=True).run.wall_seconds < 21.9


def test_a_cut_trace_that_lost_its_last_lines_is_truncated(read, public_data):
    lines = (public_data / "traces/ho/HO.12.4its.prv").read_bytes().splitlines(keepends=True)
    for count in range(1000, 18_000, 1500):
        with pytest.raises(TruncatedError):
            read(b"".join(lines[:count]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "does not start with"),
        (WHOLE.replace(b":1:2(1:1,1:2)", b":1:3(1:1,1:2)"), "does not start with"),
        (f"{TWO_RANKS}\n", "no states or events"),
        (WHOLE.replace(b":50:220:3", b":50:2x0:3"), "Line 7 of app.prv is not a Paraver record"),
        (WHOLE.replace(b":50:220:3", b":50:220"), "Line 7 of app.prv is not a Paraver record"),
        (WHOLE.replace(b":200:2:1:2:1", b":200:2:1:3:1"), "Line 11 of app.prv names a thread"),
        (WHOLE.replace(b":200:600:1", b":200:6900:1"), "a state ends at 6900, but the trace at 900"),
        (one_thread("2:1000:5:5"), "has no bursts"),
        (gzip.compress(WHOLE)[:-8] + bytes(8), "damaged gzip"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_limits(read):
    with pytest.raises(LimitError, match="ranks or threads"):
        read(WHOLE.replace(b"1:2),1", b"9999999999:2),1"))
    with pytest.raises(LimitError, match="bytes on line 26"):
        read(WHOLE + b"2" * (2 * limits.MAX_LINE_BYTES))
    with pytest.raises(LimitError, match="once unpacked"):
        read(gzip.compress(WHOLE) + gzip.compress(b"#" * 10**6 + b"\n") * 120)


def test_a_record_too_far_out_of_order_is_refused(read, monkeypatch):
    monkeypatch.setattr(paraver_lines, "BLOCK_BYTES", 128)
    records = [f"1:{time}:{time + 5}:1" for time in range(10, 2000, 10)]
    with pytest.raises(InputError, match="Line 201 of app.prv is too far out of time order"):
        read(one_thread(*records, "1:0:5:1"))


@st.composite
def programs(draw):
    """A trace's lines. Those of one thread and time stay in order, since the first reading is special."""
    threads, lines, last = draw(st.integers(1, 3)), [], 0
    counts = st.integers(0, 10**6)
    for task in range(1, threads + 1):
        now, where = 0, f"1:1:{task}:1"
        for _ in range(draw(st.integers(1, 8))):
            end = now + draw(st.integers(1, 30))
            lines += [(now, f"1:{where}:{now}:{end}:1")] * draw(st.integers(1, 2))
            for time in sorted(draw(st.lists(st.integers(now, end), max_size=3))):
                lines.append((time, f"2:{where}:{time}:{INSTRUCTIONS}:{draw(counts)}"))
            now = end + draw(st.integers(0, 9))
            lines.append((end, f"2:{where}:{end}:50000001:{draw(st.integers(1, 6))}:{CYCLES}:{draw(counts)}"))
            lines.append((now, f"2:{where}:{now}:50000001:0:{INSTRUCTIONS}:{draw(counts)}"))
        last = max(last, now)
    jitter = {time: draw(st.integers(0, 6)) for time, _ in lines}
    lines.sort(key=lambda line: line[0] + jitter[line[0]])
    header = f"#Paraver (1/1/27 at 1:01):{last}_ns:1:1:{threads}({','.join(['1:1'] * threads)})"
    return "\n".join([header, *(line for _, line in lines), ""])


@given(programs(), st.sampled_from([200, 333, 2**16]))
def test_any_program_agrees_with_the_reference_wherever_blocks_end(read, text, block_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(paraver_lines, "BLOCK_BYTES", block_bytes)
        trace = read(text)
    expected = reference_bursts(text)
    assert trace.bursts["thread"].tolist() == [task - 1 for (_, task, _), *_ in expected]
    assert nanoseconds(trace.bursts["start"]) == [begin for _, begin, _, _ in expected]
    assert nanoseconds(trace.bursts["seconds"]) == [end - begin for _, begin, end, _ in expected]
    counts = trace.bursts.reindex(columns=["PAPI_TOT_INS"])["PAPI_TOT_INS"]
    np.testing.assert_array_equal(counts, [count for *_, count in expected])
    assert len(trace.calls) == text.count(":50000001:0:")


@given(st.permutations(EXCHANGE.splitlines()))
def test_the_order_of_lines_does_not_matter(read, lines):
    assert_same(read("\n".join([TWO_RANKS, *lines, ""])), read(WHOLE))


@settings(max_examples=int(os.environ.get("PERFCORE_FUZZ_EXAMPLES", 200)))
@given(
    damaged(WHOLE, b"0123456789::\n\n-c# \x00\xff"), damaged(CALL_SITES.encode(), b"019 \n[(."), st.booleans()
)
def test_damage_gives_a_refusal_or_a_sound_run(read, text, pcf, partial):
    try:
        trace = read(text, pcf.decode(), partial=partial)
    except PerfcoreError as error:
        assert "app.prv" in str(error)
    else:
        assert_sound(trace)


def test_the_scanners_stay_in_bounds(tmp_path):
    assert_passes_with_bounds_checked(__file__, "damage or any_program", tmp_path)
