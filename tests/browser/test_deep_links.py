import pytest

from perfcore.ui.navigation import PAGES
from tests.browser.driving import dashboard, problems, visit, words


@pytest.mark.parametrize("name", PAGES)
def test_a_page_opens_as_a_cold_server_s_first_request(name, tab, home):
    elsewhere = []
    with dashboard(home) as url:
        tab.on(
            "request", lambda sent: sent.url.startswith((url, "data:", "blob:")) or elsewhere.append(sent.url)
        )
        visit(tab, url, name, app="weather")
        assert tab.title() == f"{PAGES[name].title} · perfcore"
        assert not problems(tab)
        assert "Simulated data" in words(tab)
        assert "app=weather" in tab.get_by_test_id("stSidebar").get_by_role(
            "link", name="Compare"
        ).get_attribute("href")
    assert not elsewhere  # no usage statistics, fonts or icons from outside
