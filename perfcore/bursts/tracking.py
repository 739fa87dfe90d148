"""Tracking phases between runs on different numbers of threads, whose bursts have no one partner each."""

import numpy as np
import pandas as pd

from perfcore.bursts.density import join
from perfcore.bursts.mapping import Match, best_spans, check_evidence, group_totals, partner_totals, weigh
from perfcore.bursts.phases import label_bursts
from perfcore.bursts.sequence import Bursts, evenly, heaviest

_MOST_COUPLES = 8
_LEAST_VOTE = 0.25


def track_phases(reference: Bursts, target: Bursts) -> Match:
    """Align a few threads from like places in the two runs, link the phases that line up, and compare
    linked phases by their time on all threads."""
    runs = reference, target
    threads = [list(run.threads) for run in runs]
    couples = min(max(map(len, threads)), _MOST_COUPLES)
    chosen = [np.array(own)[evenly(len(own), couples)] for own in threads]
    chosen = [own[np.arange(couples) * len(own) // couples] for own in chosen]
    sampled = [np.isin(run.thread, own) for run, own in zip(runs, chosen, strict=True)]
    samples = reference.take(sampled[0]), target.take(sampled[1])
    spans, _ = best_spans(*samples, list(zip(chosen[0].tolist(), chosen[1].tolist(), strict=True)))
    check_evidence([weigh(spans, *samples)], same_size=False)

    units = _units(reference), _units(target)
    offset = int(units[0].max()) + 1
    units = units[0], units[1] + offset
    count = int(units[1].max()) + 1
    ours = _longest_rows(samples[0], spans.first, spans.stop)
    theirs = _longest_rows(samples[1], spans.target_first, spans.target_stop)
    votes = pd.DataFrame({"ours": units[0][sampled[0]][ours], "theirs": units[1][sampled[1]][theirs]})
    votes["our_time"], votes["their_time"] = samples[0].seconds[ours], samples[1].seconds[theirs]
    votes = votes.groupby(["ours", "theirs"], as_index=False).sum()
    strong = (votes["our_time"] >= _LEAST_VOTE * votes.groupby("ours")["our_time"].transform("sum")) | (
        votes["their_time"] >= _LEAST_VOTE * votes.groupby("theirs")["their_time"].transform("sum")
    )
    track = np.arange(count)
    join(track, votes["ours"][strong].to_numpy(), votes["theirs"][strong].to_numpy())

    # If one run is partial, only the part of a phase that lined up in the sample counts.
    totals, covered = [], []
    for side, (first, stop) in enumerate(
        [(spans.first, spans.stop), (spans.target_first, spans.target_stop)]
    ):
        size = len(samples[side]) + 1
        paired = np.cumsum(np.bincount(first, minlength=size) - np.bincount(stop, minlength=size))[:-1] > 0
        own = track[units[side]]
        seen = np.bincount(own[sampled[side]], samples[side].seconds, count)
        lined_up = np.bincount(own[sampled[side]], samples[side].seconds * paired, count)
        covered.append(lined_up / np.where(seen > 0, seen, np.inf))
        totals.append(np.bincount(own, runs[side].seconds, count) * covered[-1])
    tracked = (totals[0] > 0) & (totals[1] > 0)

    ratio = np.where(tracked, totals[1] / np.where(tracked, totals[0], 1), 0)
    own, other = track[units[0]], track[units[1]]
    seconds = reference.seconds * (covered[0] * tracked)[own]
    groups = group_totals(reference, reference.group, seconds, seconds * ratio[own])
    leaders = heaviest(own, reference.group, reference.seconds, count)
    rows = tracked[other]
    partners = partner_totals(runs, leaders[other[rows]], target.group[rows], target.seconds[rows])
    method = (
        f"tracked phases, because the runs have {len(threads[0])} and {len(threads[1])} threads; "
        "the ratio compares their time on all threads together"
    )
    return Match(round(float((covered[0] * tracked)[own].sum())), groups, partners, method)


def _units(bursts: Bursts) -> np.ndarray:
    """What is tracked as one: a phase, or the bursts of a region that are in none."""
    phase = label_bursts(bursts, "trace").phase
    return np.where(phase >= 0, phase, phase.max() + 1 + bursts.region)


def _longest_rows(bursts: Bursts, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
    rows = first.copy()
    for span in np.flatnonzero(stop - first > 1):
        rows[span] += np.argmax(bursts.seconds[first[span] : stop[span]])
    return rows
