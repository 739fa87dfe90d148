"""The sections of the Platforms page."""

import pandas as pd
import streamlit as st

from perfcore import Study, text
from perfcore.charts import platforms as charts
from perfcore.charts.tune_mpi import size_label
from perfcore.ui.data_upload import show_upload
from perfcore.ui.elements import show_chart, show_empty
from perfcore.ui.platform_figures import edit_figures
from perfcore.ui.view import View

_CALIBRATE = "perfcore calibrate --out my-machine.json"
_COLUMNS = {
    "cores": "Cores",
    "clock_ghz": "Clock (GHz)",
    "peak_gflops": "Peak (Gflop/s)",
    "memory_gb_per_second": "Memory (GB/s)",
    "one_core_gb_per_second": "One core (GB/s)",
    "memory_latency_ns": "Latency (ns)",
    "message_us": "Message (µs)",
    "message_gb_per_second": "Messages (GB/s)",
}
_PATTERNS = {"unit": "Streaming", "random": "Random access"}
_MAP_AXES = (
    ("Instructions per microsecond",),
    ("L1 data misses per 1000 instructions", "Last-level cache misses per 1000 instructions"),
)


def show_signatures(view: View) -> None:
    signatures = view.cached(view.study.signatures)
    table = view.cached(_summary, view.study)
    if table.empty:
        advice = "Run this on each machine, and upload the files under Add measurements."
        show_empty("No machine has been measured yet", advice, page=None, command=_CALIBRATE)
        return
    with st.container(horizontal=True):
        cores = st.segmented_control(
            "Cores",
            ["One core", "All cores"],
            default="One core",
            required=True,
            label_visibility="collapsed",
        )
        pattern = st.segmented_control(
            "Access",
            list(_PATTERNS),
            format_func=_PATTERNS.__getitem__,
            default="unit",
            required=True,
            label_visibility="collapsed",
        )
    all_cores, bursts = cores == "All cores", None
    if view.app and view.reference and view.reference in signatures and not all_cores:
        bursts = view.cached(view.study.roofline_points, view.app, view.reference)
    drawn = [
        charts.bandwidth_chart(signatures, view.colours, pattern, all_cores),  # type: ignore[arg-type]
        charts.roofline_chart(signatures, view.colours, all_cores, bursts, f"{view.app} on the reference"),
        charts.latency_chart(signatures, view.colours),
    ]
    if drawn[0] is None:
        st.info("No platform's bandwidth was measured this way. A calibration measures all four ways.")
    with st.grid(2, min_column_width=420):
        for chart in filter(None, drawn):
            show_chart(chart)
    numbers = {name: st.column_config.NumberColumn(label, format="%.1f") for name, label in _COLUMNS.items()}
    numbers["cores"] = st.column_config.NumberColumn(_COLUMNS["cores"], format="%d")
    st.dataframe(table, column_config=numbers, placeholder="", alt="Each platform's measured figures")
    st.caption("Message times are between nodes where those were measured, and otherwise within one.")


def _summary(study: Study) -> pd.DataFrame:
    signatures, rows = study.signatures(), {}
    for name in study.platforms().index:
        row: dict[str, object] = {}
        if signature := signatures.get(name):
            caches = " / ".join(map(size_label, signature.caches)) or None
            row |= signature.headlines() | {"Caches": caches, "Processor": signature.cpu_model}
        if (network := study.network(name)) and (link := network.between or network.within):
            row |= {"message_us": link.latency * 1e6, "message_gb_per_second": link.bandwidth / 1e9}
        if row:
            rows[name] = row
    table = pd.DataFrame.from_dict(rows, orient="index").reindex(columns=[*_COLUMNS, "Caches", "Processor"])
    return table.dropna(axis=1, how="all").rename_axis("Platform")


def show_kernel_ratios(view: View) -> None:
    calibrated = view.study.calibrated_platforms()
    if len(calibrated) < 2:
        advice = f"This study has {len(calibrated)}. Run this on each machine, and upload the files."
        show_empty("The map needs two calibrated machines", advice, page=None, command=_CALIBRATE)
        return
    with st.container(horizontal=True):
        first = calibrated.index(view.reference) if view.reference in calibrated else 0
        base = st.selectbox("Compared with", calibrated, first, width=320)
        target = st.selectbox("Target", [name for name in calibrated if name != base], width=320)
    ratios = view.cached(view.study.kernel_ratios, base, target)
    if wrong := ratios.loc[~ratios["same_result"], "kernel"].tolist():
        st.warning(
            text.markdown(f"The machines computed different results for {text.listed(wrong, most=4)}.")
        )
    show_chart(charts.kernel_ratio_chart(ratios, base, target))


def show_app_among_kernels(view: View) -> None:
    if not (view.app and view.reference):
        advice = "Record your app on a calibrated machine. Without hardware counters, add --counts simulated."
        show_empty("No app yet", advice, page=None, command="perfcore record -- ./my-app")
        return
    placed = view.cached(view.study.among_kernels, view.app, view.reference)
    names = placed["features"]
    with st.container(horizontal=True):
        across, up = (
            st.selectbox(label, names, next((names.index(name) for name in liked if name in names), place))
            for place, (label, liked) in enumerate(zip(("Across", "Up"), _MAP_AXES, strict=True))
        )
    show_chart(charts.among_kernels_chart(placed, view.app, across, up))
    if placed["counter_source"] == "simulated":
        st.caption("The counts are simulated by Valgrind. The times are real.")
    st.dataframe(
        placed["app"][["region", "share", "nearest", "outside"]],
        hide_index=True,
        column_config={
            "region": "Burst",
            "share": st.column_config.NumberColumn("Share of time", format="percent"),
            "nearest": "Nearest kernel",
            "outside": "Unlike any kernel",
        },
        alt="The kernel nearest to each of the app's bursts",
    )


def show_figures(view: View) -> None:
    if view.study.platforms().empty:
        show_empty(
            "No platforms yet", "A platform appears here once it has a run or a measurement.", page=None
        )
        return
    edit_figures(view)
    st.caption("An empty core count is taken from the platform's signature, where it has one.")


def show_adding(view: View) -> None:
    st.markdown(
        "Run this on each machine while it is idle, and upload the file. It takes about three minutes "
        "and needs no root. The output of HPCC, STREAM, the OSU and Intel MPI Benchmarks, and Kerncraft's "
        "machine files are read too."
    )
    st.code(_CALIBRATE, language="bash")
    show_upload(view, as_folder=False)
