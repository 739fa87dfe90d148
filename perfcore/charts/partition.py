"""Tilings side by side, and what each is predicted to cost."""

from collections.abc import Sequence

import plotly.graph_objects as go

from perfcore import wording
from perfcore.charts.style import ACCENT, CLUSTER_COLOURS, NEUTRAL, Chart, chart, cluster_colour
from perfcore.network.partition import METHODS, Layout

_MOST_NUMBERED = 48


def tilings_chart(layouts: Sequence[Layout]) -> Chart:
    nodes = 1 + max(rectangle.node for rectangle in layouts[0].rectangles)
    side = max(rectangle.x + rectangle.width for rectangle in layouts[0].rectangles)
    traces, axes = [], {}
    for index, layout in enumerate(layouts):
        suffix, tiles = str(index + 1) if index else "", layout.rectangles
        traces.append(
            go.Bar(
                x=[tile.x + tile.width / 2 for tile in tiles],
                width=[tile.width for tile in tiles],
                base=[tile.y for tile in tiles],
                y=[tile.height for tile in tiles],
                text=[str(tile.rank) for tile in tiles] if len(tiles) <= _MOST_NUMBERED else None,
                textposition="inside",
                insidetextanchor="middle",
                textangle=0,
                hovertext=[f"Rank {t.rank} on node {t.node}: {t.width} × {t.height} blocks" for t in tiles],
                hoverinfo="text",
                marker={
                    "color": [cluster_colour(tile.node) for tile in tiles],
                    "line": {"color": "white", "width": 1 if len(tiles) <= 256 else 0.3},
                },
                xaxis=f"x{suffix}",
                yaxis=f"y{suffix}",
                showlegend=False,
            )
        )
        common = {"constrain": "domain", "showgrid": False, "zeroline": False, "tickvals": [0, side]}
        axes[f"xaxis{suffix}"] = common | {
            "domain": [index / len(layouts) + 0.01, (index + 1) / len(layouts) - 0.01],
            "range": [0, side],
            "anchor": f"y{suffix}",
            "title": {"text": f"{METHODS[layout.method]}: {wording.duration(layout.seconds)}", "standoff": 0},
        }
        axes[f"yaxis{suffix}"] = common | {
            "range": [side, 0],
            "anchor": f"x{suffix}",
            "scaleanchor": f"x{suffix}",
            "showticklabels": index == 0,
            "title": None if index else "Blocks",
        }
    if nodes <= len(CLUSTER_COLOURS):
        traces += [
            go.Bar(x=[None], y=[None], name=f"Node {node}", marker_color=cluster_colour(node))
            for node in range(nodes)
        ]
    reading = "Each rectangle is one rank's part of the grid, in the colour of its node."
    if nodes > len(CLUSTER_COLOURS):
        reading += " Colours repeat; point at a rectangle to see its node."
    return chart(go.Figure(traces), _finding(layouts), reading, height=330, barmode="overlay", **axes)


def times_chart(layouts: Sequence[Layout]) -> Chart:
    size, unit = wording.time_unit(max(layout.seconds for layout in layouts))
    names = [METHODS[layout.method] for layout in layouts]
    parts = (
        ("Computation", ACCENT, [layout.computation_seconds for layout in layouts]),
        ("Communication", NEUTRAL, [layout.communication_seconds for layout in layouts]),
    )
    figure = go.Figure(
        [
            go.Bar(
                y=names,
                x=[value / size for value in seconds],
                text=[wording.duration(value) for value in seconds],
                name=name,
                orientation="h",
                marker_color=colour,
                textangle=0,
                hovertemplate=f"{name}: %{{text}}<extra></extra>",
            )
            for name, colour, seconds in parts
        ]
    )
    share = wording.percent(layouts[-1].communication_seconds / layouts[-1].seconds)
    return chart(
        figure,
        f"Communication is {share} of the searched layout's predicted time",
        "Computation is that of the slowest rank. It is added to communication: the two do not overlap.",
        height=220,
        barmode="stack",
        legend_traceorder="normal",
        xaxis_title=f"Predicted time ({unit})",
        yaxis_autorange="reversed",
    )


def _finding(layouts: Sequence[Layout]) -> str:
    equal, volume, searched = (layout.seconds for layout in layouts)
    if equal < searched * 0.9995:
        return "Equal blocks are predicted to be fastest here"
    over_volume, over_equal = (wording.percent(1 - searched / other) for other in (volume, equal))
    if searched > volume * 0.9995:
        return f"Least volume is predicted to be as good as any tiling found, {over_equal} below equal blocks"
    return (
        f"The search is predicted to save {over_volume} over least volume and {over_equal} over equal blocks"
    )
