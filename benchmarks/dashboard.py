"""How long the dashboard takes, measured in Chromium on loopback.

python -m benchmarks.dashboard launch       from the command to the first chart
python -m benchmarks.dashboard pages        each page's first visit, on a simulated study of 3M bursts
python -m benchmarks.dashboard controls     each control, on that study
python -m benchmarks.dashboard classroom    thirty visitors at once
"""

import argparse
import shutil
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from perfcore import Study
from perfcore.simulation import description, simulated_runs
from perfcore.ui.navigation import PAGES
from tests.browser.driving import chromium, dashboard, follow, new_tab, problems, select, settle, visit

# Time runs from the user's last input, or from the request, to the last change that the page shows.
STOPWATCH = """
window.watch = {from: 0, to: 0};
for (const name of ["pointerup", "keydown"])
    addEventListener(name, () => watch.from = performance.now(), true);
const drawn = change => change.target.closest?.('[data-testid="stMain"]')
    && !change.target.closest('.hoverlayer, [role=status]');
new MutationObserver(changes => {
    if (changes.some(change => change.type == "attributes" || drawn(change))) watch.to = performance.now();
}).observe(document, {subtree: true, childList: true, attributeFilter: ["data-test-script-state"]});
"""
BURSTS_A_STEP = 936


def timed_tab(browser):
    tab = new_tab(browser)
    tab.add_init_script(STOPWATCH)
    return tab


def seconds_taken(tab):
    settle(tab, 150)
    assert not problems(tab), problems(tab)
    return tab.evaluate("(watch.to - watch.from) / 1000")


def large_study(folder, bursts):
    path = folder / f"simulated-{bursts}.duckdb"
    if not path.exists():
        demo = description()
        study = Study(path)
        study.add(simulated_runs(demo | {"steps": -(-bursts // BURSTS_A_STEP)}), "simulation")
        for name, machine in demo["machines"].items():
            study.set_platform(name, **{key: machine[key] for key in ("price_per_hour", "cores", "watts")})
    copy = Path(shutil.copy(path, folder / "large.duckdb"))
    print(f"{Study(copy).runs()['bursts'].sum():,} bursts, simulated")
    return copy


def launch(browser, folder, arguments):
    times = {"first launch": [], "later launch": []}
    for _ in range(arguments.repeats):
        with TemporaryDirectory() as home:
            for kind in times:
                tab = new_tab(browser)
                began = time.perf_counter()
                with dashboard(Path(home)) as url:
                    tab.goto(url)
                    tab.locator(".js-plotly-plot .bars .point").first.wait_for()
                    times[kind].append(time.perf_counter() - began)
                tab.context.close()
    for kind, seconds in times.items():
        print(f"{kind}: first chart after {statistics.median(seconds):.2f} s (most {max(seconds):.2f})")


def pages(browser, folder, arguments):
    """In the menu's order on a new server: with nothing computed yet, then with the results saved."""
    study, times = large_study(folder, arguments.bursts), {name: [] for name in PAGES}
    for _ in range(2):
        tab = timed_tab(browser)
        with dashboard(folder / "home", study) as url:
            visit(tab, url, "learn", app="weather")
            for name, page in PAGES.items():
                if not tab.get_by_test_id("stSidebar").get_by_text(page.title, exact=True).is_visible():
                    tab.get_by_test_id("stSidebar").get_by_text("Advisers").click()
                follow(tab, page.title)
                times[name].append(seconds_taken(tab))
        tab.context.close()
    for name, (imported, reopened) in times.items():
        print(f"{name:10} just imported {imported:5.2f} s  opened again {reopened:5.2f} s")


def click(role, name):
    return lambda tab: tab.get_by_test_id("stMain").get_by_role(role, name=name).first.click()


def choose(label, option):
    return lambda tab: select(tab, label, option)


def enter(label, value):
    def act(tab):
        tab.get_by_role("spinbutton", name=label).fill(value)
        tab.keyboard.press("Enter")

    return act


def pick_cluster(tab):
    tab.locator(".st-key-chosen_cluster button").first.click()


def switch(name, label, *options):
    return {f"{name} {option}": choose(label, option) for option in options}


def tabs(*names):
    return {f"tab {name}": click("tab", name) for name in names}


CONTROLS = {
    "home": switch("app", "App", "airflow", "weather"),
    "data": tabs("Runs", "Apps by platforms"),
    "clusters": {"pick cluster": pick_cluster, "drop cluster": pick_cluster}
    | switch("app", "App", "airflow", "weather"),
    "timeline": switch("app", "App", "airflow", "weather"),
    "ratios": tabs("By cluster")
    | switch("target", "Target", "low-power", "big-cache")
    | {"pick cluster": pick_cluster, "drop cluster": pick_cluster}
    | tabs("By app", "Two runs side by side", "By target"),
    "compare": {"cheapest": click("radio", "Cheapest"), "deadline": enter("Deadline", "4")}
    | tabs("Cost and energy", "Nodes", "Why", "How sure", "Runtime")
    | {"fastest": click("radio", "Fastest"), "other deadline": enter("Deadline", "5")}
    | switch("app", "App", "ocean-model", "weather"),
    "learn": tabs("2 Mapping", "3 One ratio", "4 Cluster", "5 Honest", "6 Short", "1 Bursts"),
}


def controls(browser, folder, arguments):
    """Each control twice: its first use may have to compute something, and its second is warm."""
    tab = timed_tab(browser)
    with dashboard(folder / "home", large_study(folder, arguments.bursts)) as url:
        for page in arguments.only or CONTROLS:
            visit(tab, url, page, app="weather")
            times = {name: [] for name in CONTROLS[page]}
            for name, act in [*CONTROLS[page].items()] * 2:
                act(tab)
                times[name].append(seconds_taken(tab))
            for name, (first, warm) in times.items():
                print(f"{page:9} {name:26} first {first:5.2f} s  warm {warm:5.2f} s", flush=True)


def classroom(browser, folder, arguments):
    """All visitors ask for each page before any is waited for."""
    visitors = [new_tab(browser) for _ in range(arguments.visitors)]
    with dashboard(folder / "home", classroom=True) as url:
        for title in ("Home", "Clusters", "Compare", "Learn"):
            began = time.perf_counter()
            for tab in visitors:
                if title == "Home":
                    tab.goto(url, wait_until="commit")
                else:
                    tab.get_by_test_id("stSidebar").get_by_role("link", name=title).dispatch_event("click")
            for tab in visitors:
                tab.wait_for_function("title => document.title.startsWith(title)", arg=title)
                settle(tab, 0)
            failed = sum(
                bool(problems(tab)) or not tab.get_by_test_id("stMain").locator(".js-plotly-plot").count()
                for tab in visitors
            )
            print(
                f"{title:9} {failed} of {len(visitors)} failed; all drawn in "
                f"{time.perf_counter() - began:.0f} s",
                flush=True,
            )
    print("tracebacks in the server's log:", (folder / "home" / "server.log").read_text().count("Traceback"))


def main():
    parts = {part.__name__: part for part in (launch, pages, controls, classroom)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--bursts", type=int, default=3_000_000)
    parser.add_argument("--visitors", type=int, default=30)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=CONTROLS, help="the pages whose controls to time")
    parser.add_argument("--folder", type=Path, help="keep the large study here for the next time")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch, chromium() as browser:
        parts[arguments.part](browser, arguments.folder or Path(scratch), arguments)


if __name__ == "__main__":
    main()
