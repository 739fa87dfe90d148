"""The whole run from its first steps: start-up once, and the steady state for every step that is left."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from perfcore.bursts import wall
from perfcore.bursts.iterations import Iterations, warm_up_steps
from perfcore.bursts.sequence import Bursts
from perfcore.errors import NotEnoughDataError, PerfcoreError
from perfcore.wording import counted, duration

_MOST_MIXES = 64
_MOST_WINDOWS = 40
# The 95th percentile of Student's t, by degrees of freedom from 1.
_STUDENT = (6.314, 2.920, 2.353, 2.132, 2.015, 1.943, 1.895)
_WIDEST_USEFUL = 0.1


@dataclass(frozen=True)
class Stages:
    """A run cut into start-up, whole steps and the rest, in a size that hardly grows with its length."""

    start_up: wall.Load
    loop: wall.Load
    mixes: pd.DataFrame
    """batch, group and seconds: what runs of successive steps compute."""


@dataclass(frozen=True)
class Extrapolation:
    table: pd.DataFrame
    """By platform: seconds; low and high, a 90% interval for the extrapolation alone; computation, waiting
    and communication; start_up (with warm-up steps) and step_seconds (one steady step)."""
    convergence: pd.DataFrame
    """steps, traced_seconds, platform, seconds, low and high: the estimate from the first steps alone."""
    traced_steps: int
    too_short: bool
    note: str
    """What the estimate rests on, and what to do if the run was too short."""


@dataclass(frozen=True)
class Basis:
    """The steps to extrapolate from, and a sentence on them."""

    iterations: Iterations
    words: str


def check_request(
    steps: int | None, full_seconds: float | None, traced_steps: int | None, seconds: float
) -> None:
    if (steps is None) == (full_seconds is None):
        raise PerfcoreError("Give either the full run's number of steps or its time on the reference.")
    for count, most in ((steps, 10**15), (traced_steps, 10**7)):
        if count is not None and not (1 <= count <= most and count == int(count)):
            raise PerfcoreError(f"A number of steps must be a whole number from 1 to {most:,}, not {count}.")
    if full_seconds is not None and not 0.99 * seconds <= full_seconds < np.inf:
        raise PerfcoreError(
            f"The full run cannot take {full_seconds:g} s: the part that was measured took {seconds:.4g} s."
        )


def plan(found: Iterations, seconds: float, cut: bool, steps: int | None, traced_steps: int | None) -> Basis:
    """What to extrapolate from. An error's message is the end of a sentence about the run."""
    if not found.count:
        if traced_steps is not None:
            words = f"The run is taken as {counted(traced_steps, 'equal step')}, with no start-up apart."
            found = Iterations(np.linspace(0, seconds, traced_steps + 1), traced_steps, finished=True)
        elif steps is None:
            words = "No steps were found, so the rest of the run is taken to be like this part's second half."
            return Basis(Iterations(np.linspace(seconds / 2, seconds, 9), 8, finished=True), words)
        else:
            raise NotEnoughDataError(
                "shows no repeating steps, so it is too short or not iterative: trace three steps or more, "
                "or give --traced-steps or the full time on the reference"
            )
    else:
        # Programs often run a step's code once more to set up.
        if steps is not None and (found.finished or not cut) and steps <= found.count <= 1.02 * steps + 1:
            found = replace(found, count=steps, finished=True)
        traced = found.count if found.finished else len(found.seconds)
        words = (
            f"From {counted(traced, 'step')}"
            + (f" after {duration(found.boundaries[0])} of start-up" if found.boundaries[0] > 0 else "")
            + (f"; the first {found.warm_up} were warming up" if found.warm_up > 1 else "")
            + ("; the first was warming up" if found.warm_up == 1 else "")
            + ("." if found.finished else ". No shut-down was seen, so none is counted.")
        )
    if steps is not None and steps < (found.count if found.finished else len(found.seconds)):
        raise PerfcoreError(
            f"already holds {found.count} steps, more than the {steps} given: "
            "if several of those make one of yours, say how many it holds with --traced-steps"
        )
    return Basis(found, words)


def cut_into_stages(bursts: Bursts, boundaries: np.ndarray) -> Stages:
    steps = len(boundaries) - 1
    if bursts.has_timeline:
        start_up, loop = bursts.during((0, boundaries[0])), bursts.during((boundaries[0], boundaries[-1]))
        step = np.searchsorted(boundaries, loop.start, side="right") - 1
    else:
        # A profile has no order: every part of it is taken to be like the whole.
        before = boundaries[0] / bursts.wall_seconds
        start_up, loop = (
            replace(bursts, seconds=bursts.seconds * share, wall_seconds=bursts.wall_seconds * share)
            for share in (before, 1 - before)
        )
        step = np.zeros(len(bursts), dtype=int)
    groups = len(bursts.groups)
    mixes = np.bincount(_batches(steps)[np.clip(step, 0, steps - 1)] * groups + loop.group, loop.seconds)
    del step
    batch, group = np.divmod(present := np.flatnonzero(mixes), groups)
    table = pd.DataFrame({"batch": batch, "group": bursts.groups[group], "seconds": mixes[present]})
    return Stages(wall.summarise(start_up), wall.summarise(loop), table)


def extrapolate(
    whole: wall.Load,
    stages: Stages,
    basis: Basis,
    ratios: pd.DataFrame,
    steps: int | None,
    full_seconds: float | None,
) -> Extrapolation:
    """Give the full run's `steps`, or its `full_seconds` on the reference."""
    ratios = wall.complete_ratios(ratios, whole.groups["mean"])
    start_up, loop = wall.wall_time(stages.start_up, ratios), wall.wall_time(stages.loop, ratios)
    iterations = basis.iterations
    reference = iterations.seconds
    traced = len(reference)
    # A finished run's last step has no end of its own: it comes with the shut-down.
    ending = (wall.wall_time(whole, ratios) - start_up - loop) * iterations.finished
    ending_steps = iterations.count - traced if iterations.finished else 0
    reference_ending = (
        whole.wall_seconds - stages.start_up.wall_seconds - reference.sum()
    ) * iterations.finished
    durations = reference[:, None] * _step_ratios(stages, ratios)[_batches(traced)]
    durations *= loop["seconds"].to_numpy() / durations.sum(axis=0)

    once = start_up + ending
    first_seconds, once_seconds = start_up["seconds"].to_numpy(), once["seconds"].to_numpy()

    def estimate(seen: int) -> dict[str, np.ndarray]:
        warm = warm_up_steps(reference[:seen])
        steady, pace = durations[warm:seen], reference[warm:seen]
        step = steady.mean(axis=0)
        if steps is not None:
            left = float(steps - seen - ending_steps)
            # A few like steps cannot rule out rarer ones, such as those that write output.
            doubt = np.hypot(_half_width(steady), step * 0.1 / len(steady))
            unseen_ending = step * (not iterations.finished)
        else:
            assert full_seconds is not None
            elapsed = stages.start_up.wall_seconds + reference[:seen].sum() + reference_ending
            left = max(full_seconds - elapsed, 0) / pace.mean()
            relative = _half_width(steady / pace[:, None]) * pace.mean()
            doubt = np.hypot(relative, abs(step - pace.mean()) * 0.1 / len(steady))
            unseen_ending = 0 * step
        so_far = once_seconds + durations[:seen].sum(axis=0)
        seconds = so_far + left * step
        return {
            "seconds": seconds,
            "low": np.maximum(seconds - abs(left) * doubt, np.minimum(so_far, seconds)),
            "high": seconds + abs(left) * doubt + unseen_ending,
            "start_up": first_seconds + durations[:warm].sum(axis=0),
            "step_seconds": step,
        }

    windows = np.unique(np.geomspace(1, traced, _MOST_WINDOWS).round().astype(int))
    estimates = [estimate(seen) for seen in windows]
    table = pd.DataFrame(estimates[-1], index=once.index)
    loops = (table["seconds"] - once["seconds"]) / loop["seconds"]
    parts = (once + loop.mul(loops, axis=0)).drop(columns="seconds").clip(lower=0)
    seen = windows.repeat(len(table))
    convergence = pd.DataFrame(
        {
            "steps": seen,
            "traced_seconds": iterations.boundaries[seen],
            "platform": table.index.tolist() * len(windows),
        }
        | {name: np.concatenate([one[name] for one in estimates]) for name in ("seconds", "low", "high")}
    )
    problem = _why_too_short(table, reference)
    note = f"{basis.words} {problem} Trace more steps." if problem else basis.words
    return Extrapolation(table.join(parts), convergence, traced + ending_steps, bool(problem), note)


def _batches(steps: int) -> np.ndarray:
    """The batch of each step. Early steps get one each, because they differ most."""
    early = np.minimum(np.arange(steps), _MOST_MIXES // 2)
    return early + (np.arange(steps) - early) * (_MOST_MIXES // 2) // max(steps, _MOST_MIXES // 2)


def _step_ratios(stages: Stages, ratios: pd.DataFrame) -> np.ndarray:
    """The ratio of each batch of steps on each platform: steps that do other work scale otherwise."""
    batch, seconds = stages.mixes["batch"].to_numpy(), stages.mixes["seconds"].to_numpy()
    scaled = ratios.loc[stages.mixes["group"]].to_numpy() * seconds[:, None]
    totals = np.bincount(batch, seconds, _MOST_MIXES + 1)
    by_batch = np.ones((len(totals), ratios.shape[1])) * (
        scaled.sum(axis=0) / seconds.sum() if len(batch) else 1
    )
    for number in np.flatnonzero(totals):
        by_batch[number] = scaled[batch == number].sum(axis=0) / totals[number]
    return by_batch


def _half_width(steady: np.ndarray) -> np.ndarray:
    """Of a 90% interval for each column's mean. Successive steps are alike, so they count in batches."""
    count = min(len(steady), len(_STUDENT) + 1)
    if count == 1:
        return np.zeros(steady.shape[1])
    means = np.array([batch.mean(axis=0) for batch in np.array_split(steady, count)])
    return _STUDENT[count - 2] * means.std(axis=0, ddof=1) / np.sqrt(count)


def _why_too_short(table: pd.DataFrame, step_seconds: np.ndarray) -> str:
    steady = step_seconds[warm_up_steps(step_seconds) :]
    if not (table["high"] > table["low"]).any():
        return ""
    if len(steady) < 2:
        return "The run was too short: it holds one steady step, and it takes three to see how steps vary."
    thirds = [part.mean() for part in np.array_split(steady, min(3, len(steady)))]
    drift = thirds[-1] / thirds[0] - 1
    if len(steady) > 2 and abs(drift) > _WIDEST_USEFUL and (np.diff(thirds) / thirds[0] / drift > 0.2).all():
        return (
            "The run was too short to settle: its steps were still getting "
            f"{'slower' if drift > 0 else 'faster'}, "
            f"by {abs(drift):.0%} over the trace, and the estimate takes that to stop."
        )
    if (spread := (1 - table["low"] / table["seconds"]).max()) > _WIDEST_USEFUL:
        return f"The run was too short: its steps vary enough to move the estimate by {spread:.0%}."
    return ""
