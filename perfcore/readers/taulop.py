"""tau-Lop's parameter tables: SHM.txt, IB.txt and TCP.txt for the channels, gamma.txt for reductions."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from perfcore.errors import InputError
from perfcore.progress import Progress
from perfcore.runs import Facts, ReadOptions

_NAMES = {"shm": "SHM", "ib": "IB", "tcp": "TCP", "gamma": "gamma"}


def read(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Facts]:
    """The file's name tells its channel, and its folder the platform."""
    names = {_NAMES[word] for word in re.findall("[a-z]+", path.stem.lower()) if word in _NAMES}
    if len(names) != 1:
        raise InputError(
            f"{path.name} must have one of SHM, IB, TCP or gamma in its name, to tell what it holds."
        )
    name, platform = names.pop(), path.absolute().parent.name
    header, table = _table(path)
    sizes = table[:, 0].tolist()
    if name == "gamma":
        sums = [index for index, title in enumerate(header) if title.lower().startswith("sum")]
        if not sums or len(header) != table.shape[1]:
            raise InputError(f"{path.name} needs a header that names each column, one of them a sum.")
        # Where sums of integers and of reals are both given, the reals come last.
        yield Facts("taulop", "gamma", platform, {"bytes": sizes, "seconds": table[:, sums[-1]].tolist()})
        return
    if table.shape[1] < 3:
        raise InputError(
            f"{path.name} needs a size, an overhead and at least one transfer time on each line."
        )
    # A transfer time is a difference of two measurements, so noise can take it just below zero.
    body = {"overhead": table[:, 1].tolist(), "transfer": table[:, 2:].clip(0).tolist()}
    yield Facts("taulop", "taulop", platform, {"channel": name, "bytes": sizes, **body})


def _table(path: Path) -> tuple[list[str], np.ndarray]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text.") from None
    header: list[str] = []
    counts: dict[str, int] = {}
    rows: list[list[float]] = []
    for number, line in enumerate(lines, start=1):
        if count := re.fullmatch(r"\s*#\s*(m|tau):?\s+(\d{1,9})\s*", line, re.IGNORECASE):
            counts[count[1].lower()] = int(count[2])
        elif line.lstrip().startswith("#"):
            header = header if rows else line.lstrip("# \t").split()
        elif line.strip():
            try:  # these tables never group thousands, so a comma can only be the decimal mark
                rows.append([float(cell.replace(",", ".")) for cell in line.split()])
            except ValueError:
                raise InputError(
                    f"Line {number} of {path.name} holds something other than numbers."
                ) from None
            if len(rows[-1]) != (2 + counts["tau"] if "tau" in counts else len(rows[0])):
                raise InputError(f"Line {number} of {path.name} has too few or too many columns.")
    if len(rows) < 2 or len(rows) != counts.get("m"):
        raise InputError(
            f"{path.name} has {len(rows)} sizes, but needs two or more and a '#m' line that agrees."
        )
    table = np.array(sorted(rows))
    if not np.isfinite(table).all() or (table[:, :2] < 0).any() or (np.diff(table[:, 0]) == 0).any():
        raise InputError(f"{path.name} has a repeated size, or a value that is negative or not finite.")
    if (table[-1, 1:] <= 0).any() and "tau" in counts:
        raise InputError(f"{path.name} gives no time for its largest size, so it may have been cut short.")
    return header, table
