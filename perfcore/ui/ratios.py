"""The Ratios page."""

import pandas as pd
import streamlit as st

from perfcore.charts import ratios as charts
from perfcore.ui.clusters import behaviours, choose_cluster, show_clickable
from perfcore.ui.elements import plain_errors, show_chart, show_empty, stop_empty
from perfcore.ui.timeline import show_matched_timelines
from perfcore.ui.view import View

_SECTIONS = ["By target", "By cluster", "By app", "Two runs side by side"]


def show_ratios(view: View) -> None:
    assert view.reference is not None
    found = behaviours(view)
    every = charts.measured_ratios(found.rows, found.ratios)
    if every.empty:
        stop_empty(
            "No ratios yet",
            f"A ratio needs the same app, with the same input, on {view.reference} and on one more platform.",
        )
    chosen = choose_cluster(view, found)
    ratios = every if chosen is None else every[every["cluster"] == chosen]
    by_target, by_cluster, by_app, side_by_side = st.tabs(
        _SECTIONS, key="ratios", on_change="rerun", bind="query-params"
    )
    if ratios.empty:
        show_empty(
            "This cluster has no ratios", "Its bursts ran only on the reference. Pick another.", page=None
        )
    elif by_target.open:
        with by_target:
            show_clickable(view, charts.by_target_chart(ratios, view.colours, view.reference), "targets")
    elif by_cluster.open:
        with by_cluster:
            target, there = _on_one_target(ratios)
            show_clickable(view, charts.by_cluster_chart(there, target, view.reference), "clusters")
            show_chart(charts.histogram_chart(there, target, view.reference))
    elif by_app.open:
        with by_app:
            target, there = _on_one_target(ratios)
            show_clickable(view, charts.by_app_chart(there, target, view.reference, view.app), "apps")
    else:
        with side_by_side, plain_errors():
            _show_two_runs(view, every)


def _on_one_target(ratios: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    target = st.selectbox(
        "Target", sorted(ratios["target"].unique()), key="target", width=220, persist_state="session"
    )
    return target, ratios[ratios["target"] == target]


def _show_two_runs(view: View, ratios: pd.DataFrame) -> None:
    runs = view.runs
    timed = runs[runs["kind"] != "regions"]
    ratios = ratios[ratios["run_id"].isin(timed["id"])]
    ratios = ratios.merge(
        timed[["app", "input", "platform"]].drop_duplicates().rename(columns={"platform": "target"})
    )
    if ratios.empty:
        show_empty(
            "No pair of traces",
            "A profile or a table has no timeline. Import traces of one app from two "
            "platforms to see them here.",
        )
        return
    if not (ratios["app"] == view.app).any():
        app = st.selectbox(
            "This app has no second trace; see another", sorted(ratios["app"].unique()), width=320
        )
    else:
        app = view.app
    target, there = _on_one_target(ratios[ratios["app"] == app])
    own = there.loc[there["threads"].idxmax()]
    partners = timed[(timed["app"] == app) & (timed["platform"] == target) & (timed["input"] == own["input"])]
    partner = partners.loc[(partners["threads"] - own["threads"]).abs().idxmin()]
    show_matched_timelines(view, int(own["run_id"]), int(partner["id"]))
