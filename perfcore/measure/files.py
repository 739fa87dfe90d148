"""The portable files that `calibrate` and `record` write. They are JSON, and name no host, user or path."""

import codecs
import os
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from perfcore.errors import InputError, PerfcoreError
from perfcore.measure.signature import Count, Positive, Signature

FORMAT = 1
T = TypeVar("T", bound=msgspec.Struct)
Amount = Annotated[float, msgspec.Meta(ge=0, lt=2**63)]


class KernelBurst(msgspec.Struct, frozen=True):
    name: str
    seconds: Positive
    noise: Amount
    """The typical distance of a round from the median round, as a share."""
    checksum: float
    counts: dict[str, Amount] = {}


class MessageTimes(msgspec.Struct, frozen=True):
    benchmark: Literal["pingpong", "uniband"]
    scope: Literal["intra", "inter"]
    pairs: Count
    bytes: list[Annotated[int, msgspec.Meta(ge=0, le=2**40)]]
    seconds: list[Positive]

    def __post_init__(self) -> None:
        _check_sizes(self.bytes, self.seconds)


class TransferTimes(msgspec.Struct, frozen=True):
    channel: Literal["SHM", "IB", "TCP"]
    bytes: list[Annotated[int, msgspec.Meta(ge=0, le=2**40)]]
    overhead: list[Amount]
    transfer: list[Annotated[list[Amount], msgspec.Meta(min_length=1)]]

    def __post_init__(self) -> None:
        _check_sizes(self.bytes, self.overhead)
        _check_sizes(self.bytes, self.transfer)
        if len({len(row) for row in self.transfer}) > 1:
            raise ValueError("the rows of a tau-Lop table differ in length")


class Communication(msgspec.Struct, frozen=True):
    messages: list[MessageTimes] = []
    taulop: list[TransferTimes] = []


class Calibration(msgspec.Struct, frozen=True):
    perfcore_calibration: int
    """The version of the file's format. It comes first, so that the file is recognised."""
    suite: Count
    platform: str
    quick: bool
    counter_source: Literal["hardware", "simulated"] | None
    notes: list[str]
    signature: Signature
    communication: Communication
    bursts: Annotated[list[KernelBurst], msgspec.Meta(min_length=1)]

    def __post_init__(self) -> None:
        if len({burst.name for burst in self.bursts}) < len(self.bursts):
            raise ValueError("two bursts have one name")


def check_writable(path: Path, overwrite: bool) -> None:
    """Called before minutes are spent on measuring."""
    if path.is_dir():
        raise PerfcoreError(f"{path} is a folder: name a file to write.")
    if path.exists() and not overwrite:
        raise PerfcoreError(f"{path} exists already: choose another name, or add --overwrite.")
    if not os.access(path.absolute().parent, os.W_OK | os.X_OK):
        raise PerfcoreError(f"Cannot write {path}: its folder does not exist or is read-only.")


def write(path: Path, content: msgspec.Struct) -> None:
    """All or nothing."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(msgspec.json.encode(content) + b"\n")
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise PerfcoreError(f"Cannot write {path} ({error.strerror}).") from error


def load(path: Path, kind: type[T]) -> T:
    key = msgspec.structs.fields(kind)[0].name
    try:
        content: Any = msgspec.json.decode(path.read_bytes().removeprefix(codecs.BOM_UTF8), type=dict)
        if content.get(key, FORMAT) != FORMAT:
            raise InputError(f"{path.name} was written by a newer perfcore: upgrade to read it.")
        return msgspec.convert(content, kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is cut short or damaged ({error}).") from error


def significant(value: float, digits: int = 6) -> float:
    """Measurements deserve no more digits, and files are a third the size."""
    return float(f"{value:.{digits}g}")


def _check_sizes(sizes: list[int], values: list[Any]) -> None:
    if len(sizes) < 2 or len(sizes) != len(values) or sizes != sorted(set(sizes)):
        raise ValueError("message times need two or more ascending sizes, and one value for each")
