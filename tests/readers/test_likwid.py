import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.readers.reading import mangled, read_runs, sound_or_refused, write

THREADS = ["HWThread 0", "HWThread 1"]
EVENTS = [
    ["Event", "Counter", *THREADS],
    ["INSTR_RETIRED_ANY", "FIXC0", "4000", "2e3"],
    ["CAS_COUNT_RD", "MBOX0C0", "100", "0"],
    ["CAS_COUNT_RD", "MBOX1C0", "300", "0"],
    ["L2_RQSTS_MISS", "PMC0", "-", "7"],
]
SUMS = [
    ["Event", "Counter", "Sum", "Min", "Max", "Avg"],
    ["INSTR_RETIRED_ANY STAT", "FIXC0", "6000", "1", "2", "3"],
]
METRICS = [["Metric", *THREADS], ["Runtime (RDTSC) [s]", "2.0000", "1.5000"], ["CPI", "0.5", "inf"]]
INFO = [["Region Info", *THREADS], ["RDTSC Runtime [s]", "2.000001", "0"], ["call count", "5", "0"]]


def as_text(heading, *tables):
    rule = "+------+------+\n"
    lines = ([f"| {' | '.join(row)} |\n" for row in rows] for rows in tables)
    return f"{heading}\n" + "".join(f"{rule}{title}{rule}{''.join(rows)}{rule}\n" for title, *rows in lines)


WHOLE = "CPU name:\tSome  CPU\n" + as_text("Group 1: MEM", EVENTS, SUMS, METRICS)
MARKED = "".join(as_text(f"Region {name}, Group 1: MEM", INFO, EVENTS, METRICS) for name in ("copy", "triad"))
CSV = "STRUCT,Info,3,,\nCPU name:,Some CPU,,,\n" + "".join(
    f"TABLE,Group 1 {kind},MEM,4,,\n" + "".join(",".join(row) + ",,\n" for row in rows)
    for kind, rows in (("Raw", EVENTS), ("Raw STAT", SUMS), ("Metric", METRICS))
)


@pytest.mark.parametrize("content", [WHOLE, CSV])
def test_each_thread_with_its_share_of_the_sockets_counts(content, tmp_path):
    (found,) = read_runs(write(tmp_path / "stream.txt", content))
    assert (found.run.app, found.run.platform, found.run.thread_ranks) == ("stream", "Some CPU", [0, 0])
    assert found.bursts[["seconds", "INSTR_RETIRED_ANY", "CAS_COUNT_RD"]].values.tolist() == [
        [2, 4000, 200],
        [1.5, 2000, 200],
    ]
    assert found.bursts["L2_RQSTS_MISS"].isna().tolist() == [True, False]


def test_marked_regions(tmp_path):
    (found,) = read_runs(write(tmp_path / "stream.txt", MARKED))
    assert found.bursts[["region", "seconds", "calls", "CAS_COUNT_RD"]].values.tolist() == [
        ["copy", 2.000001, 5, 400],
        ["triad", 2.000001, 5, 400],
    ]
    assert found.run.quality.dropped == {"no time": 2}


def test_groups_that_took_turns_make_one_run_and_appended_output_makes_two(tmp_path):
    second = as_text("Group 2: BRANCH", [EVENTS[0], ["BRANCHES", "PMC0", "10", "10"]], METRICS)
    (found,) = read_runs(write(tmp_path / "stream.txt", WHOLE + second))
    assert found.bursts.loc[0, ["seconds", "INSTR_RETIRED_ANY", "BRANCHES"]].tolist() == [4, 8000, 20]
    assert [found.run.repeat for found in read_runs(write(tmp_path / "stream.txt", WHOLE * 2))] == ["1", "2"]


def test_public_output_equals_likwids_own_sums(public_data):
    path = public_data / "profiles/likwid/sapphirerapids/tealeaf-FritzRank18-MEM_DP.txt"
    sums = [line.split("|") for line in path.read_text().splitlines() if " STAT " in line]
    (found,) = read_runs(path)
    assert (found.run.thread_ranks, set(found.run.rank_nodes)) == (list(range(18)), {0})
    assert found.bursts["seconds"].sum() == pytest.approx(41699.909)
    for event in ("INSTR_RETIRED_ANY", "CAS_COUNT_RD"):
        assert found.bursts[event].sum() == pytest.approx(
            sum(float(row[3]) for row in sums if event in row[1])
        )


@given(content=st.one_of(*map(mangled, (WHOLE, MARKED, CSV))))
def test_damaged_output(content, tmp_path):
    sound_or_refused(write(tmp_path / "stream.txt", content))


@given(content=st.sampled_from([WHOLE, CSV]), share=st.floats(0, 1))
def test_a_cut_gives_the_right_time_or_none(content, share, tmp_path):
    for found in sound_or_refused(write(tmp_path / "stream.txt", content[: int(share * len(content))])):
        assert found.bursts["seconds"].tolist() == [2, 1.5]
