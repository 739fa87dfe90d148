"""Pairing two traces thread by thread: bursts between the same two matched calls are partners."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from perfcore.bursts.sequence import Bursts, evenly, running_total, weighted_median
from perfcore.readers.trace_names import without_sites

_POLL = re.compile(r"mpi_(test(any|all|some)?|im?probe|request_get_status|win_test)_*$", re.IGNORECASE)
_CELLS = 1.5e7
_MOST_WORKERS = 8
_TRIAL, _TRIAL_THREADS, _TRIAL_NOISE = 2000, 4, 0.25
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
    cut = reference.partial or target.partial
    lengths = [_common_length(calls[0][ours], calls[1][theirs], cut) for ours, theirs in couples]
    if min(lengths) >= 0:
        first, target_first = (
            np.concatenate(
                [np.arange(length) + rows.start for rows, length in zip(side, lengths, strict=True)]
            )
            for side in zip(*couples, strict=True)
        )
        return Spans(first, first + 1, target_first, target_first + 1, 1.0)

    runs = reference, target
    amounts, found = _work(reference, target)
    expected = amounts * _region_ratios(reference, target, (amounts, found), with_sites)[reference.region]
    # A trial on a part of the run shows how each group's work really compares.
    trial = [
        (
            slice(ours.start, min(ours.stop, ours.start + _TRIAL)),
            slice(theirs.start, min(theirs.stop, theirs.start + _TRIAL)),
        )
        for ours, theirs in (couples[index] for index in evenly(len(couples), _TRIAL_THREADS))
    ]
    spans, plain = _aligned_spans(runs, codes, calls, (expected, found), trial, _TRIAL_NOISE, _CELLS / 8)
    expected = _corrected(spans, plain, reference, expected, found)
    noise = _noise(spans, plain, expected, found)
    spans, plain = _aligned_spans(runs, codes, calls, (expected, found), couples, noise, _CELLS)
    return _checked(spans, plain, _corrected(spans, plain, reference, expected, found), found)


def _common_length(ours: np.ndarray, theirs: np.ndarray, cut: bool) -> int:
    """How many bursts pair in order, if one sequence is the other or its beginning; else -1."""
    if not cut and np.array_equal(ours, theirs):
        return len(ours)
    # The last burst of a cut run may be cut itself.
    length = min(len(ours), len(theirs)) - 1
    same_ending = np.array_equal(ours[-2:], theirs[-2:]) and not cut
    return length if not same_ending and np.array_equal(ours[:length], theirs[:length]) else -1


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
    noise: float,
    cells: float,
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
    negligible = _negligible(work[1])
    # Two spans whose marks add up alike hold the same calls.
    marks = np.random.default_rng(0).integers(1, 2**24, size)

    def of_couple(couple: tuple[slice, slice]) -> tuple[np.ndarray, ...]:
        ends, totals, unpolled, made = [], [], [], []
        for run, rows, sequence, amounts in zip(runs, couple, calls, work, strict=True):
            whole = sequence[rows][: -1 if run.partial else None]
            ends.append(np.flatnonzero(usable[whole]) + 1)
            totals.append(running_total(amounts[rows])[np.append(0, ends[-1])])
            unpolled.append(running_total(~polls[whole]))
            made.append(running_total(marks[whole]))
        sequences = calls[0][couple[0]][ends[0] - 1], calls[1][couple[1]][ends[1] - 1]
        found = align(sequences, (totals[0], totals[1]), negligible, noise, cells / len(couples))
        ours, theirs = (np.append(0, ends[side][found[side]]) for side in (0, 1))
        next_call = (np.diff(unpolled[0][ours]) == 1) & (np.diff(unpolled[1][theirs]) == 1)
        tally = np.array([[next_call.sum(), min(unpolled[0][-1], unpolled[1][-1])]])
        plain = np.diff(made[0][ours]) == np.diff(made[1][theirs])
        ours, theirs = ours + couple[0].start, theirs + couple[1].start
        return ours[:-1], ours[1:], theirs[:-1], theirs[1:], plain, tally

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_WORKERS)) as pool:
        parts = list(pool.map(of_couple, couples))
    first, stop, target_first, target_stop, plain, tallies = map(np.concatenate, zip(*parts, strict=True))
    in_step, comparable = tallies.sum(axis=0)
    return Spans(first, stop, target_first, target_stop, in_step / max(comparable, 1)), plain


def _negligible(work: np.ndarray) -> float:
    return 0.05 * float(work.mean()) + np.finfo(float).tiny


def _singles(spans: Spans, plain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows, on either side, of the bursts that pair one to one beyond doubt."""
    single = plain & (spans.stop - spans.first == 1)
    return spans.first[single], spans.target_first[single]


def _corrected(
    spans: Spans, plain: np.ndarray, reference: Bursts, expected: np.ndarray, found: np.ndarray
) -> np.ndarray:
    """The expected work, scaled to that of the sure pairs in each region, and then in each group."""
    ours, theirs = _singles(spans, plain)
    negligible = _negligible(found)
    for key in (reference.region, reference.group):
        there, here = (
            np.bincount(key[ours], work, key.max() + 1) for work in (found[theirs], expected[ours])
        )
        expected = expected * ((there + negligible) / (here + negligible))[key]
    return expected


def _misfit(expected: np.ndarray, found: np.ndarray, negligible: float) -> np.ndarray:
    return np.abs(np.log((found + negligible) / (expected + negligible)))


def _noise(spans: Spans, plain: np.ndarray, expected: np.ndarray, found: np.ndarray) -> float:
    """By what share the work of the sure pairs strays from what is expected."""
    ours, theirs = _singles(spans, plain)
    if not len(ours):
        return _TRIAL_NOISE
    negligible = _negligible(found)
    squares = np.minimum(_misfit(expected[ours], found[theirs], negligible), 1) ** 2
    return float(np.sqrt(np.average(squares, weights=expected[ours] + negligible)))


def _checked(spans: Spans, plain: np.ndarray, expected: np.ndarray, found: np.ndarray) -> Spans:
    """Keep a span whose calls differ only if its work adds up; else try its first and last bursts."""
    tolerance = np.clip(3 * _noise(spans, plain, expected, found), _LEAST_TOLERANCE, _MOST_TOLERANCE)
    misfit = partial(_misfit, negligible=_negligible(found))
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
