"""Try a machine, a network or a size that you lack."""

import streamlit as st

from perfcore.ui.elements import stop_empty
from perfcore.ui.page import open_page
from perfcore.ui.scaling import show_scaling
from perfcore.ui.what_if import show_machine

with open_page(
    "what_if", choose=("app", "reference"), terms=("burst", "rank", "signature", "interval")
) as view:
    if view.app is None or view.reference is None:
        stop_empty("No runs yet", "Import a trace or a profile of your app, then change its machine here.")
    if not ((view.runs["app"] == view.app) & (view.runs["platform"] == view.reference)).any():
        stop_empty(
            f"{view.app} has no run on {view.reference}",
            "Choose another reference above, or import such a run.",
        )
    machine, size = st.tabs(["Another machine", "Another size"], key="what_if_tab", on_change="rerun")
    if machine.open:
        with machine:
            show_machine(view, view.app, view.reference)
    if size.open:
        with size:
            show_scaling(view, view.app, view.reference)
