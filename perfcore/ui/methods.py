"""The parts of the Methods page: the leaderboard and the two experiments."""

from typing import Any

import streamlit as st

from perfcore import text
from perfcore.charts import accuracy
from perfcore.ui.elements import show_chart
from perfcore.ui.view import View

_FAMILIES = (
    "An analytic method is a formula, a non-analytic one learns from examples, and a hybrid does both."
)


def on_request(view: View, experiment: str, invitation: str, button: str) -> Any:
    """An experiment's result; or, as it takes a while, an offer to run it and None."""
    study = view.study
    asked = st.session_state.setdefault("experiments", set())
    key = (study.data_revision, experiment, view.reference, view.model)
    if key not in asked and not study.has_run(experiment, view.reference, view.model):
        st.markdown(invitation)
        primary = experiment == "leaderboard"
        st.button(
            button,
            type="primary" if primary else "secondary",
            icon=":material/play_arrow:",
            on_click=asked.add,
            args=(key,),
        )
        return None
    return view.cached(getattr(study, experiment), view.reference, view.model, activity=button)


def show_leaderboard(found: dict[str, Any]) -> None:
    summary = found["summary"].sort_values("mean_error")
    show_chart(accuracy.leaderboard(summary))

    def share(title: str, meaning: str) -> Any:
        return st.column_config.NumberColumn(title, help=meaning, format="percent", step=0.001)

    columns = {
        "label": "Method",
        "family": st.column_config.TextColumn("Kind", help=_FAMILIES),
        "mean_error": share("Error", "Mean error of the whole app's time, with each app held out."),
        "fastest_picked": share(
            "Picks the fastest", "How often it names the platform that really is fastest."
        ),
        "time_lost": share("Time lost", "How much longer runs take on its pick than on the fastest."),
        "fit_seconds": st.column_config.NumberColumn("Fit (s)", format="%.3f"),
        "needs": st.column_config.TextColumn("What it needs from you", width="large"),
    }
    st.dataframe(
        summary[list(columns)].round(3),
        hide_index=True,
        column_config=columns,
        height="content",
        placeholder="",
    )
    st.caption(_FAMILIES)
    for method, reason in found["skipped"].items():
        st.caption(text.markdown(f"Not scored, {method}: {reason}"))
