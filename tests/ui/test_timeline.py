import pytest

from benchmarks.generated_bursts import as_run, program
from perfcore import Study
from tests.making import profile
from tests.ui.pages import run_page, words


@pytest.fixture
def study(tmp_path):
    study = Study(tmp_path / "study.duckdb")
    thread = program(20)
    idler = thread.assign(seconds=thread["seconds"] / 2)
    study.add([as_run([thread, idler], "traced"), profile("*profiled*", "here", 3.0)], "generated")
    return study


def test_a_trace_shows_its_figures_before_any_pairing(study):
    page = run_page("timeline", study, app="traced")
    figures = {metric.label: metric.value for metric in page.metric}
    assert (figures["Load balance"], figures["Steps"], figures["Wall time"]) == ("75%", "20", "165 ms")
    assert "Threads compute for 74% of these 165 ms" in words(page)


def test_the_whole_run_is_estimated_from_the_steps(study):
    page = run_page("timeline", study, app="traced", view="Steps and the whole run")
    assert "200 steps would take 1.17 s here" in words(page)


def test_a_profile_says_what_a_timeline_needs(study):
    assert "*profiled* has profiles but no trace" in words(run_page("timeline", study, app="*profiled*"))
    study.delete_runs([1])
    assert "This study has no traces" in words(run_page("timeline", study))
