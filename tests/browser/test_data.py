"""The parts of the Data page that need a browser: folders, ticking rows, and dialogs."""

from perfcore import Study
from tests.browser.driving import press, problems, settle, upload, visit, words
from tests.readers.reading import write

PERF = " Performance counter stats for 'solver':\n 5 instructions\n {} seconds time elapsed\n"


def tick_first_run(tab):
    grid = tab.get_by_role("tabpanel").get_by_test_id("stDataFrame").first
    grid.scroll_into_view_if_needed()
    box = grid.bounding_box()
    tab.mouse.click(box["x"] + 16, box["y"] + 50)
    settle(tab)


def test_upload_a_folder_then_relabel_and_delete_a_run(tab, url, home, tmp_path):
    study = Study(home / "studies" / "tidying.duckdb")
    for platform, seconds in (("arm", "2.5"), ("zen", "1.5")):
        write(tmp_path / "runs" / platform / "solver.txt", PERF.format(seconds))
    write(tmp_path / "runs" / "LICENSE", "MIT")
    visit(tab, url, "data", study="tidying")
    tab.get_by_text("A folder", exact=True).click()
    settle(tab)
    upload(tab, tmp_path / "runs")
    tab.get_by_text("perf stat output (2 files)").wait_for()
    tab.get_by_role("button", name="Import", exact=True).click()
    settle(tab)
    assert "runs/LICENSE" in words(tab)
    assert study.runs()["platform"].tolist() == ["arm", "zen"]

    tab.get_by_role("tab", name="Runs").click()
    settle(tab)
    tick_first_run(tab)
    press(tab, "Relabel 1 run")
    tab.get_by_role("textbox", name="Platform", exact=True).fill("**graviton**")
    press(tab, "Save labels")
    assert study.runs()["platform"].tolist() == ["**graviton**", "zen"]

    tick_first_run(tab)
    press(tab, "Delete 1 run")
    assert "**graviton**" in tab.get_by_role("dialog").inner_text()
    press(tab, "Keep")
    assert len(study.runs()) == 2
    press(tab, "Delete 1 run")
    press(tab, "Yes, delete")
    assert study.runs()["platform"].tolist() == ["zen"] and not problems(tab)
