"""How measured burst ratios are spread, weighted by time, on a log axis centred on 1."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from perfcore.charts.clusters import MOST_BUBBLES, bubbles, with_shares
from perfcore.charts.style import (
    NEUTRAL,
    Chart,
    chart,
    cluster_colour,
    faded,
    ratio_axis,
    row_axis,
    rows_height,
)
from perfcore.text import chart_label
from perfcore.wording import percent

_BINS = 48
_MOST_ROWS = 40
_QUANTILES = {"least": 0.001, "low": 0.1, "high": 0.9, "most": 0.999}
_READING = (
    "A bubble is a set of like bursts, sized by time and coloured by cluster. The band "
    "holds 80% of the time, "
    "and the diamond is the ratio of it all."
)


def measured_ratios(rows: pd.DataFrame, ratios: pd.DataFrame) -> pd.DataFrame:
    """One row for each of `rows` and each target where it was measured, with share, target and ratio."""
    long = ratios.rename_axis(index="row", columns="target").stack().dropna().rename("ratio").reset_index()
    long = long.join(with_shares(rows), on="row")
    return long[(long["ratio"] > 0) & (long["share"] > 0)]


def spread(ratios: pd.DataFrame, by: str) -> pd.DataFrame:
    """For each value of `by`, lowest first: the ratio of all its time, and quantiles by time."""

    def summary(part: pd.DataFrame) -> list[float]:
        weights = part["share"]
        quantiles = np.quantile(
            part["ratio"], list(_QUANTILES.values()), weights=weights, method="inverted_cdf"
        )
        return [np.average(part["ratio"], weights=weights), *quantiles]

    found = {name: summary(part) for name, part in ratios.groupby(by)}
    return pd.DataFrame(found.values(), list(found), ["overall", *_QUANTILES]).sort_values("overall")


def by_target_chart(ratios: pd.DataFrame, colours: Mapping[str, str], reference: str) -> Chart:
    table = spread(ratios, "target")
    widest = (table["high"] / table["low"]).idxmax()
    low, high = table.loc[widest, ["low", "high"]]
    finding = (
        f"On {widest}, bursts take anywhere from {low:.2g} to {high:.2g} times as long as on {reference}"
    )
    if high < 1.1 * low:
        finding = "On each target, nearly all bursts change by the same ratio"
    return _strips(ratios, "target", table, colours, finding, "Time on the target", reference)


def by_cluster_chart(ratios: pd.DataFrame, target: str, reference: str) -> Chart:
    table = spread(ratios, "behaviour")
    colours = ratios.groupby("behaviour")["cluster"].first().map(cluster_colour).to_dict()
    finding = _extremes(table["overall"].rename("“{}”".format), target)
    return _strips(ratios, "behaviour", table, colours, finding, f"Time on {target}", reference)


def by_app_chart(ratios: pd.DataFrame, target: str, reference: str, app: str | None = None) -> Chart:
    """Of very many apps, those at either end, and `app`."""
    table = spread(ratios, "app")
    finding, place = _extremes(table["overall"], target), np.arange(len(table))
    kept = (np.minimum(place, place[::-1]) < _MOST_ROWS // 2) | (table.index == app)
    if not kept.all():
        finding += f"; {(~kept).sum()} apps between are not drawn"
    shown = ratios[ratios["app"].isin(table.index[kept])]
    return _strips(shown, "app", table[kept], {}, finding, f"Time on {target}", reference)


def histogram_chart(ratios: pd.DataFrame, target: str, reference: str) -> Chart:
    axis = _axis(spread(ratios, "target"), f"Time on {target}", reference)
    edges = np.logspace(axis["range"][0], axis["range"][1], _BINS + 1)
    shares = ratios["share"] / ratios["share"].sum()
    figure = go.Figure()
    for (number, name), part in ratios.groupby(["cluster", "behaviour"]):
        heights = np.histogram(part["ratio"].clip(edges[0], edges[-1]), edges, weights=shares[part.index])[0]
        figure.add_scatter(
            x=edges,
            y=np.r_[heights, heights[-1]],
            name=chart_label(name),
            stackgroup="time",
            line={"shape": "hv", "width": 0},
            fillcolor=cluster_colour(number),
            hovertemplate="%{y:.1%} of the time",
        )
    _mark_no_change(figure)
    return chart(
        figure,
        f"{percent(shares[ratios['ratio'] < 1].sum())} of the time is in bursts that run faster on {target}",
        "The higher the pile, the more time is spent at that ratio. Left of the line, the target is faster.",
        showlegend=True,
        xaxis=axis,
        yaxis={"title": "Share of time", "tickformat": ".0%"},
    )


def _extremes(overall: pd.Series, target: str) -> str:
    finding = f"On {target}, {overall.index[0]} takes {overall.iloc[0]:.2f} times as long"
    return finding + (f" and {overall.index[-1]} {overall.iloc[-1]:.2f}" if len(overall) > 1 else "")


def _strips(
    ratios: pd.DataFrame,
    by: str,
    table: pd.DataFrame,
    colours: Mapping[str, str],
    finding: str,
    subject: str,
    reference: str,
) -> Chart:
    axis = _axis(table, subject, reference)
    shown = ratios.nlargest(MOST_BUBBLES, "share")
    jitter = np.random.default_rng(0).uniform(-0.22, 0.22, len(shown))
    y = pd.Series(table.index.get_indexer(shown[by]) + jitter, shown.index)
    figure = go.Figure(
        [
            go.Bar(
                y=np.arange(len(table)),
                base=table["low"],
                x=table["high"] - table["low"],
                orientation="h",
                width=0.75,
                marker_color=[faded(colours.get(name, NEUTRAL), 0.2) for name in table.index],
                hoverinfo="skip",
            ),
            bubbles(shown, shown["ratio"], y, None, 13),
            go.Scatter(
                x=table["overall"],
                y=np.arange(len(table)),
                mode="markers",
                marker={
                    "symbol": "diamond",
                    "size": 11,
                    "color": "white",
                    "line": {"color": "#1b2530", "width": 2},
                },
                hovertemplate="All together: %{x:.2f}×<extra></extra>",
            ),
        ]
    )
    _mark_no_change(figure)
    return chart(
        figure,
        finding,
        _READING,
        height=rows_height(len(table)) + 40,
        showlegend=False,
        xaxis=axis,
        yaxis=row_axis(table.index),
    )


def _axis(table: pd.DataFrame, subject: str, reference: str) -> dict[str, Any]:
    title = chart_label(f"← faster  |  {subject} over time on {reference}  |  slower →")
    return ratio_axis(table["least"].min(), table["most"].max(), title)


def _mark_no_change(figure: go.Figure) -> None:
    figure.add_shape(type="line", x0=1, x1=1, y0=0, y1=1, yref="paper", line={"color": NEUTRAL, "width": 1.5})
