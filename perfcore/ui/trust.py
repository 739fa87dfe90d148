"""The sections of Compare that say why, how sure, and what to measure next."""

import streamlit as st

from perfcore import text
from perfcore.charts import explanation
from perfcore.charts.steps import convergence_chart
from perfcore.report.assumptions import assumptions
from perfcore.report.charts import cluster_numbers, held_out_accuracy
from perfcore.study.deciding import Decision
from perfcore.ui.elements import show_chart, show_empty, working
from perfcore.ui.glossary import TERMS
from perfcore.ui.navigation import link
from perfcore.ui.view import View
from perfcore.wording import chance, percent


def show_reasons(view: View, decision: Decision) -> None:
    found = decision.prospects[0]
    job = found.job
    learned = [] if found.forecast is None else list(found.forecast.ratios)
    targets = [name for name in decision.options.index if name in learned]
    if not targets:
        show_empty("No model to explain", "Reasons come from apps that ran on two platforms. Import a few.")
        return
    target = st.selectbox(f"Explain {text.markdown(job.app)} on", targets, width=260)
    reasons = view.cached(
        view.study.explain,
        decision.reference,
        job.app,
        target,
        job.input,
        job.threads,
        view.model,
        activity="Looking for the reasons",
    )
    st.markdown(text.markdown(reasons["paragraph"]))
    if (
        abs(reasons["waterfall"]["target_seconds"].sum() / decision.options.at[target, "predicted"] - 1)
        > 0.01
    ):
        st.caption(
            "These times are for one run as it was measured. Those under Runtime also take in how ranks "
            "wait for each other, the network, and any further steps and runs."
        )
    clusters = cluster_numbers(view.study, decision, view.model)
    show_chart(
        explanation.waterfall_chart(reasons["waterfall"], clusters, view.colours, decision.reference, target)
    )
    if len(reasons["importance"]) and reasons["importance"]["importance"].max() > 0:
        show_chart(explanation.importance_chart(reasons["importance"]))
    if len(parts := reasons["parts"].query("weight >= 0.01")) > 1:
        shares = text.listed(f"{part.part} ({part.weight:.0%})" for part in parts.itertuples())
        st.caption(f"The model blends {shares}, weighed by how well each predicted the other apps.")
    if len(rules := reasons["rules"]):
        st.subheader("How the model tells the clusters apart", anchor=False)
        lines = (
            f"- If {text.markdown(rule.rule)}: **{text.markdown(rule.behaviour)}**, ratio {rule.ratio:.2f}."
            for rule in rules.itertuples()
        )
        st.markdown("\n".join(lines))
        st.caption(
            f"These few rules give the right cluster for {percent(reasons['rule_fidelity'])} of the time."
        )
    if len(similar := reasons["similar"]):
        st.subheader("The most similar bursts that the model learned from", anchor=False)
        st.dataframe(
            similar,
            hide_index=True,
            column_order=("region", "share", "similar_app", "similar_region", "distance", "ratio"),
            column_config={
                "region": "Your region",
                "share": st.column_config.NumberColumn("Share of time", format="percent", step=0.001),
                "similar_app": "Similar app",
                "similar_region": "Its region",
                "distance": st.column_config.NumberColumn("Distance", format="%.2f", help="0 is identical."),
                "ratio": st.column_config.NumberColumn("Its ratio", format="%.2f×", help=TERMS["ratio"]),
            },
            alt="The training bursts most like this app's",
        )


def show_certainty(view: View, decision: Decision) -> None:
    options = decision.options
    figures = st.container(horizontal=True)
    figures.metric(
        f"Chance that {text.markdown(options['fastest_chance'].idxmax())} is fastest",
        chance(options["fastest_chance"].max()),
        help=TERMS["chance fastest"],
        border=True,
        height="stretch",
    )
    shares = [one.forecast.unfamiliar_share for one in decision.prospects if one.forecast]
    if shares := [share for share in shares if share >= 0]:
        figures.metric(
            "Unfamiliar time",
            percent(max(shares)),
            help=TERMS["unfamiliar time"],
            border=True,
            height="stretch",
        )
    with working("Testing the model on apps that it has not seen") as progress:
        accuracy = held_out_accuracy(view.study, decision.reference, view.model, progress)
    if accuracy is not None:
        figures.metric(
            "Held-out error",
            percent(accuracy.error),
            f"baseline {percent(accuracy.baseline_error)}",
            delta_color="off",
            delta_arrow="off",
            help=f"{TERMS['held-out error']} {TERMS['baseline']}",
            border=True,
            height="stretch",
        )
        st.markdown(text.markdown(accuracy.words))
        show_chart(accuracy.chart)
        link("methods", "See how other methods do")
    found = decision.prospects[0]
    if found.forecast and (found.job.steps or found.job.full_seconds):
        job, ratios = found.job, found.forecast.ratios.assign(**{decision.reference: 1.0})
        whole = view.study.extrapolate(
            found.run_id, ratios if len(ratios) else None, job.steps, job.full_seconds, job.traced_steps
        )
        show_chart(convergence_chart(whole, view.colours))
    st.subheader("What this rests on", anchor=False)
    st.markdown(
        "\n".join(f"- {text.markdown(line)}" for line in assumptions(view.study, decision, view.model))
    )


def show_next_measurement(view: View, decision: Decision) -> None:
    with st.card("The most useful next measurement", icon=":material/straighten:", height="content"):
        with working("Weighing what to measure"):
            measurement = view.study.next_measurement(decision, view.model)
        st.markdown(text.markdown(measurement.advice))
        st.code(measurement.command, language="bash", wrap_lines=True)
