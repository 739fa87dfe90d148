"""How much faster than the default a learner's choices are, on measurements that it has not seen."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from perfcore.errors import NotEnoughDataError
from perfcore.progress import Progress, silent
from perfcore.tuning.learners import DEFAULT_LEARNER, SpeedupModel, choose
from perfcore.tuning.open_mpi import is_job_setting
from perfcore.tuning.speedups import CASE, NO_COMPARISON, speedups, with_ranks

SLOWER = 1.1
"""A choice counts as slower when it takes this many times the default's time."""

# What to hold out, what must stay the same meanwhile, and how many values that needs. The first that a
# table allows is used: a sweep of one machine has one node count, and that of a laptop one rank count.
_PROTOCOLS: tuple[tuple[str, str, list[str], int], ...] = (
    ("node count", "nodes", ["ppn"], 3),
    ("rank count", "ranks", [], 3),
    ("rank count", "ranks", [], 2),
    ("message size", "bytes", ["nodes", "ppn"], 3),
)


def evaluate(
    sweep: pd.DataFrame, learner: str = DEFAULT_LEARNER, progress: Progress = silent
) -> dict[str, Any]:
    """Geometric-mean speed-ups of the chosen algorithms, and of the best in hindsight.

    Each platform is learned apart. The choice in a case is among the algorithms that were timed in it.
    """
    algorithms = sweep[~sweep["algorithm"].map(is_job_setting).astype(bool)]
    tables = []
    for platform, rows in algorithms.groupby("platform"):
        with suppress(NotEnoughDataError):  # one platform with nothing to compare need not stop the others
            tables.append(speedups(rows).assign(platform=platform))
    if not tables:
        raise NotEnoughDataError(NO_COMPARISON)
    table = with_ranks(pd.concat(tables, ignore_index=True))
    for held_out, column, fixed, least in _PROTOCOLS:
        scored = table.groupby(["platform", "collective", *fixed])[column].transform("nunique") >= least
        if scored.any():
            cases = _held_out_cases(table, scored, column, learner, progress)
            return {
                "learner": learner,
                "speedup": float(np.exp(cases["gain"].mean())),
                "best_speedup": float(np.exp(cases["best_gain"].mean())),
                "slower_share": float((cases["gain"] < -np.log(SLOWER)).mean()),
                "cases": len(cases),
                "held_out": held_out,
            }
    raise NotEnoughDataError("The sweep is too small to hold anything out: measure three sizes or more.")


def _held_out_cases(
    table: pd.DataFrame, scored: pd.Series, column: str, learner: str, progress: Progress
) -> pd.DataFrame:
    folds, results = table[scored].groupby(["platform", column]), []
    for index, ((platform, value), unseen) in enumerate(folds):
        progress(index / folds.ngroups, "Holding out measurements")
        model = SpeedupModel(table[(table["platform"] == platform) & (table[column] != value)], learner)
        predicted = model.predict(unseen[CASE].drop_duplicates()).merge(unseen[[*CASE, "algorithm"]])
        measured = choose(predicted)[[*CASE, "algorithm"]].merge(unseen).set_index(CASE)["gain"]
        best = unseen.groupby(CASE)["gain"].max().clip(lower=0)
        results.append(pd.DataFrame({"best_gain": best, "gain": measured.reindex(best.index, fill_value=0)}))
    return pd.concat(results)
