"""What all charts share: a stated finding, and colours that mean the same thing everywhere.

The colours come from Okabe and Ito's and Paul Tol's sets for colour-blind readers, less those that
vanish on a white or a near-black page. Text and grid colours are left to the page's theme.
"""

import math
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import plotly.graph_objects as go

from perfcore.text import chart_label

PLATFORM_COLOURS = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9",
    "#D55E00", "#8270C9", "#999933", "#AA4499", "#A6761D",
)  # fmt: skip
CLUSTER_COLOURS = (
    "#4477AA", "#EE6677", "#228833", "#CCBB44", "#66CCEE", "#AA3377",
    "#EE7733", "#44AA99", "#9988DD", "#997700", "#EE99AA", "#6699CC",
)  # fmt: skip
ACCENT = "#2B83C6"
"""For a single series that is neither a platform nor a cluster."""
CONTRAST = "#D55E00"
"""For what is set against ACCENT."""
NEUTRAL = "#8A949E"
"""For baselines, guides, communication and whatever is in no cluster."""


@dataclass(frozen=True)
class Chart:
    """A figure with its words. Both are plain text: whoever shows them escapes them."""

    figure: go.Figure
    finding: str
    reading: str


def chart(figure: go.Figure, finding: str, reading: str, *, height: int = 340, **layout: Any) -> Chart:
    """Give a figure the common layout, then `layout`. The finding is its title."""
    figure.update_layout(
        height=height,
        margin={"l": 8, "r": 16, "t": 8, "b": 8},
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "title": None},
        font={"size": 13},
        xaxis_automargin=True,
        yaxis_automargin=True,
    )
    figure.update_layout(**layout)
    for update in (figure.update_xaxes, figure.update_yaxes):
        update(minorloglabels="complete", selector={"type": "log"})  # else 0.5 and 50 both read 5
    return Chart(figure, finding, reading)


def platform_colours(platforms: Iterable[str]) -> dict[str, str]:
    """Pass all of a study's platforms, so that each keeps its colour whichever are drawn."""
    names = sorted(set(platforms))
    return {name: PLATFORM_COLOURS[index % len(PLATFORM_COLOURS)] for index, name in enumerate(names)}


def cluster_colour(cluster: int) -> str:
    """Clusters count from 0; a negative number is no cluster."""
    return NEUTRAL if cluster < 0 else CLUSTER_COLOURS[cluster % len(CLUSTER_COLOURS)]


def faded(colour: str, opacity: float = 0.25) -> str:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return f"rgba({red},{green},{blue},{opacity})"


def ratio_axis(lowest: float, highest: float, title: str) -> dict[str, Any]:
    """A log axis centred on 1, on which half the time and twice the time lie equally far out."""
    reach = max(abs(math.log10(lowest)), abs(math.log10(highest)), 0.1) * 1.08
    if reach < 0.35:
        ticks = [0.5, 0.67, 0.8, 1, 1.25, 1.5, 2]
    else:
        step = math.ceil(reach / math.log10(2) / 4)
        ticks = [2.0 ** (step * power) for power in range(-4, 5)]
    return {
        "type": "log",
        "range": [-reach, reach],
        "tickvals": ticks,
        "ticktext": [f"{tick:.3g}×" for tick in ticks],
        "title": title,
    }


def row_axis(names: Iterable[object], wrap: int = 36) -> dict[str, Any]:
    """A y axis whose rows 0, 1, 2... run downwards. The names may repeat, or look like numbers."""
    labels = [wrapped(shorten(str(name), 72), wrap) for name in names]
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": labels,
        "range": [len(labels) - 0.45, -0.55],
        "showgrid": False,
        "zeroline": False,
    }


def wrapped(words: str, width: int) -> str:
    """A label in several lines, which Plotly does not make by itself."""
    return "<br>".join(map(chart_label, textwrap.wrap(words, width)))


def rows_height(rows: int) -> int:
    return 70 + rows * (42 if rows <= 7 else 30 if rows <= 14 else 22)


def shorten(name: str, most: int = 44) -> str:
    return name if len(name) <= most else f"{name[: most - 1]}…"
