"""Ranked options as tables: one to read, and one to compute with."""

from collections.abc import Callable

import pandas as pd

from perfcore.choice.goals import OBJECTIVES, Goal
from perfcore.wording import chance, duration, energy, number

_EXPORTED = {
    "predicted": "predicted_seconds",
    "predicted_low": "low",
    "predicted_high": "high",
    "measured": "measured_seconds",
    "seconds": "seconds_used",
}
_KEPT = (
    "speedup",
    "nodes",
    "cost",
    "kwh",
    "fastest_chance",
    "best_chance",
    "within_chance",
    "tied",
    "frontier",
)


def as_rows(options: pd.DataFrame) -> pd.DataFrame:
    return options[[*_EXPORTED, *_KEPT]].rename(columns=_EXPORTED).reset_index(names="platform")


def in_words(options: pd.DataFrame, goal: Goal) -> pd.DataFrame:
    """Columns with nothing to say are left out."""

    def written(column: str, write: Callable[[float], str]) -> pd.Series:
        return options.get(column, pd.Series(index=options.index, dtype=float)).map(write, na_action="ignore")

    time, low, high = (
        ("predicted", "predicted_low", "predicted_high")
        if "predicted" in options
        else ("seconds", "low", "high")
    )
    is_estimate = options[high] > options[low]
    spans = [f"{duration(a)} to {duration(b)}" for a, b in zip(options[low], options[high], strict=True)]
    columns = {
        "Platform": options.index.to_series(),
        "Predicted": written(time, duration).where(is_estimate),
        "90% interval": pd.Series(spans, options.index).where(is_estimate),
        "Measured": written("measured", duration),
        "Speed-up": written("speedup", "{:.2f}×".format),
        "Chance fastest": written("fastest_chance", chance),
    }
    if goal.objective != "time":
        columns[f"Chance {OBJECTIVES[goal.objective].split(' with')[0]}"] = written("best_chance", chance)
    if goal.limited:
        columns["Chance within limits"] = written("within_chance", chance)
    if options["nodes"].max() > 1 and "ranks" not in options:
        columns["Nodes"] = written("nodes", number)
    columns |= {"Cost": written("cost", number), "Energy": written("kwh", energy)}
    return pd.DataFrame(columns).dropna(axis=1, how="all").astype(object).fillna("–").reset_index(drop=True)
