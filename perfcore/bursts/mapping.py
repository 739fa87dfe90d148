"""Mapping: which bursts of one run are the same computation as which bursts of another."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfcore.bursts.sequence import Bursts, heaviest, weighted_median
from perfcore.bursts.spans import Spans, call_codes, counts_instructions, pair_threads
from perfcore.errors import MappingError

LEAST_SHARE = 0.5
"""Runs are one computation only if this much of either's time is matched."""
MOST_INSTRUCTION_RATIO = 3.0
"""Compilers and instruction sets change the counts, but seldom by more than this."""
_MOST_SPREAD = 4.0
_LARGE = (0.8, 0.95, 1)

Couples = tuple[Bursts, Bursts, list[tuple[int, int]]]
"""Some threads of the reference and of the target, and which goes with which."""


@dataclass(frozen=True)
class Mapping:
    pairs: int
    matched_share: float
    """The share of the reference's compute time that found a partner."""
    ratio: float
    """The partners' summed time over that time."""
    method: str
    target_share: float
    """The share of the target's compute time that found a partner."""
    groups: pd.DataFrame
    """By the reference's group: reference_seconds and target_seconds of its matched bursts."""
    partners: pd.DataFrame
    """By the target's group: `group`, the reference's group with which most of its time is paired."""


@dataclass(frozen=True)
class Match:
    """Paired bursts, added up by group."""

    pairs: int
    groups: pd.DataFrame
    """group, reference_seconds and target_seconds; a group may have several rows."""
    partners: pd.DataFrame
    """group, target_group and seconds."""
    method: str


def conclude(match: Match, reference_seconds: float, target_seconds: float) -> Mapping:
    """The figures of a match between runs of these compute times. Too poor a match is refused."""
    groups = match.groups.groupby("group").sum()
    groups = groups[(groups > 0).all(axis=1)]
    ours, theirs = float(groups["reference_seconds"].sum()), float(groups["target_seconds"].sum())
    shares = (min(ours / reference_seconds, 1.0), min(theirs / target_seconds, 1.0)) if ours else (0.0, 0.0)
    if max(shares) < LEAST_SHARE:
        raise MappingError(
            f"only {shares[0]:.0%} of one's time and {shares[1]:.0%} of the other's can be paired"
        )
    partners = match.partners.sort_values("seconds").groupby("target_group")[["group"]].last()
    return Mapping(match.pairs, shares[0], theirs / ours, match.method, shares[1], groups, partners)


def match_traces(batches: Iterable[Couples]) -> Match:
    """Pair two traces thread by thread. They come some threads at a time, so neither need fit in memory."""
    pairs, totals, evidence, sites = 0, [], [], True
    for reference, target, threads in batches:
        spans, with_sites = best_spans(reference, target, threads)
        sites &= with_sites
        pairs += int(np.minimum(spans.stop - spans.first, spans.target_stop - spans.target_first).sum())
        totals.append(_totals(spans, reference, target))
        evidence.append(weigh(spans, reference, target))
    instruction_ratio = check_evidence(evidence)
    method = f"aligned the sequences of calls{' and call sites' if sites else ''}, thread by thread"
    if abs(np.log(instruction_ratio)) > 0.1:
        method += f"; the target runs {instruction_ratio:.2f} times the instructions"
    groups, partners = map(pd.concat, zip(*totals, strict=True))
    return Match(pairs, groups, partners, method)


def best_spans(reference: Bursts, target: Bursts, threads: list[tuple[int, int]]) -> tuple[Spans, bool]:
    """Spans by calls and sites, or by calls alone when the sites differ, as another compiler's lines do."""

    def share(spans: Spans) -> float:
        ours, theirs = spans.totals(reference.seconds, target.seconds)
        return max(ours.sum() / (reference.seconds.sum() or 1), theirs.sum() / (target.seconds.sum() or 1))

    with_sites = None
    have_sites = all(any(" @ " in name for name in run.regions) for run in (reference, target))
    if have_sites and max(_shared_time(reference, target, with_sites=True)) >= LEAST_SHARE:
        with_sites = pair_threads(reference, target, threads, with_sites=True)
        if share(with_sites) >= 0.9:
            return with_sites, True
    shared = _shared_time(reference, target, with_sites=False)
    both_whole = all(run.reaches_finalize() and not run.partial for run in (reference, target))
    if (min(shared) if both_whole else max(shared)) < LEAST_SHARE:
        raise MappingError("most of their computation leads up to different calls")
    by_calls = pair_threads(reference, target, threads, with_sites=False)
    if with_sites is not None and share(with_sites) > share(by_calls) - 0.02:
        return with_sites, True
    return by_calls, False


def weigh(spans: Spans, reference: Bursts, target: Bursts) -> pd.DataFrame:
    """For each kind of burst with pairs, what shows whether they are the same work, on both sides."""
    ours, theirs = spans.totals(reference.seconds, target.seconds)
    if counts_instructions(reference) and counts_instructions(target):
        assert reference.instructions is not None and target.instructions is not None
        here, there = spans.totals(np.nan_to_num(reference.instructions), np.nan_to_num(target.instructions))
        known = (here > 0) & (there > 0)
        totals = {
            "seconds": ours,
            "target_seconds": theirs,
            "instructions": here,
            "target_instructions": there,
        }
        group = reference.group[spans.first]
        columns = {name: np.bincount(group, values * known) for name, values in totals.items()}
    else:
        # Geometric means, because on a busy machine a few interrupted bursts hold much of the time.
        region = reference.region[spans.first]
        count = np.bincount(region)
        columns = {
            name: count * np.exp(np.bincount(region, np.log(values + 1e-9)) / np.maximum(count, 1))
            for name, values in (("seconds", ours), ("target_seconds", theirs))
        }
    table = pd.DataFrame(columns, dtype=float)
    return table[(table > 0).all(axis=1)].assign(aligned=spans.aligned_share)


def check_evidence(evidence: list[pd.DataFrame], same_size: bool = True, in_order: bool = True) -> float:
    """Refuse pairs that are alike only by chance. Returns the usual ratio of instructions, or 1."""
    table = pd.concat(evidence)
    if table.empty:
        raise MappingError("none of their bursts can be paired")
    if in_order and np.average(table["aligned"], weights=table["seconds"]) < LEAST_SHARE:
        raise MappingError("they make their calls in different orders")
    counted = table[table["instructions"] > 0] if "instructions" in table else table[:0]
    work, table = ("instructions", counted) if len(counted) else ("seconds", table)
    logs = np.log(table[f"target_{work}"] / table[work]).to_numpy()
    usual = weighted_median(logs, table["seconds"].to_numpy())
    if work == "instructions" and same_size and abs(usual) > np.log(MOST_INSTRUCTION_RATIO):
        raise MappingError(f"one runs {np.exp(abs(usual)):.1f} times the instructions between the same calls")
    # On both sides: a chance pairing gives the long bursts of each run to short ones of the other.
    near = np.abs(logs - usual) < np.log(_MOST_SPREAD if work == "instructions" else _MOST_SPREAD**2)
    if min(np.average(near, weights=table[side]) for side in ("seconds", "target_seconds")) < LEAST_SHARE:
        raise MappingError("the work between the same calls is not alike")
    return float(np.exp(usual)) if work == "instructions" else 1.0


def check_messages(reference: np.ndarray, target: np.ndarray) -> None:
    """Message sizes do not depend on the machine, so they tell one problem size from another."""
    count = min(len(reference), len(target))
    if count < 10:
        return
    # The larger ones, in the runs' beginnings and in their wholes, since either may have been cut.
    ours, theirs = (
        np.quantile(side[:count], _LARGE).tolist() + np.quantile(side, _LARGE).tolist()
        for side in (reference, target)
    )
    if (factor := np.exp(np.abs(np.log1p(ours) - np.log1p(theirs)).min())) > 1.25:
        raise MappingError(
            f"one's messages are {factor:.1f} times the size of the other's, as with another input"
        )


def group_totals(
    reference: Bursts, group: np.ndarray, seconds: np.ndarray, target_seconds: np.ndarray
) -> pd.DataFrame:
    """The `groups` of a Match, from one entry a burst."""
    sums = {"reference_seconds": seconds, "target_seconds": target_seconds}
    totals = {name: np.bincount(group, values, len(reference.groups)) for name, values in sums.items()}
    return pd.DataFrame({"group": reference.groups, **totals})


def partner_totals(
    runs: tuple[Bursts, Bursts], group: np.ndarray, target_group: np.ndarray, seconds: np.ndarray
) -> pd.DataFrame:
    """The `partners` of a Match, from one entry a burst."""
    count = len(runs[1].groups)
    totals = np.bincount(target_group, seconds, count)
    partner = runs[0].groups[heaviest(target_group, group, seconds, count)]
    return pd.DataFrame({"group": partner, "target_group": runs[1].groups, "seconds": totals})[totals > 0]


def _totals(spans: Spans, reference: Bursts, target: Bursts) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Where a span holds several bursts, each gets its share of the partners' time."""
    rows, pair = spans.rows()
    ours, theirs = spans.totals(reference.seconds, target.seconds)
    ratios = np.divide(theirs, ours, out=np.zeros(len(ours)), where=ours > 0)
    partner = np.minimum(rows + (spans.target_first - spans.first)[pair], spans.target_stop[pair] - 1)
    group, seconds = reference.group[rows], reference.seconds[rows]
    return (
        group_totals(reference, group, seconds, seconds * ratios[pair]),
        partner_totals((reference, target), group, target.group[partner], seconds),
    )


def _shared_time(reference: Bursts, target: Bursts, with_sites: bool) -> tuple[float, float]:
    """The share of each run's time that leads up to calls which the other makes too."""
    codes = call_codes(reference, target, with_sites)
    seconds = reference.seconds_by_region(), target.seconds_by_region()
    ours, theirs = (
        seconds[side][np.isin(codes[side], codes[1 - side][seconds[1 - side] > 0])].sum()
        / (seconds[side].sum() or 1)
        for side in (0, 1)
    )
    return ours, theirs
