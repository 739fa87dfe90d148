import numpy as np
import pytest

from benchmarks.generated_bursts import STENCIL, as_run, disturbed, elsewhere, program
from benchmarks.mapping import can_record_lammps, record_lammps
from perfcore import Study
from perfcore.bursts.density import dbscan
from perfcore.errors import MappingError, NotEnoughDataError
from perfcore.runs import Chunk, Run
from perfcore.study import tracing
from tests.conftest import require
from tests.making import profile


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path / "study.duckdb")


@pytest.fixture(scope="module")
def public(public_data, tmp_path_factory):
    """A study of real traces, and their ids by the start of their names."""
    study = Study(tmp_path_factory.mktemp("public") / "study.duckdb")
    names = [
        "epoch/epoch_4proc.prv.gz",
        "epoch/epoch_8proc.prv.gz",
        "epoch/epoch_16proc.prv.gz",
        "lulesh",
        "ho",
    ]
    runs = study.import_files([public_data / "traces" / name for name in names]).runs
    return study, {run["app"].split("+")[0]: run["id"] for run in runs}


def mapped(study, reference, target):
    return study.map_runs(*(run["id"] for run in study.add([reference, target], "generated").runs))


def scaled(thread, seconds=1.0, instructions=1.0):
    return thread.assign(
        seconds=thread["seconds"] * seconds, instructions=thread["instructions"] * instructions
    )


def intervals(instructions, **labels):
    count = len(instructions)
    columns = {"start": np.arange(count, dtype=float), "seconds": np.ones(count), "calls": np.ones(count)}
    columns |= dict.fromkeys(("thread", "region"), np.zeros(count, int))
    counts = np.column_stack([instructions, np.full(count, 1e9)])
    return Run(
        "perf_stat",
        "intervals",
        "app",
        "here",
        regions=["interval"],
        counters=["instructions", "cycles"],
        chunks=[Chunk("bursts", columns, counts)],
        **labels,
    )


def test_each_group_gets_its_own_ratio(study):
    random = np.random.default_rng(0)
    threads = [program(300)] * 3
    mapping = mapped(
        study, as_run(threads), as_run([disturbed(elsewhere(t, random), 0.05, random) for t in threads])
    )
    heaviest = mapping.groups.nlargest(2, "reference_seconds")
    assert (heaviest["target_seconds"] / heaviest["reference_seconds"]).tolist() == pytest.approx(
        [0.5, 1.5], rel=0.04
    )
    assert min(mapping.matched_share, mapping.target_share) > 0.99


def test_a_large_run_maps_a_few_threads_at_a_time(study, monkeypatch):
    monkeypatch.setattr(tracing, "_BURSTS_A_BATCH", 200)
    threads = [scaled(program(20), seconds=1 + rank) for rank in range(5)]
    mapping = mapped(study, as_run(threads), as_run([scaled(thread, 0.5) for thread in threads]))
    assert (mapping.pairs, mapping.matched_share, mapping.ratio) == pytest.approx(
        (5 * len(threads[0]), 1, 0.5)
    )
    assert (
        mapping.groups["target_seconds"] / mapping.groups["reference_seconds"]
    ).to_numpy() == pytest.approx(0.5)


def test_other_call_sites_and_instruction_counts_still_pair(study):
    thread = program(30)
    here, there = (thread.assign(call=thread["call"] + f" @ main.c:{line}") for line in (10, 12))
    mapping = mapped(study, as_run([here]), as_run([scaled(there, 2, 1.4)]))
    assert (mapping.matched_share, mapping.ratio) == pytest.approx((1, 2))
    assert "1.40 times the instructions" in mapping.method
    assert "sites" not in mapping.method


def test_runs_on_a_busy_machine_pair_although_other_bursts_were_interrupted(study):
    random = np.random.default_rng(0)
    thread = program(100)
    runs = [
        as_run(
            [thread.assign(seconds=thread["seconds"] + (random.random(len(thread)) < 0.03) * 0.2)],
            counters=False,
        )
        for _ in range(2)
    ]
    assert mapped(study, *runs).matched_share == pytest.approx(1)


@pytest.mark.parametrize("counters", [True, False])
def test_the_same_calls_around_quite_other_work_are_refused(study, counters):
    other = program(100, [(call, 4e-9 / seconds, rate) for call, seconds, rate in STENCIL])
    with pytest.raises(MappingError):
        mapped(study, as_run([program(100)], counters=counters), as_run([other], counters=counters))


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (scaled(program(100), 8, 8), "8.0 times the instructions"),
        (program(100, [("MPI_Alltoall", 5e-3, 1.0)]), "different calls"),
        (program(100, [STENCIL[index] for index in (5, 2, 0, 4, 6, 1, 3)]), ""),
    ],
)
def test_another_computation_is_refused(study, other, reason):
    with pytest.raises(MappingError, match=f"'here' and 'generated' on 'there' are not the same.*{reason}"):
        mapped(study, as_run([program(100)]), as_run([other], platform="there"))


@pytest.mark.parametrize(("steps", "cut"), [(100, False), (30, False), (30, True)])
def test_phases_are_tracked_across_rank_counts(study, steps, cut):
    half = elsewhere(scaled(program(steps), 0.5, 0.5), np.random.default_rng(0), noise=0.005)
    mapping = mapped(
        study, as_run([program(100)] * 2), as_run([half[: -3 if cut else None]] * 4, partial=cut)
    )
    heaviest = mapping.groups.loc[study.critical_seconds(1).nlargest(2).index]
    assert (heaviest["target_seconds"] / heaviest["reference_seconds"]).tolist() == pytest.approx(
        [0.5, 1.5], rel=0.02
    )
    assert mapping.matched_share == pytest.approx((steps * 5.5 + 50) / 604, abs=0.02)
    assert mapping.method.startswith("tracked phases, because the runs have 2 and 4 ranks")


def test_threads_that_share_out_tasks_differently_are_tracked(study):
    def tasks(counts, seconds):
        step = [("omp task", seconds, 2.0 / seconds * 1e-3)]
        return as_run([program(count, step) for count in counts], thread_ranks=[0, 0])

    mapping = mapped(study, tasks([900, 300], 1e-3), tasks([400, 800], 2e-3))
    heaviest = mapping.groups.nlargest(1, "reference_seconds").iloc[0]
    assert heaviest.tolist() == pytest.approx([1.2, 2.4], rel=0.01)
    assert "shared out the work differently" in mapping.method


@pytest.mark.parametrize(("factor", "method"), [(1, "cumulative instructions"), (1.5, "progress")])
def test_intervals_pair_where_the_same_work_was_done(study, factor, method):
    # The first kind of work takes 4 s here and 2 s there; the second 2 s here and 4 s there.
    here, there = [1e9] * 4 + [4e9] * 2, [2e9 * factor] * 6
    mapping = mapped(study, intervals(here), intervals(there))
    assert mapping.groups.to_numpy() == pytest.approx(np.array([[4, 2], [2, 4]]))
    assert method in mapping.method


def test_a_partial_run_of_intervals_pairs_with_the_beginning(study):
    mapping = mapped(study, intervals([1e9] * 10), intervals([2e9] * 2, partial=True))
    assert (mapping.pairs, mapping.matched_share, mapping.target_share, mapping.ratio) == pytest.approx(
        (4, 0.4, 1, 0.5)
    )


def test_a_profile_has_phases_but_no_timeline_and_does_not_pair_with_a_trace(study):
    runs = study.add([profile("app", "here", {"a": 1.0, "b": 3.0}), as_run([program(3)])], "both").runs
    assert study.phases(runs[0]["id"]).table[["region", "share"]].to_numpy().tolist() == [
        ["b", 0.75],
        ["a", 0.25],
    ]
    with pytest.raises(NotEnoughDataError, match="needs a trace"):
        study.timeline(runs[0]["id"])
    with pytest.raises(MappingError, match="one is a profile and the other a trace"):
        study.map_runs(runs[0]["id"], runs[1]["id"])


def test_partners_have_one_colour_on_both_timelines(study):
    thread = program(4)
    ids = [
        run["id"] for run in study.add([as_run([thread] * 4), as_run([scaled(thread, 0.5)] * 4)], "both").runs
    ]
    ours, theirs = (timeline.cells[0] for timeline in study.matched_timelines(*ids))
    assert len(set(ours)) > 3
    assert (ours[1::2] == theirs[:500]).mean() > 0.9


def test_real_traces_pair_with_their_own_kind_only(public):
    study, ids = public
    twin = study.map_runs(ids["HO.12.4its"], ids["HO.12.4its.sim"])
    assert (twin.matched_share, twin.ratio) == pytest.approx((1, 1), abs=1e-3)
    tracked = study.map_runs(ids["epoch_4proc"], ids["epoch_16proc"])
    assert (tracked.matched_share, tracked.ratio) == pytest.approx((1, 35617915654 / 23684668073), rel=0.01)
    for ours, theirs in [
        ("epoch_8proc", "lulesh_4"),
        ("HO.12.4its", "lulesh_4"),
        ("epoch_4proc", "HO.12.4its"),
    ]:
        with pytest.raises(MappingError):
            study.map_runs(ids[ours], ids[theirs])


def test_the_steps_of_real_traces_are_those_that_their_authors_state(public):
    study, ids = public
    expected = {"epoch_4proc": 10, "epoch_8proc": 10, "epoch_16proc": 10, "lulesh_4": 5}
    expected |= {"HO.12.4its": 4, "HO.12.4its.sim": 4}
    assert {name: study.iterations(run_id).count for name, run_id in ids.items()} == expected


def test_epochs_clusters_are_those_of_bscs_burst_clustering(public):
    study, ids = public
    bursts = study.bursts(ids["epoch_16proc"], ["instructions", "cycles"]).query("seconds >= 1e-3")
    axes = np.log(bursts["instructions"]), bursts["instructions"] / bursts["cycles"]
    labels = dbscan(*(((axis - axis.min()) / np.ptp(axis)).to_numpy() for axis in axes), 0.01, 10)
    assert (len(labels), labels.max() + 1, (labels < 0).sum()) == (582, 16, 108)


def test_every_model_maps_between_the_two_gpus(study, public_data):
    study.import_files(public_data / "traces/pytorch")
    pairs = study.runs().groupby("app")["id"].agg(list).tolist()
    assert len(pairs) == 5
    assert min(study.map_runs(*ids).matched_share for ids in pairs) >= 0.95
    with pytest.raises(MappingError):
        study.map_runs(pairs[0][0], pairs[1][1])


def test_lammps_recorded_twice_maps_and_a_larger_box_does_not(study, tmp_path):
    require(can_record_lammps(), "LAMMPS, EZTrace and Open MPI")
    ids = [
        study.import_files(record_lammps(tmp_path / name, steps=60, cells=cells), platform=name).runs[0]["id"]
        for name, cells in (("first", 6), ("second", 6), ("larger", 9))
    ]
    assert study.map_runs(ids[0], ids[1]).matched_share >= 0.99
    with pytest.raises(MappingError, match="messages"):
        study.map_runs(ids[0], ids[2])
