"""One app's runs at several rank or thread counts, and what they say of other counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from perfcore.errors import NotEnoughDataError, PerfcoreError
from perfcore.limits import MAX_THREADS
from perfcore.models.scaling import by_analogy, fit
from perfcore.study.core import Core, typical_run
from perfcore.text import listed

OUTSIDE_BURSTS, OTHER_PHASES = "communication and waiting", "other computation"
_MOST_PHASES, _LEAST_PHASE_SHARE = 8, 0.02
_BOUNDS = ["seconds", "low", "high"]


@dataclass(frozen=True)
class Scaling:
    measured: pd.Series
    """The median wall time, by count."""
    table: pd.DataFrame
    """By count asked for: seconds, low, high (a 90% interval), speedup and efficiency (both against
    the smallest count measured), and basis."""
    laws: pd.DataFrame
    """By phase, or one row for the whole run: law, detail, weight, and share at the largest count run."""
    phases: pd.DataFrame
    """Beside `table`, one column for each row of `laws`: seconds by that law."""
    notes: tuple[str, ...]


def scale(study: Core, app: str, platform: str, counts: Sequence[int], input: str | None) -> Scaling:
    for count in counts:
        if not 1 <= count <= MAX_THREADS:
            raise PerfcoreError(f"A count of ranks or threads is from 1 to {MAX_THREADS:,}, not {count}.")
    repeats, notes = _series(study, app, platform, input)
    measured = pd.Series(
        {count: np.median([run["wall_seconds"] for run in runs]) for count, runs in repeats.items()}
    )
    known, wanted = measured.index.to_numpy(), np.unique(counts)

    parts = _phases(study, repeats, measured)
    fits = {name: fit(known, seconds.to_numpy(), wanted) for name, seconds in parts.items()}
    # Phases meet the same limits of the machine, so their errors add rather than cancel.
    table = pd.DataFrame({name: sum(getattr(one, name) for one in fits.values()) for name in _BOUNDS}, wanted)
    table["basis"] = "laws fitted by phase" if len(fits) > 1 else "laws fitted to the runs"
    others = _other_apps(study, app, platform)
    for count in others.columns.intersection(wanted).difference(known):
        if analogy := by_analogy(measured, others, count):
            table.loc[count] = [*analogy, "other apps that scaled alike here"]
    for count in measured.index.intersection(wanted):
        times = [run["wall_seconds"] for run in repeats[count]]
        table.loc[count] = [measured[count], min(times), max(times), "measured"]
    table["speedup"] = measured.iloc[0] / table["seconds"]
    table["efficiency"] = table["speedup"] * known[0] / wanted

    if len(known) < 4:
        notes.append(f"Runs at only {len(known)} counts say little of which law holds: measure four or more.")
    if wanted.max() > 4 * known[-1]:
        notes.append(
            f"Far beyond {known[-1]:,}, limits that these runs never met are likely to set the time."
        )
    laws = pd.DataFrame(
        [(one.law, one.detail, one.weights[one.law]) for one in fits.values()],
        list(fits),
        ["law", "detail", "weight"],
    ).assign(share=parts.iloc[-1] / measured.iloc[-1])
    phases = pd.DataFrame({name: one.seconds for name, one in fits.items()}, wanted)
    return Scaling(measured, table.rename_axis("count"), laws.rename_axis("phase"), phases, tuple(notes))


def _series(
    study: Core, app: str, platform: str, input: str | None
) -> tuple[dict[int, list[dict[str, Any]]], list[str]]:
    """The whole runs by ascending count."""
    runs = [
        run for run in study.find_runs(app, platform, input) if not run["partial"] and run["wall_seconds"] > 0
    ]
    inputs, counts = sorted({run["input"] for run in runs}), sorted({run["threads"] for run in runs})
    notes = []
    if len(inputs) > 1:
        if not len({(run["input"], run["threads"]) for run in runs}) == len(inputs) == len(counts):
            raise PerfcoreError(
                f"{app!r} has several inputs on {platform!r}: "
                f"choose with --input among {listed(map(repr, inputs))}."
            )
        notes.append("Each count ran its own input, so the input is taken to go on changing with the count.")
    if len(counts) < 2:
        raise NotEnoughDataError(
            f"Scaling needs whole runs of {app!r} on {platform!r} at two or more rank or thread counts, "
            f"under one app name; the study has {listed(counts)}."
        )
    return {count: [run for run in runs if run["threads"] == count] for count in counts}, notes


def _phases(study: Core, repeats: dict[int, list[dict[str, Any]]], measured: pd.Series) -> pd.DataFrame:
    """Wall time by count and phase. Clusters differ from one count to the next, so here a phase is the
    code between the same two calls, at its time on the mean thread."""
    typical = [typical_run(runs) for runs in repeats.values()]
    whole = measured.to_frame("whole run")
    if any(run["kind"] != "trace" for run in typical):
        return whole
    by_region = []
    for run in typical:
        groups = study.groups(run["id"])
        seconds = (groups["seconds"] * groups["count"]).groupby(groups["region"]).sum()
        by_region.append(seconds / run["threads"] / run["wall_seconds"])
    shares = pd.DataFrame(by_region, measured.index)
    common = shares.dropna(axis=1).iloc[-1].nlargest(_MOST_PHASES)
    parts = shares[common.index[common >= _LEAST_PHASE_SHARE]].copy()
    parts[OTHER_PHASES] = shares.sum(axis=1) - parts.sum(axis=1)
    parts[OUTSIDE_BURSTS] = 1 - shares.sum(axis=1)
    # A part that is next to nothing at some count, as communication is on one rank, has no law of its
    # own in log time: it joins the smallest of the others.
    for name in (OTHER_PHASES, OUTSIDE_BURSTS):
        if parts[name].min() < _LEAST_PHASE_SHARE / 4 and len(parts.columns) > 1:
            small = parts.pop(name)
            host = parts.iloc[-1].idxmin()
            parts[host] += small
            if small.max() >= _LEAST_PHASE_SHARE / 4:
                parts = parts.rename(columns={host: f"{host}, with {name}"})
    return parts.mul(measured, axis=0) if len(parts.columns) > 1 and (parts > 0).all(axis=None) else whole


def _other_apps(study: Core, app: str, platform: str) -> pd.DataFrame:
    """Median wall times, one row an app and input, and one column a count."""
    runs = study.runs()
    runs = runs[
        (runs["platform"] == platform) & (runs["app"] != app) & ~runs["partial"] & (runs["wall_seconds"] > 0)
    ]
    return runs.pivot_table("wall_seconds", ["app", "input"], "threads", "median")
