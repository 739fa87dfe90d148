from perfcore import Study
from tests.making import two_speed_runs
from tests.ui.pages import run_page, words


def test_an_empty_study_can_partition_with_typed_costs(tmp_path):
    page = run_page("partition", Study(tmp_path / "empty.duckdb"))
    assert "20 ranks on 4 nodes" in words(page) and "assumed" in words(page)
    assert len(page.get("plotly_chart")) == 2
    page.text_input(key="nodes").set_value("8 fast ones").run()
    assert "is not a node" in words(page) and not page.exception


def test_speeds_can_be_taken_from_the_study(tmp_path):
    (study := Study(tmp_path / "study.duckdb")).add(two_speed_runs(), "test")
    page = run_page("partition", study, app="new", reference="base", nodes="2xbase,2xfast")
    assert "Speeds for new, with base at 1" in words(page) and "4 ranks on 2 nodes" in words(page)
