"""From a sweep's times to what the learners learn: each setting's log speed-up over the default."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from perfcore.errors import NotEnoughDataError
from perfcore.runs import Facts
from perfcore.tuning.open_mpi import DEFAULT

CASE = ["collective", "nodes", "ppn", "bytes"]
"""What is timed. `collective` also names the point-to-point patterns, and computation."""
SWEEP_COLUMNS = [*CASE, "algorithm", "repeat", "seconds"]

NO_COMPARISON = (
    "The sweep compares nothing: it needs rows with the algorithm 'default' and with others, "
    "for the same collective, size and ranks."
)

_STUDENT_95 = ([2, 3, 4, 5, 6, 8, 11, 21, 61], [12.71, 4.30, 3.18, 2.78, 2.57, 2.36, 2.23, 2.09, 2.0])
_LONE_REPEAT_NOISE = 0.5


def sweep_table(facts: Iterable[Facts]) -> pd.DataFrame:
    """All rows with their platform. A file that was imported again after it grew counts once."""
    tables = [pd.DataFrame(item.body).assign(platform=item.platform) for item in facts]
    columns = ["platform", *SWEEP_COLUMNS]
    return pd.concat(tables)[columns].drop_duplicates() if tables else pd.DataFrame(columns=columns)


def half_interval(deviation: np.ndarray | float, count: np.ndarray | int) -> np.ndarray:
    """Half the 95% interval of the mean of `count` values, two or more."""
    return np.interp(count, *_STUDENT_95) * deviation / np.sqrt(count)


def speedups(sweep: pd.DataFrame) -> pd.DataFrame:
    """One row for each case and setting of one platform, with `gain` = log(default's time / setting's).

    A time is compared with the default's of the same repeat, which cancels drift. `noise` is half the 95%
    interval of the gain; a table that gives one time for each, with no repeat, is taken at its word.
    """
    is_default = sweep["algorithm"] == DEFAULT
    defaults = sweep[is_default]
    rows = (
        sweep[~is_default]
        .join(defaults.groupby([*CASE, "repeat"])["seconds"].median().rename("paired"), on=[*CASE, "repeat"])
        .join(defaults.groupby(CASE)["seconds"].median().rename("default_seconds"), on=CASE, how="inner")
    )
    if rows.empty:
        raise NotEnoughDataError(NO_COMPARISON)
    rows["gain"] = np.log(rows["paired"].fillna(rows["default_seconds"]) / rows["seconds"])
    rows["labelled"] = rows["repeat"] != ""
    # One launch in a few meets a busy machine. As in Yuen's test, the extreme fifths do not set the noise.
    rows = rows.sort_values("gain", ignore_index=True)
    cells = rows.groupby([*CASE, "algorithm"])
    count, place = cells["gain"].transform("size"), cells.cumcount()
    rows["inner"] = rows["gain"].where((place >= count // 5) & (place < count - count // 5))
    inner = rows.groupby([*CASE, "algorithm"])["inner"]
    rows["winsorised"] = rows["gain"].clip(inner.transform("min"), inner.transform("max"))
    table = rows.groupby([*CASE, "algorithm"], as_index=False).agg(
        gain=("gain", "median"),
        deviation=("winsorised", "std"),
        repeats=("gain", "size"),
        kept=("inner", "count"),
        labelled=("labelled", "any"),
        default_seconds=("default_seconds", "first"),
    )
    kept, repeats = table.pop("kept"), table["repeats"]
    noise = half_interval(table.pop("deviation") * np.sqrt((repeats - 1) / (kept - 1)), kept)
    return table.assign(noise=np.where(repeats > 1, noise, table.pop("labelled") * _LONE_REPEAT_NOISE))


def with_ranks(cases: pd.DataFrame) -> pd.DataFrame:
    """`ppn` is a mean where nodes were filled unevenly."""
    return cases.assign(ranks=(cases["nodes"] * cases["ppn"]).round().astype(np.int64))
