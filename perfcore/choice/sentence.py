"""The recommendation in one sentence: which option, by how much, and how sure."""

import pandas as pd

from perfcore.choice.goals import OBJECTIVES, Goal
from perfcore.choice.options import COLUMN_OF
from perfcore.text import listed
from perfcore.wording import chance, duration, energy, number, percent


def headline(options: pd.DataFrame) -> str:
    """A few words. `options` is as `ranked` returns it."""
    if not options["eligible"].any():
        return "No safe choice"
    if options["tied"].any():
        return f"A tie: {listed(options.index[options['tied']], conjunction='or', most=4)}"
    return f"Choose {options.index[0]}"


def recommendation(options: pd.DataFrame, goal: Goal, work: str, reference: str) -> str:
    """`work` names what is to be run."""
    name, best = options.index[0], options.iloc[0]
    if not best["eligible"]:
        cost = f" for {number(best['cost'])}" if goal.budget is not None else ""
        return (
            f"Nothing safely runs {work} {_limits(goal)}: {name} comes closest, "
            f"taking {_about(best)}{duration(best['seconds'])}{cost}, "
            f"and its chance of doing so is {chance(best['within_chance'])}."
        )
    scope = f" {_limits(goal)}" if goal.limited else ""
    outcome = f"{_amount(best, goal)}{_gain(options, goal, reference)}"
    superlative = OBJECTIVES[goal.objective]
    if options["tied"].any():
        tied = options[options["tied"]]
        odds = listed(map(chance, tied["best_chance"]), most=4)
        sure = (
            "as measured"
            if tied["is_measured"].all()
            else f"and their chances of being {superlative} are {odds}"
        )
        return (
            f"{listed(tied.index, most=4)} are too close to call for {work}{scope}: {name} {outcome}, {sure}."
        )
    eligible = options[options["eligible"]]
    if len(eligible) == 1:
        reason = "can safely do so" if goal.limited else "has the figures to compare"
        sure = f"and it is the only one that {reason}"
    elif eligible["is_measured"].all() and best["best_chance"] > 0.99:
        sure = f"and it was the {superlative} when measured"
    else:
        sure = f"and the chance that it is the {superlative} is {chance(best['best_chance'])}"
    return f"Run {work} on {name}{f' to stay{scope}' if scope else ''}: it {outcome}, {sure}."


def _limits(goal: Goal) -> str:
    deadline = [f"{duration(goal.deadline)}"] if goal.deadline is not None else []
    budget = [f"a budget of {number(goal.budget)}"] if goal.budget is not None else []
    return f"within {' and '.join(deadline + budget)}"


def _about(option: pd.Series) -> str:
    return "" if option["is_measured"] else "about "


def _amount(option: pd.Series, goal: Goal) -> str:
    if goal.objective == "cost":
        return f"costs {_about(option)}{number(option['cost'])}"
    if goal.objective == "energy":
        return f"uses {_about(option)}{energy(option['kwh'])}"
    return f"takes {_about(option)}{duration(option['seconds'])}"


def _gain(options: pd.DataFrame, goal: Goal, reference: str) -> str:
    """Against the reference, which the user knows; if that is the choice, against the runner-up."""
    values = options.loc[options["considered"], COLUMN_OF[goal.objective]]
    others = values.iloc[1:]
    if others.empty:
        return ""
    other = reference if reference in others.index else others.index[0]
    if others[other] == 0 or abs(values.iloc[0] / others[other] - 1) < 0.005:
        return f", the same as {other}"
    share = values.iloc[0] / others[other]
    if goal.objective != "time":
        return f", {percent(abs(1 - share))} {'less' if share < 1 else 'more'} than {other}"
    if share > 0.8:
        return f", {percent(abs(1 - share))} {'less' if share < 1 else 'more'} time than {other}"
    return f", {1 / share:.1f} times as fast as {other}"
