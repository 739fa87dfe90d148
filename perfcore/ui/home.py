"""Home: the short answer, and the way to the rest."""

import streamlit as st

from perfcore.charts.comparison import runtime_chart
from perfcore.ui.decision import show_recommendation
from perfcore.ui.elements import plain_errors, show_chart, show_empty
from perfcore.ui.navigation import link
from perfcore.ui.view import View


def show_answer(view: View) -> None:
    if view.app is None:
        show_empty(
            "This study has no runs yet",
            "Upload a table of times or a trace. To look round first, pick a demo under Study.",
        )
        return
    with plain_errors():
        decision = view.cached(
            view.study.decide, view.reference, view.app, recipe=view.model, activity="Predicting"
        )
        with show_recommendation(decision):
            link("compare", "Cost, deadlines and reasons")
            if view.is_demo:
                link("data", "Use your own data")
        show_chart(runtime_chart(decision.options, view.colours, decision.reference, decision.goal))
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("One run is enough for these:", width="content")
        if (view.runs["kind"] != "regions").any():
            link("timeline", "See its timeline")
        link("what_if", "Try it on a machine that you describe")


def show_path() -> None:
    steps = [
        ("1 · Data", "Measure a few apps on every machine, and your own on just one.", "data"),
        (
            "2 · Explore",
            "Runs are cut into bursts. Some kinds gain much from a machine, some little.",
            "clusters",
        ),
        (
            "3 · Model",
            "A model learns each kind's ratio, and is tested on apps that it has not seen.",
            "methods",
        ),
        (
            "4 · Decide",
            "Your app's bursts get their ratios, which add up to a time on each machine.",
            "compare",
        ),
    ]
    st.subheader("How it works", anchor=False)
    grid = st.grid(4, min_column_width=190)
    for title, words, page in steps:
        with grid.card(title):
            st.markdown(words)
            link(page)
    link("learn", "New to this? Take the six short lessons")
