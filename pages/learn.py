"""Learn: short lessons that run the product's own code."""

import streamlit as st

from perfcore.ui.learn import LESSONS, show_lesson
from perfcore.ui.page import open_page

with open_page("learn", terms=("burst", "rank", "ratio", "reference", "target", "cluster", "held-out error")):
    tabs = st.tabs([lesson.tab for lesson in LESSONS], key="lesson", on_change="rerun", bind="query-params")
    for tab, lesson in zip(tabs, LESSONS, strict=True):
        if tab.open:
            with tab:
                show_lesson(lesson)
