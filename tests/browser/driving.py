"""Start the dashboard on loopback and drive it in Chromium as a user would."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlencode

from playwright.sync_api import sync_playwright

PROJECTOR = {"width": 1280, "height": 720}
TABLET = {"width": 768, "height": 1024}
PATIENCE_MS = 120_000
_IDLE = """() => document.querySelector('[data-test-script-state="notRunning"]')
    && document.querySelector('[data-testid="stMain"] h1')
    && !document.querySelector('[data-stale="true"], [data-testid="stSkeleton"]')
    && [...document.querySelectorAll('[data-testid="stPlotlyChart"]')]
        .every(chart => chart.querySelector('.main-svg'))"""


def chromium_path():
    return shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def server(command, port, home, environment=None):
    """Run a command that serves on `port`, from the folder `home`; yields its process."""
    home.mkdir(parents=True, exist_ok=True)
    log = home / "server.log"
    variables = os.environ | {"PERFCORE_HOME": str(home)} | (environment or {})
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=home, env=variables, stdout=output, stderr=subprocess.STDOUT)
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while not _answers(port):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
        yield process
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def dashboard(home, study=None, classroom=False):
    """`perfcore serve` with its studies in `home`; yields its address."""
    port = free_port()
    command = [sys.executable, "-m", "perfcore", "serve", "--no-browser", "--port", str(port)]
    command += ["--study", str(study)] if study else []
    command += ["--classroom", "--address", "127.0.0.1"] if classroom else []
    with server(command, port, home):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path())
        yield browser
        browser.close()


def new_tab(browser, viewport=PROJECTOR, **options):
    """A tab with cookies and storage of its own, like another person's."""
    tab = browser.new_page(viewport=viewport, **options)
    tab.set_default_timeout(PATIENCE_MS)
    return tab


def settle(tab, quiet_ms=400):
    """Wait until the page has been drawn and has then stayed idle, since one run may start another."""
    while True:
        tab.wait_for_function(_IDLE)
        tab.wait_for_timeout(quiet_ms)
        if tab.evaluate(f"() => Boolean(({_IDLE})())"):
            return


def address_of(url, page="home", **query):
    return f"{url}/{'' if page == 'home' else page}{'?' if query else ''}{urlencode(query)}"


def visit(tab, url, page="home", **query):
    tab.goto(address_of(url, page, **query))
    settle(tab)


def follow(tab, title):
    """Go to a page by the menu."""
    tab.get_by_test_id("stSidebar").get_by_role("link").filter(has=tab.get_by_text(title, exact=True)).click()
    tab.wait_for_function("title => document.title.startsWith(title)", arg=title)
    settle(tab)


def press(tab, label):
    tab.get_by_role("button", name=label).first.click()
    settle(tab)


def select(tab, label, option):
    box = tab.get_by_test_id("stSelectbox").filter(has=tab.get_by_text(label, exact=True))
    box.get_by_role("combobox").click()
    tab.get_by_role("option", name=option, exact=True).click()
    settle(tab)


def upload(tab, *paths):
    tab.get_by_test_id("stMain").locator("input[type=file]").first.set_input_files(paths)
    settle(tab)


def words(tab):
    return tab.get_by_test_id("stMain").inner_text()


def problems(tab):
    """The tracebacks and error messages on the page."""
    shown = tab.locator('[data-testid="stException"], [data-testid="stAlertContentError"]')
    return shown.all_inner_texts()
