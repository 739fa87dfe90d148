"""The What if page's first tab: one run on a machine changed by sliders."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import streamlit as st

from perfcore import text
from perfcore.charts.what_if import time_chart, tornado_chart
from perfcore.study.dimemas import configuration
from perfcore.study.whatif_machine import DataSheet, WhatIfMachine
from perfcore.study.workload import Workload
from perfcore.ui import classroom
from perfcore.ui.elements import plain_errors, show_chart
from perfcore.ui.navigation import link
from perfcore.ui.view import View
from perfcore.wording import counted

_RESETS = "machine_resets"
_SPEEDS = (0.25, 0.33, 0.5, 0.67, 0.8, 0.9, 1, 1.1, 1.25, 1.5, 2, 3, 4)
_WIDE = (0.01, 0.03, 0.1, 0.25, 0.5, 1, 2, 4, 10, 30, 100)


def _choose_run(view: View, app: str, platform: str) -> int:
    """Of several inputs and sizes, the largest comes first."""
    runs = view.study.find_runs(app, platform)
    cases = sorted({(run["input"], run["threads"]) for run in runs}, key=lambda case: (-case[1], case[0]))
    case = cases[0]
    if len(cases) > 1:
        case = st.selectbox(
            "Run",
            cases,
            format_func=lambda case: ", ".join(filter(None, [case[0], counted(case[1], "thread")])),
        )
    return view.study.find_run(app, platform, *case)


@st.fragment
def show_machine(view: View, app: str, platform: str) -> None:
    with plain_errors():
        controls, results = st.columns([2, 3], gap="large")
        with controls:
            workload = view.study.workload(_choose_run(view, app, platform))
            machine = _controls(view, workload)
        with results, plain_errors():
            with st.spinner("Replaying the run"):
                before, after = workload.as_measured, workload.estimate(machine)
            show_chart(time_chart(before, after), key="what_if_time")
            upgrades = workload.upgrades(machine)  # ten more replays, so the answer above is sent first
            show_chart(tornado_chart(upgrades, after.time.seconds), key="what_if_tornado")
            if after.time.notes:
                st.caption("\n".join(f"- {text.markdown(note)}" for note in after.time.notes))
        with controls, plain_errors():
            _keep(view, workload, machine)
            _add_data_sheet(view)


def _controls(view: View, workload: Workload) -> WhatIfMachine:
    study, own = view.study, workload.run.platform
    platforms = [own, *(name for name in study.platforms().index if name != own)]
    measured = {run["platform"] for run in study.run_records().values()}
    processors = [name for name in platforms if name in measured or study.signature(name)]
    networks = [name for name in platforms if name == own or study.network(name)]
    no_network = not workload.replayable or workload.ranks == 1
    no_counters = not workload.has_counters

    left, right = st.columns(2)
    with left:
        processor = st.selectbox("Processor of", processors, key=_key("processor", own))
        factors = {
            "cpu_speed": _factor(
                "CPU speed", _SPEEDS, "Speeds up all computation, its waits for memory included."
            ),
            "core_speed": _factor(
                "Core speed",
                _SPEEDS,
                "Speeds up cores and caches but not main memory, as a faster clock does.",
                no_counters,
            ),
            "memory_bandwidth": _factor("Memory bandwidth", _SPEEDS, "Of main memory.", no_counters),
            "cache_size": _factor("Cache size", _WIDE[2:-2], "Of the last-level cache.", no_counters),
        }
    with right:
        network = st.selectbox(
            "Network of",
            networks,
            key=_key("network", own),
            disabled=no_network,
            help="Platforms appear here once their calibration, or OSU or IMB ping-pong, is imported.",
        )
        factors["latency"] = _factor(
            "Network latency", _WIDE, "The time of a small message. Less is better.", no_network
        )
        factors["network_bandwidth"] = _factor(
            "Network bandwidth", _WIDE, "The speed of a large one.", no_network
        )
        per_node = _ranks_per_node(workload, processor)
        ideal = st.toggle(
            "Ideal network",
            key=_key("ideal"),
            disabled=no_network,
            help="Messages take no time. What waiting remains comes from the program itself.",
        )
    if no_network:
        st.caption(f"The network is left out, as {workload.trace.obstacle or 'this run has one rank'}.")
    if no_counters:
        st.caption("Core, memory and cache need a run with cache counters, measured or simulated.")
    changes: dict[str, Any] = factors
    machine = WhatIfMachine(processor, ranks_per_node=per_node, **changes)
    return machine if no_network else replace(machine, network=network, ideal_network=ideal)


def _factor(label: str, steps: Sequence[float], help: str, disabled: bool = False) -> float:
    value = st.select_slider(
        label,
        steps,
        1,
        format_func=lambda step: f"{step:g}×",
        key=_key(label),
        help=help,
        disabled=disabled,
    )
    return 1.0 if disabled else float(value)


def _ranks_per_node(workload: Workload, processor: str) -> int | None:
    """None while it is what the processor would have anyway."""
    if workload.ranks == 1:
        return None
    usual = int(workload.crowding(workload.ranks_per_node(WhatIfMachine(processor))).max())
    steps = sorted({usual, workload.ranks, *(2**power for power in range(workload.ranks.bit_length()))})
    chosen = st.select_slider(
        "Ranks a node",
        steps,
        usual,
        key=_key("ranks", workload.run_id, usual),
        help="Fewer ranks a node get more cache and memory bandwidth each, but send more over the network.",
    )
    return None if chosen == usual else int(chosen)


def _reset() -> None:
    st.session_state[_RESETS] = st.session_state.get(_RESETS, 0) + 1


def _key(*parts: object) -> str:
    """After a reset the controls have new keys, and so their first values."""
    return "_".join(map(str, ["machine", st.session_state.get(_RESETS, 0), *parts]))


def _add_data_sheet(view: View) -> None:
    section = st.expander("Add a processor from its data sheet", key="data_sheet", on_change="rerun")
    if not section.open:
        return
    with section, st.form("data_sheet_figures", border=False):
        name = st.text_input("Name of the platform", max_chars=80)
        left, right = st.columns(2)
        sheet = DataSheet(
            cores=left.number_input("Cores a node", 1, 100_000, 64),
            clock_ghz=right.number_input("Clock (GHz)", 0.1, 20.0, 2.5, 0.1),
            memory_gbs=left.number_input(
                "Memory (GB/s)",
                0.1,
                1e5,
                300.0,
                10.0,
                help="What a node sustains: about 80% of the pin rate.",
            ),
            flops_per_cycle=right.number_input(
                "Flops a cycle", 1, 1024, 16, help="Of one core, in double precision."
            ),
            l2_mib=left.number_input("L2 a core (MiB)", 0.1, 1e3, 1.0, 0.25),
            l3_mib=right.number_input("L3 a node (MiB)", 0.0, 1e5, 128.0, 8.0),
        )
        st.caption(
            "It joins the processors above and the ranking. Figures on paper are weaker evidence than runs."
        )
        if st.form_submit_button("Add it"):
            classroom.check_room()
            view.study.add_data_sheet(name, sheet)
            st.toast(f"Choose {text.markdown(name)} under Processor of.")
            st.rerun()


def _keep(view: View, workload: Workload, machine: WhatIfMachine) -> None:
    """Save the machine, or take its ratios away."""
    study = view.study
    with st.container(horizontal=True):
        st.button("Reset", icon=":material/restart_alt:", on_click=_reset)
        with st.popover("Save", icon=":material/save:"), st.form("save_machine", border=False):
            name = st.text_input("Name of this machine", max_chars=80)
            saving = st.form_submit_button("Save and rank it", type="primary")
        with st.popover("Export", icon=":material/download:"):
            st.caption("Each phase's CPU ratio on this machine, for people who simulate with Dimemas.")
            st.download_button(
                "Dimemas records",
                lambda: configuration(study.phase_ratios(workload.run_id, machine)),
                "ratios.cfg",
                on_click="ignore",
            )
            st.download_button(
                "Table (CSV)",
                lambda: text.csv_bytes(study.phase_ratios(workload.run_id, machine)),
                "ratios.csv",
                on_click="ignore",
            )
    if saving:
        classroom.check_room()
        study.save_what_if_machine(name, machine, workload.run.platform)
    if saved := study.what_if_machines():
        for name, one in saved.items():
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                st.markdown(f"**{text.markdown(name)}**: {text.markdown(one.describe())}", width="stretch")
                st.button(
                    "Delete",
                    key=f"delete_machine_{name}",
                    type="tertiary",
                    on_click=study.delete_what_if_machine,
                    args=(name,),
                )
        link("compare", "See them ranked with the real platforms")
