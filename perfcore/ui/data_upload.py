"""The Data page's ways in: files, folders and public sets."""

import re
from collections import Counter
from typing import Any

import streamlit as st

from perfcore import Study, text
from perfcore.errors import PerfcoreError, TruncatedError
from perfcore.readers import table
from perfcore.readers.signatures import TITLES
from perfcore.readers.table_columns import IGNORE, JOINER
from perfcore.readers.table_rows import REQUIRED
from perfcore.study.importing import DEFAULT_PLATFORM, ImportReport
from perfcore.study.location import DEFAULT_STUDY, named_study
from perfcore.ui import studies
from perfcore.ui.data_report import keep_report
from perfcore.ui.data_staging import Staged, stage
from perfcore.ui.elements import plain_errors, working
from perfcore.ui.glossary import TERMS
from perfcore.ui.view import View
from perfcore.wording import counted

_COLUMN_HELP = {
    "app": TERMS["app"],
    "platform": TERMS["platform"],
    "seconds": "The time of all the row's calls together. A unit in the title, as in time (ms), is applied.",
    "input": "The problem that the app solved. Only runs of one input are compared.",
    "region": "The loop or function that the row times. Without it, a row is a whole run.",
    "rank": TERMS["rank"],
    "threads": "How many threads the run had in all.",
    "repeat": "What tells repeats of a run apart.",
    "calls": "How often the region ran.",
    "role": "app, or kernel for a benchmark that only trains the model.",
    IGNORE: "Columns that should neither be features nor tell runs apart.",
}
_JOINABLE = ("app", "platform", "input", "region", IGNORE)
_NAME_NO_PLATFORM = ("paraver", "otf2", "perf_stat", "extrap", "cachegrind", "mpi_benchmarks", "stream")
_NEW, _COPY, _OPEN = "A new study", "A copy of this demo", "This study"
_COMMAND_LINE_HINT = re.compile(r" \((?:as in )?--[^()]*\)")


def show_upload(view: View, as_folder: bool) -> None:
    uploads = st.file_uploader(
        "Choose a folder; an OTF2 trace needs its whole folder"
        if as_folder
        else "Choose tables, traces, profiles or archives; the format is recognised for you",
        accept_multiple_files="directory" if as_folder else True,
        key=f"upload_{as_folder}_{st.session_state.get('imports_done', 0)}",
    )
    with plain_errors():
        if staged := stage(uploads or []):
            _show_form(view, staged)
    if not uploads:
        _show_formats()


def _show_formats() -> None:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.container().caption(
            "A table (CSV, TSV, Parquet, xlsx) needs the columns **app**, **platform** and **seconds**. "
            "Also read: Paraver (with its .pcf), OTF2 and PyTorch traces; perf stat, Caliper and LIKWID "
            "output; machine benchmarks; and zip or tar.gz archives of any of these."
        )
        st.download_button(
            "Table template",
            table.TEMPLATE,
            "perfcore-template.csv",
            "text/csv",
            icon=":material/download:",
            on_click="ignore",
        )


def _show_form(view: View, staged: Staged) -> None:
    kinds = Counter(TITLES[source.format] for source in staged.sources)
    found = text.listed(kind if count == 1 else f"{kind} ({count:,} files)" for kind, count in kinds.items())
    rows = f", {counted(staged.preview.row_count, 'row')}" if staged.preview and kinds.total() == 1 else ""
    st.markdown(f":material/check_circle: Recognised: {text.markdown(found + rows)}.")

    key = staged.upload_ids[0]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        choices: dict[str, Any] = {name: _label(view, staged, name) for name in ("app", "platform", "input")}
        destination = _destination(view)
        pressed = st.button("Import", type="primary", icon=":material/upload:")
    problem = staged.problem
    if isinstance(problem, TruncatedError):
        st.warning(_sentence(problem), icon=":material/content_cut:")
        if len(staged.sources) > 1:
            st.caption("To take that file as a partial run, upload it by itself.")
        elif st.button("Import as a partial run", help="It is then never taken for a whole run."):
            pressed = choices["partial"] = True
    elif problem:
        st.error(f"{_sentence(problem)} Nothing was stored.", icon=":material/error:")
    bar = st.container()
    if staged.preview:
        choices |= _table_choices(staged.preview, key, has_failed=problem is not None)
    if pressed:
        with bar:
            _import(view, staged, destination, choices)


def _sentence(problem: PerfcoreError) -> str:
    return text.markdown(_COMMAND_LINE_HINT.sub("", str(problem)))


def _label(view: View, staged: Staged, name: str) -> str | None:
    known = [] if view.is_demo else sorted(set(view.runs[name]) - {""})
    is_unnamed = name == "platform" and any(source.format in _NAME_NO_PLATFORM for source in staged.sources)
    return st.selectbox(
        name.capitalize(),
        known,
        index=None,
        placeholder="Name the machine" if is_unnamed else "From the file",
        accept_new_options=True,
        key=f"label_{name}_{staged.upload_ids[0]}",
        help=f"{_COLUMN_HELP[name]} Type a name to replace the file's own."
        + f" Left empty, it is {DEFAULT_PLATFORM}." * is_unnamed,
    )


def _destination(view: View) -> str:
    """The demos stay as they are, and measurements are not mixed with simulated runs unasked."""
    if view.is_demo:
        choices = [_NEW] if view.simulated else [_NEW, _COPY]
    else:
        choices = [_NEW, _OPEN] if view.simulated else [_OPEN, _NEW]
    return st.selectbox("Import into", choices, key=f"destination_{view.name}", help=TERMS["study"])


def _table_choices(preview: table.Preview, key: str, has_failed: bool) -> dict[str, Any]:
    """Only the choices that differ from what was recognised, so that other tables keep their own titles."""
    header, columns = list(preview.rows.columns), {}
    missing = [column for column in REQUIRED if column not in preview.columns]
    title = f"Match columns: {text.listed(missing)} not found" if missing else "Match columns"
    with st.expander(title, expanded=bool(missing) or has_failed, icon=":material/view_column:"):
        st.caption("Choose which of your columns holds what. Every other numeric column becomes a feature.")
        cells = [cell for _ in range(3) for cell in st.columns(4)]
        for cell, (column, help) in zip(cells, _COLUMN_HELP.items(), strict=False):
            found = [preview.columns[column]] if column in preview.columns else []
            chosen = cell.multiselect(
                "Leave out" if column == IGNORE else f"Column for {column}",
                header,
                found,
                max_selections=None if column in _JOINABLE else 1,
                placeholder="Required" if column in REQUIRED else "None",
                key=f"column_{column}_{key}",
                help=help,
            )
            if chosen != found:
                columns[column] = JOINER.join(chosen)
        marks = {"": "From the file", ".": "Point: 1,234.5", ",": "Comma: 1.234,5"}
        decimal = cells[-1].selectbox("Decimal mark", marks, format_func=marks.__getitem__, key=f"mark_{key}")
    st.dataframe(preview.rows.rename_axis("Row"), alt="The table's first rows")
    return {"columns": columns, "decimal": decimal or None}


def _import(view: View, staged: Staged, destination: str, choices: dict[str, Any]) -> None:
    try:
        study = _open(view, destination)
        with working("Importing") as progress:
            report = study.import_files(staged.paths, progress=progress, **choices)
    except PerfcoreError as error:
        staged.problem = error
    else:
        _conclude(study, report)
    st.rerun()


def _open(view: View, destination: str) -> Study:
    if destination == _OPEN or (destination == _NEW and view.is_demo):
        return view.own_study()
    name = studies.unused_name(DEFAULT_STUDY)
    if destination == _COPY:
        study = Study(view.study.export(named_study(name, studies.folder())))
    else:
        study = studies.create(name)
    view.choose(study=name)
    return study


def _conclude(study: Study, report: ImportReport) -> None:
    keep_report(study, report)
    # A new key empties the uploader.
    st.session_state.imports_done = st.session_state.get("imports_done", 0) + 1


def show_datasets(view: View) -> None:
    st.caption(
        "Real measurements by other people. Each set is downloaded from GitHub into a study of its own."
    )
    datasets = Study.datasets()
    for cell, dataset in zip(st.columns(len(datasets), border=True), datasets, strict=True):
        cell.markdown(f"**{text.markdown(dataset.name)}**  \n{text.markdown(dataset.summary)}.")
        cell.caption(text.markdown(dataset.credit))
        label = f"Fetch {dataset.name} ({dataset.megabytes} MB)"
        if cell.button(label, icon=":material/cloud_download:"):
            _fetch(view, dataset.name)


def _fetch(view: View, name: str) -> None:
    is_new = name not in studies.available()
    study = studies.create(name) if is_new else studies.open_named(name)
    try:
        with working("Downloading") as progress:
            report = study.fetch_dataset(name, progress=progress)
    except PerfcoreError as error:
        if is_new:
            study.path.unlink()
        st.error(text.markdown(str(error)), icon=":material/cloud_off:")
        return
    view.choose(study=name)
    _conclude(study, report)
    st.rerun()
