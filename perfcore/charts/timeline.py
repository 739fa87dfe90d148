"""Threads over time, their phases and their balance. People count phases from 1."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from perfcore.bursts.mapping import Mapping
from perfcore.bursts.phases import Phases
from perfcore.bursts.timeline import DIMMED, WAITING, Efficiency, Timeline
from perfcore.charts.style import ACCENT, NEUTRAL, Chart, chart, faded, shorten
from perfcore.readers.trace_names import without_sites
from perfcore.text import chart_label
from perfcore.wording import counted, duration, percent, time_unit

# Not the clusters' colours: a phase belongs to one run, and is not a cluster.
PHASE_COLOURS = (
    "#0077BB", "#EE7733", "#009988", "#EE3377", "#DDAA33", "#7A5FC7", "#33BBEE", "#CC3311",
)  # fmt: skip
_OTHER = "Other bursts"
_BLANK = "rgba(0,0,0,0)"


def timeline_chart(timeline: Timeline, phases: Phases, balance: Efficiency, highlighted: str = "") -> Chart:
    figure = go.Figure()
    _draw(figure, timeline, "y")
    _add_legend(figure, [timeline], phases)
    size, unit = time_unit(timeline.window[1] - timeline.window[0])
    # Plotly reports a dragged box only on an axis that has something to select.
    corners = np.array(timeline.window) / size
    figure.add_scatter(x=corners, y=[0, 0], mode="markers", opacity=0, hoverinfo="skip", showlegend=False)
    finding = f"Threads compute for {percent(balance.parallel)} of these {duration(balance.wall_seconds)}"
    return chart(
        figure,
        f"In colour: {highlighted[0].lower()}{highlighted[1:]}" if highlighted else finding,
        "Each row is a thread and each colour a phase. In the gaps it waits or communicates. "
        "Drag across a stretch to zoom in.",
        height=int(np.clip(130 + 14 * len(timeline.threads), 190, 330)),
        dragmode="select",
        selectdirection="h",
        xaxis=_time_axis(timeline, size, unit),
        yaxis=_thread_axis(timeline, "Thread"),
    )


def matched_chart(
    timelines: tuple[Timeline, Timeline], platforms: Sequence[str], phases: Phases, mapping: Mapping
) -> Chart:
    figure = go.Figure()
    for timeline, axis in zip(timelines, ("y", "y2"), strict=True):
        _draw(figure, timeline, axis)
    by_phase = mapping.groups.groupby(phases.groups["phase"]).sum()
    _add_legend(figure, timelines, phases, by_phase["target_seconds"] / by_phase["reference_seconds"])
    upper, lower = (
        _thread_axis(timeline, chart_label(shorten(platform, 20)))
        for timeline, platform in zip(timelines, platforms, strict=True)
    )
    return chart(
        figure,
        f"The same bursts take {mapping.ratio:.2f}× the time on {platforms[1]}",
        f"The threads of {platforms[0]} above those of {platforms[1]}, on one clock. Matched bursts share "
        "a colour, and the key gives each phase's ratio. Gaps are waiting or communication.",
        height=380,
        xaxis=_time_axis(timelines[0], *time_unit(timelines[0].window[1])) | {"anchor": "y2"},
        yaxis=upper | {"domain": [0.53, 1]},
        yaxis2=lower | {"domain": [0, 0.47], "anchor": "x", "automargin": True},
    )


def phase_chart(phases: Phases) -> Chart:
    points = phases.points
    has_counters = points["ipc"].notna().mean() > 0.5
    shown = points["phase"].where(points["phase"].between(0, len(PHASE_COLOURS) - 1), len(PHASE_COLOURS))
    figure = go.Figure()
    for phase, own in points.groupby(shown):
        spread = np.random.default_rng(0).uniform(-0.3, 0.3, len(own))
        figure.add_scatter(
            x=own["instructions" if has_counters else "seconds"],
            y=own["ipc"] if has_counters else phase + spread,
            mode="markers",
            marker={"color": _colour(phase), "size": 7, "opacity": 0.7},
            name=_name(phase),
            hovertemplate="%{x:.3s} instructions, IPC %{y:.2f}" if has_counters else "%{x:.3s}s",
        )
    rows = sorted(set(shown))
    by_name = {"tickvals": rows, "ticktext": [_name(phase) for phase in rows], "autorange": "reversed"}
    return chart(
        figure,
        _phase_finding(phases.table["share"]),
        "Each dot is a burst, and bursts that lie together are a phase. "
        + (
            "Further right is more work; higher is faster work."
            if has_counters
            else "Further right is longer."
        ),
        xaxis={"type": "log", "title": "Instructions" if has_counters else "Duration (s)", "dtick": 1}
        | {"exponentformat": "SI"},
        yaxis={"title": "Instructions per cycle (IPC)", "rangemode": "tozero"} if has_counters else by_name,
        showlegend=bool(has_counters),
    )


def balance_chart(balance: Efficiency) -> Chart:
    size, unit = time_unit(balance.wall_seconds)
    busy = balance.threads
    figure = go.Figure()
    for name, seconds, colour in (
        ("Computing", busy, ACCENT),
        ("Waiting or communicating", (balance.wall_seconds - busy).clip(lower=0), faded(NEUTRAL, 0.5)),
    ):
        hover = f"Thread %{{x}}: %{{y:.3g}} {unit}"
        figure.add_bar(x=busy.index, y=seconds / size, name=name, marker_color=colour, hovertemplate=hover)
    finding = f"The busiest thread computes {percent(1 / balance.load_balance - 1)} longer than average"
    return chart(
        figure,
        finding if len(busy) > 1 else f"The one thread computes for {percent(balance.parallel)} of the time",
        "Uneven blue bars are load imbalance. The grey of the busiest thread is lost to communication.",
        barmode="stack",
        bargap=0.15 if len(busy) < 100 else 0,
        xaxis={"title": "Thread", "dtick": 1 if len(busy) <= 32 else None},
        yaxis={"title": f"Time ({unit})"},
        legend_traceorder="normal",
    )


def _phase_finding(shares: pd.Series) -> str:
    if shares.empty:
        return "Too few bursts are alike to form a phase"
    main = int(np.searchsorted(shares.cumsum(), 0.8 * shares.sum())) + 1
    holds = "holds" if main == 1 else "hold"
    share = percent(shares.iloc[:main].sum())
    return f"{counted(main, 'phase')} of {len(shares):,} {holds} {share} of the compute time"


def _colour(phase: int) -> str:
    return PHASE_COLOURS[phase] if 0 <= phase < len(PHASE_COLOURS) else NEUTRAL


def _name(phase: int) -> str:
    return f"Phase {phase + 1}" if 0 <= phase < len(PHASE_COLOURS) else _OTHER


def _draw(figure: go.Figure, timeline: Timeline, axis: str) -> None:
    cells = timeline.cells
    size, _ = time_unit(timeline.window[1] - timeline.window[0])
    width = (timeline.window[1] - timeline.window[0]) / cells.shape[1] / size
    place = {"x0": timeline.window[0] / size + width / 2, "dx": width, "yaxis": axis, "showscale": False}
    place |= {"ygap": int(len(cells) <= 32), "hoverongaps": False, "zsmooth": False}
    named = (cells >= 0) & (cells < len(PHASE_COLOURS))
    rest = np.select([cells == DIMMED, named | (cells == WAITING)], [0, 1], 2).astype(np.int8)
    greys = _steps([faded(NEUTRAL, 0.2), _BLANK, NEUTRAL])
    figure.add_heatmap(z=rest, zmin=-0.5, zmax=2.5, colorscale=greys, hoverinfo="skip", **place)
    figure.add_heatmap(
        z=np.where(named, cells + 1, np.nan).astype(np.float32),
        zmin=0.5,
        zmax=len(PHASE_COLOURS) + 0.5,
        colorscale=_steps(PHASE_COLOURS),
        hovertemplate="Phase %{z}<extra></extra>",
        **place,
    )


def _steps(colours: Sequence[str]) -> list[tuple[float, str]]:
    return [
        ((index + edge) / len(colours), colour) for index, colour in enumerate(colours) for edge in (0, 1)
    ]


def _add_legend(
    figure: go.Figure, timelines: Sequence[Timeline], phases: Phases, ratios: pd.Series | None = None
) -> None:
    present = np.unique(np.concatenate([timeline.cells.ravel() for timeline in timelines])).tolist()
    entries = {}
    for phase in sorted((code for code in present if code > WAITING), key=lambda code: (code < 0, code)):
        name = _name(phase)
        if name != _OTHER and ratios is not None and phase in ratios.index:
            name += f": {ratios[phase]:.2f}×"
        elif name != _OTHER and phases.radius is None:
            name += (
                f": {chart_label(shorten(without_sites(phases.table.at[phase, 'region']).split(' ')[0], 24))}"
            )
        entries[name] = _colour(phase)
    if DIMMED in present:
        entries["Not selected"] = faded(NEUTRAL, 0.2)
    for name, colour in entries.items():
        marker = {"color": colour, "symbol": "square", "size": 12}
        figure.add_scatter(x=[None], y=[None], mode="markers", marker=marker, name=name, showlegend=True)
    figure.update_layout(legend_itemclick=False, legend_itemdoubleclick=False)


def _time_axis(timeline: Timeline, size: float, unit: str) -> dict[str, object]:
    return {
        "title": f"Time since the start ({unit})",
        "range": [edge / size for edge in timeline.window],
        "exponentformat": "none",
        "separatethousands": True,
        "showgrid": False,
    }


def _thread_axis(timeline: Timeline, title: str) -> dict[str, object]:
    rows = range(0, len(timeline.threads), max(1, -(-len(timeline.threads) // 8)))
    return {
        "title": title,
        "range": [len(timeline.threads) - 0.5, -0.5],
        "tickvals": list(rows),
        "ticktext": [str(timeline.threads[row]) for row in rows],
        "showgrid": False,
        "zeroline": False,
        "fixedrange": True,
    }
