"""Finding a trace's steps: they are marked by a weighty burst that recurs at a steady pace."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from perfcore.bursts.sequence import Bursts, evenly, weighted_median

_THREADS_ASKED = 5
_REGIONS_TRIED = 12
_LEAST_REGULARITY = 0.6
_LEAST_COVERAGE = 0.1
_NEARLY = 0.95


@dataclass(frozen=True)
class Iterations:
    boundaries: np.ndarray
    """When each whole step starts, and when the last of them ends. Empty if no steps were found."""
    count: int
    """The steps that the run began. The last may have no end here: it was cut, or ran into shut-down."""
    finished: bool
    """Whether the trace goes on to the program's end."""
    marker: str = ""
    """The region of the burst with which each step starts."""

    @property
    def seconds(self) -> np.ndarray:
        return np.diff(self.boundaries)

    @property
    def warm_up(self) -> int:
        return warm_up_steps(self.seconds)


@dataclass(frozen=True)
class _Marker:
    rows: np.ndarray
    regularity: float
    coverage: float
    share: float
    likeness: float
    """The share of its bursts that last about as long as the usual one."""

    @property
    def score(self) -> float:
        # Two occurrences are regular whatever they are, so they are weak evidence.
        evidence = 1 - 1 / len(self.rows)
        return self.regularity * self.coverage * np.sqrt(self.share) * (0.2 + self.likeness) * evidence


def find_iterations(bursts: Bursts, traced_steps: int | None = None) -> Iterations:
    """The steps on which most threads agree. `traced_steps` picks among nested loops."""
    finalizes = bursts.reaches_finalize()
    found = []
    if bursts.has_timeline:
        slices = list(bursts.threads.values())
        busiest = int(np.argmax([bursts.seconds[rows].sum() for rows in slices]))
        for index in dict.fromkeys([busiest, *evenly(len(slices), _THREADS_ASKED - 1)]):
            if steps := _steps_of_thread(bursts.take(slices[index]), finalizes, traced_steps):
                found.append(steps)
    counts = np.array([steps.count for steps in found])
    apart = np.abs(counts[:, None] - counts)
    # A cut may catch threads a step apart. If they differ by more, they share out tasks, not steps.
    support = (apart <= 1).sum(axis=1)
    if not found or support.max() < min(2, len(found)):
        return Iterations(np.zeros(0), 0, finalizes)
    return found[int(np.argmax(support + 0.1 * (apart == 0).sum(axis=1)))]


def warm_up_steps(seconds: np.ndarray) -> int:
    """How many first steps to leave out of the steady state: those unlike all the later ones, up to half."""
    if len(seconds) < 3:
        return int(len(seconds) == 2 and seconds[0] > 1.5 * seconds[1])
    half = len(seconds) // 2
    low, high = np.quantile(seconds[half:], [0.02, 0.98])
    usual = (seconds[:half] > 0.9 * low) & (seconds[:half] < 1.1 * high)
    return int(np.argmax(usual)) if usual.any() else half


def _steps_of_thread(thread: Bursts, finalizes: bool, traced_steps: int | None) -> Iterations | None:
    # A run that did not finish may end inside its last burst, so that one says nothing.
    end = float(thread.start[-1])
    rows = _choose(
        thread.take(slice(None if finalizes else -1)), thread.partial and not finalizes, traced_steps
    )
    if rows is None:
        return None
    boundaries = thread.start[rows]
    periods, rest = np.diff(boundaries), end - boundaries[-1]
    goes_on = rest > 1.5 * periods.max()
    ends_with_step = rest < 0.98 * periods.min() and rest + thread.seconds[-1] > 0.9 * periods.min()
    finished = finalizes or (not thread.partial and (goes_on or ends_with_step))
    if not finished and 0.98 * periods.min() <= rest <= (2 if thread.partial else 1.15) * periods.max():
        boundaries = np.append(boundaries, end)
    return Iterations(
        boundaries, len(rows), bool(finished), thread.regions[thread.region[rows[len(rows) // 2]]]
    )


def _choose(thread: Bursts, cut: bool, traced_steps: int | None) -> np.ndarray | None:
    """The rows of the bursts that start the steps."""
    if len(thread) < 2 or not thread.seconds.any():
        return None
    markers = [marker for rows in _candidates(thread) if (marker := _judge(thread, rows, cut))]
    markers = [replace(marker, rows=_completed(thread, marker.rows)) for marker in markers]
    if traced_steps is not None:
        markers = [fit for marker in markers if (fit := _with_count(marker, traced_steps))]
    if not markers:
        return None
    # Early steps may be quicker than the rest, and a marker that leaves them out looks a little neater.
    nearly_best = _NEARLY * max(marker.score for marker in markers)
    best = max(markers, key=lambda one: (one.score >= nearly_best, round(one.coverage, 2), one.score))
    # Of the weighty bursts that come once a step, the first starts it.
    alike = [
        marker
        for marker in markers
        if len(marker.rows) - len(best.rows) in (0, 1)
        and marker.regularity >= best.regularity
        and marker.likeness >= 0.9 * best.likeness
        and marker.share >= 0.1 * best.share
    ]
    return min(alike, key=lambda marker: (marker.rows[0], -marker.score)).rows


def _completed(thread: Bursts, rows: np.ndarray) -> np.ndarray:
    """Add the steps in which the same work lies beside another call: the first, or those that print."""
    before, after = thread.regions[thread.region[rows[0]]].partition(" -> ")[::2]
    opens = np.array([name.startswith(f"{before} -> ") for name in thread.regions])
    closes = np.array([name.endswith(f" -> {after}") for name in thread.regions])
    low, high = np.quantile(thread.seconds[rows], [0.05, 0.95])
    others = np.flatnonzero((opens != closes)[thread.region] & (thread.seconds > low / 1.5))
    others = others[(others < rows[-1]) & (thread.seconds[others] < 5 * high)]
    period, length = np.median(np.diff(thread.start[rows])), np.median(np.diff(rows))

    def one_step_from(marked: np.ndarray) -> np.ndarray:
        by_calls = np.abs(np.abs(others - marked) - length) <= 0.02 * length
        by_time = np.abs(np.abs(thread.start[others] - thread.start[marked]) - period) <= 0.3 * period
        # A first step may be slow, but then it must be the same calls all through.
        return (by_time & (thread.seconds[others] < 1.5 * high)) | (by_calls & closes[thread.region[others]])

    place = np.searchsorted(rows, others)
    previous, following = rows[np.maximum(place - 1, 0)], rows[place]
    room = np.minimum(*(np.abs(thread.start[others] - thread.start[side]) for side in (previous, following)))
    due = (room > 0.6 * period) & (one_step_from(previous) | one_step_from(following))
    # Only one to a gap: the nearest in duration.
    nearest = np.argsort(np.abs(thread.seconds[others[due]] - (low + high) / 2), kind="stable")
    chosen = nearest[np.unique(place[due][nearest], return_index=True)[1]]
    return np.union1d(rows, others[due][chosen])


def _candidates(thread: Bursts) -> Iterator[np.ndarray]:
    """The bursts of each heavy region: all of them, and, as one region may hold several, the long ones."""
    totals = thread.seconds_by_region()
    recurring = np.bincount(thread.region, minlength=len(totals)) > 1
    for region in np.argsort(-totals * recurring)[:_REGIONS_TRIED]:
        if recurring[region] and totals[region] > 0.002 * totals.sum():
            rows = np.flatnonzero(thread.region == region)
            seconds = thread.seconds[rows]
            sample = seconds if len(rows) < 20_000 else np.random.default_rng(0).choice(seconds, 20_000)
            typical = weighted_median(sample, sample) if sample.any() else 0
            sizes = set()
            for least in (0, typical / 30, typical / 8, typical / 3, typical / 1.5):
                if len(long := rows[seconds >= least]) not in sizes:
                    sizes.add(len(long))
                    yield long


def _judge(thread: Bursts, rows: np.ndarray, cut: bool) -> _Marker | None:
    """These bursts as a marker, or every second, third or fourth of them, if they are regular enough."""
    for stride in (1, 2, 3, 4):
        chosen = rows[::stride]
        if len(chosen) < (2 if stride == 1 else 4):
            break
        periods = np.diff(thread.start[chosen])
        regular = _near_usual(periods, 0.3) | _near_usual(np.diff(chosen), 0.02) & (np.diff(chosen) > 2)
        if not regular.any() or not periods.all():
            continue
        # The same code may also run during start-up, out of step with the loop.
        first = int(np.argmax(regular | (np.diff(chosen) == np.median(np.diff(chosen)))))
        chosen, periods, regular = chosen[first:], periods[first:], regular[first:]
        regularity = min(regular.mean(), periods[regular].sum() / periods.sum() + 0.2)
        coverage = min(1.0, (periods.sum() + np.median(periods)) / thread.wall_seconds)
        left = thread.start[-1] - thread.start[chosen[-1]]
        ended_early = cut and left > 3 * periods.max() + 0.1 * periods.sum()
        if regularity >= _LEAST_REGULARITY and coverage >= _LEAST_COVERAGE and not ended_early:
            share = thread.seconds[rows].sum() / thread.seconds.sum()
            likeness = _near_usual(thread.seconds[chosen], 0.2).mean()
            return _Marker(chosen, float(regularity), float(coverage), float(share), float(likeness))
    return None


def _near_usual(values: np.ndarray, tolerance: float) -> np.ndarray:
    usual = np.median(values)
    return np.abs(values - usual) <= tolerance * usual


def _with_count(marker: _Marker, steps: int) -> _Marker | None:
    """The marker thinned to once a step, if it comes a whole number of times in each."""
    rows = marker.rows[:: max(1, round(len(marker.rows) / steps))]
    if len(rows) < 2 or abs(len(rows) - steps) > 1:
        return None
    return replace(marker, rows=rows)
