import pytest

from benchmarks.generated_traces import as_run
from tests.making import profile
from tests.ui.pages import run_page, words


def by_label(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


@pytest.fixture
def launched(study, monkeypatch):
    monkeypatch.setenv("PERFCORE_STUDY", str(study.path))
    return study


def test_an_empty_study_says_what_to_import(study):
    assert "No runs yet" in words(run_page("what_if", study))


def test_a_slider_changes_the_finding_and_the_machine_can_be_saved(launched):
    launched.add([as_run([[("compute", 8), ("barrier", 0)], [("compute", 4), ("barrier", 0)]])], "test")
    page = run_page("what_if", launched)
    assert "It takes 8 s, as measured" in words(page)
    assert by_label(page.select_slider, "Memory bandwidth").disabled
    by_label(page.select_slider, "CPU speed").set_value(2).run()
    assert "It would take 4 s instead of 8 s: 2× faster" in words(page)
    by_label(page.text_input, "Name of this machine").set_value("*twice*")
    by_label(page.button, "Save and rank it").click().run()
    assert launched.what_if_machines()["*twice*"].cpu_speed == 2
    by_label(page.button, "Reset").click().run()
    assert "as measured" in words(page)


def test_the_size_tab_predicts_twice_the_largest_count(launched):
    launched.add([profile("solver", "here", 1 + 16 / count, threads=count) for count in (1, 2, 4, 8)], "test")
    page = run_page("what_if", launched)
    page.session_state["what_if_tab"] = "Another size"
    assert "On 16 it would take 2 s" in words(page.run())
