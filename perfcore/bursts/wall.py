"""Wall time from all ranks together.

An instant at which no thread computes cuts the run; every barrier and all-to-all call holds one. Between two
cuts the busiest thread sets the pace and the others wait for it. What is left of the wall time is
communication, which is carried over as it was measured.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfcore.bursts.sequence import Bursts, starts_run

_MOST_KINDS = 256
_MOST_LANES = 64
_ROWS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Load:
    """All that wall time depends on, in a size that does not grow with the run's length."""

    lanes: pd.DataFrame
    """kind, lane, group and seconds, sorted. Stretches between cuts are of one kind when their longest
    bursts are alike. Lane 0 holds the busiest thread of each stretch, lane 1 the next, and so on."""
    groups: pd.DataFrame
    """By group: the seconds of the `mean` thread and the `critical` ones, those of lane 0."""
    wall_seconds: float


def summarise(bursts: Bursts) -> Load:
    threads = max(len(bursts.threads), 1)
    stretch = _stretches(bursts)
    kind = _kinds(bursts, stretch)
    lane, lane_width = _lanes(bursts, stretch, threads)
    slot = kind[stretch] * _MOST_LANES + lane
    del stretch, lane

    group_count = max(len(bursts.groups), 1)
    totals = _sum_by_slot_and_group(bursts, slot, group_count)
    slots, group = np.divmod(totals.index.to_numpy(), group_count)
    kinds, lanes = np.divmod(slots, _MOST_LANES)
    seconds = totals.to_numpy() / lane_width[lanes]
    critical = np.bincount(group, seconds * (lanes == 0), len(bursts.groups))
    # Bursts that overlap on one thread, as a GPU's can, may add up to more than the run took.
    shrink = min(1.0, bursts.wall_seconds / critical.sum()) if critical.any() else 1.0
    return Load(
        pd.DataFrame(
            {"kind": kinds, "lane": lanes, "group": bursts.groups[group], "seconds": seconds * shrink}
        ),
        pd.DataFrame(
            {"mean": bursts.seconds_by_group() * shrink / threads, "critical": critical * shrink},
            index=pd.Index(bursts.groups, name="group"),
        ).sort_index(),
        bursts.wall_seconds,
    )


def complete_ratios(ratios: pd.DataFrame, weights: pd.Series) -> pd.DataFrame:
    """A ratio for every group of `weights`: one that has none takes the weighted mean of the others."""
    ratios = ratios.reindex(weights.index).astype(float)
    known = ratios.notna().mul(weights, axis=0).sum()
    return ratios.fillna(ratios.mul(weights, axis=0).sum() / known.where(known > 0))


def wall_time(load: Load, ratios: pd.DataFrame) -> pd.DataFrame:
    """For each column of ratios by group: seconds, and its parts computation, waiting and communication."""
    factors = complete_ratios(ratios, load.groups["mean"]).to_numpy()
    rows = load.groups.index.get_indexer(load.lanes["group"])
    kind, lane, seconds = (load.lanes[name].to_numpy() for name in ("kind", "lane", "seconds"))
    lane_starts = np.flatnonzero(starts_run(kind) | starts_run(lane))
    kind_starts = np.flatnonzero(starts_run(kind[lane_starts]))

    def critical(scaled: np.ndarray) -> float:
        return float(np.maximum.reduceat(np.add.reduceat(scaled, lane_starts), kind_starts).sum())

    measured = critical(seconds)
    paced = np.array([critical(seconds * column[rows]) for column in factors.T])
    computation = load.groups["mean"].to_numpy() @ factors
    parts = {
        "seconds": load.wall_seconds + (paced - measured),
        "computation": computation,
        "waiting": np.maximum(paced - computation, 0),
        "communication": max(load.wall_seconds - measured, 0.0),
    }
    return pd.DataFrame(parts, index=pd.Index(ratios.columns, name="platform"))


def _stretches(bursts: Bursts) -> np.ndarray:
    """The number of cuts before each burst."""
    if not bursts.has_timeline:
        return np.zeros(len(bursts), dtype=np.int32)
    starts, ends = np.sort(bursts.start), bursts.start + bursts.seconds
    ends.sort()
    # When as many bursts have ended as have started, none is running.
    cuts = starts[1:][ends[:-1] < starts[1:]]
    return np.searchsorted(cuts, bursts.start, side="right").astype(np.int32)


def _kinds(bursts: Bursts, stretch: np.ndarray) -> np.ndarray:
    """For each stretch, the group of its longest burst; the groups that matter least share one kind."""
    longest = np.zeros(stretch.max(initial=0) + 1)
    np.maximum.at(longest, stretch, bursts.seconds)
    leading = np.flatnonzero(bursts.seconds == longest[stretch])
    group = np.zeros(len(longest), dtype=np.int32)
    group[stretch[leading]] = bursts.group[leading]
    place = np.argsort(np.argsort(-np.bincount(group, longest)))
    return np.minimum(place, _MOST_KINDS).astype(np.int32)[group]


def _lanes(bursts: Bursts, stretch: np.ndarray, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """Each burst's lane, and how many threads share each lane: on wide runs all but lane 0 are means."""
    firsts = np.flatnonzero(starts_run(stretch) | starts_run(bursts.thread))
    busy, where = np.add.reduceat(bursts.seconds, firsts), stretch[firsts]
    most = np.full(stretch.max(initial=0) + 1, np.finfo(float).tiny)
    np.maximum.at(most, where, busy)
    # One sort on "stretch, then how far behind the busiest" is several times faster than a lexsort.
    order = np.argsort(where + 0.5 * (1 - busy / most[where]))
    del busy
    first_of_stretch = np.cumsum(counts := np.bincount(where)) - counts
    place = np.empty(len(order), dtype=np.int32)
    place[order] = np.arange(len(order)) - first_of_stretch[where[order]]
    lane_of_place = np.ceil(np.arange(threads) * min(1, (_MOST_LANES - 1) / threads)).astype(np.int8)
    lanes = lane_of_place[np.minimum(place, threads - 1)]
    return np.repeat(lanes, np.diff(firsts, append=len(bursts))), np.bincount(lane_of_place)


def _sum_by_slot_and_group(bursts: Bursts, slot: np.ndarray, group_count: int) -> pd.Series:
    parts = []
    for first in range(0, max(len(bursts), 1), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        codes, keys = pd.factorize(slot[rows].astype(np.int64) * group_count + bursts.group[rows])
        parts.append(pd.Series(np.bincount(codes, bursts.seconds[rows]), keys, dtype=float))
    return pd.concat(parts).groupby(level=0).sum()
