"""How well models did on apps that they had not seen."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from perfcore.charts.style import ACCENT, CONTRAST, NEUTRAL, Chart, chart, faded, row_axis, rows_height
from perfcore.text import chart_label
from perfcore.wording import percent

_FAMILY_COLOURS = {"analytic": "#A6761D", "non-analytic": "#009E73", "hybrid": ACCENT}
_ERROR_AXIS = {"title": "Mean error on unseen apps", "tickformat": ".0%", "rangemode": "tozero"}
_MOST_POINTS = 5000
_ALIKE = 0.03  # errors closer than this share of the baseline's count as the same


def versus_baseline(error: float, baseline: float) -> str:
    if abs(error - baseline) <= _ALIKE * baseline:
        return f"{percent(error)}, about the same as one constant ratio"
    side = "less" if error < baseline else "more"
    return f"{percent(error)}, {side} than a constant ratio's {percent(baseline)}"


def predicted_against_measured(cases: pd.DataFrame, colours: dict[str, str]) -> Chart:
    """`cases` has app, input, target, measured, predicted and error."""
    close = (cases["error"].abs() <= 0.1).mean()
    cases = cases.sample(_MOST_POINTS, random_state=0) if len(cases) > _MOST_POINTS else cases
    times = cases[["measured", "predicted"]].to_numpy()
    ends = np.array([times.min() / 1.3, times.max() * 1.3])
    figure = go.Figure()
    figure.add_scatter(
        x=[*ends, *ends[::-1]],
        y=[*ends * 0.9, *ends[::-1] * 1.1],
        fill="toself",
        mode="none",
        fillcolor=faded(NEUTRAL, 0.3),
        showlegend=False,
        hoverinfo="skip",
    )
    for target, own in cases.groupby("target", sort=False):
        figure.add_scatter(
            x=own["measured"],
            y=own["predicted"],
            mode="markers",
            name=chart_label(target),
            marker={"color": colours.get(str(target), ACCENT), "size": 9 if len(cases) < 100 else 6},
            text=[
                chart_label(f"{app} {problem}") for app, problem in zip(own["app"], own["input"], strict=True)
            ],
            hovertemplate="%{text}<br>measured %{x:.3g} s<br>predicted %{y:.3g} s",
        )
    axis = {"type": "log", "range": np.log10(ends), "dtick": "D2" if ends[1] < 300 * ends[0] else 1}
    return chart(
        figure,
        f"{percent(close)} of the predictions are within 10% of the measured time",
        "One dot is one app on one target, predicted by a model that never saw that app. "
        "Dots in the grey band are within 10%; dots above it were predicted too slow.",
        height=380,
        xaxis=axis | {"title": "Measured time (s)"},
        yaxis=axis | {"title": "Predicted time (s)"},
    )


def errors_by_target(scores: pd.DataFrame) -> Chart:
    """`scores` is one protocol's mean_error by target and method."""
    errors = scores.pivot(index="target", columns="method", values="mean_error").sort_values("eccr")
    figure = go.Figure()
    _add_beside_baseline(figure, errors)
    better = int((errors["eccr"] < (1 - _ALIKE) * errors["constant"]).sum())
    return chart(
        figure,
        f"The model beats a constant ratio on {better} of {len(errors)} target{'s' * (len(errors) > 1)}",
        "Shorter is better. Grey is the baseline: multiplying every app's time by one number for the target.",
        height=max(380, rows_height(len(errors))),
        xaxis=_ERROR_AXIS,
        yaxis=row_axis(errors.index),
    )


def trials_side_by_side(trials: pd.DataFrame, baseline: float) -> Chart:
    """`trials` has name, mean_error and stale."""
    figure = go.Figure(
        _bars(trials["mean_error"], [NEUTRAL if stale else ACCENT for stale in trials["stale"]])
    )
    _add_baseline(figure, baseline)
    fresh = trials[~trials["stale"]]
    best = fresh.loc[fresh["mean_error"].idxmin()]
    return chart(
        figure,
        f"The recipe “{best['name']}” has the lowest error, {percent(best['mean_error'])}",
        "Shorter is better; grey scores are stale. The best of many trials is partly luck: "
        "the search's nested error says what choosing is really worth.",
        height=rows_height(len(trials)) + 20,
        xaxis=_ERROR_AXIS,
        yaxis=row_axis(trials["name"]),
        margin_t=24,
    )


def leaderboard(summary: pd.DataFrame) -> Chart:
    """`summary` has method, label, family and mean_error, best first."""
    figure = go.Figure()
    for family, own in summary.reset_index(drop=True).groupby("family"):
        figure.add_trace(
            _bars(own["mean_error"], _FAMILY_COLOURS[str(family)]).update(
                y=own.index, name=family, width=0.75
            )
        )
    errors = summary.set_index("method")["mean_error"]
    _add_baseline(figure, errors["constant"])
    # One wild method must not squeeze the others into a corner.
    reach = min(errors.max(), 3 * errors["constant"]) * 1.12
    best = summary.iloc[0]
    return chart(
        figure,
        f"{best['label']} has the lowest error: {versus_baseline(best['mean_error'], errors['constant'])}",
        "Shorter is better. All met the same held-out apps; the table says what each needs from you.",
        height=rows_height(len(summary)) + 30,
        xaxis=_ERROR_AXIS | {"range": [0, reach]},
        yaxis=row_axis(summary["label"]),
        barmode="overlay",
        margin_t=48,
        legend_y=1.05,
    )


def ablation(table: pd.DataFrame) -> Chart:
    """`table` has training, method and mean_error."""
    errors = table.pivot(index="training", columns="method", values="mean_error")
    figure = go.Figure()
    _add_beside_baseline(figure, errors)
    model = errors["eccr"].dropna()
    if {"apps and kernels", "apps only"} <= set(model.index):
        without, both = percent(model["apps only"]), percent(model["apps and kernels"])
        finding = f"The error is {both} with the kernels and {without} without them"
    else:
        finding = f"Trained on {model.idxmin()}, the error is {percent(model.min())}"
    return chart(
        figure,
        finding,
        "Each row is one choice of training data, scored on the same held-out apps. Shorter is better.",
        height=280,
        xaxis=_ERROR_AXIS,
        yaxis=row_axis(errors.index.str.capitalize()),
    )


def learning_curve(table: pd.DataFrame) -> Chart:
    """`table` has apps, method, mean_error, low and high."""
    figure = go.Figure()
    for method, name, colour in (("constant", "Constant ratio", NEUTRAL), ("eccr", "Model", ACCENT)):
        own = table[table["method"] == method].sort_values("apps")
        band = {"x": [*own["apps"], *own["apps"][::-1]], "y": [*own["low"], *own["high"][::-1]]}
        figure.add_scatter(
            **band, fill="toself", mode="none", fillcolor=faded(colour, 0.15), showlegend=False
        )
        figure.add_scatter(
            x=own["apps"], y=own["mean_error"], name=name, mode="lines+markers", line_color=colour
        )
    first, last = own.iloc[0], own.iloc[-1]
    return chart(
        figure,
        f"From {first['apps']} to {last['apps']} training apps, the error goes from "
        f"{percent(first['mean_error'])} to {percent(last['mean_error'])}",
        "A line that still falls at its right end means that measuring more apps would help. "
        "The band shows how much the choice of apps matters.",
        height=280,
        xaxis={"title": "Training apps", "tickvals": own["apps"]},
        yaxis=_ERROR_AXIS,
    )


def _bars(errors: pd.Series, colour: str | list[str]) -> go.Bar:
    return go.Bar(
        x=errors,
        orientation="h",
        marker_color=colour,
        texttemplate="%{x:.1%}",
        textposition="auto",
        insidetextanchor="start",
        insidetextfont_color="white",
        cliponaxis=False,
        hoverinfo="skip",
    )


def _add_beside_baseline(figure: go.Figure, errors: pd.DataFrame) -> None:
    for method, name, colour in (("eccr", "Model", ACCENT), ("constant", "Constant ratio", NEUTRAL)):
        figure.add_trace(_bars(errors[method], colour).update(name=name))


def _add_baseline(figure: go.Figure, baseline: float) -> None:
    figure.add_vline(baseline, line={"color": CONTRAST, "dash": "dot"}, layer="below")
    figure.add_annotation(
        x=baseline,
        y=1,
        yref="paper",
        yanchor="bottom",
        text="constant ratio",
        showarrow=False,
        font_color=CONTRAST,
    )
