"""Time, cost and energy of each option, with their uncertainty, and which option is best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfcore.choice.goals import Goal
from perfcore.errors import NotEnoughDataError
from perfcore.models.ranking import chances

SAFE_CHANCE = 0.9
"""An option keeps to a deadline or a budget if it does so at least this often."""
COLUMN_OF = {"time": "seconds", "cost": "cost", "energy": "kwh"}


@dataclass(frozen=True)
class Outlook:
    """What some work takes on each option. NaN is a cost or an energy that is not known."""

    table: pd.DataFrame
    """Indexed by option: seconds, low, high, cost, kwh, nodes and is_measured."""
    draws: dict[str, pd.DataFrame]
    """For seconds, cost and kwh: equally likely outcomes, one column an option."""


def outlook(times: pd.DataFrame, draws: pd.DataFrame) -> Outlook:
    """`times` has seconds, low, high, is_measured, nodes, and a node's price_per_hour and watts."""
    rates = {
        "seconds": pd.Series(1.0, times.index),
        "cost": times["nodes"] * times["price_per_hour"] / 3600,
        "kwh": times["nodes"] * times["watts"] / 3.6e6,
    }
    table = times[["low", "high", "nodes", "is_measured"]].assign(
        **{name: times["seconds"] * rate for name, rate in rates.items()}
    )
    return Outlook(table, {name: draws[times.index] * rate for name, rate in rates.items()})


def mixed(parts: Sequence[tuple[float, Outlook]]) -> Outlook:
    """So many runs of each part, one after another, on the options that all the parts have."""
    shared = [name for name in parts[0][1].table.index if all(name in part.table.index for _, part in parts)]
    tables = [part.table.loc[shared] for _, part in parts]
    table = pd.DataFrame(
        {
            name: sum(runs * table[name] for (runs, _), table in zip(parts, tables, strict=True))
            for name in (*COLUMN_OF.values(), "low", "high")
        }
    )
    table["nodes"] = np.max([table["nodes"] for table in tables], axis=0)
    table["is_measured"] = np.all([table["is_measured"] for table in tables], axis=0)

    # Apps err independently of each other, but all runs of one app err alike.
    random, count = np.random.default_rng(0), max(len(part.draws["seconds"]) for _, part in parts)
    orders = [random.permutation(count) % len(part.draws["seconds"]) for _, part in parts]
    draws = {
        name: pd.DataFrame(
            sum(
                runs * part.draws[name][shared].to_numpy()[order]
                for (runs, part), order in zip(parts, orders, strict=True)
            ),
            columns=shared,
        )
        for name in COLUMN_OF.values()
    }
    if len(parts) > 1:
        table["low"], table["high"] = draws["seconds"].quantile([0.05, 0.95]).to_numpy()
    return Outlook(table, draws)


def ranked(outlook: Outlook, goal: Goal) -> pd.DataFrame:
    """The outlook's table, best option first, with these columns added.

    considered: has the figures that the goal needs. within_chance: of keeping to the deadline and budget.
    eligible: considered, and keeps to them safely. best_chance: of being the best of the eligible.
    tied: the best and any that cannot be told from it. frontier: unbeaten on time and cost.
    """
    table, draws, column = outlook.table.copy(), outlook.draws, COLUMN_OF[goal.objective]
    table["considered"] = table[column].notna() & (table["cost"].notna() | (goal.budget is None))
    if not table["considered"].any():
        figure = "power draw" if table[column].isna().all() and goal.objective == "energy" else "price"
        raise NotEnoughDataError(f"No platform has a {figure} yet: enter yours, since none is ever assumed.")

    within = draws["seconds"] <= (goal.deadline or np.inf)
    if goal.budget is not None:
        within &= draws["cost"] <= goal.budget
    table["within_chance"] = within.mean().where(table["considered"])
    table["eligible"] = table["within_chance"] >= SAFE_CHANCE
    table["fastest_chance"] = chances(draws["seconds"])["fastest_probability"]
    table["frontier"] = frontier(table["seconds"].to_numpy(), table["cost"].to_numpy())

    order = pd.DataFrame(
        {
            "risk": (1 - table["within_chance"]).mask(table["eligible"], 0),
            "overrun": np.fmax(
                table["seconds"] / (goal.deadline or np.inf), table["cost"] / (goal.budget or np.inf)
            ).mask(table["eligible"], 0),
            "value": table[column],
            "seconds": table["seconds"],
        }
    )
    table = table.loc[order.sort_values(list(order.columns)).index]

    table["best_chance"], table["tied"] = np.nan, False
    if table["eligible"].any():
        odds = chances(draws[column][table.index[table["eligible"]]])
        table["best_chance"] = odds["fastest_probability"]
        table["tied"] = odds["tied"].reindex(table.index, fill_value=False)
    return table


def frontier(seconds: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Which options no other beats in one respect while matching it in the other."""
    no_worse = (seconds[:, None] <= seconds) & (cost[:, None] <= cost)
    better = (seconds[:, None] < seconds) | (cost[:, None] < cost)
    return ~(no_worse & better).any(axis=0) & ~np.isnan(cost)
