"""One job's time, cost and energy on each platform, from its prediction and whatever was measured."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from perfcore.choice.goals import Job
from perfcore.choice.options import Outlook, outlook
from perfcore.errors import NotEnoughDataError
from perfcore.models.ranking import DRAWS, NORMAL_QUANTILE
from perfcore.progress import Progress
from perfcore.study.modelling import Modelling
from perfcore.study.predicting import Forecast
from perfcore.study.scaling import scale
from perfcore.text import listed

USUAL_NOISE = 0.02
"""How much a time is taken to vary from run to run, in a study without repeats."""
_DOUBLINGS = (2, 4)
_BORROWED_REACH = 1.1


@dataclass(frozen=True)
class Prospect:
    job: Job
    """With its input and threads filled in."""
    run_id: int
    times: pd.DataFrame
    """By platform: what `outlook` takes, then predicted, predicted_low, predicted_high, measured, basis,
    evidence and weaker_evidence."""
    draws: pd.DataFrame
    forecast: Forecast | None
    """None where too little is known to predict, and measured times are all there is."""
    notes: list[str]

    @property
    def outlook(self) -> Outlook:
        return outlook(self.times, self.draws)


def sizes(study: Modelling, reference: str, app: str) -> list[tuple[str, int]]:
    """The app's inputs and thread counts on the reference: first the largest that ran most widely."""
    platforms: dict[tuple[str, int], set[str]] = {}
    for run in study.find_runs(app, None):
        platforms.setdefault((run["input"], run["threads"]), set()).add(run["platform"])
    seconds = {(run["input"], run["threads"]): run["wall_seconds"] for run in study.find_runs(app, reference)}
    return sorted(seconds, key=lambda size: (-len(platforms[size]), -size[1], -seconds[size]))


def prospect(
    study: Modelling, reference: str, job: Job, use_measured: bool, recipe: str | None, progress: Progress
) -> Prospect:
    present = {
        (run["input"], run["threads"]) for run in study.find_runs(job.app, reference, job.input, job.threads)
    }
    input, threads = next(size for size in sizes(study, reference, job.app) if size in present)
    job, run_id = (
        replace(job, input=input, threads=threads),
        study.find_run(job.app, reference, input, threads),
    )
    measured, noise = _measured(study, reference, job, progress)
    extent = job.steps, job.full_seconds, job.traced_steps
    try:
        forecast = study.forecast(reference, job.app, input, threads, *extent, recipe, progress)
        predicted, draws, notes = forecast.table.set_index("platform"), forecast.draws, list(forecast.notes)
    except NotEnoughDataError as refusal:
        if len(measured) < 2 or not use_measured:
            raise
        forecast, notes = None, [f"Only measured times are compared. {refusal}"]
        predicted, draws = pd.DataFrame(columns=["seconds", "low", "high"], dtype=float), pd.DataFrame()

    used = measured if use_measured else measured[measured.index == reference]
    times = predicted.reindex(
        index=predicted.index.union(used.index, sort=False),
        columns=["seconds", "low", "high", "basis", "evidence", "weaker_evidence"],
    )
    times = times.assign(
        predicted=times["seconds"],
        predicted_low=times["low"],
        predicted_high=times["high"],
        measured=measured,
        is_measured=times.index.isin(used.index),
        weaker_evidence=times["weaker_evidence"].eq(True),
    )
    draws = draws.reset_index(drop=True).reindex(range(len(draws) or DRAWS))
    random = np.random.default_rng(0)
    for name, seconds in used.items():
        reach = math.exp(NORMAL_QUANTILE * noise[name])
        times.loc[name, ["seconds", "low", "high"]] = seconds, seconds / reach, seconds * reach
        draws[name] = seconds * random.lognormal(0, noise[name], len(draws))
    figures = study.platforms().reindex(times.index)
    times = times.join(figures[["price_per_hour", "watts"]])
    times["nodes"] = [_nodes(study, run_id, name, threads) for name in times.index]
    return Prospect(job, run_id, times, draws, forecast, notes)


def at_other_sizes(study: Modelling, reference: str, found: Prospect) -> tuple[Outlook, list[str]]:
    """One option for each platform and count of ranks, up to four times the most that was run."""
    job = found.job
    assert job.threads is not None
    counts_on: dict[str, set[int]] = {}
    for run in study.find_runs(job.app, None, job.input):
        if not run["partial"]:
            counts_on.setdefault(run["platform"], set()).add(run["threads"])
    scaled = [name for name, counts in counts_on.items() if len(counts) > 1]
    if not scaled:
        raise NotEnoughDataError(
            f"To choose a number of nodes, import runs of {job.app} at two or more rank "
            "counts on one platform."
        )
    lender = max(scaled, key=lambda name: (len(counts_on[name]), name == reference))
    most = max(counts_on[lender])
    counts = sorted({job.threads, *counts_on[lender], *(most * factor for factor in _DOUBLINGS)})
    curves = {name: scale(study, job.app, name, counts, job.input) for name in scaled}

    rows, draws = {}, {}
    random = np.random.default_rng(1)
    doubts = {name: random.normal(size=len(found.draws)) / NORMAL_QUANTILE for name in curves}
    for platform, times in found.times.iterrows():
        # Those that borrow a curve share its error, and each also meets limits of its own.
        doubt = doubts.get(str(platform), doubts[lender])
        own_doubt = random.normal(size=len(found.draws)) / NORMAL_QUANTILE * (platform not in curves)
        curve = curves.get(str(platform), curves[lender]).table
        for count, point in curve.iterrows():
            factor = point["seconds"] / curve.at[job.threads, "seconds"]
            reach = 1.0 if count == job.threads else math.sqrt(point["high"] / point["low"])
            own_reach = _BORROWED_REACH ** abs(math.log2(count / job.threads))
            nodes = _nodes(study, found.run_id, str(platform), count)
            name = f"{platform} with {count} ranks on {nodes} node{'s' * (nodes > 1)}"
            draws[name] = found.draws[platform] * factor * reach**doubt * own_reach**own_doubt
            is_measured = times["is_measured"] and count in counts_on.get(str(platform), ())
            rows[name] = dict(times) | {"seconds": times["seconds"] * factor, "is_measured": is_measured}
            rows[name] |= {"platform": platform, "ranks": count, "nodes": nodes}
    table, spread = pd.DataFrame.from_dict(rows, orient="index"), pd.DataFrame(draws)
    table["low"], table["high"] = spread.quantile([0.05, 0.95]).to_numpy()
    result = outlook(table, spread)
    borrowers = [name for name in found.times.index if name not in curves]
    notes = (
        [f"{listed(borrowers)}: taken to scale as {lender} does, give or take 10% a doubling."]
        if borrowers
        else []
    )
    return replace(result, table=result.table.join(table[["platform", "ranks"]])), [
        *notes,
        *curves[lender].notes,
    ]


def _measured(study: Modelling, reference: str, job: Job, progress: Progress) -> tuple[pd.Series, pd.Series]:
    """Wall times by platform, and their relative spread. An extended run has none: only its start was run."""
    pairs = study.pairs(reference, study._counter_source(reference, job.app), progress)
    cases = pairs.cases
    (case,) = cases.index[
        (cases["app"] == job.app) & (cases["input"] == job.input) & (cases["threads"] == job.threads)
    ]
    measured = pairs.measured.loc[case].dropna()
    measured[reference] = cases.at[case, "seconds"]
    if job.steps or job.full_seconds or job.traced_steps:
        measured = measured[:0]
    noise = pairs.noise if pairs.noise is not None else pd.DataFrame(index=cases.index)
    typical = noise.stack().median() if noise.notna().any(axis=None) else USUAL_NOISE
    return measured.astype(float), noise.loc[case].reindex(measured.index).astype(float).fillna(typical)


def _nodes(study: Modelling, run_id: int, platform: str, threads: int) -> int:
    """As the run was laid out, if it says; else enough nodes for one thread a core."""
    run = study.run(run_id)
    laid_out = len(set(run.rank_nodes))
    if laid_out and (platform, threads) == (run.platform, run.threads):
        return laid_out
    cores = study.cores(platform) if platform in study.platforms().index else None
    if cores:
        return math.ceil(threads / cores)
    return math.ceil(threads * laid_out / (run.threads or threads)) if laid_out else 1
