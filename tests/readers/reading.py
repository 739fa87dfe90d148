"""What the tests of tables and profiles share: reading a file as an import does, and damaging one."""

from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from perfcore.errors import PerfcoreError
from perfcore.readers.formats import find_sources
from perfcore.runs import ReadOptions
from tests.readers.trace_tables import damaged, tables


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read_runs(path, **options):
    """Each run, with its bursts as a DataFrame."""
    with TemporaryDirectory() as scratch:
        sources = find_sources([path], scratch)
        return [
            tables(run, list(run.chunks)) for source in sources for run in source.read(ReadOptions(**options))
        ]


def read_rows(path, **options):
    """One row a burst, with its run's labels."""
    labels = ("app", "input", "platform", "role", "repeat", "threads")
    return pd.concat(
        [
            found.bursts.drop(columns="start").assign(**{name: getattr(found.run, name) for name in labels})
            for found in read_runs(path, **options)
        ],
        ignore_index=True,
    )


def sound_or_refused(path):
    """The runs, checked for what must hold of any; none if the file is refused in one line."""
    try:
        runs = read_runs(path)
    except PerfcoreError as error:
        assert "\n" not in str(error) and str(error).endswith(".")
        return []
    for found in runs:
        assert found.run.app and len(found.bursts)
        assert np.isfinite(found.bursts[["seconds", "calls"]]).all(axis=None)
        assert (found.bursts[["seconds", "calls"]] > 0).all(axis=None)
        assert found.bursts["thread"].between(0, len(found.run.thread_ranks) - 1).all()
    return runs


def mangled(content):
    """With bytes changed, lines shuffled or repeated, or the end cut off."""
    data = content.encode() if isinstance(content, str) else content
    lines = data.splitlines(keepends=True)
    return st.one_of(
        damaged(data),
        damaged(data, b'0123456789.,;-e"|=\n <#'),
        st.permutations(lines).map(b"".join),
        st.lists(st.sampled_from(lines), min_size=1, max_size=2 * len(lines)).map(b"".join),
        st.integers(0, len(data)).map(lambda length: data[:length]),
    )
