"""Compare: which platform to choose, and how sure that is."""

import streamlit as st

from perfcore.ui import compare, trust
from perfcore.ui.decision import ask_question, show_recommendation
from perfcore.ui.elements import plain_errors, stop_empty
from perfcore.ui.page import open_page

TERMS = ("reference", "interval", "speed-up", "chance fastest", "cluster", "frontier", "probe", "baseline")

with open_page("compare", choose=("app", "reference", "model"), terms=TERMS) as view:
    if view.app is None:
        stop_empty("Nothing to compare yet", "Upload the times of a few apps on two or more platforms.")
    answer = st.container()
    jobs, goal = ask_question(view)
    with answer:
        decision, answers_goal = compare.decide(view, jobs, goal)
        if answers_goal:
            with show_recommendation(decision):
                compare.offer_downloads(view, decision)

    sections = {
        "Runtime": compare.show_runtimes,
        "Cost and energy": compare.show_costs,
        "Nodes": compare.show_nodes,
        "Why": trust.show_reasons,
        "How sure": trust.show_certainty,
    }
    tabs = st.tabs(list(sections), key="section", on_change="rerun", bind="query-params")
    for tab, show in zip(tabs, sections.values(), strict=True):
        if tab.open:
            with tab, plain_errors():
                show(view, decision)
    trust.show_next_measurement(view, decision)
