"""Pairing runs that have no sequence of calls: operators by name and shape, and intervals by progress."""

import numpy as np
import pandas as pd

from perfcore.bursts.mapping import MOST_INSTRUCTION_RATIO, Match, group_totals, partner_totals
from perfcore.bursts.sequence import Bursts, running_total
from perfcore.bursts.spans import counts_instructions
from perfcore.errors import MappingError

_SAME_INSTRUCTIONS = 0.03


def match_names(reference: pd.DataFrame, target: pd.DataFrame) -> Match:
    """Pair the groups of two runs, as `Study.groups` gives them, by their regions' names.

    The runs may hold different numbers of steps, so as many calls are paired as both make.
    """
    sides = []
    for groups in (reference, target):
        totals = groups[["calls", "seconds"]].mul(groups["count"], axis=0)
        sides.append(totals.assign(region=groups["region"]).reset_index())
    both = sides[0].merge(sides[1], on="region", suffixes=("", "_there"))
    calls = np.minimum(both["calls"], both["calls_there"])
    both["reference_seconds"] = both["seconds"] * calls / both["calls"]
    both["target_seconds"] = both["seconds_there"] * calls / both["calls_there"]
    partners = both[["group", "group_there", "seconds"]].rename(columns={"group_there": "target_group"})
    totals = both[["group", "reference_seconds", "target_seconds"]]
    return Match(round(calls.sum()), totals, partners, "paired by name and shape")


def match_intervals(reference: Bursts, target: Bursts) -> Match:
    """Give each interval of the reference the time in which the target did the same part of the work."""
    runs = reference, target
    counted = counts_instructions(reference) and counts_instructions(target)
    cut = reference.partial or target.partial
    if cut and not counted:
        raise MappingError(
            "one is partial, and without instruction counts there is no telling how far it got"
        )
    (ours, our_seconds, interval), (theirs, their_seconds, their_interval) = (
        _progress(run, counted) for run in runs
    )
    factor = theirs[-1] / ours[-1]
    if not counted:
        method = "paired by progress through the run, in time, as instructions were not counted"
    elif cut:
        method, factor = "paired by cumulative instructions, taking both to have one instruction set", 1.0
    elif max(factor, 1 / factor) > MOST_INSTRUCTION_RATIO:
        raise MappingError(f"one runs {max(factor, 1 / factor):.1f} times the instructions of the other")
    elif abs(factor - 1) > _SAME_INSTRUCTIONS:
        method = f"paired by progress through the run, as the target runs {factor:.2f} times the instructions"
    else:
        method = "paired by cumulative instructions"
    ours = ours * factor

    there = np.diff(np.interp(ours, theirs, running_total(their_seconds)))
    share = np.diff(np.minimum(ours, theirs[-1])) / np.diff(ours)
    seconds = reference.seconds * share[interval]
    partner_seconds = reference.seconds * (there / our_seconds)[interval]
    middle = (theirs[:-1] + theirs[1:])[their_interval] / 2
    reached = middle < ours[-1]
    group = np.zeros(len(share), dtype=int)
    group[interval] = reference.group
    partner = group[np.searchsorted(ours, middle[reached]) - 1]
    return Match(
        int(np.count_nonzero(seconds)),
        group_totals(reference, reference.group, seconds, partner_seconds),
        partner_totals(runs, partner, target.group[reached], target.seconds[reached]),
        method,
    )


def _progress(run: Bursts, counted: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Work done by each interval's end, from 0; each interval's seconds; and each burst's interval."""
    interval = np.unique(run.start, return_inverse=True)[1]
    work = run.seconds
    if counted:
        assert run.instructions is not None
        # An interval in which nothing was counted is one in which the program slept. It still takes its turn.
        work = np.maximum(np.nan_to_num(run.instructions), 1e-9 * np.nanmean(run.instructions))
    tiny = np.finfo(float).tiny
    return (
        running_total(np.bincount(interval, work) + tiny),
        np.bincount(interval, run.seconds) + tiny,
        interval,
    )
