"""A run on a changed machine: where its time goes, and which upgrade helps most."""

import pandas as pd
import plotly.graph_objects as go

from perfcore.charts.style import ACCENT, CLUSTER_COLOURS, CONTRAST, NEUTRAL, Chart, chart, faded
from perfcore.study.workload import Estimate
from perfcore.wording import duration, number, percent, time_unit

_SAME = 0.005
_COLOURS = {
    "computation": ACCENT,
    "other instructions": ACCENT,
    "floating point": CLUSTER_COLOURS[8],
    "L1 cache": CLUSTER_COLOURS[4],
    "L2 cache": CLUSTER_COLOURS[7],
    "L3 cache": CLUSTER_COLOURS[2],
    "main memory": CLUSTER_COLOURS[3],
    "waiting": CLUSTER_COLOURS[1],
    "transfer": CLUSTER_COLOURS[5],
    "unchanged": NEUTRAL,
}


def _parts(estimate: Estimate) -> dict[str, float]:
    time = estimate.time
    computing = estimate.parts.to_dict() or {"computation": time.computation - time.unchanged}
    return computing | {"waiting": time.waiting, "transfer": time.transfer, "unchanged": time.unchanged}


def time_chart(before: Estimate, after: Estimate) -> Chart:
    old, new = before.time.seconds, after.time.seconds
    size, unit = time_unit(max(old, new))
    parts = pd.DataFrame([_parts(after), _parts(before)], ["What if", "As measured"]) / size
    figure = go.Figure(
        [
            go.Bar(
                y=parts.index,
                x=seconds.to_numpy(),
                name=name,
                orientation="h",
                marker_color=_COLOURS[str(name)],
                hovertemplate=f"{name}: %{{x:.3g}} {unit}<extra></extra>",
            )
            for name, seconds in parts.items()
            if seconds.max() > 0
        ]
    )
    if abs(new / old - 1) < _SAME:
        finding = f"It takes {duration(new)}, as measured"
    else:
        change = f"{number(max(old / new, new / old))}× {'faster' if new < old else 'slower'}"
        finding = f"It would take {duration(new)} instead of {duration(old)}: {change}"
    return chart(
        figure,
        finding,
        "Each bar is the time of the mean rank. Waiting is for a partner that is not ready; transfer is the "
        "messages themselves; unchanged is what no slider reaches, such as writing files.",
        height=180,
        barmode="stack",
        xaxis_title=f"Time ({unit})",
        legend_traceorder="normal",
    )


def tornado_chart(upgrades: pd.DataFrame, seconds: float) -> Chart:
    """`upgrades` has figure, better and worse, the best first."""
    rows = upgrades.iloc[::-1]
    names = [name[0].upper() + name[1:] for name in rows["figure"]]
    figure = go.Figure(
        [
            go.Bar(
                y=names,
                x=(rows[column] / seconds - 1).to_numpy(),
                customdata=[duration(time) for time in rows[column]],
                name=name,
                orientation="h",
                marker_color=colour,
                texttemplate="%{x:+.1%}",
                textposition="outside",
                cliponaxis=False,
                hovertemplate=f"%{{y}} {name.lower()}: %{{customdata}}<extra></extra>",
            )
            for column, name, colour in (
                ("better", "Twice as good", ACCENT),
                ("worse", "Half as good", faded(CONTRAST, 0.7)),
            )
        ]
    )
    best = upgrades.iloc[0]
    saved = 1 - best["better"] / seconds
    step = f"{'Halving' if 'latency' in best['figure'] else 'Doubling'} the {best['figure']}"
    reach = max(float(upgrades["worse"].max()) / seconds - 1, 0.01)
    return chart(
        figure,
        f"{step} helps most: {percent(saved)} less time" if saved > _SAME else "No single upgrade helps",
        "Each row changes one figure of the what-if machine and keeps the rest. The longer its bar "
        "to the left, the more that upgrade saves.",
        height=100 + 30 * len(rows),
        barmode="overlay",
        xaxis={"title": "Change in time", "tickformat": "+.0%", "range": [-saved - reach / 4, reach * 1.25]},
    )
