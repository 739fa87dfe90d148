"""Small studies whose right answers can be worked out by hand."""

import json

import numpy as np

from perfcore.cli.main import main
from perfcore.runs import WHOLE_RUN, Chunk, Run


def profile(app, platform, seconds, calls=1, counters=None, threads_of=None, **labels):
    """`seconds` is one number for a whole run, or one for each region; `counters` has a list for each."""
    seconds = seconds if isinstance(seconds, dict) else {WHOLE_RUN: seconds}
    count = len(seconds)
    thread = np.array(threads_of or [0] * count)
    columns = {
        "thread": thread,
        "start": np.full(count, np.nan),
        "seconds": np.array(list(seconds.values()), float),
        "calls": np.broadcast_to(np.array(calls, float), count),
        "region": np.arange(count),
    }
    values = np.array(list(counters.values()), float).T if counters else None
    return Run(
        "table",
        "regions",
        app,
        platform,
        regions=list(seconds),
        counters=list(counters or []),
        thread_ranks=list(range(thread.max() + 1)),
        chunks=[Chunk("bursts", columns, values)],
        **labels,
    )


def two_speed_runs(apps=8, seed=0):
    """On "fast", compute-bound regions take half their time on "base" and memory-bound ones all of it.

    The app "new" ran on "base" alone: 6 s of the first kind and 4 s of the second, so 7 s on "fast".
    """
    random = np.random.default_rng(seed)
    for name in [*(f"app{number}" for number in range(apps)), "new"]:
        times = np.array([6.0, 4.0]) if name == "new" else random.uniform(1, 9, 2)
        ipc = np.array([2.5, 0.4]) * random.uniform(0.95, 1.05, 2)
        counters = {"PAPI_TOT_CYC": times * 2e9, "PAPI_TOT_INS": times * 2e9 * ipc}
        yield profile(name, "base", {"compute": times[0], "memory": times[1]}, counters=counters)
        if name != "new":
            there = times * [0.5, 1.0] * random.lognormal(0, 0.005, 2)
            yield profile(name, "fast", {"compute": there[0], "memory": there[1]})


def run_json(capsys, *words):
    """What a command prints with --json; it must succeed."""
    capsys.readouterr()
    status = main([*map(str, words), "--json"])
    printed = capsys.readouterr()
    assert status == 0, printed.err
    return json.loads(printed.out)


def run_mistake(capsys, *words):
    """The one line with which a command refuses."""
    capsys.readouterr()
    assert main(list(map(str, words))) == 2
    printed = capsys.readouterr()
    assert printed.out == ""
    assert len(printed.err.splitlines()) == 1
    return printed.err
