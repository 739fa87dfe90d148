"""What a study holds: the grid of apps by platforms, and the lists of runs and machine measurements."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from perfcore import text
from perfcore.charts.style import ACCENT, CONTRAST, NEUTRAL, faded
from perfcore.ui.data_report import show_quality
from perfcore.ui.elements import plain_errors
from perfcore.ui.view import View
from perfcore.wording import counted

_STATES = {
    "reference": ("● reference", faded(NEUTRAL, 0.18)),
    "paired": ("✓ paired", faded(ACCENT, 0.22)),
    "probe": ("◐ probe", faded(ACCENT, 0.1)),
    "unpaired": ("! unpaired", faded(CONTRAST, 0.25)),
    "missing": ("missing", "transparent"),
}
_CHOICES: dict[str, tuple[str, dict[object, str]]] = {
    "role": ("Role", {"app": "App", "kernel": "Kernel: only trains the model"}),
    "partial": ("Length", {False: "A whole run", True: "Only a part of a run"}),
}
_MOST_COLOURED_CELLS = 3000
_MOST_RUNS_DESCRIBED = 50
_RUN_COLUMNS = {
    "id": st.column_config.NumberColumn("Id", width=50),
    "app": "App",
    "input": "Input",
    "platform": "Platform",
    "role": "Role",
    "repeat": "Repeat",
    "threads": "Threads",
    "bursts": st.column_config.NumberColumn("Bursts", format="localized"),
    "wall_seconds": st.column_config.NumberColumn("Wall time (s)", format="%.4g"),
    "partial": "Partial",
    "source": "File",
}


def show_coverage(view: View) -> None:
    cells = view.cached(view.study.coverage, view.reference, activity="Pairing runs")
    cells = cells.assign(is_kernel=cells["app"].isin(view.runs["app"][view.runs["role"] == "kernel"]))
    targets = cells[cells["platform"] != view.reference]
    if targets.empty:
        finding = f"All runs are on {view.reference}: add the same apps from another platform to learn ratios"
    else:
        paired = int((targets["state"] == "paired").sum())
        missing = int((targets["state"].isin(("missing", "probe")) & ~targets["is_kernel"]).sum())
        gaps = f"{counted(missing, 'runtime')} not measured" if missing else "every app ran everywhere"
        finding = f"{counted(paired, 'pair')} with {view.reference} to learn from; {gaps}"
    st.subheader(text.markdown(finding), anchor=False)
    names = st.column_config.Column(width="medium")
    st.dataframe(_grid(cells), column_config={"_index": names}, alt=finding)
    st.caption(
        "**Paired** runs train the model. A **missing** run is what the model predicts, "
        "if the app ran on the reference. A **probe** is a short run that sharpens a prediction."
    )
    unpaired = cells.loc[cells["state"] == "unpaired", ["app", "input", "platform", "note"]]
    if len(unpaired):
        with st.expander(f"Why {counted(len(unpaired), 'run')} could not be paired"):
            st.dataframe(unpaired.rename(columns=str.capitalize), hide_index=True, alt="Unpaired runs")


def _grid(cells: pd.DataFrame) -> object:
    """Apps with gaps come first, and kernels last."""
    labels = cells["state"].map({state: label for state, (label, _) in _STATES.items()})
    cells = cells.assign(
        label=labels.mask(cells["runs"] > 1, labels + ", " + cells["runs"].astype("str") + " runs")
    )
    states, grid = (
        cells.pivot(index=["app", "input"], columns="platform", values=values)[cells["platform"].unique()]
        for values in ("state", "label")
    )
    kernels = set(cells["app"][cells["is_kernel"]])
    is_complete = states.isin(["reference", "paired"]).all(axis=1).to_numpy()
    order = np.lexsort((is_complete, states.index.isin(kernels, level="app")))
    states, grid = states.iloc[order], grid.iloc[order]
    names = [
        " · ".join(filter(None, (app, problem, "kernel" * (app in kernels)))) for app, problem in grid.index
    ]
    grid = grid.set_axis(pd.Index(names, name="App"))
    if grid.size > _MOST_COLOURED_CELLS or not grid.index.is_unique:
        return grid
    colours = states.map(lambda state: f"background-color: {_STATES[state][1]}").to_numpy()
    return grid.style.apply(lambda _: colours, axis=None)


def show_runs(view: View) -> None:
    runs = view.runs
    words = st.text_input(
        "Find runs", placeholder="Find by app, input, platform or file", label_visibility="collapsed"
    )
    labels = (runs["app"] + " " + runs["input"] + " " + runs["platform"] + " " + runs["source"]).str.lower()
    for word in words.lower().split():
        runs = runs[labels[runs.index].str.contains(word, regex=False)]
    chosen = _select(view, runs[list(_RUN_COLUMNS)], f"runs_{words}", _RUN_COLUMNS)
    ids = chosen["id"].tolist()
    if not ids:
        st.caption("Tick runs to see their quality, relabel them or delete them.")
        return
    if not view.is_demo:
        with st.container(horizontal=True):
            with st.popover(f"Relabel {counted(len(ids), 'run')}", icon=":material/edit:"):
                _relabel_runs(view, chosen)
            names = [f"{run.app} on {run.platform}" for run in chosen.itertuples()]
            _offer_deleting("run", names, partial(view.study.delete_runs, ids))
    records = view.study.run_records()
    described = {run_id: view.study.run(run_id) for run_id in ids[:_MOST_RUNS_DESCRIBED]}
    if len(described) < len(ids):
        st.caption(f"The quality of the first {len(described)}:")
    show_quality(
        [
            records[i] | {"counters": run.counters, "quality": asdict(run.quality)}
            for i, run in described.items()
        ]
    )


def _select(view: View, rows: pd.DataFrame, key: str, columns: dict) -> pd.DataFrame:
    # A selection is by position, so it must not outlive the rows that it was made in.
    event = st.dataframe(
        rows,
        hide_index=True,
        column_config=columns,
        on_select="rerun",
        selection_mode="multi-row",
        key=f"{key}_{view.study.data_revision}",
        height="auto" if len(rows) < 8 else 290,
        alt="A list to choose from",
    )
    return rows.iloc[event.selection.rows]


def _relabel_runs(view: View, chosen: pd.DataFrame) -> None:
    def shared(label: str) -> object:
        return chosen[label].tolist()[0] if chosen[label].nunique() == 1 else None

    with st.form(f"relabel_{hash(tuple(chosen['id']))}", border=False):
        labels: dict = {
            name: st.text_input(
                name.capitalize(), shared(name), placeholder="As it is" * (shared(name) is None)
            )
            for name in ("app", "input", "platform")
        }
        for name, (title, options) in _CHOICES.items():
            index = None if shared(name) is None else list(options).index(shared(name))
            labels[name] = st.selectbox(
                title, list(options), index, options.__getitem__, placeholder="As it is"
            )
        if st.form_submit_button("Save labels", type="primary"):
            changed = {name: value for name, value in labels.items() if value not in (None, shared(name))}
            with plain_errors():
                view.study.relabel(chosen["id"], **changed)
                st.rerun()


def show_machine_measurements(view: View) -> None:
    facts = view.study.fact_sources()
    titles = {column: column.capitalize() for column in facts} | {"source": "File"}
    chosen = _select(view, facts, "facts", titles)
    ids = chosen["id"].tolist()
    if not ids or view.is_demo:
        st.caption("Signatures and benchmark results. In your own study, tick some to move or delete them.")
        return
    with st.container(horizontal=True):
        with st.popover("Move to another platform", icon=":material/edit:"), st.form("move", border=False):
            known = list(view.study.platforms().index)
            platform = st.selectbox("Platform", known, index=None, accept_new_options=True)
            if st.form_submit_button("Move", type="primary"):
                with plain_errors():
                    view.study.relabel_facts(ids, platform or "")
                    st.rerun()
        _offer_deleting("measurement", chosen["source"].tolist(), partial(view.study.delete_facts, ids))


def _offer_deleting(noun: str, names: list[str], delete: Callable[[], None]) -> None:
    if st.button(f"Delete {counted(len(names), noun)}", icon=":material/delete:"):
        _confirm(names, delete)


@st.dialog("Delete for good?")
def _confirm(names: list[str], delete: Callable[[], None]) -> None:
    st.markdown(text.markdown(f"This deletes {text.listed(names)} from the study. It cannot be undone."))
    with st.container(horizontal=True):
        is_sure, is_cancelled = st.button("Yes, delete", type="primary"), st.button("Keep")
    with plain_errors():
        if is_sure:
            delete()
        if is_sure or is_cancelled:
            st.rerun()
