"""Finding a trace's steps: they are marked by a weighty burst that recurs at a steady pace."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from perfcore.bursts.sequence import Bursts, evenly, weighted_median

_THREADS_ASKED = 5
_REGIONS_TRIED = 12
_LEAST_REGULARITY = 0.6
_LEAST_COVERAGE = 0.1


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

    @property
    def score(self) -> float:
        # Two occurrences are regular whatever they are, so they are weak evidence.
        return self.regularity**2 * self.coverage * np.sqrt(self.share) * (1 - 1 / len(self.rows))


def find_iterations(bursts: Bursts, traced_steps: int | None = None) -> Iterations:
    """The steps on which most threads agree. `traced_steps` picks among nested loops."""
    finalizes = bursts.reaches_finalize()
    found = []
    if bursts.has_timeline:
        slices = list(bursts.threads.values())
        busiest = max(slices, key=lambda rows: bursts.seconds[rows].sum())
        for rows in [busiest, *(slices[index] for index in evenly(len(slices), _THREADS_ASKED - 1))]:
            if steps := _steps_of_thread(bursts.take(rows), finalizes, traced_steps):
                found.append(steps)
    if not found:
        return Iterations(np.zeros(0), 0, finalizes)
    return max(found, key=lambda steps: sum(other.count == steps.count for other in found))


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
    marker = _choose(thread.take(slice(None if finalizes else -1)), traced_steps)
    if marker is None:
        return None
    boundaries = thread.start[marker.rows]
    usual, rest = np.median(np.diff(boundaries)), end - boundaries[-1]
    finished = finalizes or (not thread.partial and rest > 1.5 * np.diff(boundaries).max())
    if not finished and 0.9 * usual <= rest <= 1.15 * np.diff(boundaries).max():
        boundaries = np.append(boundaries, max(end, boundaries[-1] + usual))
    return Iterations(
        boundaries, len(marker.rows), bool(finished), thread.regions[thread.region[marker.rows[0]]]
    )


def _choose(thread: Bursts, traced_steps: int | None) -> _Marker | None:
    if len(thread) < 2 or not thread.seconds.any():
        return None
    markers = [marker for rows in _candidates(thread) if (marker := _judge(thread, rows))]
    if traced_steps is not None:
        markers = [fit for marker in markers if (fit := _with_count(thread, marker, traced_steps))]
    if not markers:
        return None
    best = max(markers, key=lambda marker: marker.score)
    # Of the weighty bursts that come once a step, the first starts it.
    alike = [
        marker
        for marker in markers
        if len(marker.rows) - len(best.rows) in (0, 1)
        and marker.regularity >= best.regularity
        and marker.share >= 0.1 * best.share
    ]
    best = min(alike, key=lambda marker: marker.rows[0])
    if traced_steps is None and best.regularity < 1:
        # On some steps, such as those that print, the same work ends in another call.
        long = np.flatnonzero(thread.seconds >= np.quantile(thread.seconds[best.rows], 0.05) / 1.5)
        wider = _judge(thread, long[(long >= best.rows[0]) & (long <= best.rows[-1])])
        if wider and wider.regularity > best.regularity and 1 < len(wider.rows) / len(best.rows) < 1.4:
            return wider
    return best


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


def _judge(thread: Bursts, rows: np.ndarray) -> _Marker | None:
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
        ended_early = thread.partial and left > 3 * periods.max() + 0.1 * periods.sum()
        if regularity >= _LEAST_REGULARITY and coverage >= _LEAST_COVERAGE and not ended_early:
            share = thread.seconds[rows].sum() / thread.seconds.sum()
            return _Marker(chosen, float(regularity), float(coverage), float(share))
    return None


def _near_usual(values: np.ndarray, tolerance: float) -> np.ndarray:
    usual = np.median(values)
    return np.abs(values - usual) <= tolerance * usual


def _with_count(thread: Bursts, marker: _Marker, steps: int) -> _Marker | None:
    """The marker thinned to once a step, if it comes a whole number of times in each."""
    rows = marker.rows[:: max(1, round(len(marker.rows) / steps))]
    if len(rows) < 2 or abs(len(rows) - steps) > 1:
        return None
    return _Marker(rows, marker.regularity, marker.coverage, marker.share)
