import numpy as np
import pytest

from perfcore import PerfcoreError, Study
from perfcore.errors import InputError
from tests.making import profile

TABLE = "app,platform,region,seconds,PAPI_TOT_INS\na,p,x,1.5,100\na,p,y,2.5,\na,q,x,3,\n"


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "times.csv"
    path.write_text(TABLE)
    return path


def test_runs_carry_their_totals_and_a_missing_counter_is_not_zero(study, table):
    study.import_files(table)
    runs = study.runs().set_index("platform")
    assert runs.loc["p", ["bursts", "threads", "compute_seconds", "instructions"]].tolist() == [
        2,
        1,
        4.0,
        100,
    ]
    assert np.isnan(runs.loc["q", "instructions"])
    np.testing.assert_array_equal(study.bursts(runs.loc["p", "id"], True)["instructions"], [100, np.nan])


def test_a_profile_takes_as_long_as_its_slowest_rank(study):
    study.add([profile("a", "p", {"x": 1, "y": 2, "z": 2.5}, threads_of=[0, 0, 1])], "test")
    assert study.runs().loc[0, ["threads", "compute_seconds", "wall_seconds"]].tolist() == [2, 5.5, 3.0]


def test_the_same_file_is_stored_once_under_any_name_and_after_relabelling(study, table, tmp_path):
    study.import_files(table)
    study.relabel([1], app="renamed")
    copy = tmp_path / "copy.csv"
    copy.write_text(TABLE)
    report = study.import_files([table, copy])
    assert (report.runs, len(report.already_stored), len(study.runs())) == ([], 2, 2)


def test_a_table_that_has_grown_adds_only_its_new_runs(study, table):
    study.import_files(table)
    table.write_text(TABLE + "b,p,x,7,700\n")
    assert [run["app"] for run in study.import_files(table).runs] == ["b"]


def test_importing_again_brings_back_only_what_was_deleted(study, table):
    study.import_files(table)
    study.delete_runs([2])
    assert [(run["id"], run["platform"]) for run in study.import_files(table).runs] == [(3, "q")]


def test_a_trace_counts_as_new_only_under_labels_that_it_lacks(study, public_data):
    trace = public_data / "traces/qsort/qsort_beo3.prv"
    added = [len(study.import_files(trace, platform=name).runs) for name in ("p", "p", None, "q")]
    assert added == [1, 0, 0, 1]


def test_one_bad_file_keeps_all_files_out(study, table, tmp_path):
    bad = tmp_path / "zz.csv"
    bad.write_text("app,platform,seconds\nb,p,not a time\n")
    with pytest.raises(InputError, match="zz.csv"):
        study.import_files([table, bad])
    assert study.runs().empty
    assert len(study.import_files(table).runs) == 2


def test_names_stay_text_in_sql(study):
    name = "x'); DROP TABLE runs; --"
    study.add([profile(name, name, {name: 1.0}, counters={name: [5]})], name)
    study.relabel([1], input=name)
    study.set_platform(name, watts=10)
    again = Study(study.path)
    assert again.runs().loc[0, ["app", "input", "platform", "source"]].tolist() == [name] * 4
    assert again.groups(1).loc[0, ["region", name]].tolist() == [name, 5]
    assert again.platforms().loc[name, "watts"] == 10


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda study: study.relabel([1], app=" "), "cannot be empty"),
        (lambda study: study.relabel([1], role="boss"), "'app' or 'kernel'"),
        (lambda study: study.delete_runs([1, 9]), "no run 9"),
        (lambda study: study.set_platform("p", watts=-1), "positive"),
        (lambda study: study.find_run("b", "p"), "no run with app 'b'; it has 'a'"),
        (lambda study: Study("..", create=False), "cannot name a study"),
    ],
)
def test_a_mistake_changes_nothing(study, mistake, message):
    study.add([profile("a", "p", 1.0)], "test")
    before = study.revision
    with pytest.raises(PerfcoreError, match=message):
        mistake(study)
    assert study.revision == before


def test_a_result_is_remembered_until_its_runs_change(study, tmp_path):
    study.add([profile("a", "p", 1.0), profile("b", "p", 2.0)], "test")
    computed = []

    def ask(of):
        return of.remember("test", "key", lambda: computed.append(1) or {"value": len(computed)}, runs=[1])

    assert ask(study) == {"value": 1}
    study.delete_runs([2])
    assert ask(study) == {"value": 1}
    study.relabel([1], partial=True)
    assert ask(study) == {"value": 2}


def test_names_that_differ_only_in_case_join_those_in_the_study(study, table):
    study.import_files(table)
    study.add([profile("A", "R", 1.0), profile("b", "P", 1.0), profile("B", "r", 1.0)], "more")
    assert study.runs()[["app", "platform"]].agg("".join, axis=1).tolist() == ["ap", "aq", "aR", "bp", "bR"]
