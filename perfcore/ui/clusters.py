"""The Clusters page, and the choice of a cluster that other pages follow."""

import pandas as pd
import streamlit as st

from perfcore import text
from perfcore.charts import clusters
from perfcore.charts.style import Chart, cluster_colour
from perfcore.study.predicting import Behaviours
from perfcore.ui.elements import show_chart, show_empty, working
from perfcore.ui.navigation import link
from perfcore.ui.view import View
from perfcore.wording import percent

_MOST_REGIONS = 10


def behaviours(view: View) -> Behaviours:
    with working("Clustering the bursts") as progress:
        return view.study.behaviours(view.reference, view.model, view.app, progress)


def choose_cluster(view: View, found: Behaviours) -> int | None:
    """The legend of all charts on the page, and the way to pick a cluster without a mouse."""
    names = dict(zip(found.summary["cluster"].tolist(), found.summary["behaviour"], strict=True))
    st.session_state.chosen_cluster = chosen = view.cluster if view.cluster in names else None
    st.pills(
        "Pick a cluster to filter the timeline and the ratios; pick it again to see all",
        list(names),
        format_func=lambda number: (
            f':color[●]{{foreground="{cluster_colour(number)}"}} {text.markdown(names[number])}'
        ),
        key="chosen_cluster",
        size="small",
        on_change=lambda: view.choose(cluster=st.session_state.chosen_cluster),
    )
    return chosen


def show_clickable(view: View, chart: Chart, name: str) -> None:
    """A chart in which a click on a bubble or a bar picks its cluster."""
    key = f"{name}/{view.cluster}"  # a new chart, so that Plotly's own highlight does not linger

    def pick() -> None:
        points = [point for point in st.session_state[key].selection.points if "customdata" in point]
        if points:
            number = int(points[0]["customdata"])
            view.choose(cluster=None if number == view.cluster else number)

    show_chart(chart, key=key, on_click=pick)


def show_clusters(view: View) -> None:
    found = behaviours(view)
    chosen = choose_cluster(view, found)
    rows = clusters.with_shares(found.rows)
    if chosen is not None:
        with st.container(horizontal=True):
            link("ratios", "See its ratios")
            link("timeline", "See it on the timeline")
    grid = st.grid(2, min_column_width=420)
    x, y = _ask_axes(found)
    with grid:
        show_clickable(view, clusters.map_chart(rows, x, y, view.app, chosen), "map")
        show_clickable(view, clusters.share_chart(rows, found.summary, view.app, chosen), "shares")
    if len(found.profile):
        show_chart(clusters.profile_chart(found.profile, found.summary))
    else:
        show_empty(
            "These runs have no counters",
            "With counters on the reference, clusters get names and profiles, and predictions get better.",
        )
    if chosen is not None:
        _show_regions(rows[rows["cluster"] == chosen])


def _ask_axes(found: Behaviours) -> list[pd.Series]:
    axes = [found.rows[column].rename(label) for column, label in zip("xy", found.axes, strict=True)]
    if features := list(found.features.dropna(axis=1, how="all")):
        with st.expander("Choose the map's axes", type="compact"), st.container(horizontal=True):
            for index, label in enumerate(("Across", "Up")):
                if feature := st.selectbox(label, features, None, placeholder="Automatic"):
                    axes[index] = found.features[feature]
    return axes


def _show_regions(rows: pd.DataFrame) -> None:
    st.subheader("The code in this cluster", anchor=False)
    runs = rows.groupby(["app", "region", "case"])["share"].sum()
    shares = runs.groupby(["app", "region"]).mean().nlargest(_MOST_REGIONS).map(percent)
    table = shares.reset_index().set_axis(["App", "Region", "Share of its run"], axis=1)
    st.dataframe(table, hide_index=True, alt="The regions that spend most time in this cluster")
