"""The parts of the Tune MPI page."""

import hashlib
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from perfcore import text, wording
from perfcore.progress import part_of
from perfcore.resources import user_folder
from perfcore.study.demos import DEMO_NAMES
from perfcore.study.importing import DEFAULT_PLATFORM
from perfcore.tuning.advice import Advice
from perfcore.tuning.learners import LEARNERS
from perfcore.tuning.open_mpi import PARAMETERS_FILE
from perfcore.ui.elements import plain_errors, show_empty, working
from perfcore.ui.view import View

_SETTINGS = {
    "eager": "Eager limit inside a node: {} bytes",
    "tcp_eager": "Eager limit over TCP: {} bytes",
    "bind": "Bind each rank to: {}",
}


def show_no_sweep(view: View) -> None:
    show_empty(
        "No MPI sweep yet",
        "A sweep times Open MPI's settings on your machine, and the advice is learned from it. Run this "
        "where your jobs run, or import a table with the columns collective, algorithm, nodes, ppn, bytes "
        "and seconds.",
        command=text.command("perfcore", "tune-mpi", "sweep", "--budget", 300),
    )
    if view.name != DEMO_NAMES["measured"]:
        st.button(
            "See it on the measured demo", on_click=view.choose, kwargs={"study": DEMO_NAMES["measured"]}
        )


def ask_choices(view: View) -> tuple[dict[str, Any] | None, str, str, bool]:
    """The run to tune for, the platform of the sweep, the learner, and whether reductions commute."""
    traces = {run["id"]: run for run in view.study.mpi_traces()}
    ids = sorted(traces, key=lambda run_id: traces[run_id]["app"] != view.app)
    platforms = view.study.sweep_platforms()

    def label(run_id: int) -> str:
        if run_id not in traces:
            return "Any program (algorithms only)"
        run = traces[run_id]
        return f"{run['app']} {run['input']} on {run['platform']}, {run['ranks']} ranks (run {run_id})"

    with st.container(horizontal=True, vertical_alignment="bottom"):
        run = traces.get(
            st.selectbox("Tune for", [*ids, -1], format_func=label, help="Any trace of MPI calls.")
        )
        first = platforms.index(run["platform"]) if run and run["platform"] in platforms else 0
        platform = st.selectbox("Sweep measured on", platforms, first, width=180)
        learner = st.selectbox("Learner", list(LEARNERS), format_func=LEARNERS.__getitem__, width=200)
        commutative = st.checkbox(
            "Reductions commute",
            help="True of MPI's own operations, such as sum and maximum. It allows more algorithms.",
        )
    return run, platform, learner, commutative


def show_verdict(advice: Advice) -> None:
    with st.container(border=True):
        st.subheader(text.markdown(advice.summary), anchor=False)
        if advice.low and advice.high and not advice.keeps_defaults:
            st.caption(f"Between {advice.low:.2f}× and {advice.high:.2f}×, counting the sweep's noise alone.")
        changes = [_SETTINGS[name].format(value) for name, value in (s.split("=") for s in advice.settings)]
        if advice.rules:
            changes.append(
                f"Other algorithms for {text.listed(sorted({rule.collective for rule in advice.rules}))}"
            )
        for line in changes:
            st.markdown(f":material/check: {text.markdown(line)}")
        for note in advice.notes:
            st.caption(text.markdown(note))


def show_files(advice: Advice) -> None:
    st.subheader("Use it, and check it", anchor=False)
    row = st.container(horizontal=True, vertical_alignment="bottom")
    folder = row.text_input(
        "Folder for both files",
        ".",
        help="As every node sees it. A dot is the folder that the job starts in.",
    )
    with plain_errors():
        files = advice.files(folder.strip() or ".")
        for name, content in files.items():
            row.download_button(
                text.markdown(name), content, name, icon=":material/download:", on_click="ignore"
            )
        path = Path(folder.strip(), PARAMETERS_FILE)
        check = text.command(
            "perfcore", "tune-mpi", "verify", f"--params={path}", "--", "mpirun", "./your-program"
        )
        st.code(f"{advice.command(path)} ./your-program\n{check}", language="bash", wrap_lines=True)
        st.caption("The second line times your program with the defaults and tuned, in turns.")
        for column, content in zip(st.expander("Show the files").columns(2), files.values(), strict=True):
            column.code(content, language="ini", height=260)


def show_scores(view: View, platform: str) -> None:
    section = st.expander("How good are the choices of algorithm?", on_change="rerun", key="tuning_scores")
    if not section.open:
        return
    with section, plain_errors():
        with working("Scoring the learners") as progress:
            scores = [
                view.study.evaluate_mpi_tuning(platform, learner, part_of(progress, index, len(LEARNERS)))
                for index, learner in enumerate(LEARNERS)
            ]
        table = pd.DataFrame(
            {
                "Learner": list(LEARNERS.values()),
                "Speed-up over the default": [f"{score['speedup']:.3f}×" for score in scores],
                "Cases over 10% slower": [wording.percent(score["slower_share"]) for score in scores],
            }
        )
        st.dataframe(table, hide_index=True)
        st.caption(
            f"Geometric means over {scores[0]['cases']} cases, with each {scores[0]['held_out']} held out in "
            f"turn. The best choice in hindsight gives {scores[0]['best_speedup']:.3f}×."
        )


def offer_sweep(view: View, expanded: bool) -> None:
    if view.classroom:
        return
    with st.expander("Run a sweep on this machine", expanded=expanded, icon=":material/speed:"):
        st.caption(
            "It needs Open MPI and mpi4py, and keeps every core busy. A second sweep resumes the first."
        )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            platform = st.text_input("This machine's name", DEFAULT_PLATFORM, width=220)
            budget = st.number_input("At most (seconds)", 10, 3600, 120, 30, width=170)
            started = st.button("Start the sweep", type="primary")
        if not started:
            return
        with plain_errors():
            study = view.own_study()
            with working("Sweeping") as progress:
                name = hashlib.sha256(platform.strip().encode()).hexdigest()[:12]
                study.sweep_mpi(
                    user_folder() / "sweeps" / f"{name}.csv", platform, budget=budget, progress=progress
                )
            st.rerun()
