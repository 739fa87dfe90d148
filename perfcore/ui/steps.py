"""A run's steps, and the whole run that they stand for."""

import streamlit as st

from perfcore import text
from perfcore.charts.steps import convergence_chart, steps_chart
from perfcore.ui.elements import plain_errors, show_chart
from perfcore.ui.view import View
from perfcore.wording import duration, percent

_MOST_STEPS = 10**7


@st.fragment
def show_steps(view: View, run_id: int) -> None:
    key = f"{view.name} {run_id}"
    with st.container(horizontal=True):
        total = st.container(width=220)
        traced = st.number_input(
            "Steps in this trace",
            1,
            _MOST_STEPS,
            None,
            placeholder="Found automatically",
            help="Give this if no steps were found, or if those found are an inner or an outer loop's.",
            key=f"traced steps {key}",
            width=220,
        )
    found = view.cached(view.study.iterations, run_id, traced)
    kind = view.study.run_records()[run_id]["kind"]
    steps = total.number_input(
        "Steps in the whole run",
        1,
        10**12,
        min(10 * (found.count or 10), 10**12) if found.count or traced or kind == "operators" else None,
        help="Your own run's length. The number shown at first is only an example.",
        key=f"steps {key}",
    )
    if steps is None and not found.count:
        st.info(
            "No repeating steps were found. Trace three or more, or say above how many this trace holds.",
            icon=":material/info:",
        )
        return
    outcome = st.container()
    left, right = st.columns(2) if found.count else (None, st.container())
    if left:
        with left:
            show_chart(steps_chart(found), key="steps")
    if steps is None:
        return
    with outcome, plain_errors():
        whole = view.cached(
            view.study.extrapolate, run_id, steps=steps, traced_steps=traced, activity="Extending the run"
        )
        row = whole.table.iloc[0]
        carried = "on the host" if kind == "operators" else "communicating"
        st.markdown(
            f"**{steps:,} steps would take {duration(row['seconds'])} here**, "
            f"likely {duration(row['low'])} to {duration(row['high'])}: "
            f"{percent(row['computation'] / row['seconds'])} computing, "
            f"{percent(row['waiting'] / row['seconds'])} waiting for other threads and "
            f"{percent(row['communication'] / row['seconds'])} {carried}."
        )
        if whole.too_short:
            st.warning(text.markdown(whole.note), icon=":material/hourglass_empty:")
        else:
            st.caption(text.markdown(whole.note))
        with right:
            show_chart(convergence_chart(whole, view.colours), key="convergence")
