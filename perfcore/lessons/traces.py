"""Lessons on traces: what a burst is, how bursts are mapped, and how short a run can be."""

from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from perfcore.bursts import extrapolation, mapping, wall
from perfcore.bursts.iterations import find_iterations
from perfcore.bursts.sequence import Bursts
from perfcore.bursts.timeline import efficiency
from perfcore.charts.style import ACCENT, CONTRAST, NEUTRAL, chart, cluster_colour, faded, row_axis
from perfcore.lessons import Outcome
from perfcore.wording import counted, duration, percent

PARTS = ("Multiply", "Sweep memory", "Search", "Write a log", "Start up")
_ENDING_CALLS = ["MPI_Sendrecv", "MPI_Allreduce", "MPI_Bcast", "MPI_Gather", "MPI_Barrier"]
_STEP_SECONDS = np.array([0.5, 0.3, 0.2])
_CALL_SECONDS = 0.03
_TARGET_RATIOS = np.array([0.5, 1.2, 0.8])
FULL_STEPS = 500


def toy_trace(parts: np.ndarray, seconds: np.ndarray) -> Bursts:
    """Ranks run `parts` in order and meet after each. `seconds` has a row a rank and a column a part."""
    ends = np.cumsum(seconds.max(axis=0) + _CALL_SECONDS)
    ranks = len(seconds)
    frame = pd.DataFrame(
        {
            "thread": np.repeat(np.arange(ranks), len(parts)),
            "start": np.tile(np.r_[0, ends[:-1]], ranks),
            "seconds": seconds.ravel(),
            "region": np.tile(parts, ranks),
            "group": np.tile(parts, ranks),
        }
    )
    return Bursts.from_frame(frame, _ENDING_CALLS, float(ends[-1]))


def bursts_lesson(extra_work: float) -> Outcome:
    """Four ranks, of which the first has `extra_work` more to do than the others."""
    parts = np.tile(np.arange(3), 3)
    run = toy_trace(parts, np.outer([1 + extra_work, 1, 1, 1], _STEP_SECONDS[parts]))
    busy = efficiency(run)
    figure = go.Figure(_bars(run, run.thread))
    return Outcome(
        chart(
            figure,
            f"{counted(len(run), 'burst')} fill {percent(busy.parallel)} of the ranks' time",
            "Each block is a burst. In the gaps a rank is inside MPI, waiting or sending.",
            height=260,
            barmode="overlay",
            xaxis={"title": "Time (s)", "range": [0, run.wall_seconds]},
            yaxis=row_axis(f"Rank {rank}" for rank in run.threads),
        ),
        {"Time in bursts": busy.parallel, "Load balance": busy.load_balance},
    )


def mapping_lesson(writes_log: bool, cut_short: bool) -> Outcome:
    parts = np.tile(np.arange(3), 5)
    reference = toy_trace(parts, _STEP_SECONDS[parts][None])
    seconds = (_STEP_SECONDS * _TARGET_RATIOS)[parts]
    if writes_log:
        parts, seconds = np.insert(parts, 6, 3), np.insert(seconds, 6, 0.4)
    kept = len(parts) - 5 * cut_short
    target = replace(toy_trace(parts[:kept], seconds[None, :kept]), partial=cut_short)
    spans, _ = mapping.best_spans(reference, target, [(0, 0)])
    match = mapping.match_traces([(reference, target, [(0, 0)])])
    found = mapping.conclude(match, reference.seconds.sum(), target.seconds.sum())

    figure = go.Figure()
    ends = reference.start + reference.seconds, target.start + target.seconds
    for first, stop, other, other_stop in zip(
        spans.first, spans.stop, spans.target_first, spans.target_stop, strict=True
    ):
        figure.add_scatter(
            x=[reference.start[first], ends[0][stop - 1], ends[1][other_stop - 1], target.start[other]],
            y=[0.2, 0.2, 0.8, 0.8],
            fill="toself",
            fillcolor=faded(cluster_colour(reference.region[first]), 0.3),
            mode="none",
            hoverinfo="skip",
            showlegend=False,
        )
    figure.add_traces(_bars(target, np.ones(len(target)), width=0.4))
    figure.add_traces([bar.update(showlegend=False) for bar in _bars(reference, reference.thread, width=0.4)])
    return Outcome(
        chart(
            figure,
            f"{counted(found.pairs, 'pair')} found; on the target they take {found.ratio:.2f} times as long",
            "A ribbon joins two bursts that are the same work. If it narrows, the target is faster.",
            height=280,
            barmode="overlay",
            xaxis_title="Time (s)",
            yaxis=row_axis(["Reference", "Target"]),
        ),
        {"Reference's time paired": found.matched_share, "Target's time paired": found.target_share},
    )


def short_run_lesson(traced_steps: int, jitter: float) -> Outcome:
    """A run with a start-up and two slow first steps, extended from its first `traced_steps`."""
    pace = np.random.default_rng(4).lognormal(0, jitter, FULL_STEPS)
    pace[:2] *= (2.2, 1.5)
    parts = np.r_[4, np.tile(np.arange(3), FULL_STEPS)]
    seconds = np.r_[6.0, np.outer(pace, _STEP_SECONDS).ravel()][None]
    truth = toy_trace(parts, seconds).wall_seconds
    kept = 2 + 3 * traced_steps  # with the first burst of the next step, which shows where the last ends
    part = replace(toy_trace(parts[:kept], seconds[:, :kept]), partial=True)

    basis = extrapolation.plan(find_iterations(part), part.wall_seconds, True, FULL_STEPS, None)
    stages = extrapolation.cut_into_stages(part, basis.iterations.boundaries)
    unchanged = pd.DataFrame({"reference": 1.0}, index=part.groups)
    found = extrapolation.extrapolate(wall.summarise(part), stages, basis, unchanged, FULL_STEPS, None)
    path, estimate = found.convergence, float(found.table["seconds"].iloc[0])
    naive = path["traced_seconds"] / path["steps"] * FULL_STEPS

    figure = go.Figure()
    figure.add_scatter(
        x=[*path["steps"], *path["steps"][::-1]],
        y=[*path["low"], *path["high"][::-1]],
        fill="toself",
        fillcolor=faded(ACCENT, 0.2),
        mode="none",
        name="90% interval",
    )
    figure.add_scatter(x=path["steps"], y=path["seconds"], name="perfcore", line_color=ACCENT)
    figure.add_scatter(x=path["steps"], y=naive, name="Time so far, scaled up", line_color=CONTRAST)
    figure.add_scatter(
        x=[1, path["steps"].max()],
        y=[truth, truth],
        name="True time",
        mode="lines",
        line={"color": NEUTRAL, "dash": "dash"},
    )
    return Outcome(
        chart(
            figure,
            f"{counted(traced_steps, 'step')} of {FULL_STEPS} give {duration(estimate)}; "
            f"the whole run takes {duration(truth)}",
            "Each point is the estimate from that many first steps. Nearer the dashed line is better.",
            xaxis_title="Steps traced",
            yaxis={"title": "Estimated runtime (s)", "range": [0, truth * 3]},
        ),
        {
            "Share of the run traced": part.wall_seconds / truth,
            "Error of perfcore": abs(estimate / truth - 1),
            "Error of scaling up": abs(naive.iloc[-1] / truth - 1),
        },
    )


def _bars(run: Bursts, rows: np.ndarray, width: float = 0.7) -> list[go.Bar]:
    return [
        go.Bar(
            base=run.start[run.region == part],
            x=run.seconds[run.region == part],
            y=rows[run.region == part],
            orientation="h",
            width=width,
            name=PARTS[part],
            marker_color=cluster_colour(part),
            hovertext=[f"{PARTS[part]}: {duration(value)}" for value in run.seconds[run.region == part]],
            hoverinfo="text",
        )
        for part in np.unique(run.region)
    ]
