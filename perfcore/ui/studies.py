"""Which studies a visitor may open, and how one is made, sent and taken in."""

import os
import re
import shutil
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

import streamlit as st

from perfcore import Study
from perfcore.errors import StudyError
from perfcore.study.demos import DEMO_NAMES
from perfcore.study.location import SUFFIX, locate, named_study, studies_folder, study_names
from perfcore.ui import classroom
from perfcore.ui.elements import plain_errors
from perfcore.ui.navigation import go_to

DEMOS = tuple(DEMO_NAMES.values())
_TITLES = {"demo": "Simulated demo", "measured-demo": "Measured demo"}
_building = threading.Lock()


def folder() -> Path:
    return classroom.visitor_folder() if classroom.active() else studies_folder()


def available() -> dict[str, Path]:
    """By name, the one to open first leading. A URL can name only these, never a path."""
    files = {name: folder() / f"{name}{SUFFIX}" for name in (*DEMOS, *study_names(folder()))}
    if os.environ.get("PERFCORE_STUDY") and not classroom.active():
        launched = locate(None)
        is_elsewhere = files.get(launched.stem, launched).resolve() != launched.resolve()
        return {f"{launched.stem} (file)" if is_elsewhere else launched.stem: launched} | files
    return files


def title_of(name: str) -> str:
    return _TITLES.get(name, name)


def open_named(name: str) -> Study:
    path = available()[name]
    if name not in DEMOS or (classroom.active() and path.exists()):
        return Study(path)
    with _building:
        demo = Study(name)
        if not classroom.active():
            return demo
        with demo.store.reading():  # so that nobody writes meanwhile
            shutil.copyfile(demo.path, path)
    return Study(path)


def create(name: str) -> Study:
    return Study(_new_path(name))


def unused_name(wanted: str) -> str:
    taken = available()
    candidates = (wanted if number == 1 else f"{wanted}-{number}" for number in range(1, len(taken) + 2))
    return next(name for name in candidates if name not in taken)


def show_study_menu(study: Study | None) -> None:
    menu = st.popover("", icon=":material/more_horiz:", help="New, open or download", on_change="rerun")
    if not menu.open:
        return
    with menu, plain_errors():
        with st.form("new_study", border=False):
            name = st.text_input("Name of a new study", unused_name("my-study"))
            if st.form_submit_button("Create study", icon=":material/add:"):
                go_to("data", study=create(name.strip()).name)
        show_sharing(study, key="menu")


def show_sharing(study: Study | None, key: str) -> None:
    """Download the open study, or take in someone else's."""
    if study is not None:
        st.download_button(
            "Download this study",
            lambda: _exported(study),
            f"{study.name}{SUFFIX}",
            key=f"{key}_download",
            icon=":material/download:",
            on_click="ignore",
            help="One file with all its runs, prices and recipes. Anyone with perfcore can open it.",
        )
    if not classroom.active():
        _offer_opening(key)


def _exported(study: Study) -> bytes:
    with TemporaryDirectory(prefix="perfcore-") as scratch:
        return study.export(Path(scratch) / f"copy{SUFFIX}").read_bytes()


def _offer_opening(key: str) -> None:
    opened = st.session_state.setdefault("studies_opened", 0)
    upload = st.file_uploader("Open a study file", type=SUFFIX, key=f"{key}_file_{opened}")
    if upload is not None:
        with TemporaryDirectory(prefix="perfcore-") as scratch:
            name = unused_name("-".join(re.findall(r"\w+", Path(upload.name).stem[:60])) or "study")
            file = named_study(name, Path(scratch))
            file.write_bytes(upload.getbuffer())
            Study.open_copy(file, _new_path(name))
        st.session_state.studies_opened += 1
        go_to("home", study=name)


def _new_path(name: str) -> Path:
    classroom.check_room()
    if name.casefold() in map(str.casefold, available()):
        raise StudyError(f"There is a study named '{name}' already: choose another name.")
    return named_study(name, folder())
