import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.errors import InputError, TruncatedError
from perfcore.readers.caliper import OUTSIDE
from tests.readers.reading import mangled, read_runs, sound_or_refused, write


def profile(time, counter, rows, unit="sec"):
    """Regions: main (41), main/solve (42), main/solve/MPI_Wait (43). A row is region, rank and values."""
    nodes = f"""\
12,attr=10,data=64,parent=3
13,attr=8,data={"attribute.unit" if unit else "other"},parent=12
14,attr=13,data={unit},parent=5
15,attr=10,data=65,parent=14
16,attr=8,data={time},parent=15
17,attr=10,data=65,parent=2
18,attr=8,data={counter},parent=17
19,attr=8,data=mpi.rank,parent=17
20,attr=10,data=268,parent=3
21,attr=8,data=region,parent=20
22,attr=8,data=mpi.function,parent=20
30,attr=8,data=cmdline,parent=12
31,attr=8,data=cluster,parent=12
32,attr=30,data=[./bin/solver\\,-n\\,4]
33,attr=31,data=lab,parent=32
41,attr=21,data=main
42,attr=21,data=solve,parent=41
43,attr=22,data=MPI_Wait,parent=42
"""
    records = (
        f"__rec=ctx,{f'ref={region},' if region else ''}attr=19=16=18,data={'='.join(map(str, values))}\n"
        for region, *values in rows
    )
    return "".join(
        [*(f"__rec=node,id={node}\n" for node in nodes.splitlines()), *records, "__rec=globals,ref=33\n"]
    )


INCLUSIVE = profile(
    "avg#inclusive#sum#time.duration",
    "avg#inclusive#sum#papi.PAPI_TOT_INS",
    [(None, 0, 1, 5), (41, 0, 10, 100), (42, 0, 8, 90), (43, 0, 3, 20)],
)


def test_inclusive_values_become_each_regions_own(tmp_path):
    (found,) = read_runs(write(tmp_path / "230101_77.cali", INCLUSIVE))
    assert (found.run.app, found.run.input, found.run.platform) == ("solver", "-n 4", "lab")
    assert found.bursts[["region", "seconds", "papi.PAPI_TOT_INS"]].values.tolist() == [
        [OUTSIDE, 1, 5],
        ["main", 2, 10],
        ["main/solve", 5, 70],
    ]
    assert found.run.wall_seconds == 11 and found.run.quality.covered_share == pytest.approx(10 / 11)


def test_ranks_become_threads_and_their_records_add_up(tmp_path):
    rows = [(42, 10, 4e9, 1), (42, 2, 1e9, 1), (42, 2, 2e9, 2), (43, 2, 2e9, 0)]
    (found,) = read_runs(
        write(tmp_path / "a.cali", profile("time.duration.ns", "papi.PAPI_TOT_INS", rows, ""))
    )
    assert found.bursts[["thread", "seconds", "papi.PAPI_TOT_INS"]].values.tolist() == [[0, 3, 3], [1, 4, 1]]
    assert (found.run.thread_ranks, found.run.wall_seconds) == ([0, 1], 5)


def test_public_profiles_are_repeats_that_add_up_to_calipers_own_total(public_data):
    runs = read_runs(public_data / "profiles/caliper")
    assert (
        len(runs) == 10 and len({(found.run.app, found.run.input, found.run.platform) for found in runs}) == 1
    )
    bursts = runs[0].bursts.set_index("region")
    assert bursts["seconds"].drop(OUTSIDE).sum() == pytest.approx(1953.5069683)  # The root's inclusive time.
    assert bursts.at["RAJAPerf/Basic/Basic_DAXPY", "topdown.retiring"] == 0.079684


@pytest.mark.parametrize("parent", ["42", "99"])
def test_a_broken_tree_is_refused(parent, tmp_path):
    with pytest.raises(InputError, match="line 17"):
        read_runs(write(tmp_path / "a.cali", INCLUSIVE.replace("solve,parent=41", f"solve,parent={parent}")))


def test_a_cut_profile_is_taken_only_as_partial(tmp_path):
    path = write(tmp_path / "a.cali", INCLUSIVE[: INCLUSIVE.index("ref=42")])
    with pytest.raises(TruncatedError, match="line 21"):
        read_runs(path)
    assert read_runs(path, partial=True)[0].bursts["seconds"].tolist() == [1, 10]


@given(content=mangled(INCLUSIVE))
def test_damaged_profiles(content, tmp_path):
    sound_or_refused(write(tmp_path / "a.cali", content))


@given(length=st.integers(0, len(INCLUSIVE)))
def test_a_cut_gives_the_right_time_or_none(length, tmp_path):
    for found in sound_or_refused(write(tmp_path / "a.cali", INCLUSIVE[:length])):
        assert found.run.wall_seconds == 11
