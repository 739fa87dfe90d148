"""Why a prediction is what it is, and how far such predictions have been off."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from perfcore.charts.style import ACCENT, NEUTRAL, Chart, chart, cluster_colour, row_axis, rows_height
from perfcore.text import chart_label
from perfcore.wording import duration, percent, time_unit

_MOST_FEATURES = 8


def waterfall_chart(
    steps: pd.DataFrame, clusters: Mapping[str, int], colours: Mapping[str, str], reference: str, target: str
) -> Chart:
    """`steps` has behaviour, reference_seconds, target_seconds and change."""
    start, end = steps["reference_seconds"].sum(), steps["target_seconds"].sum()
    steps = steps[steps["change"] != 0].sort_values("change")
    size, unit = time_unit(start)
    change = steps["change"].to_numpy()
    before = start + np.cumsum(change) - change
    figure = go.Figure(
        go.Bar(
            y=np.arange(len(steps) + 2),
            base=np.r_[0, before + np.minimum(change, 0), 0] / size,
            x=np.r_[start, np.abs(change), end] / size,
            orientation="h",
            width=0.6,
            marker_color=[
                colours.get(reference, NEUTRAL),
                *(cluster_colour(clusters.get(name, -1)) for name in steps["behaviour"]),
                colours.get(target, NEUTRAL),
            ],
            text=[
                duration(start),
                *(f"{'saves' if value < 0 else 'adds'} {duration(abs(value))}" for value in change),
                duration(end),
            ],
            textposition="outside",
            cliponaxis=False,
            hoverinfo="skip",
        )
    )
    finding = f"Nothing changes between {reference} and {target}"
    if len(steps):
        most = steps.loc[steps["change"].abs().idxmax()]
        verb = "saves" if most["change"] < 0 else "adds"
        finding = (
            f"The largest change on {target}: “{most['behaviour']}” {verb} {duration(abs(most['change']))}"
        )
    return chart(
        figure,
        finding,
        "Read down from the reference's time. Each cluster saves or adds some, and the last "
        "bar is what is left.",
        height=rows_height(len(steps) + 2),
        xaxis={"title": f"Time ({unit})", "range": [0, max(start, end) * 1.2 / size]},
        yaxis=row_axis([f"On {reference}", *steps["behaviour"], f"On {target}"]),
    )


def importance_chart(importance: pd.DataFrame) -> Chart:
    shares = importance.set_index("feature")["importance"].clip(lower=0)
    shares = (shares / shares.sum()).nlargest(_MOST_FEATURES)
    return chart(
        go.Figure(
            go.Bar(y=np.arange(len(shares)), x=shares, orientation="h", width=0.6, marker_color=ACCENT)
        ),
        f"The model leans most on “{shares.index[0]}”",
        "The longer the bar, the more the predictions depend on that feature.",
        height=70 + 30 * len(shares),
        hovermode=False,
        xaxis={"title": "Share of the importance", "tickformat": ".0%"},
        yaxis=row_axis(shares.index, wrap=60),
    )


def held_out_chart(cases: pd.DataFrame) -> Chart:
    """`cases` has app, target, measured, predicted, low and high."""
    errors = cases["predicted"] / cases["measured"] - 1
    held = (cases["low"] <= cases["measured"]) & (cases["measured"] <= cases["high"])
    targets = sorted(cases["target"].unique())
    jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(cases))
    figure = go.Figure(
        go.Scatter(
            x=errors,
            y=cases["target"].map(targets.index) + jitter,
            mode="markers",
            marker={"color": ACCENT, "size": 9, "opacity": 0.75, "symbol": np.where(held, "circle", "x")},
            hovertext=[
                f"{chart_label(row.app)}: predicted {duration(row.predicted)}, measured "
                f"{duration(row.measured)}"
                for row in cases.itertuples()
            ],
            hoverinfo="text",
        )
    )
    return chart(
        figure,
        f"Half of the predictions for unseen apps came within {percent(errors.abs().median())}",
        "Each mark is one app on one platform; right of zero it was predicted too slow. A cross fell "
        "outside its interval.",
        height=rows_height(len(targets)),
        xaxis={
            "title": "Error of the predicted time",
            "tickformat": "+.0%",
            "zeroline": True,
            "zerolinecolor": NEUTRAL,
        },
        yaxis=row_axis(targets),
    )
