from collections.abc import Callable

import streamlit as st

from perfcore import text
from perfcore.ui import studies
from perfcore.ui.data_contents import show_coverage, show_machine_measurements, show_runs
from perfcore.ui.data_report import show_report
from perfcore.ui.data_staging import is_staged, stage
from perfcore.ui.data_upload import show_datasets, show_upload
from perfcore.ui.elements import plain_errors, show_empty
from perfcore.ui.page import open_page
from perfcore.ui.view import View

with open_page("data", terms=("study", "run", "platform", "reference", "burst", "counter", "kernel")) as view:
    outcome = st.container()
    ways = ["Files", "A folder", *([] if view.classroom else ["Public data"]), "Study file"]
    way = st.segmented_control("Add", ways, default="Files", required=True, label_visibility="collapsed")
    if way not in ways[:2]:
        stage([])
    if way == "Public data":
        show_datasets(view)
    elif way == "Study file":
        with plain_errors():
            studies.show_sharing(view.study, key="data")
    else:
        show_upload(view, as_folder=way == "A folder")
    if not is_staged():
        with outcome:
            show_report(view)

    sections: dict[str, Callable[[View], None]] = {}
    if not view.runs.empty:
        sections |= {"Apps by platforms": show_coverage, "Runs": show_runs}
    if not view.study.fact_sources().empty:
        sections["Machine measurements"] = show_machine_measurements
    if sections:
        tabs = st.tabs(list(sections), key="contents", on_change="rerun")
        for tab, show in zip(tabs, sections.values(), strict=True):
            if tab.open:
                with tab, plain_errors():
                    show(view)
    else:
        show_empty(
            "This study is empty",
            "Add runs of a few apps on each platform, and a run of your own app on one of them. "
            "With no tracer, time each run with perf stat and upload its output:",
            page=None,
            command="perf stat -o my-app.txt -- ./my-app",
        )
    for name, credit in view.study.documents("credit").items():
        st.caption(text.markdown(f"Credit for {name}: {credit['text']}"))
