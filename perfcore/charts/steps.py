"""A run's steps, and how the estimate of the whole run settles as more of them are seen."""

from collections.abc import Mapping

import numpy as np
import plotly.graph_objects as go

from perfcore.bursts.extrapolation import Extrapolation
from perfcore.bursts.iterations import Iterations
from perfcore.charts.style import ACCENT, CONTRAST, Chart, chart, faded
from perfcore.text import chart_label
from perfcore.wording import counted, duration, percent, time_unit

_MOST_BARS = 400
_SETTLED = 0.05


def steps_chart(iterations: Iterations) -> Chart:
    seconds, warm_up = iterations.seconds, iterations.warm_up
    start_up = iterations.boundaries[0]
    steady = float(seconds[warm_up:].mean())
    size, unit = time_unit(steady)
    per_bar = -(-len(seconds) // _MOST_BARS)
    firsts = np.arange(0, len(seconds), per_bar)
    means = np.add.reduceat(seconds, firsts) / np.diff(firsts, append=len(seconds))
    figure = go.Figure()
    for name, own, colour in (
        ("Warming up", firsts < warm_up, CONTRAST),
        ("Steady", firsts >= warm_up, ACCENT),
    ):
        if own.any():
            hover = f"Step %{{x}}: %{{y:.3g}} {unit}"
            figure.add_bar(
                x=firsts[own] + 1, y=means[own] / size, name=name, marker_color=colour, hovertemplate=hover
            )
    reading = "Each bar is a step" if per_bar == 1 else f"Each bar is the mean of {per_bar:,} steps"
    if iterations.count > len(seconds):
        reading += "; the last step has none, as it " + (
            "runs on to the end" if iterations.finished else "was cut"
        )
    return chart(
        figure,
        f"A step takes {duration(steady)}"
        + (f", after {duration(start_up)} of start-up" if start_up else ""),
        f"{reading}. Level bars mean that a few steps can stand for the whole run.",
        height=280,
        barmode="overlay",
        bargap=0.15 if len(firsts) < 100 else 0,
        xaxis={"title": "Step", "dtick": 1 if len(seconds) <= 20 else None},
        yaxis={"title": f"Time ({unit})"},
    )


def convergence_chart(extrapolation: Extrapolation, colours: Mapping[str, str]) -> Chart:
    table = extrapolation.convergence
    size, unit = time_unit(table["seconds"].median())
    figure = go.Figure()
    for platform, own in table.groupby("platform", sort=False):
        colour = colours.get(str(platform), ACCENT)
        figure.add_scatter(
            x=[*own["steps"], *own["steps"][::-1]],
            y=np.append(own["high"], own["low"][::-1]) / size,
            mode="lines",
            fill="toself",
            fillcolor=faded(colour, 0.2),
            line_width=0,
            hoverinfo="skip",
            showlegend=False,
        )
        figure.add_scatter(
            x=own["steps"],
            y=own["seconds"] / size,
            mode="lines+markers",
            line_color=colour,
            name=chart_label(platform),
            hovertemplate=f"From %{{x}} steps: %{{y:.4g}} {unit}",
        )
    last = int(table["steps"].max())
    final = table["platform"].map(extrapolation.table["seconds"])
    astray = table.loc[(table["seconds"] / final - 1).abs() > _SETTLED, "steps"]
    settled = int(table.loc[table["steps"] > (astray.max() if len(astray) else 0), "steps"].min())
    finding = f"The estimate stays within {percent(_SETTLED).replace('.0', '')} from step {settled:,} on"
    unsettled = extrapolation.too_short or settled == last
    return chart(
        figure,
        f"The estimate is not yet settled after {counted(last, 'step')}" if unsettled else finding,
        "The whole run as estimated from its first steps alone, with a 90% interval. It should level off.",
        height=280,
        showlegend=len(extrapolation.table) > 1,
        xaxis={"title": "Steps seen"} | ({"type": "log"} if last > 40 else {"dtick": 1 if last <= 20 else 5}),
        yaxis={"title": f"Whole run ({unit})", "range": [0, 1.5 * table["seconds"].max() / size]},
    )
