"""Tracking phases between runs on different numbers of threads, whose bursts have no one partner each."""

import numpy as np
import pandas as pd

from perfcore.bursts.density import join
from perfcore.bursts.mapping import Match, best_spans, check_evidence, group_totals, partner_totals, weigh
from perfcore.bursts.phases import label_bursts
from perfcore.bursts.sequence import Bursts, evenly, heaviest
from perfcore.bursts.spans import Spans

_MOST_COUPLES = 8
_LEAST_VOTE = 0.25
_IN_STEP = 0.9


def track_phases(reference: Bursts, target: Bursts, reason: str) -> Match:
    """Align a few threads from like places in the two runs, link the phases that line up, and compare
    linked phases by their time on all threads."""
    runs = reference, target
    couples = min(max(len(run.threads) for run in runs), _MOST_COUPLES)
    chosen = [np.array(list(run.threads))[evenly(len(run.threads), couples)] for run in runs]
    chosen = [own[np.arange(couples) * len(own) // couples] for own in chosen]
    sampled = [np.isin(run.thread, own) for run, own in zip(runs, chosen, strict=True)]
    samples = reference.take(sampled[0]), target.take(sampled[1])
    spans, _ = best_spans(*samples, list(zip(chosen[0].tolist(), chosen[1].tolist(), strict=True)))
    check_evidence(
        [weigh(spans, *samples)], same_size=len(reference.threads) == len(target.threads), in_order=False
    )

    our_units = _units(reference)
    their_units = _units(target) + our_units.max() + 1
    track = np.arange(their_units.max() + 1)
    _link_aligned(track, spans, samples, (our_units[sampled[0]], their_units[sampled[1]]))
    _link_by_region(track, runs, (our_units, their_units))
    ours, theirs = track[our_units], track[their_units]

    paired = (
        _paired(samples[0], spans.first, spans.stop),
        _paired(samples[1], spans.target_first, spans.target_stop),
    )
    shares = _comparable(runs, (ours, theirs), sampled, paired, len(track))
    our_seconds, their_seconds = reference.seconds * shares[0][ours], target.seconds * shares[1][theirs]
    totals = np.bincount(ours, our_seconds, len(track)), np.bincount(theirs, their_seconds, len(track))
    tracked = (totals[0] > 0) & (totals[1] > 0)
    ratio = np.divide(totals[1], totals[0], out=np.zeros(len(track)), where=tracked)
    our_seconds *= tracked[ours]
    leaders = heaviest(ours, reference.group, reference.seconds, len(track))
    return Match(
        round(float((shares[0] * tracked)[ours].sum())),
        group_totals(reference, reference.group, our_seconds, our_seconds * ratio[ours]),
        partner_totals(runs, leaders[theirs], target.group, their_seconds * tracked[theirs]),
        f"tracked phases, because {reason}; the ratio compares their time on all threads together",
    )


def _units(bursts: Bursts) -> np.ndarray:
    """What is tracked as one: a phase, or the bursts of a region that are in none."""
    phase = label_bursts(bursts, "trace").phase
    return np.where(phase >= 0, phase, phase.max() + 1 + bursts.region)


def _link_aligned(
    track: np.ndarray, spans: Spans, samples: tuple[Bursts, Bursts], units: tuple[np.ndarray, np.ndarray]
) -> None:
    """Link two units when much of either's aligned time lies opposite the other."""
    ours = _longest_rows(samples[0], spans.first, spans.stop)
    theirs = _longest_rows(samples[1], spans.target_first, spans.target_stop)
    votes = pd.DataFrame({"ours": units[0][ours], "theirs": units[1][theirs]})
    votes["our_time"], votes["their_time"] = samples[0].seconds[ours], samples[1].seconds[theirs]
    votes = votes.groupby(["ours", "theirs"], as_index=False).sum()
    strong = votes[
        (votes["our_time"] >= _LEAST_VOTE * votes.groupby("ours")["our_time"].transform("sum"))
        | (votes["their_time"] >= _LEAST_VOTE * votes.groupby("theirs")["their_time"].transform("sum"))
    ]
    join(track, strong["ours"].to_numpy(), strong["theirs"].to_numpy())


def _link_by_region(
    track: np.ndarray, runs: tuple[Bursts, Bursts], units: tuple[np.ndarray, np.ndarray]
) -> None:
    """A unit that the sampled threads left unlinked joins the heaviest one of its region in the other run."""
    alone = np.bincount(track, minlength=len(track))[track] == 1
    for side, run in enumerate(runs):
        other = runs[1 - side]
        loose = np.flatnonzero(alone & (np.bincount(units[side], minlength=len(track)) > 0))
        regions = heaviest(units[side], run.region, run.seconds, len(track))[loose]
        leaders = heaviest(other.region, units[1 - side], other.seconds, len(other.regions))
        present = np.flatnonzero(other.seconds_by_region())
        by_name = {other.regions[region]: leaders[region] for region in present.tolist()}
        partners = np.array([by_name.get(run.regions[region], -1) for region in regions], dtype=int)
        join(track, loose[partners >= 0], partners[partners >= 0])


def _paired(bursts: Bursts, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
    size = len(bursts) + 1
    return np.cumsum(np.bincount(first, minlength=size) - np.bincount(stop, minlength=size))[:-1] > 0


def _comparable(
    runs: tuple[Bursts, Bursts],
    tracks: tuple[np.ndarray, np.ndarray],
    sampled: list[np.ndarray],
    paired: tuple[np.ndarray, np.ndarray],
    count: int,
) -> list[np.ndarray]:
    """For each run, the share of each track's time that the other run did too: one may be the shorter."""
    seen, lined_up = [], []
    for run, own, rows, found in zip(runs, tracks, sampled, paired, strict=True):
        seen.append(np.bincount(own[rows], run.seconds[rows], count))
        lined_up.append(np.bincount(own[rows], run.seconds[rows] * found, count))
    if any(part.sum() >= _IN_STEP * whole.sum() for part, whole in zip(lined_up, seen, strict=True)):
        return [
            np.divide(part, whole, out=np.zeros(count), where=whole > 0)
            for part, whole in zip(lined_up, seen, strict=True)
        ]
    # The threads take tasks as they become free, so a few of them say nothing of the rest.
    if len(runs[0].threads) != len(runs[1].threads) and not (runs[0].partial or runs[1].partial):
        return [np.ones(count)] * 2
    sizes = [np.bincount(own, minlength=count) for own in tracks]
    return [np.minimum(*sizes) / np.maximum(size, 1) for size in sizes]


def _longest_rows(bursts: Bursts, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
    rows = first.copy()
    for span in np.flatnonzero(stop - first > 1):
        rows[span] += np.argmax(bursts.seconds[first[span] : stop[span]])
    return rows
