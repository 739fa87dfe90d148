"""The What if page's second tab: an app at other rank or thread counts."""

import numpy as np
import streamlit as st

from perfcore import text
from perfcore.charts.scaling import efficiency_chart, scaling_chart
from perfcore.limits import MAX_THREADS
from perfcore.ui.elements import plain_errors, show_chart, show_empty
from perfcore.ui.view import View

_REACH = 8


@st.fragment
def show_scaling(view: View, app: str, platform: str) -> None:
    runs = [run for run in view.study.find_runs(app, platform) if not run["partial"]]
    controls = st.container(horizontal=True, gap="large")
    inputs = list(dict.fromkeys(run["input"] for run in runs))
    series = [name for name in inputs if len({run["threads"] for run in runs if run["input"] == name}) > 1]
    input = controls.selectbox("Input", series, width=200) if len(series) > 1 else next(iter(series), None)
    measured = sorted({run["threads"] for run in runs if input in (None, run["input"])})
    if len(measured) < 2:
        show_empty(
            "Scaling needs runs of several sizes",
            f"Run {app} on {platform} at three or more rank or thread counts, and import them under "
            "one app name. A table with a threads column will do, and so will an Extra-P text file.",
            command=text.command("perfcore", "import", "TRACES", f"--app={app}", f"--platform={platform}"),
        )
        return

    most = min(_REACH * measured[-1], MAX_THREADS)
    steps = np.outer(2 ** np.arange(most.bit_length()), [1, 1.5]).astype(int).ravel().tolist()
    usual = min(2 * measured[-1], most)
    elsewhere = [run["threads"] for run in view.study.find_runs(None, platform)]
    counts = sorted(
        {count for count in (*steps, *measured, *elsewhere, usual, most) if measured[0] <= count <= most}
    )
    chosen = controls.select_slider("Ranks or threads", counts, usual, width=420)
    with plain_errors():
        scaling = view.cached(
            view.study.scale, app, platform, tuple(counts), input, activity="Fitting the laws"
        )
        left, right = st.columns(2, gap="large")
        with left:
            show_chart(scaling_chart(scaling, chosen), key="scaling_time")
        with right:
            show_chart(efficiency_chart(scaling, chosen), key="scaling_efficiency")
        st.caption(text.markdown(" ".join([f"Basis: {scaling.table.at[chosen, 'basis']}.", *scaling.notes])))
        with st.expander("The laws behind the curve"):
            st.caption(
                "Amdahl: a serial part limits the speed-up. Downey: it levels off at the program's "
                "average parallelism. Universal scalability: coordination makes it fall again. Power-log: "
                "a constant and a power of the count p, perhaps times its logarithm. The curve blends them "
                "by how well each fits."
            )
            st.dataframe(
                scaling.laws.reset_index()[["share", "law", "detail", "weight", "phase"]],
                hide_index=True,
                column_config={
                    "share": st.column_config.NumberColumn(f"Share on {measured[-1]:,}", format="percent"),
                    "law": "Best law",
                    "detail": "Its parameters",
                    "weight": st.column_config.NumberColumn("Its weight", format="percent"),
                    "phase": "Phase: the code between two calls",
                },
            )
