"""Time and efficiency against the count of ranks or threads."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from perfcore.charts.style import ACCENT, CONTRAST, NEUTRAL, Chart, chart, faded
from perfcore.study.scaling import Scaling
from perfcore.wording import duration, number, percent, time_unit

_USEFUL_EFFICIENCY = 0.5


def _curve(table: pd.DataFrame, measured: pd.Series, chosen: int, hover: str) -> go.Figure:
    """`table` has value, low and high by count."""
    counts = table.index.to_list()
    point = f"%{{x}}: {hover}<extra></extra>"
    return go.Figure(
        [
            go.Scatter(
                x=[*counts, *counts[::-1]],
                y=[*table["low"], *table["high"][::-1]],
                fill="toself",
                fillcolor=faded(ACCENT, 0.18),
                mode="none",
                name="90% interval",
                hoverinfo="skip",
            ),
            go.Scatter(
                x=counts,
                y=table["value"],
                mode="lines",
                line_color=ACCENT,
                name="Predicted",
                hovertemplate=point,
            ),
            go.Scatter(
                x=measured.index,
                y=measured,
                mode="markers",
                marker={"color": ACCENT, "size": 9},
                name="Measured",
                hovertemplate=point,
            ),
            go.Scatter(
                x=[chosen],
                y=[table.at[chosen, "value"]],
                mode="markers",
                marker={"color": CONTRAST, "size": 12, "symbol": "diamond"},
                showlegend=False,
                hovertemplate=point,
            ),
        ]
    )


def _count_axis(table: pd.DataFrame) -> dict[str, Any]:
    powers = [2**power for power in range(int(table.index[-1]).bit_length())]
    return {"type": "log", "title": "Ranks or threads", "tickvals": powers[:: len(powers) // 9 + 1]}


def scaling_chart(scaling: Scaling, chosen: int) -> Chart:
    table, measured = scaling.table, scaling.measured
    size, unit = time_unit(table["seconds"].median())
    times = table[["seconds", "low", "high"]].rename(columns={"seconds": "value"}) / size
    figure = _curve(times, measured / size, chosen, f"%{{y:.3g}} {unit}")
    figure.add_scatter(
        x=table.index,
        y=measured.iloc[0] * measured.index[0] / table.index / size,
        mode="lines",
        line={"color": NEUTRAL, "dash": "dot"},
        showlegend=False,
        hoverinfo="skip",
    )
    row = table.loc[chosen]
    interval = f"{duration(row['low'])} to {duration(row['high'])}"
    finding = f"On {chosen:,} it would take {duration(row['seconds'])} ({interval})"
    if chosen in measured.index:
        finding = f"On {chosen:,} it took {duration(row['seconds'])}"
    return chart(
        figure,
        finding,
        "Both axes are logarithmic. On the dotted line, twice the count halves the time.",
        xaxis=_count_axis(table),
        yaxis={"type": "log", "title": f"Time ({unit})", "dtick": "D2", "minorloglabels": "complete"},
    )


def efficiency_chart(scaling: Scaling, chosen: int) -> Chart:
    table, first = scaling.table, scaling.measured.index[0]
    work = table["efficiency"] * table["seconds"]
    shares = pd.DataFrame(
        {"value": table["efficiency"], "low": work / table["high"], "high": work / table["low"]}
    )
    figure = _curve(shares, table["efficiency"].reindex(scaling.measured.index), chosen, "%{y:.0%}")
    figure.update_layout(showlegend=False)
    row = table.loc[chosen]
    return chart(
        figure,
        f"That is {percent(row['efficiency'])} efficient, {number(row['speedup'])}× the speed on {first:,}",
        f"Efficiency is the speed-up over {first:,} divided by the growth in the count. Below "
        f"{_USEFUL_EFFICIENCY:.0%}, most of the added hardware is wasted, unless the problem grows with it.",
        xaxis=_count_axis(table),
        yaxis={"title": "Efficiency", "tickformat": ".0%", "range": [0, 1.1 * max(1, shares["value"].max())]},
    )
