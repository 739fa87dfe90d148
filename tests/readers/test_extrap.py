import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.errors import InputError
from perfcore.progress import silent
from perfcore.readers.extrap import read
from perfcore.runs import ReadOptions

STUDY = """# two parameters, two repeats
PARAMETER size p
POINTS (10 2) ((10) (4))
METRIC time
REGION solve
DATA 8 9
DATA 4 5
REGION exchange
DATA 1 1
DATA 2 2
METRIC visits
REGION solve
DATA 50
DATA 50
"""


def runs(folder, text, **options):
    (folder / "heat.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return list(read(folder / "heat.txt", ReadOptions(**options), silent))


def seconds(run):
    return dict(zip(run.regions, run.chunks[0].columns["seconds"].tolist(), strict=True))


def one_point(regions):
    return "PARAMETER p\nPOINTS 4\n" + "".join(
        f"REGION {name}\nDATA {time}\n" for name, time in regions.items()
    )


def test_each_point_and_repeat_is_a_run(tmp_path):
    found = runs(tmp_path, "\ufeff" + STUDY.replace("\n", "\r\n"))
    assert [(run.app, run.input, run.threads, run.repeat) for run in found] == [
        ("heat", "size=10", threads, repeat) for threads in (2, 4) for repeat in "12"
    ]
    assert seconds(found[3]) == {"solve": 5, "exchange": 2}
    assert found[3].chunks[0].columns["calls"].tolist() == [50, 1]


def test_the_count_can_be_chosen(tmp_path):
    run = runs(tmp_path, STUDY, columns={"threads": "size"})[0]
    assert (run.threads, run.input) == (10, "p=2")


@pytest.mark.parametrize(
    ("regions", "total"),
    [
        ({"main": 10, "main->a": 6, "main->a->b": 2, "main->c": 3}, 10),
        ({"main": 1, "main->a": 6, "main->a->b": 2}, 9),
        ({"main()": 10, "a": 6, "b": 3}, 10),
        ({"loop": 10, "  a": 6, "  b": 3, "output": 2}, 12),
        ({"loop": 10, "  a": 9, "  b": 8}, 10),
        ({"a": 1, "  b": 6}, 7),
    ],
)
def test_no_time_counts_twice(tmp_path, regions, total):
    assert sum(seconds(runs(tmp_path, one_point(regions))[0]).values()) == total


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("DATA 2 2\n", "", "2 points, but 1 DATA lines for 'exchange'"),
        ("DATA 8 9", "DATA 8,5 9", "line 6"),
        ("DATA 8 9", "DATA -8 9", "cannot be true"),
        ("(10 2)", "(10)", "2 coordinates"),
        ("(10 2)", "(10 2.5)", "should count ranks"),
        ("METRIC time", "METRIC joules", "no METRIC named time"),
    ],
)
def test_mistakes_are_named(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        runs(tmp_path, STUDY.replace(old, new))


@given(st.data())
def test_damage_gives_an_error_or_sound_runs(tmp_path, data):
    lines = data.draw(st.one_of(st.just(STUDY.splitlines(True)), st.permutations(STUDY.splitlines(True))))
    damaged = bytearray("".join(lines).encode())
    damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    try:
        found = runs(tmp_path, bytes(damaged[: data.draw(st.integers(len(damaged) // 2, len(damaged)))]))
    except InputError:
        return
    assert found and all(0 < time < 1e9 for run in found for time in seconds(run).values())


def test_a_public_studys_runs_last_as_long_as_their_main(public_data):
    found = list(read(public_data / "profiles/extrap/relearn_data.txt", ReadOptions(), silent))
    assert (len(found), found[0].threads, found[0].input) == (50, 32, "n=5000")
    assert sum(seconds(found[0]).values()) == pytest.approx(406.498, rel=1e-4)
