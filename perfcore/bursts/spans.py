"""Pairing two traces thread by thread: bursts between the same two matched calls are partners."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfcore.bursts.sequence import Bursts, running_total, weighted_median
from perfcore.readers.trace_names import without_sites

_POLL = re.compile(r"mpi_(test(any|all|some)?|im?probe|request_get_status|win_test)_*$", re.IGNORECASE)
_SKIP_COST = 0.25
_CELLS = 4e7
_LEAST_TOLERANCE, _MOST_TOLERANCE = 0.05, 0.4


@dataclass(frozen=True)
class Spans:
    """One entry a pair: rows [first, stop) of the reference and of the target. Most hold one burst each."""

    first: np.ndarray
    stop: np.ndarray
    target_first: np.ndarray
    target_stop: np.ndarray
    aligned_share: float
    """The share of the shorter run's calls, polling apart, that follow on a match and match too."""

    def totals(self, reference: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's sum of a value of the bursts, on either side."""
        ours, theirs = running_total(reference), running_total(target)
        return ours[self.stop] - ours[self.first], theirs[self.target_stop] - theirs[self.target_first]

    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Every paired row of the reference, and the pair that it is in."""
        lengths = self.stop - self.first
        pair = np.repeat(np.arange(len(lengths)), lengths)
        return np.arange(len(pair)) + (self.first - np.cumsum(lengths) + lengths)[pair], pair


def ending_call(region: str, with_site: bool) -> str:
    return (region if with_site else without_sites(region)).split(" -> ", 1)[-1]


def call_codes(reference: Bursts, target: Bursts, with_sites: bool) -> tuple[np.ndarray, np.ndarray]:
    """A number for the call that ends each region of either run, the same in both for the same call."""
    names = [ending_call(name, with_sites) for run in (reference, target) for name in run.regions]
    codes = pd.factorize(np.array(names, dtype=object))[0].astype(np.int32)
    return codes[: len(reference.regions)], codes[len(reference.regions) :]


def counts_instructions(bursts: Bursts) -> bool:
    """Whether nearly all of a run's time is in bursts with an instruction count."""
    return bursts.instructions is not None and bool(
        bursts.seconds.sum(where=bursts.instructions > 0) > 0.9 * bursts.seconds.sum()
    )


def pair_threads(
    reference: Bursts, target: Bursts, threads: list[tuple[int, int]], with_sites: bool
) -> Spans:
    """Pair the bursts of each couple of threads."""
    codes = call_codes(reference, target, with_sites)
    calls = codes[0][reference.region], codes[1][target.region]
    couples = [(reference.threads[ours], target.threads[theirs]) for ours, theirs in threads]
    work = _work(reference, target)
    expected = work[0] * _region_ratios(reference, target, work, with_sites)[reference.region]
    cut = reference.partial or target.partial

    lengths = [_common_length(calls[0][ours], calls[1][theirs], cut) for ours, theirs in couples]
    if all(length is not None for length in lengths):
        first, target_first = (
            np.concatenate(
                [np.arange(n or 0) + couple[side].start for couple, n in zip(couples, lengths, strict=True)]
            )
            for side in (0, 1)
        )
        return Spans(first, first + 1, target_first, target_first + 1, 1.0)

    spans, plain = _aligned_spans((reference, target), codes, calls, (expected, work[1]), couples)
    return _checked(spans, plain, reference.group, expected, work[1])


def _common_length(ours: np.ndarray, theirs: np.ndarray, cut: bool) -> int | None:
    """How many bursts pair in order, if one sequence is the other or its beginning."""
    if not cut and np.array_equal(ours, theirs):
        return len(ours)
    # The last burst of a cut run may be cut itself.
    length = min(len(ours), len(theirs)) - 1
    same_ending = np.array_equal(ours[-2:], theirs[-2:]) and not cut
    return length if not same_ending and np.array_equal(ours[:length], theirs[:length]) else None


def _work(reference: Bursts, target: Bursts) -> tuple[np.ndarray, np.ndarray]:
    """Instructions where both runs count them, since they hardly depend on the machine; else seconds."""
    if not (counts_instructions(reference) and counts_instructions(target)):
        return reference.seconds, target.seconds

    def filled(run: Bursts) -> np.ndarray:
        assert run.instructions is not None
        known = np.isfinite(run.instructions)
        rate = run.instructions.sum(where=known) / run.seconds.sum(where=known)
        return np.where(known, run.instructions, run.seconds * rate)

    return filled(reference), filled(target)


def _region_ratios(
    reference: Bursts, target: Bursts, work: tuple[np.ndarray, np.ndarray], with_sites: bool
) -> np.ndarray:
    """A first guess, for each region of the reference, at a burst's work on the target over that here."""
    sides = []
    for run, amounts in zip((reference, target), work, strict=True):
        names = [name if with_sites else without_sites(name) for name in run.regions]
        totals = {
            "work": np.bincount(run.region, amounts, len(names)),
            "count": np.bincount(run.region, minlength=len(names)),
        }
        by_name = pd.DataFrame(totals, index=names).groupby(level=0).sum()
        sides.append((names, by_name[by_name["work"] > 0]))
    (names, ours), (_, theirs) = sides
    ratios = (theirs["work"] / theirs["count"] / (ours["work"] / ours["count"])).dropna()
    overall = weighted_median(ratios.to_numpy(), ours["work"][ratios.index].to_numpy()) if len(ratios) else 1
    return ratios.reindex(names).fillna(overall).to_numpy()


def _aligned_spans(
    runs: tuple[Bursts, Bursts],
    codes: tuple[np.ndarray, np.ndarray],
    calls: tuple[np.ndarray, np.ndarray],
    work: tuple[np.ndarray, np.ndarray],
    couples: list[tuple[slice, slice]],
) -> tuple[Spans, np.ndarray]:
    """The spans between matched calls, and which of them hold the same calls on both sides."""
    from perfcore.bursts.alignment import align

    size = max(codes[0].max(), codes[1].max()) + 1
    polls = np.zeros(size, dtype=bool)
    for run, run_codes in zip(runs, codes, strict=True):
        polls[run_codes] = [bool(_POLL.match(ending_call(name, False))) for name in run.regions]
    counts = np.minimum(*(np.bincount(sequence, minlength=size) for sequence in calls))
    # Polls repeat as long as the wait lasts, and a call that one run never makes has no match.
    usable = (counts > 0) & ~polls
    # Rare calls mark the outer loops, so it costs more to pass over them.
    rarity = np.sqrt(counts.max(where=usable, initial=1) / np.maximum(counts, 1))
    skip_costs = _SKIP_COST * np.minimum(rarity, 4)
    negligible = _negligible(work[1])

    parts, in_step, comparable = [], 0, 0
    for couple in couples:
        ends, totals, unpolled = [], [], []
        for run, rows, sequence, amounts in zip(runs, couple, calls, work, strict=True):
            whole = sequence[rows][: -1 if run.partial else None]
            ends.append(np.flatnonzero(usable[whole]) + 1)
            totals.append(running_total(amounts[rows])[np.append(0, ends[-1])])
            unpolled.append(running_total(~polls[whole]))
        sequences = calls[0][couple[0]][ends[0] - 1], calls[1][couple[1]][ends[1] - 1]
        found = align(sequences, (totals[0], totals[1]), skip_costs, negligible, _CELLS / len(couples))
        ours, theirs = (np.append(0, ends[side][found[side]]) for side in (0, 1))
        next_call = (np.diff(unpolled[0][ours]) == 1) & (np.diff(unpolled[1][theirs]) == 1)
        in_step += int(next_call.sum())
        comparable += min(unpolled[0][-1], unpolled[1][-1])
        plain = next_call & (np.diff(ours) == np.diff(theirs))
        ours, theirs = ours + couple[0].start, theirs + couple[1].start
        parts.append((ours[:-1], ours[1:], theirs[:-1], theirs[1:], plain))
    first, stop, target_first, target_stop, plain = map(np.concatenate, zip(*parts, strict=True))
    return Spans(first, stop, target_first, target_stop, in_step / max(comparable, 1)), plain


def _negligible(work: np.ndarray) -> float:
    return 0.05 * float(work.mean()) + np.finfo(float).tiny


def _checked(
    spans: Spans, plain: np.ndarray, group: np.ndarray, expected: np.ndarray, found: np.ndarray
) -> Spans:
    """Keep a span whose calls differ only if its work adds up; else try its first and last bursts."""
    single = plain & (spans.stop - spans.first == 1)
    ours, theirs = spans.first[single], spans.target_first[single]
    negligible = _negligible(found)
    learned = [
        np.bincount(group[ours], values, group.max() + 1) for values in (found[theirs], expected[ours])
    ]
    expected = expected * ((learned[0] + negligible) / (learned[1] + negligible))[group]

    def misfit(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.abs(np.log((other + negligible) / (one + negligible)))

    noise = (
        weighted_median(misfit(expected[ours], found[theirs]), found[theirs] + negligible) if len(ours) else 1
    )
    tolerance = np.clip(5 * noise, _LEAST_TOLERANCE, _MOST_TOLERANCE)

    whole = plain | (misfit(*spans.totals(expected, found)) < tolerance)
    first, stop = spans.first[~whole], spans.stop[~whole]
    target_first, target_stop = spans.target_first[~whole], spans.target_stop[~whole]
    at_first = misfit(expected[first], found[target_first])
    at_last = misfit(expected[stop - 1], found[target_stop - 1])
    room_for_both = (stop - first > 1) & (target_stop - target_first > 1)
    by_first = (at_first < tolerance) & (room_for_both | (at_first < at_last))
    by_last = (at_last < tolerance) & (room_for_both | ~by_first)
    ours = np.append(first[by_first], stop[by_last] - 1)
    theirs = np.append(target_first[by_first], target_stop[by_last] - 1)
    return Spans(
        np.append(spans.first[whole], ours),
        np.append(spans.stop[whole], ours + 1),
        np.append(spans.target_first[whole], theirs),
        np.append(spans.target_stop[whole], theirs + 1),
        spans.aligned_share,
    )
