import pytest

from tests.browser import driving
from tests.conftest import require


@pytest.fixture(scope="module")
def browser():
    require(driving.chromium_path(), "Chromium")
    with driving.chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    tab = driving.new_tab(browser)
    script_errors = []
    tab.on("pageerror", lambda error: script_errors.append(error.message))
    yield tab
    tab.context.close()
    assert not script_errors


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("dashboard")


@pytest.fixture(scope="session")
def url(home):
    """One server for the tests that do not need a cold one."""
    with driving.dashboard(home) as url:
        yield url
