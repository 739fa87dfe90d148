"""Where a program's MPI time goes, and which algorithm is best where."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from perfcore import text, wording
from perfcore.charts.style import ACCENT, NEUTRAL, Chart, chart, cluster_colour, faded
from perfcore.tuning.mix import COMPUTE, EXCHANGE, PINGPONG
from perfcore.tuning.open_mpi import DEFAULT, SIZELESS

_MOST_BARS = 8
_PLAIN_NAMES = {EXCHANGE: "messages", PINGPONG: "messages"}


def size_label(size: float) -> str:
    power = min(int(np.log2(max(size, 1)) // 10), 3)
    return f"{wording.number(size / 1024**power)} {('B', 'KiB', 'MiB', 'GiB')[power]}"


def mix_chart(calls: pd.DataFrame, run_seconds: float) -> Chart:
    in_mpi = calls[calls["collective"] != COMPUTE]
    top = in_mpi[in_mpi["seconds"] >= in_mpi["seconds"].max() / 100].nlargest(_MOST_BARS, "seconds")
    labels = [
        _PLAIN_NAMES.get(name, name)
        + ("" if name in SIZELESS else f" of {size_label(size)}")
        + f", {ranks} ranks"
        for name, size, ranks in zip(top["collective"], top["size_class"], top["ranks"], strict=True)
    ]
    size, unit = wording.time_unit(top["seconds"].max())
    figure = go.Figure(
        [
            go.Bar(
                y=labels,
                x=seconds / size,
                name=name,
                orientation="h",
                marker_color=colour,
                hovertemplate=f"{name}: %{{x:.3g}} {unit}<extra></extra>",
            )
            for name, colour, seconds in (
                ("As traced", NEUTRAL, top["seconds"]),
                ("Predicted when tuned", ACCENT, top["seconds"] - top["saved"]),
            )
        ]
    )
    return chart(
        figure,
        f"These calls take {wording.percent(top['seconds'].sum() / run_seconds)} of the run",
        "The costliest kinds of call. Their time includes waiting for other ranks, which no setting removes.",
        height=110 + 32 * len(top),
        xaxis_title=f"Time of the mean rank ({unit})",
        yaxis_autorange="reversed",
    )


def algorithm_map(choices: pd.DataFrame) -> Chart:
    """One row for each collective and rank count, one column a size class."""
    choices = choices.sort_values(["collective", "ranks", "bytes"])
    cells = choices.assign(
        row=[
            text.chart_label(f"{c}, {r} ranks")
            for c, r in zip(choices["collective"], choices["ranks"], strict=True)
        ],
        power=np.log2(choices["bytes"]),
    )
    rows, traces = list(dict.fromkeys(cells["row"])), []
    for index, name in enumerate([DEFAULT, *sorted(set(cells["algorithm"]) - {DEFAULT})]):
        own = cells[cells["algorithm"] == name]
        traces.append(
            go.Bar(
                y=own["row"],
                base=own["power"] - 0.47,
                x=np.where(own["collective"].isin(SIZELESS), cells["power"].max(), 0) + 0.94,
                orientation="h",
                name=name.replace("_", " "),
                marker_color=cluster_colour(index - 1) if index else faded(NEUTRAL),
                text=[f"{speedup:.1f}" if speedup >= 1.05 else "" for speedup in own["speedup"]],
                textposition="inside",
                insidetextanchor="middle",
                textangle=0,
                hovertext=[
                    f"{row}, {size_label(size)}: {name}, {speedup:.2f}× the default"
                    for row, size, speedup in zip(own["row"], own["bytes"], own["speedup"], strict=True)
                ],
                hoverinfo="text",
            )
        )
    changed = cells[cells["algorithm"] != DEFAULT]
    finding = "The default algorithms are as good as any, within the noise"
    if len(changed):
        share, best = wording.percent(len(changed) / len(cells)), wording.number(changed["speedup"].max())
        finding = f"Another algorithm beats the default in {share} of cases, by up to {best}×"
    ticks = list(range(0, int(cells["power"].max()) + 1, 2))
    return chart(
        go.Figure(traces),
        finding,
        "Colour is the best algorithm and the number its predicted speed-up. Blank cells are too far from "
        "any measurement.",
        height=130 + 26 * len(rows),
        barmode="overlay",
        bargap=0.08,
        xaxis={
            "title": "Size of the whole buffer",
            "tickvals": ticks,
            "ticktext": [size_label(2**t) for t in ticks],
        },
        yaxis={"categoryorder": "array", "categoryarray": rows[::-1], "dtick": 1},
    )
