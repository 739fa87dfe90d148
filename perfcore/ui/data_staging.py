"""Uploaded files, written to a private folder and recognised, ready to import."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import streamlit as st

from perfcore.errors import PerfcoreError
from perfcore.readers import archives, table
from perfcore.readers.formats import Source, find_sources, naming_errors
from perfcore.ui import classroom


@dataclass
class Staged:
    """The folder goes when this object does."""

    upload_ids: list[str]
    folder: TemporaryDirectory[str]
    paths: list[Path] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    preview: table.Preview | None = None
    """Of the first table."""
    problem: PerfcoreError | None = None
    """What the last attempt to import met."""


def stage(uploads: Sequence[Any]) -> Staged | None:
    """The same uploads are written and examined only once."""
    ids = [upload.file_id for upload in uploads]
    staged = st.session_state.pop("staged_upload", None)
    if not ids:
        return None
    if staged is None or staged.upload_ids != ids:
        classroom.check_room()
        staged = Staged(ids, TemporaryDirectory(prefix="perfcore-"))
        with st.spinner("Looking at the files"), classroom.turn():
            _examine(staged, uploads)
    st.session_state.staged_upload = staged
    return staged


def is_staged() -> bool:
    return "staged_upload" in st.session_state


def _examine(staged: Staged, uploads: Sequence[Any]) -> None:
    root = Path(staged.folder.name)
    for number, upload in enumerate(uploads):
        with naming_errors(upload.name):
            folder = root / "upload"
            if archives.place_within(folder, upload.name, "The upload").exists():
                folder = root / f"upload-{number + 1}"
            target = archives.place_within(folder, upload.name, "The upload")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(upload.getbuffer())
        staged.paths.append(folder / target.relative_to(folder).parts[0])
    staged.paths = list(dict.fromkeys(staged.paths))
    with TemporaryDirectory(dir=root) as scratch:
        room = classroom.MAX_FOLDER_BYTES if classroom.active() else None
        staged.sources = find_sources(staged.paths, Path(scratch), most_unpacked=room)
        if first := next((source for source in staged.sources if source.format == "table"), None):
            with naming_errors(first.name):
                staged.preview = table.preview(first.path)
