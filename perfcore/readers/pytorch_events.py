"""The events of a PyTorch profiler trace (Chrome's JSON), with only the fields that are used."""

import codecs
import gzip
import re
import zlib
from pathlib import Path
from typing import Any

import msgspec

from perfcore import limits
from perfcore.errors import InputError, TruncatedError

_ENDS_TO_TRY = 8


class Arguments(msgspec.Struct, gc=False):
    correlation: int | None = None
    external_id: int | None = msgspec.field(name="External id", default=None)
    shapes: Any = msgspec.field(name="Input Dims", default=None)
    old_shapes: Any = msgspec.field(name="Input dims", default=None)
    types: Any = msgspec.field(name="Input type", default=None)
    values: Any = msgspec.field(name="Concrete Inputs", default=None)
    device: int | str | None = None
    stream: int | str | None = None


class Event(msgspec.Struct, gc=False):
    """Times are in microseconds."""

    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: int | str | None = None
    tid: int | str | None = None
    ts: float = 0.0
    dur: float = 0.0
    args: Arguments | None = None

    @property
    def end(self) -> float:
        return self.ts + self.dur


class Device(msgspec.Struct):
    id: int | None = None
    name: str = ""


class Trace(msgspec.Struct, rename="camel"):
    trace_events: list[Event] = []
    device_properties: list[Device] = []


def load(path: Path, partial: bool) -> tuple[Trace, int | None]:
    """The trace and, if it is cut short and `partial` allows that, the line at which it breaks off."""
    text, whole = _unpack(path)
    try:
        try:
            trace = _decode(text)
        except (msgspec.DecodeError, UnicodeDecodeError):
            # Some versions of the profiler write bare inf and nan, and stray bytes in kernels' names.
            text = re.sub(rb'(?<=":) ?-?(?:inf|nan|Infinity|NaN)\b', b"null", text)
            text = text.decode(errors="replace").encode()
            trace = _decode(text)
        if whole:
            return trace, None
    except (msgspec.DecodeError, RecursionError) as error:
        if "truncated" not in str(error) or not text.strip():
            raise InputError(f"{path.name} is not a readable PyTorch profiler trace ({error}).") from error
    line = text.rstrip().count(b"\n") + 1
    if not partial:
        raise TruncatedError(
            f"{path.name} breaks off at line {line:,}; import it as a partial run to use what is there."
        )
    return _salvage(text, path), line


def _unpack(path: Path) -> tuple[bytes, bool]:
    """The text, and whether all of it is there."""
    most = min(limits.unpacked_limit(path.stat().st_size), limits.MAX_JSON_BYTES)
    text, whole = bytearray(), True
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        try:
            while piece := stream.read1(2**20):
                text += piece
                limits.check(len(text), most, path, "bytes once unpacked")
        except EOFError:
            whole = False
        except (gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path.name} is a damaged gzip file.") from error
    return bytes(text).removeprefix(codecs.BOM_UTF8), whole


def _decode(text: bytes) -> Trace:
    trace = msgspec.json.decode(text, type=Trace | list[Event], strict=False)
    return trace if isinstance(trace, Trace) else Trace(trace)


def _salvage(text: bytes, path: Path) -> Trace:
    """Close the list of events after the last whole one."""
    closing = b"]" if text.lstrip().startswith(b"[") else b"]}"
    end = len(text)
    for _ in range(_ENDS_TO_TRY):
        end = max(text.rfind(b"}", 0, end), 0)
        try:
            return _decode(text[: end + 1] + closing)
        except msgspec.DecodeError:
            continue
    raise InputError(f"{path.name} breaks off before its first event.")
