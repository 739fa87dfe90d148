"""Platforms side by side: time, cost, energy and nodes. `options` is a Decision's table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from perfcore.charts.style import NEUTRAL, Chart, chart, cluster_colour, faded, row_axis, rows_height
from perfcore.choice.goals import Goal
from perfcore.text import chart_label, listed
from perfcore.wording import duration, energy, number, percent, time_unit

Colours = Mapping[str, str]


def runtime_chart(options: pd.DataFrame, colours: Colours, reference: str, goal: Goal) -> Chart:
    shown = options.assign(bar=options["predicted"].fillna(options["seconds"])).sort_values("bar")
    is_predicted = shown["predicted"].notna() & (shown.index != reference)
    size, unit = time_unit(shown["bar"].median())
    rows = np.arange(len(shown))
    checked = (is_predicted & shown["measured"].notna()).to_numpy()
    ends = shown[["bar", "predicted_high", "measured"]].max(axis=1) / size
    figure = go.Figure(
        go.Bar(
            y=rows,
            x=shown["bar"] / size,
            orientation="h",
            width=0.6,
            marker_color=[colours.get(name, NEUTRAL) for name in shown.index],
            error_x={
                "array": ((shown["predicted_high"] - shown["bar"]) / size).where(is_predicted),
                "arrayminus": ((shown["bar"] - shown["predicted_low"]) / size).where(is_predicted),
                "thickness": 2,
                "width": 6,
            },
            hovertext=[
                f"Predicted {duration(row.bar)}, likely {duration(row.predicted_low)} to "
                f"{duration(row.predicted_high)}"
                if predicted
                else f"Measured {duration(row.bar)}"
                for row, predicted in zip(shown.itertuples(), is_predicted, strict=True)
            ],
            hoverinfo="text",
        )
    )
    figure.add_scatter(
        y=rows,
        x=ends + ends.max() * 0.02,
        mode="text",
        text=[
            f"{duration(row.bar)}; ◇ {duration(row.measured)}" if has_both else duration(row.bar)
            for row, has_both in zip(shown.itertuples(), checked, strict=True)
        ],
        textposition="middle right",
        hoverinfo="skip",
    )
    figure.add_scatter(
        y=rows[checked],
        x=shown["measured"][checked] / size,
        mode="markers",
        marker={"symbol": "diamond", "size": 12, "color": "white", "line": {"color": "#1b2530", "width": 2}},
        hovertext=[f"Measured {duration(seconds)}" for seconds in shown["measured"][checked]],
        hoverinfo="text",
    )
    room = 1.32 if checked.any() else 1.16
    reach = max(ends.max() * room, min((goal.deadline or 0) / size * 1.05, ends.max() * 3))
    if goal.deadline:
        _mark_limit(figure, "x", goal.deadline / size, "Deadline")

    first, last = shown.index[0], shown.index[-1]
    verb = "is predicted" if is_predicted.any() else "was measured"
    spread = shown["bar"].iloc[-1] / shown["bar"].iloc[0]
    reading = "Shorter is faster."
    if is_predicted.any():
        reading += " A bar is a prediction, and its whisker should hold the true time 9 times in 10."
    if checked.any():
        reading += " A diamond is a measured time, which the model was not shown."
    return chart(
        figure,
        f"{first} {verb} fastest; {last} takes {spread:.1f} times as long"
        if spread >= 1.1
        else f"All platforms lie within {percent(spread - 1)} of each other",
        reading,
        height=rows_height(len(shown)),
        showlegend=False,
        xaxis={"title": f"Runtime ({unit})", "range": [0, reach], "showgrid": True},
        yaxis=row_axis([f"{name} (reference)" if name == reference else name for name in shown.index]),
    )


def cluster_time_chart(seconds: pd.DataFrame, clusters: Mapping[str, int]) -> Chart:
    """`seconds` has one row a cluster's name and one column a platform; `clusters` numbers the names."""
    seconds = seconds[seconds.sum().sort_values().index]
    size, unit = time_unit(seconds.sum().median())
    figure = go.Figure(
        [
            go.Bar(
                y=np.arange(seconds.shape[1]),
                x=times / size,
                name=chart_label(name),
                orientation="h",
                width=0.6,
                marker_color=cluster_colour(clusters.get(str(name), -1)),
                hovertext=[f"{chart_label(name)}: {duration(value)}" for value in times.fillna(0)],
                hoverinfo="text",
            )
            for name, times in seconds.iterrows()
        ]
    )
    decisive = (seconds.max(axis=1) - seconds.min(axis=1)).idxmax()
    return chart(
        figure,
        f"The platforms differ most on “{decisive}”",
        "Each bar is a predicted runtime, split by cluster. The colour that changes most "
        "decides the ranking.",
        height=rows_height(seconds.shape[1]) + 50,
        barmode="stack",
        legend_traceorder="normal",
        showlegend=True,
        xaxis_title=f"Predicted time ({unit})",
        yaxis=row_axis(seconds.columns),
    )


def frontier_chart(options: pd.DataFrame, colours: Colours, goal: Goal) -> Chart:
    priced = options[options["cost"].notna()].sort_values("seconds")
    size, unit = time_unit(priced["seconds"].median())
    edge = priced[priced["frontier"]]
    figure = go.Figure(
        go.Scatter(
            x=edge["seconds"] / size,
            y=edge["cost"],
            mode="lines",
            line={"color": NEUTRAL, "dash": "dot"},
            hoverinfo="skip",
        )
    )
    for name, row in priced.iterrows():
        colour, span = colours.get(str(name), NEUTRAL), np.array([row["low"], row["high"]])
        figure.add_scatter(
            x=span / size,
            y=span / row["seconds"] * row["cost"],
            mode="lines",
            line={"color": faded(colour, 0.45), "width": 5},
            hoverinfo="skip",
        )
    figure.add_scatter(
        x=priced["seconds"] / size,
        y=priced["cost"],
        mode="markers+text",
        text=[chart_label(name) for name in priced.index],
        textposition="top center",
        cliponaxis=False,
        marker={
            "size": 14,
            "color": [colours.get(name, NEUTRAL) for name in priced.index],
            "symbol": np.where(priced["frontier"], "circle", "circle-open"),
            "line_width": np.where(priced["frontier"], 0, 3),
        },
        hovertext=[f"{duration(row.seconds)} for {number(row.cost)}" for row in priced.itertuples()],
        hoverinfo="text",
    )
    return chart(
        figure,
        f"{edge.index[0]} is both the fastest and the cheapest of those with a price"
        if len(edge) == 1
        else f"Only {listed(edge.index, most=4)} are worth their price",
        "Lower left is better. A hollow platform is beaten on both time and cost; a streak "
        "is a 90% interval.",
        showlegend=False,
        **_time_and_cost_axes(figure, priced, goal, size, unit),
    )


def energy_chart(options: pd.DataFrame, colours: Colours) -> Chart:
    known = options[options["kwh"].notna()].sort_values("kwh")
    scale, unit = (1, "kWh") if known["kwh"].median() >= 1 else (1000, "Wh")
    figure = go.Figure(
        go.Bar(
            y=np.arange(len(known)),
            x=known["kwh"] * scale,
            orientation="h",
            width=0.6,
            marker_color=[colours.get(name, NEUTRAL) for name in known.index],
            text=[energy(kwh) for kwh in known["kwh"]],
            hoverinfo="skip",
        )
    )
    return chart(
        figure,
        f"{known.index[0]} uses the least energy: {energy(known['kwh'].iloc[0])}",
        "Runtime times the power that you entered, over all nodes. Shorter is better.",
        xaxis_title=f"Energy ({unit})",
        yaxis=row_axis(known.index),
    )


def nodes_chart(options: pd.DataFrame, colours: Colours, goal: Goal) -> Chart:
    """`options` has one row for each platform and size."""
    size, unit = time_unit(options["seconds"].median())
    figure = go.Figure()
    for platform, rows in options.sort_values("ranks").groupby("platform"):
        figure.add_scatter(
            x=rows["ranks"],
            y=rows["seconds"] / size,
            name=chart_label(platform),
            mode="lines+markers",
            line_color=colours.get(str(platform), NEUTRAL),
            marker={"size": 9, "symbol": np.where(rows["eligible"], "circle", "circle-open")},
            hovertext=[
                f"{chart_label(name)}: {duration(row['seconds'])}"
                + (f" for {number(row['cost'])}" if pd.notna(row["cost"]) else "")
                for name, row in rows.iterrows()
            ],
            hoverinfo="text",
        )
    if goal.deadline:
        figure.add_scatter(
            x=[options["ranks"].min(), options["ranks"].max()],
            y=[goal.deadline / size] * 2,
            name="Deadline",
            mode="lines",
            line={"color": NEUTRAL, "dash": "dash"},
        )
    best = options[options["platform"] == options["platform"].iloc[0]].sort_values("ranks")
    small, large = best.iloc[0], best.iloc[-1]
    return chart(
        figure,
        f"On {small['platform']}, {large['ranks'] / small['ranks']:.3g} times the ranks "
        f"give {small['seconds'] / large['seconds']:.2g} times the speed",
        "Where a line flattens, more nodes cost more and save little. A hollow point misses your limits.",
        showlegend=True,
        xaxis={"title": "Ranks", "type": "log", "tickvals": sorted(set(options["ranks"]))},
        yaxis={"title": f"Runtime ({unit})", "type": "log", "dtick": "D2", "minorloglabels": "complete"},
    )


def _time_and_cost_axes(
    figure: go.Figure, priced: pd.DataFrame, goal: Goal, size: float, unit: str
) -> dict[str, Any]:
    longest, dearest = priced["high"].max(), (priced["cost"] * priced["high"] / priced["seconds"]).max()
    if goal.deadline:
        _mark_limit(figure, "x", goal.deadline / size, "Deadline")
    if goal.budget:
        _mark_limit(figure, "y", goal.budget, "Budget")
    return {
        "xaxis": {"title": f"Runtime ({unit})", "range": [0, longest * 1.15 / size]},
        "yaxis": {"title": "Cost, in the currency of your prices", "range": [0, dearest * 1.15 or 1]},
    }


def _mark_limit(figure: go.Figure, axis: str, value: float, label: str) -> None:
    other = "y" if axis == "x" else "x"
    figure.add_shape(
        {f"{axis}0": value, f"{axis}1": value, f"{other}0": 0, f"{other}1": 1, f"{other}ref": "paper"},
        type="line",
        line={"color": NEUTRAL, "dash": "dash", "width": 2},
        label={"text": label, "textposition": "end", "textangle": 0, "yanchor": "top", "xanchor": "right"},
    )
