"""What the tests of the trace readers share: a run read to its end, and what must hold of any."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from perfcore.progress import silent
from perfcore.runs import TABLES, ReadOptions


def load(reader, path, **options):
    (run,) = reader.read(path, ReadOptions(**options), silent)
    return tables(run, list(run.chunks))


def tables(run, chunks):
    """Each table as a DataFrame, by thread, with names in place of numbers and a column for each counter."""
    frames = {}
    for table, columns in TABLES.items():
        parts = [pd.DataFrame({name: np.empty(0, dtype) for name, dtype in columns.items()})]
        for chunk in (chunk for chunk in chunks if chunk.table == table):
            assert {name: str(column.dtype) for name, column in chunk.columns.items()} == columns
            counters = (
                {} if chunk.counters is None else dict(zip(run.counters, chunk.counters.T, strict=False))
            )
            parts.append(pd.DataFrame({**chunk.columns, **counters}))
        order = ["sender", "send_time"] if table == "messages" else "thread"
        frames[table] = pd.concat(parts).sort_values(order, kind="stable", ignore_index=True)
    frames["bursts"]["region"] = [run.regions[number] for number in frames["bursts"]["region"]]
    frames["calls"]["name"] = [run.call_names[number] for number in frames["calls"]["name"]]
    return SimpleNamespace(run=run, **frames)


def assert_sound(trace):
    """Bursts have a length and follow one another on threads that exist, within the run."""
    bursts = trace.bursts
    assert (bursts["seconds"] > 0).all()
    assert bursts["thread"].between(0, len(trace.run.thread_ranks) - 1).all()
    slack = 1e-9 * trace.run.wall_seconds
    for _, own in bursts.groupby("thread"):
        starts, ends = own["start"].to_numpy(), (own["start"] + own["seconds"]).to_numpy()
        assert (starts[1:] >= ends[:-1] - slack).all()
        assert own["seconds"].sum() <= trace.run.wall_seconds + slack


def assert_passes_with_bounds_checked(file, selection, cache):
    """Run some tests again, compiled afresh so that numba checks every index."""
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0", "NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", file, "-k", selection]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@st.composite
def damaged(draw, data, alphabet=bytes(range(256))):
    """`data` with a few bytes changed, dropped or added."""
    data = bytearray(data)
    for _ in range(draw(st.integers(1, 4))):
        place = draw(st.integers(0, len(data) - 1))
        data[place : place + draw(st.integers(0, 2))] = draw(st.lists(st.sampled_from(alphabet), max_size=2))
    return bytes(data)
