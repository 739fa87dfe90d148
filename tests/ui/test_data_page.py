import pytest

from perfcore import Study
from perfcore.datasets import catalogue
from tests.study.test_datasets import mirror
from tests.ui.pages import run_page, words

TABLE = b"app,platform,seconds\na,x,4\na,y,2\nb,x,6\nb,y,3\nnew,x,8\n"
CUT_INTERVALS = (
    b"1.000000000,5,,instructions,1,100.00,,\n1.000000000,5,,cycles,1,100.00,,\n2.000000000,5,,instruc"
)


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setenv("PERFCORE_HOME", str(tmp_path))
    monkeypatch.setenv("PERFCORE_STUDY", "own")
    return Study("own")


def upload(page, name, content):
    page.file_uploader[0].set_value([(name, content, "application/octet-stream")]).run()


def labelled(elements, label):
    return next(element for element in elements if element.label.startswith(label))


def press(page, label):
    labelled(page.button, label).click().run()
    assert not page.exception


def test_an_empty_study_says_what_to_do_and_then_shows_its_gaps(study):
    page = run_page("data", study)
    assert "This study is empty" in words(page)
    upload(page, "times.csv", TABLE)
    assert "Table, 5 rows" in words(page) and study.runs().empty
    press(page, "Import")
    assert "Imported 5 runs of 3 apps on 2 platforms into own" in words(page)
    assert "2 pairs with x to learn from; 1 runtime not measured" in words(page)
    assert page.dataframe[-1].value["y"].to_dict() == {"new": "missing", "a": "✓ paired", "b": "✓ paired"}


def test_an_upload_stays_out_of_the_demo(private_home):
    page = run_page("data")
    before = len(Study.demo().runs())
    upload(page, "times.csv", TABLE)
    press(page, "Import")
    assert len(Study.demo().runs()) == before
    own = Study(page.query_params["study"], create=False)
    assert len(own.runs()) == 5 and not own.simulated
    own.path.unlink()


def test_columns_and_the_decimal_mark_are_asked_for(study):
    page = run_page("data", study)
    upload(page, "t.csv", b"Programm;platform;Dauer (ms)\n*a*;x;1.500\n")
    press(page, "Import")
    assert "no app column" in words(page) and "--column" not in words(page)
    labelled(page.multiselect, "Column for app").select("Programm")
    labelled(page.multiselect, "Column for seconds").select("Dauer (ms)")
    press(page, "Import")
    assert "decimal mark" in words(page) and study.runs().empty
    labelled(page.selectbox, "Decimal mark").set_value(",")
    press(page, "Import")
    assert study.runs()[["app", "wall_seconds"]].values.tolist() == [["*a*", 1.5]]


def test_a_cut_run_is_offered_as_partial(study):
    page = run_page("data", study)
    upload(page, "solver.txt", CUT_INTERVALS)
    press(page, "Import")
    assert "cut short at line 3" in words(page) and study.runs().empty
    press(page, "Import as a partial run")
    assert study.runs()[["app", "partial"]].values.tolist() == [["solver", True]]


def test_an_uploads_name_cannot_leave_its_folder(study):
    page = run_page("data", study)
    upload(page, "../../t.csv", TABLE)
    assert "outside its folder" in words(page)


def test_a_public_set_gets_a_study_of_its_own_with_its_credit(study, public_data, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    page = run_page("data", study)
    page.segmented_control[0].set_value("Public data").run()
    with mirror(public_data / "upstream") as address:
        monkeypatch.setattr(catalogue.Dataset, "address", address)
        press(page, "Fetch nas-codelets")
        assert "status 404" in words(page) and Study.names() == ["own"]
        monkeypatch.setattr(catalogue.Dataset, "address", f"{address}/fgbs")
        press(page, "Fetch nas-codelets")
    assert "112 runs of 7 apps and 28 kernels" in words(page) and "Credit for nas-codelets" in words(page)
    assert study.runs().empty
