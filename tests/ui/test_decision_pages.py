import pytest

from perfcore import Study
from perfcore.ui.learn import LESSONS
from tests.making import profile, two_speed_runs
from tests.ui.pages import run_page, words

SECTIONS = [
    ("home", {}),
    ("clusters", {}),
    ("clusters", {"cluster": "0"}),
    *(("ratios", {"ratios": tab}) for tab in ("By target", "By cluster", "By app", "Two runs side by side")),
    *(("compare", {"section": tab}) for tab in ("Runtime", "Cost and energy", "Nodes", "Why", "How sure")),
]
STUDIES = {
    "one run": lambda: [profile("x", "a", 1.0)],
    "one app, no counters": lambda: [profile("x", "a", 2.0), profile("x", "b", 1.0)],
    "no counters": lambda: [
        profile(app, name, len(app) * s) for app in ("x", "yy", "zzz") for name, s in (("1", 2.0), ("2", 1.0))
    ],
    "nothing in common": lambda: [profile("x", "a", 2.0), profile("y", "b", 1.0)],
    "kernels only": lambda: [
        profile("k", name, {"p": s, "q": 1.0}, role="kernel") for name, s in (("a", 2.0), ("b", 1.0))
    ],
}


@pytest.mark.parametrize(("page", "query"), SECTIONS)
def test_the_demo_shows_a_labelled_chart_in_every_section(page, query):
    app = run_page(page, app="weather", **query)
    assert app.get("plotly_chart") and not app.error
    assert "Simulated data" in words(app)


@pytest.mark.parametrize("page", ["home", "clusters", "ratios", "compare"])
def test_an_empty_study_says_what_to_do(page, study):
    assert "Upload" in words(run_page(page, study))


@pytest.mark.parametrize("name", STUDIES)
def test_thin_studies_give_a_chart_or_advice_everywhere(name, study):
    study.add(STUDIES[name](), "runs")
    for page, query in SECTIONS:
        app = run_page(page, study, **query)
        assert not app.error, (page, query)
        assert app.get("plotly_chart") or app.subheader, (page, query)


def test_choices_that_the_study_lacks_fall_back():
    app = run_page("compare", None, app="nobody", reference="nowhere", model="none", cluster="x")
    assert app.query_params["app"] == "ocean-model" and app.query_params["reference"] == "workstation"


def test_a_url_cannot_name_a_file(tmp_path):
    secret = Study(tmp_path / "secret.duckdb")
    app = run_page("home")
    app.query_params["study"] = str(secret.path)
    assert app.run().query_params["study"] == "demo"


def test_cheapest_without_prices_asks_for_them(study):
    study.add(two_speed_runs(), "runs")
    page = words(run_page("compare", study, objective="Cheapest"))
    assert "No platform has a price yet" in page and "Choose" not in page


def test_a_change_from_the_command_line_reaches_an_open_page(study):
    study.add([profile("x", "a", 2.0), profile("x", "b", 1.0)], "runs")
    assert "Choose b" in words(run_page("home", study))
    Study(study.path).add([profile("x", "c", 0.5)], "more runs")
    assert "Choose c" in words(run_page("home", study))


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.tab)
def test_each_lesson_draws_its_experiment(lesson):
    app = run_page("learn", lesson=lesson.tab)
    assert lesson.title in words(app) and len(app.get("plotly_chart")) == 1
