"""A long trace read a stretch of time at a time. A row belongs to the stretch in which it ends."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from perfcore.store.database import Store

_ENDS = {"bursts": "start + seconds", "calls": '"end"', "messages": "receive_time"}
_SAMPLED_CALLS = 100_000


def call_counts(store: Store, run_id: int) -> pd.DataFrame:
    """How often each thread makes each call on each communicator."""
    return calls_before(store, run_id, np.inf)


def calls_before(
    store: Store, run_id: int, moment: float, names: Sequence[int] | None = None
) -> pd.DataFrame:
    among = "" if names is None else f"AND name IN ({', '.join(f'{name:d}' for name in names) or 'NULL'})"
    with store.reading() as connection:
        found = connection.execute(
            f"""SELECT thread, name, communicator, count(*) AS count FROM calls
                WHERE run_id = {run_id:d} AND "end" < ? {among} GROUP BY ALL""",
            [moment],
        ).fetchnumpy()
    return pd.DataFrame(found)


def has_messages(store: Store, run_id: int) -> bool:
    with store.reading() as connection:
        return bool(
            connection.execute(f"SELECT 1 FROM messages WHERE run_id = {run_id:d} LIMIT 1").fetchall()
        )


def boundaries(store: Store, run_id: int, calls: int, stretches: int) -> np.ndarray:
    """The moments that cut a run's calls into stretches of about equal count."""
    # A prime stride does not fall into step with the threads or the iterations.
    stride = next((prime for prime in (7919, 997, 101, 13) if calls // prime >= _SAMPLED_CALLS), 1)
    with store.reading() as connection:
        ends = connection.execute(
            f'SELECT "end" FROM calls WHERE run_id = {run_id:d} AND rowid % {stride:d} = 0'
        ).fetchnumpy()["end"]
    return np.unique(np.quantile(ends, np.arange(1, stretches) / stretches))


def rows_between(
    store: Store, table: str, run_id: int, columns: Sequence[str], low: float, high: float
) -> pd.DataFrame:
    """Bursts and calls come by thread, then time."""
    wanted, end = ", ".join(f'"{name}"' for name in columns), _ENDS[table]
    with store.reading() as connection:
        found = connection.execute(
            f"SELECT {wanted} FROM {table} WHERE run_id = {run_id:d} AND {end} >= ? AND {end} < ?",
            [low, high],
        ).fetchnumpy()
    rows = pd.DataFrame(found, copy=False)
    if "thread" not in rows or rows.empty:
        return rows
    thread = rows["thread"].to_numpy()
    return rows.take(np.argsort(thread.astype(np.min_scalar_type(thread.max())), kind="stable"))
