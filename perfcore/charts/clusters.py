"""The clusters of a study: where their bursts lie, how much time they take, and what marks them."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from perfcore.charts.style import Chart, chart, cluster_colour, faded, row_axis, rows_height, shorten, wrapped
from perfcore.text import chart_label
from perfcore.wording import counted, number, percent

MOST_BUBBLES = 1200
_MOST_FEATURES = 8


def with_shares(rows: pd.DataFrame) -> pd.DataFrame:
    """Adds `share`, of its run's time in bursts, so that a long run does not drown a short one."""
    return rows.assign(share=rows["seconds"] / rows.groupby("case")["seconds"].transform("sum"))


def bubbles(rows: pd.DataFrame, x: pd.Series, y: pd.Series, chosen: int | None, largest: float) -> go.Scatter:
    """One bubble a row, coloured by cluster and sized by time. A click gives back the cluster."""
    colours = {cluster: cluster_colour(cluster) for cluster in rows["cluster"].unique()}
    return go.Scatter(
        x=x[rows.index].to_numpy(),
        y=y[rows.index].to_numpy(),
        mode="markers",
        marker={
            "size": 5 + largest * np.sqrt(rows["share"] / rows["share"].max()).to_numpy(),
            # Numbers on a stepped scale: Plotly checks a list of colour names one by one, slowly.
            **_stepped(rows["cluster"], colours),
            "opacity": np.where((rows["cluster"] == chosen) | (chosen is None), 0.75, 0.12),
            "line_width": 0,
        },
        customdata=rows["cluster"].tolist(),
        hovertext=np.array(
            [
                f"{chart_label(row.app)}: {chart_label(shorten(row.region, 70))}<br>"
                f"{chart_label(row.behaviour)}<br>{percent(row.share)} of the run's time"
                for row in rows.itertuples()
            ]
        ),
        hoverinfo="text",
        showlegend=False,
    )


def map_chart(rows: pd.DataFrame, x: pd.Series, y: pd.Series, app: str | None, chosen: int | None) -> Chart:
    """`rows` has shares; `x` and `y` lie beside it, named for their axes."""
    placed = rows[x.notna() & y.notna()]
    shown = placed.nlargest(MOST_BUBBLES, "share")
    figure = go.Figure(bubbles(shown, x, y, chosen, 26))
    figure.update_traces(marker_line={"width": np.where(shown["app"] == app, 2.5, 0), "color": "#8A949E"})
    cut = f" Only the {MOST_BUBBLES:,} longest are drawn." if len(placed) > len(shown) else ""
    return chart(
        figure,
        f"{counted(int(rows['count'].sum()), 'burst')} fall into "
        f"{counted(rows['cluster'].nunique(), 'cluster')}",
        f"A bubble is a set of like bursts, sized by its share of its run; near ones have similar counters. "
        f"Those of {app} are ringed. Click one to pick its cluster.{cut}",
        height=380,
        xaxis=_feature_axis(x[shown.index]),
        yaxis=_feature_axis(y[shown.index]),
    )


def share_chart(rows: pd.DataFrame, summary: pd.DataFrame, app: str | None, chosen: int | None) -> Chart:
    own = rows[rows["app"] == app].groupby("cluster")["share"].sum()
    own = (own / own.sum()).reindex(summary["cluster"], fill_value=0).to_numpy()
    study = summary["time_share"].to_numpy()
    colours = [cluster_colour(cluster) for cluster in summary["cluster"]]
    figure = go.Figure(
        [
            go.Bar(
                y=np.arange(len(summary)),
                x=shares,
                orientation="h",
                marker={
                    "color": [faded(colour, opacity) for colour in colours],
                    "opacity": np.where((summary["cluster"] == chosen) | (chosen is None), 1, 0.25),
                },
                text=[percent(share) if share else "" for share in shares],
                textposition="outside",
                cliponaxis=False,
                selected_marker_opacity=1,  # without it, a click on a labelled bar makes Plotly fail
                customdata=summary["cluster"].tolist(),
                hovertemplate=f"{chart_label(name)}: %{{x:.1%}}<extra></extra>",
            )
            for name, shares, opacity in ((app, own, 1), ("All apps", study, 0.4))
        ]
    )
    subject, shares = (app, own) if own.any() else ("The study", study)
    return chart(
        figure,
        f"{subject} spends {percent(shares.max())} of its time in "
        f"“{summary['behaviour'].iloc[shares.argmax()]}”",
        f"Solid bars are {app}, and pale ones all apps together. Click one to pick its cluster.",
        height=max(380, 70 + 34 * len(summary)),
        showlegend=False,
        xaxis={
            "title": "Share of time",
            "tickformat": ".0%",
            "range": [0, max(own.max(), study.max()) * 1.25],
        },
        yaxis=row_axis(summary["behaviour"], wrap=24),
    )


def profile_chart(profile: pd.DataFrame, summary: pd.DataFrame) -> Chart:
    scores, values = (
        profile.pivot(index="cluster", columns="feature", values=name).reindex(summary["cluster"])
        for name in ("score", "value")
    )
    features = scores.abs().mean().nlargest(_MOST_FEATURES).index
    scores, values = scores[features], values[features]
    row, column = np.unravel_index(scores.abs().fillna(0).to_numpy().argmax(), scores.shape)
    figure = go.Figure(
        go.Heatmap(
            z=scores.to_numpy(),
            text=values.map(number, na_action="ignore").fillna("").to_numpy(),
            texttemplate="%{text}",
            zmin=-2.5,
            zmax=2.5,
            colorscale=[[0, "#4393C3"], [0.5, "#F2F2F2"], [1, "#E08214"]],
            colorbar={"tickvals": [-2, 0, 2], "ticktext": ["Low", "Usual", "High"], "thickness": 12},
            xgap=2,
            ygap=2,
            hoverinfo="skip",
        )
    )
    labels = row_axis(features, wrap=14)
    return chart(
        figure,
        f"“{summary['behaviour'].iloc[row]}” stands out most, "
        f"with {'high' if scores.iat[row, column] > 0 else 'low'} “{features[column]}”",
        "Each cell is a cluster's typical value. Orange is above the study's usual, and blue below it.",
        height=rows_height(len(summary)) + 20,
        xaxis={"tickvals": labels["tickvals"], "ticktext": labels["ticktext"], "side": "top", "tickangle": 0},
        yaxis=row_axis(summary["behaviour"]),
    )


def _stepped(clusters: pd.Series, colours: dict[int, str]) -> dict[str, Any]:
    numbers = sorted(colours)
    scale = [
        [(position + edge) / len(numbers), colours[cluster]]
        for position, cluster in enumerate(numbers)
        for edge in (0, 1)
    ]
    return {
        "color": np.searchsorted(numbers, clusters) + 0.5,
        "colorscale": scale,
        "cmin": 0,
        "cmax": len(numbers),
    }


def _feature_axis(values: pd.Series) -> dict[str, Any]:
    is_wide = values.min() > 0 and values.max() > 50 * values.min()
    title = wrapped(str(values.name), 44)
    return {"title": title, "type": "log" if is_wide else "linear", "zeroline": False}
