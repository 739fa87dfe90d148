"""A decision on the page: the question's controls, the recommendation, and what to take away."""

from dataclasses import replace

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from perfcore import text
from perfcore.choice.goals import Goal, Job, Objective
from perfcore.study.deciding import Decision
from perfcore.ui.view import View
from perfcore.wording import counted, time_unit

_OBJECTIVES: dict[Objective, str] = {"time": "Fastest", "cost": "Cheapest", "energy": "Least energy"}
_UNITS = {"ms": 1e-3, "s": 1, "min": 60, "h": 3600, "days": 86_400}
_MOST_IN_A_MIX = 20


def show_recommendation(decision: Decision) -> DeltaGenerator:
    """Returns the place beside the headline, for links and buttons."""
    best = decision.options.iloc[0]
    icon = "report" if not best["eligible"] else "balance" if best["tied"] else "emoji_events"
    box = st.container(border=True, gap="xxsmall", key="recommendation")
    top = box.container(horizontal=True, vertical_alignment="center")
    top.header(f":primary[{text.markdown(decision.headline)}]", icon=f":material/{icon}:", anchor=False)
    box.markdown(text.markdown(decision.sentence))
    for caution in decision.cautions:
        box.markdown(f":orange[:material/warning:] {text.markdown(caution)}")
    return top


def ask_question(view: View) -> tuple[list[Job], Goal]:
    assert view.app is not None
    scope = f"{view.name}/{view.app}"  # limits that suit one app are senseless for the next
    seconds = view.study.find_runs(view.app, view.reference)[0]["wall_seconds"]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        objective = st.segmented_control(
            "Best means",
            list(_OBJECTIVES),
            default="time",
            required=True,
            format_func=_OBJECTIVES.__getitem__,
            key="objective",
            bind="query-params",
        )
        with st.container(horizontal=True, vertical_alignment="bottom", width="content", gap="xxsmall"):
            deadline = _limit("Deadline", scope, "The longest that the work may take.")
            unit = time_unit(max(seconds, 1e-3))[1]
            unit = st.selectbox(
                "Unit of the deadline",
                list(_UNITS),
                list(_UNITS).index(unit),
                key=f"unit/{scope}",
                label_visibility="collapsed",
                width=85,
                persist_state="session",
            )
        budget = _limit("Budget", scope, "The most that it may cost, in the currency of your prices.")
        with st.popover("Mix of apps", icon=":material/stacks:"):
            runs, others = _ask_mix(view, scope)
        with st.popover("More", icon=":material/settings:"):
            job = _ask_run(view, scope)
            use_measured = st.toggle(
                "Go by measured times where there are any",
                True,
                key="use_measured",
                persist_state="session",
                help="Turn this off to see what the model alone would recommend.",
            )
    goal = Goal(objective, deadline * _UNITS[unit] if deadline else None, budget or None, use_measured)
    return [replace(job, runs=runs), *others], goal


def _limit(label: str, scope: str, help: str) -> float | None:
    return st.number_input(
        label,
        min_value=0.0,
        value=None,
        format="%g",
        placeholder="None",
        key=f"{label}/{scope}",
        help=help,
        width=110,
        persist_state="session",
    )


def _ask_mix(view: View, scope: str) -> tuple[float, list[Job]]:
    st.caption("As in a procurement: the time and cost of all these runs, one after another.")
    here = set(view.runs.loc[view.runs["platform"] == view.reference, "app"])
    others = st.multiselect(
        "Other apps",
        [app for app in view.apps if app != view.app and app in here],
        key=f"mix/{scope}/{view.reference}",
        max_selections=_MOST_IN_A_MIX,
        persist_state="session",
    )
    runs = [
        st.number_input(
            f"Runs of {text.markdown(app)}",
            1,
            10**9,
            key=f"runs/{scope}/{app}",
            persist_state="session",
        )
        for app in (view.app, *others)
    ]
    return runs[0], [Job(app, runs=count) for app, count in zip(others, runs[1:], strict=True)]


def _ask_run(view: View, scope: str) -> Job:
    assert view.app is not None
    sizes = view.cached(view.study.sizes, view.reference, view.app)
    input, threads = sizes[0]
    if len(sizes) > 1:
        input, threads = st.selectbox(
            "Input and size",
            sizes,
            format_func=lambda size: ", ".join(filter(None, [size[0], counted(size[1], "thread")])),
            key=f"size/{scope}/{view.reference}",
            persist_state="session",
        )
    st.caption("If you measured only the start of a run, give one of these to predict all of it.")
    steps = st.number_input(
        "Steps in the whole run", 1, 10**12, None, key=f"steps/{scope}", persist_state="session"
    )
    full_seconds = st.number_input(
        "Or its time on the reference (s)",
        0.0,
        value=None,
        format="%g",
        disabled=steps is not None,
        key=f"full/{scope}",
        persist_state="session",
    )
    traced_steps = None
    if steps is not None:
        traced_steps = st.number_input(
            "Steps that were traced",
            1,
            10**7,
            None,
            placeholder="Found in the trace",
            key=f"traced/{scope}",
            persist_state="session",
        )
    return Job(view.app, input, threads, 1, steps, None if steps else full_seconds or None, traced_steps)
