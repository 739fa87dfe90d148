"""The product as its three audiences meet it: a buyer, an analyst and a teacher."""

import re
from urllib.parse import parse_qs, urlsplit

import pandas as pd
import pytest

from perfcore import Study
from tests.browser import driving
from tests.browser.driving import follow, press, problems, select, settle, upload, visit, words

OWN_TABLE = """app,platform,seconds
mesher,old,100
mesher,new,50
solver,old,400
solver,new,220
tracer,old,60
tracer,new,33
mine,old,1000
"""


def answer(tab):
    return tab.locator(".st-key-recommendation").inner_text()


def choices(tab):
    return {key: values[0] for key, values in parse_qs(urlsplit(tab.url).query).items()}


def open_tab(tab, name):
    tab.get_by_role("tab", name=name).click()
    settle(tab)
    assert not problems(tab)


def open_link(tab, name):
    before = tab.title()
    tab.get_by_test_id("stMain").get_by_role("link", name=name).click()
    tab.wait_for_function("before => document.title != before", arg=before)
    settle(tab)


def enter(tab, label, value):
    tab.get_by_role("spinbutton", name=label).fill(value)
    tab.keyboard.press("Enter")
    settle(tab)


def download(tab, label, file):
    with tab.expect_download() as arriving:
        tab.get_by_role("button", name=label).click()
    arriving.value.save_as(file)
    return file


def import_file(tab, file):
    upload(tab, file)
    tab.get_by_role("button", name="Import", exact=True).click()
    tab.get_by_role("link", name="See the recommendation").wait_for()
    settle(tab)


@pytest.fixture
def own_table(tmp_path):
    (tmp_path / "times.csv").write_text(OWN_TABLE)
    return tmp_path / "times.csv"


def test_from_first_start_to_a_recommendation_within_five_clicks(tab, tmp_path, own_table):
    tab.add_init_script("window.clicks = 0; addEventListener('pointerup', () => window.clicks++, true)")
    with driving.dashboard(tmp_path / "fresh") as url:
        visit(tab, url)
        assert "Choose" in answer(tab) and "Simulated data" in words(tab)
        open_link(tab, "Use your own data")
        import_file(tab, own_table)
        open_link(tab, "See the recommendation")
        assert re.search(r"Run mine on new: it takes about 9(\.\d+)? min", answer(tab))
        assert "Simulated" not in words(tab)
        assert 0 < tab.evaluate("clicks") <= 5


def test_an_analyst_goes_from_upload_through_tuning_to_comparison(tab, url, public_data, tmp_path):
    table = public_data / "studies" / "nas-codelets.csv"
    visit(tab, url, "data")
    import_file(tab, table)

    follow(tab, "Clusters")
    select(tab, "App", "cg")
    tab.locator(".js-plotly-plot .bars .point").nth(0).wait_for()
    bar = tab.locator(".js-plotly-plot .bars").nth(1).locator(".point").first
    bar.scroll_into_view_if_needed()
    bar.click(force=True)
    tab.wait_for_url("**cluster=0**")
    settle(tab)
    open_link(tab, "See its ratios")
    filtered = tab.locator(".scatterlayer .point").count()
    tab.locator(".st-key-chosen_cluster button").first.click()
    settle(tab)
    assert 0 < filtered < tab.locator(".scatterlayer .point").count()
    open_tab(tab, "By app")

    follow(tab, "Tune")
    enter(tab, "Clusters", "4")
    press(tab, "Try this recipe")
    press(tab, "Save as the study's model")

    follow(tab, "Compare")
    assert choices(tab)["app"] == "cg" and choices(tab)["reference"] == "nehalem"
    ranking = pd.read_csv(download(tab, "CSV", tmp_path / "ranking.csv"), index_col="platform")
    times = pd.read_csv(table).query("app == 'cg'").groupby("platform")["seconds"].sum()
    assert ranking["measured_seconds"].to_dict() == pytest.approx(times.to_dict(), rel=1e-6)
    assert (ranking["low"] <= ranking["predicted_seconds"]).all() and len(ranking) == 4
    assert f"Choose {times.idxmin()}" in answer(tab)
    open_tab(tab, "Why")
    assert "The most similar bursts" in words(tab)
    open_tab(tab, "How sure")
    assert "trial 1" in words(tab) and "Each of 7 apps" in words(tab)


def test_a_buyer_sets_limits_and_takes_the_report_and_the_study_away(browser, tab, url, tmp_path):
    visit(tab, url, "compare")
    assert "Choose big-cache" in answer(tab)
    tab.get_by_role("radio", name="Cheapest").click()
    settle(tab)
    assert "Choose low-power" in answer(tab)
    enter(tab, "Deadline", "90")
    assert "Choose workstation" in answer(tab) and "within 90 s" in answer(tab)
    open_tab(tab, "Cost and energy")
    assert "perfcore record" in words(tab)

    report = download(tab, "Report", tmp_path / "report.html")
    reader = driving.new_tab(browser, offline=True)
    reader.goto(report.as_uri())
    assert "Choose workstation" in reader.inner_text("body")
    assert reader.locator(".js-plotly-plot .cartesianlayer").count() == reader.locator("figure").count() > 3
    assert reader.pdf().startswith(b"%PDF")
    reader.context.close()

    tab.get_by_test_id("stSidebar").get_by_test_id("stPopoverButton").first.click()
    sent = download(tab, "Download this study", tmp_path / "from a colleague.duckdb")
    tab.locator("input[type=file]").set_input_files(sent)
    tab.wait_for_url("**study=from-a-colleague**")
    settle(tab)
    assert "Choose big-cache" in answer(tab)


def test_a_class_takes_a_lesson_and_nobody_sees_another_s_data(browser, tab, tmp_path, own_table):
    Study(tmp_path / "host" / "studies" / "private.duckdb")
    with driving.dashboard(tmp_path / "host", classroom=True) as url:
        visit(tab, url, "learn", study="private")
        assert choices(tab)["study"] == "demo" and "Classroom copy" in words(tab)
        open_tab(tab, "2 Mapping")
        assert "15 pairs found" in words(tab)
        tab.get_by_text("The target's trace is cut short").click()
        settle(tab)
        assert "9 pairs found" in words(tab)
        follow(tab, "Data")
        assert "Public data" not in words(tab)
        import_file(tab, own_table)
        open_link(tab, "See the recommendation")
        assert "mine" in answer(tab)

        neighbour = driving.new_tab(browser, driving.TABLET, color_scheme="dark")
        neighbour.goto(tab.url)
        settle(neighbour)
        assert choices(neighbour)["study"] == "demo" and "mine" not in answer(neighbour)
        main = neighbour.get_by_test_id("stMain")
        assert main.evaluate("page => page.scrollWidth <= page.clientWidth")
        neighbour.context.close()
    assert [file.name for file in (tmp_path / "host").rglob("*.duckdb")] == ["private.duckdb"]
