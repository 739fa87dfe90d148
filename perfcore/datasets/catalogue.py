"""The public sets, and how their files are got and checked."""

import hashlib
import logging
import tomllib
from dataclasses import dataclass
from pathlib import Path

from perfcore.errors import InputError, PerfcoreError
from perfcore.progress import Progress
from perfcore.resources import user_folder
from perfcore.text import listed


@dataclass(frozen=True)
class Dataset:
    name: str
    summary: str
    megabytes: float
    credit: str
    repository: str
    commit: str
    folder: str
    files: dict[str, str]
    """The SHA-256 of each."""

    @property
    def address(self) -> str:
        return f"https://raw.githubusercontent.com/{self.repository}/{self.commit}/{self.folder}"

    @property
    def full_credit(self) -> str:
        return f"{self.credit} Source: github.com/{self.repository}, commit {self.commit[:12]}."


def catalogue() -> dict[str, Dataset]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: Dataset(name, **entry) for name, entry in entries.items()}


def find(name: str) -> Dataset:
    known = catalogue()
    if name not in known:
        raise PerfcoreError(f"There is no data set {name!r}; choose {listed(known, 'or')}.")
    return known[name]


def obtain(dataset: Dataset, origin: str | None, progress: Progress) -> Path:
    """A folder with the set's files, all checked. `origin` is a folder or a mirror's address."""
    if origin is None or origin.startswith(("http://", "https://")):
        return _download(dataset, origin or dataset.address, progress)
    folder = Path(origin).expanduser()
    if (folder / dataset.folder).is_dir():  # A clone of the whole repository.
        folder /= dataset.folder
    for name, checksum in dataset.files.items():
        try:
            content = (folder / name).read_bytes()
        except OSError as error:
            raise InputError(f"{dataset.name} needs {folder / name} ({error.strerror}).") from None
        if hashlib.sha256(content).hexdigest() != checksum:
            raise InputError(f"{folder / name} is not the published file: its checksum differs.")
    return folder


def _download(dataset: Dataset, address: str, progress: Progress) -> Path:
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    folder = user_folder() / "downloads" / dataset.name
    for number, (name, checksum) in enumerate(dataset.files.items()):
        progress(number / len(dataset.files), f"Downloading {name}")
        url, target = f"{address.rstrip('/')}/{name}", folder / name
        try:
            pooch.retrieve(url, checksum, target.name, target.parent)
        except OSError as error:  # The errors of requests are among these.
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"status {status}" if status else error.strerror or "no connection"
            raise InputError(
                f"{url} could not be downloaded ({cause}); try again, or take a copy from a folder (--from)."
            ) from None
        except ValueError:
            raise InputError(f"{url} is not the published file: its checksum differs.") from None
    return folder
