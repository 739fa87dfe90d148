"""Phases: clusters of similar bursts within one run."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfcore.bursts.density import NOISE, choose_radius, dbscan
from perfcore.bursts.sequence import Bursts, heaviest
from perfcore.bursts.spans import counts_instructions
from perfcore.bursts.spmd import spmd_scores
from perfcore.runs import Kind

UNCLUSTERED = NOISE
"""The label of a burst that is like too few others, or too short to matter."""

_CLUSTERED_SHARE = 0.99
# On logarithmic axes a radius is a relative difference: bursts 5% apart are alike, those 15% apart are not.
_RADIUS_BOUNDS = (0.05, 0.15)
_MOST_POINTS = 1000


@dataclass(frozen=True)
class Labels:
    """Each burst's phase, numbered from the one that takes most time, and how it was found."""

    phase: np.ndarray
    method: str
    radius: float | None = None
    least_points: int | None = None
    shortest_seconds: float = 0.0


@dataclass(frozen=True)
class Phases:
    table: pd.DataFrame
    """By phase, from 0: bursts, seconds (of all threads), share, mean_seconds, instructions (of the mean
    burst), ipc, spmd and region (the one with most of its time)."""
    groups: pd.DataFrame
    """By group: phase, the one with most of the group's time, or -1."""
    points: pd.DataFrame
    """A sample of the bursts that were clustered: phase, seconds, instructions and ipc."""
    spmd: float | None
    """The phases' scores weighted by time. None for one thread, or without a timeline."""
    method: str
    radius: float | None
    least_points: int | None
    shortest_seconds: float


def label_bursts(bursts: Bursts, kind: Kind) -> Labels:
    if kind in ("regions", "operators"):
        names = [name.partition(" ")[0] if kind == "operators" else name for name in bursts.regions]
        by_name = pd.factorize(np.array(names, dtype=object))[0][bursts.region]
        return Labels(_by_time(by_name, bursts.seconds), f"one phase for each {kind[:-1]}")

    shortest = _shortest_that_matters(bursts.seconds)
    rows, x, y, axes = coordinates(bursts, shortest)
    phase = np.full(len(bursts), UNCLUSTERED, dtype=np.int32)
    if not len(rows):
        return Labels(phase, "no burst took any time")
    few = max(3, len(bursts.threads) // 4)
    # Among millions of bursts even the outliers are dense, and would bridge the clusters.
    least = max(few, len(rows) // 2000)
    radius = choose_radius(x, y, least, _RADIUS_BOUNDS)
    found = dbscan(x, y, radius, least)
    if least > few:
        found = _with_rare_phases(found, x, y, bursts.seconds[rows], radius, few)
    phase[rows] = _by_time(found, bursts.seconds[rows])
    _label_uncounted(phase, bursts, rows, shortest)
    return Labels(phase, f"density clustering on {axes}", radius, least, shortest)


def coordinates(bursts: Bursts, shortest: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, str]:
    """The rows to cluster, their two coordinates, and what those are."""
    long = (bursts.seconds >= shortest) & (bursts.seconds > 0)
    if counts_instructions(bursts):
        assert bursts.instructions is not None
        counted = long & (bursts.instructions > 0)
        effort, axes = bursts.seconds, "instructions and instructions per second"
        if bursts.cycles is not None and (counted & (bursts.cycles > 0)).sum() > 0.9 * counted.sum():
            effort, axes = bursts.cycles, "instructions and IPC"
        rows = np.flatnonzero(counted & (effort > 0))
        return rows, np.log(bursts.instructions[rows]), np.log(bursts.instructions[rows] / effort[rows]), axes
    rows = np.flatnonzero(long)
    # Regions lie a whole unit apart, which is beyond any radius.
    return (
        rows,
        np.log(bursts.seconds[rows]),
        bursts.region[rows].astype(float),
        "duration and enclosing calls",
    )


def describe(bursts: Bursts, labels: Labels) -> Phases:
    slot = labels.phase.astype(np.intp) + 1  # slot 0 gathers the bursts in no phase
    count = int(slot.max())
    sizes, seconds = np.bincount(slot)[1:], np.bincount(slot, bursts.seconds)[1:]
    instructions, cycles = (_means(slot, values, count) for values in (bursts.instructions, bursts.cycles))
    scores = np.full(count, np.nan)
    if count and bursts.has_timeline and len(bursts.threads) > 1:
        sequences = [labels.phase[own] for own in bursts.threads.values()]
        scores = spmd_scores([phases[phases >= 0] for phases in sequences], count)
    regions = heaviest(slot, bursts.region, bursts.seconds, count + 1)[1:]
    table = pd.DataFrame(
        {
            "bursts": sizes,
            "seconds": seconds,
            "share": seconds / (bursts.seconds.sum() or 1),
            "mean_seconds": seconds / sizes,
            "instructions": instructions,
            "ipc": instructions / np.where(cycles > 0, cycles, np.nan),
            "spmd": scores,
            "region": [bursts.regions[code] for code in regions],
        }
    ).rename_axis("phase")
    scored = np.isfinite(scores)
    by_group = heaviest(bursts.group, slot, bursts.seconds, len(bursts.groups)) - 1
    return Phases(
        table,
        pd.DataFrame({"phase": by_group}, index=pd.Index(bursts.groups, name="group")).sort_index(),
        _sample(bursts, labels),
        float(np.average(scores[scored], weights=seconds[scored])) if seconds[scored].any() else None,
        labels.method,
        labels.radius,
        labels.least_points,
        labels.shortest_seconds,
    )


def brief(region: str) -> str:
    """A region's name with only the innermost call site on each side."""
    return " -> ".join(side.split(" < ")[0] for side in region.split(" -> "))


def _shortest_that_matters(seconds: np.ndarray) -> float:
    """A power of two such that the bursts at least as long hold nearly all the time."""
    exponents = np.frexp(seconds)[1]
    lowest = int(exponents.min())
    time_below = np.cumsum(np.bincount(exponents - lowest, seconds))
    return 2.0 ** (lowest - 1 + int(np.searchsorted(time_below, (1 - _CLUSTERED_SHARE) * time_below[-1])))


def _with_rare_phases(
    found: np.ndarray, x: np.ndarray, y: np.ndarray, seconds: np.ndarray, radius: float, least: int
) -> np.ndarray:
    """Cluster the noise again: a few long bursts, such as a checkpoint's, are a phase if they take time."""
    noise = np.flatnonzero(found == NOISE)
    rare = dbscan(x[noise], y[noise], radius, least)
    weighty = (rare >= 0) & (np.bincount(rare + 1, seconds[noise])[rare + 1] >= 0.005 * seconds.sum())
    found[noise[weighty]] = found.max() + 1 + rare[weighty]
    return found


def _label_uncounted(phase: np.ndarray, bursts: Bursts, clustered: np.ndarray, shortest: float) -> None:
    """A long burst whose counters are missing joins the phase of its region that is nearest in duration."""
    missing = bursts.seconds >= shortest
    missing[clustered] = False
    if not missing.any():
        return

    def kinds(rows: np.ndarray) -> np.ndarray:
        return bursts.region[rows].astype(np.int64) * 4096 + np.frexp(bursts.seconds[rows])[1]

    codes, known = pd.factorize(kinds(clustered))
    usual = heaviest(codes, phase[clustered] + 1, bursts.seconds[clustered], len(known)) - 1
    phase[missing] = np.append(usual, UNCLUSTERED)[pd.Index(known).get_indexer(kinds(missing))]


def _by_time(clusters: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Clusters numbered again without gaps, from the one with most time."""
    totals, sizes = np.bincount(clusters + 1, seconds)[1:], np.bincount(clusters + 1)[1:]
    place = np.argsort(np.lexsort((-sizes, -totals)))
    return np.append(place, UNCLUSTERED).astype(np.int32)[clusters]


def _means(slot: np.ndarray, values: np.ndarray | None, count: int) -> np.ndarray:
    if values is None:
        return np.full(count, np.nan)
    known = np.isfinite(values)
    sizes = np.bincount(slot, known)[1:]
    return np.bincount(slot, np.where(known, values, 0))[1:] / np.where(sizes > 0, sizes, np.nan)


def _sample(bursts: Bursts, labels: Labels) -> pd.DataFrame:
    rows = np.flatnonzero(bursts.seconds >= labels.shortest_seconds)
    if len(rows) > _MOST_POINTS:
        # Half by count and half by time, so that both brief and rare phases show.
        random, elapsed = np.random.default_rng(0), np.cumsum(bursts.seconds[rows])
        by_time = np.searchsorted(elapsed, random.uniform(0, elapsed[-1], _MOST_POINTS // 2))
        rows = rows[np.union1d(by_time, random.integers(len(rows), size=_MOST_POINTS // 2))]
    instructions, cycles = (
        np.full(len(rows), np.nan) if values is None else values[rows]
        for values in (bursts.instructions, bursts.cycles)
    )
    return pd.DataFrame(
        {
            "phase": labels.phase[rows],
            "seconds": bursts.seconds[rows],
            "instructions": instructions,
            "ipc": instructions / np.where(cycles > 0, cycles, np.nan),
        }
    )
