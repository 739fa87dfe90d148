"""The zoomable timeline of one run, and two runs' timelines one above the other."""

from typing import Any

import pandas as pd
import streamlit as st

from perfcore import text
from perfcore.bursts.phases import brief
from perfcore.bursts.sequence import Window
from perfcore.charts.timeline import balance_chart, matched_chart, phase_chart, timeline_chart
from perfcore.errors import NotEnoughDataError
from perfcore.ui.elements import plain_errors, show_chart, show_empty, stop_empty
from perfcore.ui.glossary import TERMS
from perfcore.ui.navigation import link
from perfcore.ui.steps import show_steps
from perfcore.ui.view import View
from perfcore.wording import counted, duration, percent, time_unit

_MOST_LINKS = 6
_THREADS_THAT_FIT = 32
_NARROWEST_SECONDS = 1e-7
_ADVICE = "A timeline needs a trace: from Extrae, Score-P, EZTrace, the PyTorch profiler or perf stat -I."


def choose_run(view: View) -> int:
    """One of the chosen app's runs that have a timeline. Without any, the page ends here."""
    traced = view.runs[view.runs["kind"] != "regions"]
    if traced.empty:
        stop_empty("This study has no traces", _ADVICE, command="perfcore datasets fetch epoch")
    own = traced[traced["app"] == view.app]
    if own.empty:
        show_empty(f"{view.app} has profiles but no trace", _ADVICE)
        for app in [app for app in traced["app"].unique() if app in view.apps][:_MOST_LINKS]:
            link("timeline", f"See the timeline of {text.markdown(app)}", app=app)
        st.stop()
    own = own.sort_values("platform", key=lambda names: names != view.reference, kind="stable")
    labels = {run["id"]: _label(run, own) for run in own.to_dict("records")}
    return st.selectbox(
        "Run",
        labels,
        format_func=lambda run_id: labels[run_id],
        key=f"run of {view.name} {view.app}",
        width=330,
    )


def show_run(view: View, run_id: int) -> None:
    study = view.study
    phases = view.cached(study.phases, run_id, activity="Finding the phases")
    _show_figures(view, run_id)
    _show_timeline(view, run_id)
    phases_tab, balance_tab, steps_tab = st.tabs(
        ["Phases", "Load balance", "Steps and the whole run"],
        on_change="rerun",
        key="view",
        bind="query-params",
    )
    if phases_tab.open:
        with phases_tab:
            show_chart(phase_chart(phases), key="phases")
            _show_phase_table(phases.table)
            st.caption(f"Found by {phases.method}." if phases.radius else f"There is {phases.method}.")
    if balance_tab.open:
        with balance_tab:
            show_chart(balance_chart(view.cached(study.efficiency, run_id)), key="balance")
    if steps_tab.open:
        with steps_tab:
            show_steps(view, run_id)


def show_matched_timelines(view: View, reference_id: int, target_id: int) -> None:
    """Two runs with matched bursts in one colour. Profiles have no timeline, so nothing is drawn for them."""
    runs = [view.study.run_records()[run_id] for run_id in (reference_id, target_id)]
    if any(run["kind"] == "regions" for run in runs):
        return
    with plain_errors():
        _, groups = _cluster(view, reference_id)
        timelines = view.cached(
            view.study.matched_timelines, reference_id, target_id, groups, activity="Drawing both runs"
        )
        phases, mapping = view.study.phases(reference_id), view.study.map_runs(reference_id, target_id)
        show_chart(
            matched_chart(timelines, [run["platform"] for run in runs], phases, mapping), key="matched"
        )


def _label(run: dict[Any, Any], among: pd.DataFrame) -> str:
    parts = [run["platform"], run["input"], counted(run["threads"], "thread"), "partial" * run["partial"]]
    alike = (among[["platform", "input", "threads"]] == [run["platform"], run["input"], run["threads"]]).all(
        axis=1
    )
    return " · ".join(filter(None, [*parts, f"run {run['id']}" * bool(alike.sum() > 1)]))


def _show_figures(view: View, run_id: int) -> None:
    balance, steps = view.cached(view.study.efficiency, run_id), view.cached(view.study.iterations, run_id)
    spmd = view.study.phases(run_id).spmd
    figures = {
        "Wall time": (duration(balance.wall_seconds), "From the start of the trace to its end."),
        "Parallel efficiency": (percent(balance.parallel), TERMS["parallel efficiency"]),
        "Load balance": (percent(balance.load_balance), TERMS["load balance"]),
        "Communication efficiency": (percent(balance.communication), TERMS["communication efficiency"]),
        "SPMD score": ("–" if spmd is None else percent(spmd), TERMS["SPMD score"]),
        "Steps": (f"{steps.count:,}" if steps.count else "–", TERMS["step"]),
    }
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        for label, (value, meaning) in figures.items():
            st.metric(label, value, help=meaning, width="content")


@st.fragment
def _show_timeline(view: View, run_id: int) -> None:
    study, run = view.study, view.study.run_records()[run_id]
    whole: Window = (0.0, run["wall_seconds"])
    key = f"window {view.name} {run_id}"
    window = st.session_state.get(key, whole)
    begin, end = window
    width = end - begin

    def move(start: float, length: float) -> None:
        length = min(max(length, _NARROWEST_SECONDS), whole[1])
        start = min(max(start, 0.0), whole[1] - length)
        st.session_state[key] = (start, start + length)

    # A key for each window, so that the dragged box is gone once the picture has changed.
    chart_key = f"timeline {run_id} {window}"

    def zoom_to_box() -> None:
        for box in st.session_state[chart_key]["selection"]["box"]:
            left, right = sorted(edge * time_unit(width)[0] for edge in box["x"])
            move(left, right - left)

    picture = st.container()
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        for label, icon, start, length, possible in (
            ("Zoom in", "zoom_in", begin + width / 3, width / 3, width > _NARROWEST_SECONDS * 1.5),
            ("Zoom out", "zoom_out", begin - width, width * 3, window != whole),
            ("Earlier", "arrow_back", begin - width / 2, width, begin > 0),
            ("Later", "arrow_forward", begin + width / 2, width, end < whole[1] - width * 1e-6),
            ("Whole run", "fit_screen", 0.0, whole[1], window != whole),
        ):
            st.button(
                label, icon=f":material/{icon}:", on_click=move, args=(start, length), disabled=not possible
            )
        threads = None
        if run["threads"] > _THREADS_THAT_FIT:
            last = int(view.cached(study.efficiency, run_id).threads.index.max())
            threads = st.slider("Threads", 0, last, (0, last), key=f"threads {view.name} {run_id}", width=260)
        name, groups = _cluster(view, run_id)
        if view.cluster is not None and st.button("Show all clusters", icon=":material/filter_alt_off:"):
            view.choose(cluster=None)
            st.rerun()
    with picture, plain_errors():
        if view.cluster is not None and not groups:
            st.info(
                "The selected cluster is not in this run."
                if name
                else "Clusters are found on the reference's runs, so this one is shown whole.",
                icon=":material/filter_alt:",
            )
        timeline = study.timeline(run_id, window, groups, threads)
        drawn = timeline_chart(timeline, study.phases(run_id), study.efficiency(run_id, window), name)
        show_chart(drawn, key=chart_key, on_click=zoom_to_box, selection_mode="box")


def _cluster(view: View, run_id: int) -> tuple[str, list[int] | None]:
    """The name of the cluster chosen on Clusters, and its groups in this run; None when it cannot filter."""
    if view.cluster is None:
        return "", None
    try:
        found = view.cached(
            view.study.behaviours, view.reference, view.model, view.app, activity="Finding the clusters"
        )
    except NotEnoughDataError:
        return "", None
    rows = found.rows
    chosen = rows[rows["cluster"] == view.cluster]
    if chosen.empty or not (rows["run_id"] == run_id).any():
        return "", None
    return chosen["behaviour"].iloc[0], chosen.loc[chosen["run_id"] == run_id, "group"].tolist()


def _show_phase_table(table: pd.DataFrame) -> None:
    column = st.column_config
    shown = table.assign(
        phase=table.index + 1,
        region=table["region"].map(brief),
        mean_seconds=table["mean_seconds"].map(duration),
    )
    columns = {
        "phase": column.NumberColumn("Phase", width=60),
        "share": column.ProgressColumn("Compute time", format="percent", min_value=0, max_value=1),
        "bursts": column.NumberColumn("Bursts", format="localized"),
        "mean_seconds": column.TextColumn("Mean burst"),
        "ipc": column.NumberColumn("IPC", format="%.2f", help=TERMS["IPC"]),
        "spmd": column.NumberColumn("SPMD score", format="percent", help=TERMS["SPMD score"]),
        "region": column.TextColumn(
            "Where", width="large", help="The calls before and after, or the operator."
        ),
    }
    if len(shown):
        shown = shown[list(columns)].dropna(axis=1, how="all").round({"spmd": 2, "share": 3})
        st.dataframe(shown, column_config=columns, hide_index=True, height=min(38 + 35 * len(shown), 318))
