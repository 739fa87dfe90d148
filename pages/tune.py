"""How good the model is, and other recipes for it."""

import streamlit as st

from perfcore.ui import tuning
from perfcore.ui.elements import stop_empty
from perfcore.ui.page import open_page

TERMS = ("held-out error", "baseline", "interval", "recipe", "cluster", "feature")

with open_page("tune", choose=("reference", "model"), terms=TERMS) as view:
    if view.runs.empty:
        stop_empty(
            "No model yet", "Import runs of a few apps on two platforms, and a model is learned from them."
        )
    found = view.cached(view.study.evaluation, view.reference, view.model, activity="Scoring the model")
    if found["cases"].empty:
        stop_empty(
            "No app to score the model on",
            "It has learned from kernels alone. Import an app's runs on two platforms to see its error.",
        )
    tuning.show_scores(view, found)
    fit = st.container()
    st.subheader("Try another recipe", anchor=False)
    st.caption("The default suits most studies. Each recipe is scored as above, with whole apps held out.")
    tuning.show_recipe_form(view)
    tuning.show_trials(view)
    with fit:
        tuning.show_fit(view, found)
