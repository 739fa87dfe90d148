"""From a study's name to its file."""

import os
import re
from pathlib import Path

from perfcore.errors import StudyError
from perfcore.resources import user_folder

DEFAULT_STUDY = "my-study"
SUFFIX = ".duckdb"
_FILE_SUFFIXES = (SUFFIX, ".db", ".ddb", ".perfcore", ".study")


def studies_folder() -> Path:
    return user_folder() / "studies"


def study_names(folder: Path | None = None) -> list[str]:
    return sorted(path.stem for path in (folder or studies_folder()).glob(f"*{SUFFIX}"))


def named_study(name: str, folder: Path | None = None) -> Path:
    """The file of a named study. No name can lead out of the folder."""
    if not re.fullmatch(r"\w[\w .,+()-]{0,79}", name):
        raise StudyError(f"{name!r} cannot name a study: use up to 80 letters, digits, spaces and dashes.")
    return (folder or studies_folder()) / f"{name}{SUFFIX}"


def locate(study: str | os.PathLike[str] | None) -> Path:
    """Text is a file if it has a folder or a database's suffix, and otherwise a name."""
    study = study or os.environ.get("PERFCORE_STUDY") or DEFAULT_STUDY
    if isinstance(study, str) and Path(study).name == study and not study.lower().endswith(_FILE_SUFFIXES):
        return named_study(study)
    return Path(study).expanduser()
