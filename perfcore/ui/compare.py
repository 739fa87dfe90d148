"""The sections of Compare that weigh time, cost and size."""

import re
from dataclasses import replace

import pandas as pd
import streamlit as st

from perfcore import text
from perfcore.charts import comparison
from perfcore.choice.goals import Goal, Job
from perfcore.choice.summary import as_rows, in_words
from perfcore.errors import NotEnoughDataError
from perfcore.report.charts import cluster_times
from perfcore.study.deciding import Decision
from perfcore.ui.elements import show_chart, show_empty
from perfcore.ui.platform_figures import edit_figures
from perfcore.ui.view import View


def decide(view: View, jobs: list[Job], goal: Goal) -> tuple[Decision, bool]:
    """The decision, and whether it answers the goal. Without the prices for that, it is by time alone."""

    def towards(goal: Goal) -> Decision:
        return view.cached(view.study.decide, view.reference, jobs, goal, view.model, activity="Predicting")

    try:
        return towards(goal), True
    except NotEnoughDataError as lack:
        by_time = towards(replace(goal, objective="time", budget=None))
        show_empty("Your figures are needed", f"{lack} The table is under Cost and energy.", page=None)
        return by_time, False


def offer_downloads(view: View, decision: Decision) -> None:
    def report() -> str:
        from perfcore.report.page import render

        return render(view.study, decision, view.model)

    stem = "-".join(re.findall(r"\w+", decision.work, re.ASCII)) or "app"
    with st.container(horizontal=True, gap="xsmall", width="content"):
        st.download_button(
            "Report",
            report,
            f"{stem}-report.html",
            "text/html",
            icon=":material/description:",
            on_click="ignore",
            size="small",
            help="One page for a manager. It opens offline and prints well.",
        )
        st.download_button(
            "CSV",
            lambda: text.csv_bytes(as_rows(decision.options).assign(simulated=view.simulated)),
            f"{stem}-platforms.csv",
            "text/csv",
            icon=":material/download:",
            on_click="ignore",
            size="small",
        )


def show_runtimes(view: View, decision: Decision) -> None:
    show_chart(comparison.runtime_chart(decision.options, view.colours, decision.reference, decision.goal))
    _show_table(in_words(decision.options, decision.goal), "Each platform's time, speed-up and chance")
    if chart := cluster_times(view.study, decision, view.model):
        show_chart(chart)


def show_costs(view: View, decision: Decision) -> None:
    options = decision.options
    charts = st.grid(2, min_column_width=420)
    if options["cost"].notna().any():
        with charts:
            show_chart(comparison.frontier_chart(options, view.colours, decision.goal))
    if options["kwh"].notna().any():
        with charts:
            show_chart(comparison.energy_chart(options, view.colours))
    st.subheader("Your prices and power figures", anchor=False)
    edit_figures(view)


def show_nodes(view: View, decision: Decision) -> None:
    jobs = [one.job for one in decision.prospects]
    if len(jobs) > 1:
        show_empty("One app at a time", "Empty the mix of apps to choose a number of nodes.", page=None)
        return
    sized = view.study.decide_nodes(decision)
    st.markdown(f"**{text.markdown(sized.sentence)}**")
    show_chart(comparison.nodes_chart(sized.options, view.colours, sized.goal))
    for note in sized.notes:
        st.caption(text.markdown(note))
    _show_table(in_words(sized.options, sized.goal), "Each platform at each size")


def _show_table(table: pd.DataFrame, about: str) -> None:
    st.dataframe(table, hide_index=True, alt=about)
