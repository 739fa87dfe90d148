"""Divide a grid among unequal processes."""

import streamlit as st

from perfcore.charts.partition import tilings_chart, times_chart
from perfcore.network.partition import extrapolation_note
from perfcore.ui.elements import show_chart
from perfcore.ui.page import open_page
from perfcore.ui.partition import ask_problem, channels_of, layouts_of, show_collectives, show_exports

with open_page("partition", choose=("app", "reference"), terms=("rank", "least volume", "tau-Lop")) as view:
    cluster, kernel, costs = ask_problem(view)
    layouts = view.cached(layouts_of, view.study, cluster, kernel, costs, activity="Searching for a tiling")
    channels = channels_of(view.study, costs)
    show_chart(tilings_chart(layouts), key="tilings")
    if note := extrapolation_note(cluster, channels):
        st.info(note, icon=":material/trending_up:")
    show_chart(times_chart(layouts), key="times")
    show_exports(layouts)
    show_collectives(cluster, channels)
