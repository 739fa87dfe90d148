"""What an import brought in, and how good it is."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd
import streamlit as st

from perfcore import Study, text
from perfcore.readers.signatures import TITLES
from perfcore.study.importing import ImportReport
from perfcore.ui.navigation import link
from perfcore.ui.view import View
from perfcore.wording import counted

_MOST_NOTES = 12


def keep_report(study: Study, report: ImportReport) -> None:
    st.session_state.import_report = (study.data_revision, report)


def show_report(view: View) -> None:
    """The last import, until the study's data change again."""
    revision, report = st.session_state.get("import_report", (None, None))
    if report is None or revision != view.study.data_revision:
        return
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f":green[:material/check_circle:] **{text.markdown(_summary(report, view.name))}**")
            if _has_partner(report, view.runs):
                link("compare", "See the recommendation")
            elif any(run["kind"] == "trace" for run in report.runs):
                link("timeline", "See its timeline")
            elif report.facts:
                link("platforms", "See the platforms")
        for names, remark in (
            (report.already_stored, "Already in the study, and not stored again: runs of"),
            (report.passed_over, "Passed over, as they are not measurements:"),
        ):
            if names:
                st.caption(text.markdown(f"{remark} {text.listed(names)}."))
        for note in report.notes:
            st.caption(text.markdown(note))
        if report.runs:
            show_quality(report.runs)


def _has_partner(report: ImportReport, runs: pd.DataFrame) -> bool:
    """Whether a platform of the import shares an app with another, so that there is something to compare."""
    shared = runs[runs.groupby("app")["platform"].transform("nunique") > 1]
    return bool(shared["platform"].isin({run["platform"] for run in report.runs}).any())


def _summary(report: ImportReport, study: str) -> str:
    platforms = {run["platform"] for run in report.runs}
    roles = Counter(role for role, _ in {(run["role"], run["app"]) for run in report.runs})
    programs = text.listed(counted(count, role) for role, count in sorted(roles.items()))
    runs = f"{counted(len(report.runs), 'run')} of {programs}"
    runs += f" on {counted(len(platforms), 'platform')}"
    parts = [runs] * bool(report.runs) + [counted(len(report.facts), "machine measurement")] * bool(
        report.facts
    )
    return f"Imported {text.listed(parts)} into {study}." if parts else "There was nothing new to import."


def show_quality(runs: Sequence[dict[str, Any]]) -> None:
    """A row for each file. The runs are records with their `counters` and `quality`."""
    by_file = defaultdict(list)
    for run in runs:
        by_file[run["source"]].append(run)
    covered = st.column_config.NumberColumn(
        format="percent", help="How much of the run the bursts and calls explain."
    )
    st.dataframe(
        pd.DataFrame([_file_row(name, own) for name, own in by_file.items()]),
        hide_index=True,
        height="auto" if len(by_file) < 6 else 210,
        column_config={"Time covered": covered, "Counters": st.column_config.TextColumn(width="medium")},
        placeholder="–",
        alt="The quality of each imported file",
    )
    files_by_note = defaultdict[str, dict[str, None]](dict)
    for run in runs:
        for note in run["quality"]["notes"]:
            files_by_note[note][run["source"]] = None
    for note, files in list(files_by_note.items())[:_MOST_NOTES]:
        st.markdown(f":orange[:material/info:] {text.markdown(f'{text.listed(files, most=2)}: {note}')}")
    if len(files_by_note) > _MOST_NOTES:
        st.caption("There are more notes; select a run under Runs to see its own.")


def _file_row(name: str, runs: list[dict[str, Any]]) -> dict[str, Any]:
    qualities = [run["quality"] for run in runs]
    counters = dict.fromkeys(counter for run in runs for counter in run["counters"])
    dropped = sum((Counter(quality["dropped"]) for quality in qualities), Counter[str]())
    shares = [quality["covered_share"] for quality in qualities if quality["covered_share"] is not None]
    return {
        "File": name,
        "Format": TITLES.get(runs[0]["format"], runs[0]["format"]),
        "Runs": len(runs),
        "Bursts": sum(run["bursts"] for run in runs),
        "Counters": f"{len(counters)}: {', '.join(counters)}" if counters else "none",
        "Dropped": "; ".join(f"{count:,} ({reason})" for reason, count in dropped.items()) or "none",
        "Impossible values": sum(quality["impossible_values"] for quality in qualities),
        "Time covered": min(shares, default=float("nan")),
    }
