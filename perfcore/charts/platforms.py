"""Machines side by side: bandwidth curves, rooflines, and the kernels as a map."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from perfcore import wording
from perfcore.charts.style import CONTRAST, NEUTRAL, Chart, chart, faded, row_axis, shorten
from perfcore.charts.tune_mpi import size_label
from perfcore.measure.signature import Pattern, Signature
from perfcore.text import chart_label

_ALIKE = 1.1
_INTENSITIES = (0.01, 1000)
_FASTER, _SAME, _SLOWER = "#2166AC", "#E8E8E8", "#B2182B"


def bandwidth_chart(
    signatures: Mapping[str, Signature], colours: Mapping[str, str], pattern: Pattern, all_cores: bool
) -> Chart | None:
    figure, from_memory = go.Figure(), {}
    sizes: list[float] = []
    for name, signature in signatures.items():
        curve = signature.curve(pattern, None if all_cores else 1)
        if curve is None or (curve.cores > 1 and not all_cores):
            continue
        from_memory[name] = curve.bandwidths[-1]
        sizes += curve.working_sets
        cores = wording.counted(curve.cores, "core")
        _add_curve(
            figure, name, colours, curve.working_sets, np.divide(curve.bandwidths, 1e9), f"GB/s on {cores}"
        )
    if not from_memory:
        return None
    kind = "streaming through" if pattern == "unit" else "loading 8 bytes at a time from anywhere in"
    return chart(
        figure,
        _leader(from_memory, "bandwidth from main memory"),
        f"Each core is {kind} data of its own. A step down is where the data outgrows a cache.",
        xaxis=_size_axis(sizes),
        yaxis=_log_axis("Bandwidth (GB/s)"),
        showlegend=True,
    )


def latency_chart(signatures: Mapping[str, Signature], colours: Mapping[str, str]) -> Chart | None:
    known = {name: signature.latency for name, signature in signatures.items() if signature.latency}
    if not known:
        return None
    figure = go.Figure()
    for name, latency in known.items():
        _add_curve(figure, name, colours, latency.working_sets, np.multiply(latency.seconds, 1e9), "ns")
    least, most = (
        wording.duration(end(latency.seconds[-1] for latency in known.values())) for end in (min, max)
    )
    return chart(
        figure,
        f"A load from main memory takes {least if least == most else f'{least} to {most}'}",
        "One core follows a random chain of pointers, address translation included. Lower is better.",
        xaxis=_size_axis([size for latency in known.values() for size in latency.working_sets]),
        yaxis=_log_axis("Time of one load (ns)"),
        showlegend=True,
    )


def roofline_chart(
    signatures: Mapping[str, Signature],
    colours: Mapping[str, str],
    all_cores: bool,
    app: pd.DataFrame | None = None,
    app_label: str = "",
) -> Chart | None:
    """`app` has the rates of one core, so it belongs under the roofs of one core."""
    figure, peaks = go.Figure(), {}
    for name, signature in signatures.items():
        peak = signature.peak_flops if all_cores else signature.core_flops
        curve = signature.curve("unit", None if all_cores else 1)
        if not peak or curve is None or curve.cores != (signature.cores if all_cores else 1):
            continue
        peaks[name], bandwidth = peak, curve.bandwidths[-1]
        intensities = np.sort([*_INTENSITIES, peak / bandwidth])
        figure.add_scatter(
            x=intensities,
            y=np.minimum(intensities * bandwidth, peak) / 1e9,
            name=chart_label(name),
            mode="lines",
            line_color=colours[name],
            hovertemplate="%{y:.4~r} Gflop/s at %{x:.3~r} flops a byte",
        )
    if not peaks:
        return None
    reading = "Memory limits code that lies under the slope, and arithmetic limits code under the flat part."
    if app is not None and len(app) and not all_cores:
        _add_bursts(figure, app, app["intensity"].clip(*_INTENSITIES), app["flops"] / 1e9, app_label)
        reading += " Diamonds are the app's bursts, sized by time; those that fit in cache lie far right."
    return chart(
        figure,
        _leader(peaks, "peak arithmetic"),
        reading,
        xaxis=_log_axis("Floating-point operations a byte from main memory") | {"dtick": 1},
        yaxis=_log_axis("Gflop/s") | {"dtick": 1},
        showlegend=True,
    )


def kernel_ratio_chart(ratios: pd.DataFrame, reference: str, target: str) -> Chart:
    table = ratios.pivot_table("ratio", "shape", ["all_cores", "working_set"])
    table = table.reindex(ratios["shape"].unique())
    columns = [size_label(size) + ("<br>all cores" if all_cores else "") for all_cores, size in table.columns]
    reach = max(float(np.log2(ratios["ratio"]).abs().quantile(0.98)), 0.5)
    ticks = [-reach, 0, reach]
    figure = go.Figure(
        go.Heatmap(
            z=np.log2(table.to_numpy()),
            x=columns,
            text=table.map(lambda ratio: "" if np.isnan(ratio) else f"{ratio:.2f}").to_numpy(),
            texttemplate="%{text}",
            hovertemplate="%{y}, %{x}: %{text} times the time<extra></extra>",
            hoverongaps=False,
            colorscale=[_FASTER, _SAME, _SLOWER],
            zmin=-reach,
            zmax=reach,
            xgap=2,
            ygap=1,
            colorbar={
                "title": "Ratio",
                "tickvals": ticks,
                "ticktext": [f"{2**tick:.2g}×" for tick in ticks],
                "len": 260,
                "lenmode": "pixels",
                "y": 1,
                "yanchor": "top",
            },
        )
    )
    low, middle, high = ratios["ratio"].quantile([0.05, 0.5, 0.95])
    return chart(
        figure,
        f"On {target} kernels typically take {middle:.2f} times as long, and most {low:.2f}–{high:.2f}",
        f"Each cell is a kernel's time there over its time on {reference}, for one working set. "
        "Blue is faster and red is slower. "
        f"Noise accounts for about {wording.percent(ratios['noise'].median())}.",
        height=80 + 19 * len(table),
        xaxis={"side": "top", "type": "category", "title": "Working set of one core"},
        yaxis=row_axis(table.index),
    )


def among_kernels_chart(placed: Mapping[str, Any], app: str, across: str, up: str) -> Chart:
    kernels, bursts = placed["kernels"], placed["app"]
    # A log axis has no zero, so the smallest rates rest on a floor.
    floors = {name: max(kernels[name].max(), 1e-9) * 1e-4 for name in (across, up)}
    figure = go.Figure(
        go.Scatter(
            x=kernels[across].clip(floors[across]),
            y=kernels[up].clip(floors[up]),
            text=kernels["region"].map(chart_label),
            name="Kernels",
            mode="markers",
            marker={"color": faded(NEUTRAL, 0.6), "size": 7},
            hovertemplate="%{text}<extra></extra>",
        )
    )
    _add_bursts(figure, bursts, bursts[across].clip(floors[across]), bursts[up].clip(floors[up]), app)
    inside = bursts.loc[~bursts["outside"], "share"].sum() / bursts["share"].sum()
    return chart(
        figure,
        f"{wording.percent(inside)} of the time of {app} is in work that resembles some kernel",
        "Diamonds are the app's bursts, sized by time. Kernels predict best what they surround. "
        f"Resemblance is judged on all {len(placed['features'])} features, not only these two.",
        height=380,
        xaxis=_log_axis(across),
        yaxis=_log_axis(up),
    )


def _add_bursts(figure: go.Figure, bursts: pd.DataFrame, x: pd.Series, y: pd.Series, name: str) -> None:
    figure.add_scatter(
        x=x,
        y=y,
        text=[chart_label(shorten(region, 70)) for region in bursts["region"]],
        customdata=bursts["share"],
        name=chart_label(name),
        mode="markers",
        marker={
            "color": faded(CONTRAST, 0.8),
            "symbol": "diamond",
            "size": 6 + 24 * np.sqrt(bursts["share"]),
        },
        hovertemplate="%{text}: %{customdata:.1%} of the time<extra></extra>",
    )


def _add_curve(
    figure: go.Figure,
    name: str,
    colours: Mapping[str, str],
    sizes: tuple[float, ...],
    values: np.ndarray,
    unit: str,
) -> None:
    figure.add_scatter(
        x=sizes,
        y=values,
        text=[size_label(size) for size in sizes],
        name=chart_label(name),
        mode="lines+markers",
        line_color=colours[name],
        marker_size=5 if len(sizes) > 1 else 11,
        hovertemplate=f"%{{text}}: %{{y:.3~r}} {unit}",
    )


def _leader(rates: Mapping[str, float], what: str) -> str:
    best, worst = max(rates, key=rates.__getitem__), min(rates, key=rates.__getitem__)
    if len(rates) == 1:
        unit = "Gflop/s" if "arithmetic" in what else "GB/s"
        return f"{best} reaches {wording.number(rates[best] / 1e9)} {unit} of {what}"
    if (lead := rates[best] / rates[worst]) < _ALIKE:
        return f"The platforms' {what} is within {_ALIKE - 1:.0%}"
    return f"{best} leads in {what}, with {lead:.1f} times the lowest"


def _log_axis(title: str) -> dict[str, Any]:
    return {
        "type": "log",
        "title": chart_label(title),
        "minorloglabels": "complete",
        "exponentformat": "none",
    }


def _size_axis(sizes: list[float]) -> dict[str, Any]:
    ticks = [2.0**power for power in range(14, 40, 3) if min(sizes) / 4 <= 2**power <= max(sizes) * 4]
    return _log_axis("Working set of one core") | {"tickvals": ticks, "ticktext": [*map(size_label, ticks)]}
