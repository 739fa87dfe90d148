"""Every prediction method on the same held-out apps."""

import streamlit as st

from perfcore.charts import accuracy
from perfcore.ui import methods
from perfcore.ui.elements import show_chart, show_empty, stop_empty
from perfcore.ui.page import open_page

with open_page(
    "methods", choose=("reference", "model"), terms=("held-out error", "baseline", "kernel", "probe")
) as view:
    if len(view.references) < 2:
        stop_empty(
            "Nothing to rank yet",
            "Import runs of a few apps on two platforms to see which method predicts them best.",
        )
    invitation = "Is ECCR the right method for this study? Score every method on the same held-out apps."
    if found := methods.on_request(view, "leaderboard", invitation, "Rank the methods"):
        methods.show_leaderboard(found)

    left, right = st.columns(2, gap="large")
    with left:
        if not (view.runs["role"] == "kernel").any():
            advice = "Kernels are small programs that only train the model. Measure them on each machine."
            show_empty(
                "Would kernels help?", advice, page=None, command="perfcore calibrate --out machine.json"
            )
        else:
            invitation = "Do the macrobenchmark kernels help? Train with them and without."
            table = methods.on_request(view, "ablation", invitation, "Test the kernels")
            if table is not None and len(table):
                show_chart(accuracy.ablation(table))
    with right:
        invitation = "Would more apps help? Train on fewer and fewer of them."
        table = methods.on_request(view, "learning_curve", invitation, "Draw the learning curve")
        if table is not None and len(table):
            show_chart(accuracy.learning_curve(table))
        elif table is not None:
            st.caption("There are too few paired apps for a curve.")
