import pytest

from tests.making import two_speed_runs
from tests.ui.pages import run_page, words


def click(app, label):
    next(button for button in app.button if button.label == label).click().run()
    assert not app.exception


@pytest.fixture
def two_speeds(study, monkeypatch):
    monkeypatch.setenv("PERFCORE_STUDY", str(study.path))
    study.add(two_speed_runs(), "test")
    return study


@pytest.mark.parametrize("page", ["tune", "methods"])
def test_an_empty_study_says_what_to_import(study, page):
    assert "Import runs of a few apps on two platforms" in words(run_page(page, study))


def test_a_recipe_is_tried_saved_and_goes_stale(two_speeds):
    app = run_page("tune", two_speeds)
    errors = two_speeds.evaluate().set_index(["method", "protocol"])["mean_error"]
    assert app.metric[0].value == f"{errors['eccr', 'apps held out']:.1%}"
    app.number_input[0].set_value(3)
    click(app, "Try this recipe")
    click(app, "Save as the study's model")
    assert two_speeds.recipe().clusters == 3
    two_speeds.delete_runs([1])
    assert app.run().dataframe[0].value["state"].tolist() == ["", "in use, stale: its runs have changed"]


def test_the_search_reports_its_nested_error(two_speeds):
    app = run_page("tune", two_speeds)
    click(app, "Search automatically")
    assert "On apps that it had not seen" in words(app)
    assert two_speeds.trials()["nested_error"].notna().tolist() == [True]


def test_the_leaderboard_runs_on_request_and_is_there_next_time(two_speeds):
    app = run_page("methods", two_speeds)
    assert not app.dataframe
    click(app, "Rank the methods")
    click(app, "Draw the learning curve")
    assert "training apps, the error goes from" in words(app)
    table = run_page("methods", two_speeds).dataframe[0].value
    assert set(table["family"]) == {"analytic", "non-analytic", "hybrid"}
    assert table["mean_error"].is_monotonic_increasing
