"""One location's OTF2 events as rows of integers. Compiled callbacks keep Python out of the loop."""

import ctypes
import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import _otf2
import numpy as np
from numba import carray, cfunc, njit, types

from perfcore.errors import InputError

BATCH_ROWS = 2**19

# A row is its kind, its time and then, by kind:
ENTER, LEAVE, ENTER_CONTEXT, LEAVE_CONTEXT = range(4)  # region or calling context
METRIC = 4  # metric, place of the value in it, the value's type, its bits
COLLECTIVE = 5  # root, communicator, bytes sent, bytes received
SWITCH, FLUSH, MARK = 6, 7, 8  # whether on; the flush's end; nothing
SEND, RECEIVE, POST, CANCEL = range(9, 13)  # peer, communicator, tag, bytes, request (or -1)
KIND, TIME, PEER, COMMUNICATOR, TAG, BYTES, REQUEST = range(7)
SUBJECT = 2
_WIDTH = 7

_MOST_ROWS_AN_EVENT = 255
_MEASUREMENT_ON = 1
_END_OF_FILE = b"\x02\x01"
_LATEST = 2**62

_U8, _U32, _I64 = types.uint8, types.uint32, types.int64
_ROWS = types.CPointer(_I64)


def _callback(*arguments: Any) -> Any:
    return cfunc(types.int32(_I64, _I64, _I64, _ROWS, types.voidptr, *arguments), cache=True)


@njit(cache=True, inline="always")
def _add(rows: Any, kind: int, time: int, a: int, b: int, c: int, d: int, e: int) -> int:
    """Append a row to `rows`, whose first two numbers are the count and the room. Returns 1 to pause."""
    at = _WIDTH * (rows[0] + 1)
    rows[at], rows[at + 1], rows[at + 2], rows[at + 3] = kind, time, a, b
    rows[at + 4], rows[at + 5], rows[at + 6] = c, d, e
    rows[0] += 1
    return rows[0] >= rows[1]


# mypy: disable-error-code="no-untyped-def"
@_callback(_U32)
def _enter(location, time, position, rows, attributes, region):
    return _add(rows, ENTER, time, region, 0, 0, 0, 0)


@_callback(_U32)
def _leave(location, time, position, rows, attributes, region):
    return _add(rows, LEAVE, time, region, 0, 0, 0, 0)


@_callback(_U32, _U32)
def _enter_context(location, time, position, rows, attributes, context, distance):
    return _add(rows, ENTER_CONTEXT, time, context, 0, 0, 0, 0)


@_callback(_U32)
def _leave_context(location, time, position, rows, attributes, context):
    return _add(rows, LEAVE_CONTEXT, time, context, 0, 0, 0, 0)


@_callback(_U32, _U8, types.CPointer(_U8), _ROWS)
def _metric(location, time, position, rows, attributes, metric, count, value_types, values):
    full = 0
    for place, value in enumerate(carray(values, count)):
        full = _add(rows, METRIC, time, metric, place, value_types[place], value, 0)
    return full


@_callback(_U8, _U32, _U32, _I64, _I64)
def _collective(location, time, position, rows, attributes, operation, communicator, root, sent, received):
    return _add(rows, COLLECTIVE, time, root, communicator, sent, received, operation)


@_callback(_U8)
def _switch(location, time, position, rows, attributes, mode):
    return _add(rows, SWITCH, time, mode == _MEASUREMENT_ON, 0, 0, 0, 0)


@_callback(_I64)
def _flush(location, time, position, rows, attributes, end):
    return _add(rows, FLUSH, time, end, 0, 0, 0, 0)


@_callback(_U32, _U32, types.voidptr)
def _program_begin(location, time, position, rows, attributes, name, count, arguments):
    return _add(rows, MARK, time, 0, 0, 0, 0, 0)


@_callback(_I64)
def _program_end(location, time, position, rows, attributes, status):
    return _add(rows, MARK, time, 0, 0, 0, 0, 0)


@_callback(_U32, _U32, _U32, _I64)
def _send(location, time, position, rows, attributes, receiver, communicator, tag, size):
    return _add(rows, SEND, time, receiver, communicator, tag, size, -1)


@_callback(_U32, _U32, _U32, _I64, _I64)
def _start_send(location, time, position, rows, attributes, receiver, communicator, tag, size, request):
    return _add(rows, SEND, time, receiver, communicator, tag, size, request)


@_callback(_U32, _U32, _U32, _I64)
def _receive(location, time, position, rows, attributes, sender, communicator, tag, size):
    return _add(rows, RECEIVE, time, sender, communicator, tag, size, -1)


@_callback(_U32, _U32, _U32, _I64, _I64)
def _complete_receive(location, time, position, rows, attributes, sender, communicator, tag, size, request):
    return _add(rows, RECEIVE, time, sender, communicator, tag, size, request)


@_callback(_I64)
def _post(location, time, position, rows, attributes, request):
    return _add(rows, POST, time, 0, 0, 0, 0, request)


@_callback(_I64)
def _cancel(location, time, position, rows, attributes, request):
    return _add(rows, CANCEL, time, 0, 0, 0, 0, request)


_CALLBACKS = {
    "Enter": _enter,
    "Leave": _leave,
    "CallingContextEnter": _enter_context,
    "CallingContextLeave": _leave_context,
    "Metric": _metric,
    "MpiCollectiveEnd": _collective,
    "MeasurementOnOff": _switch,
    "BufferFlush": _flush,
    "ProgramBegin": _program_begin,
    "ProgramEnd": _program_end,
    "MpiSend": _send,
    "MpiIsend": _start_send,
    "MpiRecv": _receive,
    "MpiIrecv": _complete_receive,
    "MpiIrecvRequest": _post,
    "MpiRequestCancelled": _cancel,
}


def is_whole(file: Path) -> bool:
    """Whether a file of definitions or events ends with the marks that the library closes it with."""
    if not file.is_file() or file.stat().st_size < len(_END_OF_FILE):
        return False
    with file.open("rb") as stream:
        stream.seek(-len(_END_OF_FILE), os.SEEK_END)
        return stream.read() == _END_OF_FILE


class EventFiles:
    """Reads the locations of an open trace, one at a time."""

    def __init__(self, reader: Any, anchor: Path, locations: list[int]) -> None:
        self._reader, self._folder = reader, anchor.with_suffix("")
        # A handle of our own: the bindings make theirs take only Python callbacks.
        self._library = ctypes.CDLL(_otf2.Config.lib_path())
        self._callbacks = _otf2.EvtReaderCallbacks_New()
        for event, callback in _CALLBACKS.items():
            register = getattr(self._library, f"OTF2_EvtReaderCallbacks_Set{event}Callback")
            register(self._callbacks, ctypes.c_void_p(callback.address))
        self._rows = np.empty((1 + BATCH_ROWS + _MOST_ROWS_AN_EVENT, _WIDTH), np.int64)
        self.events_read = 0
        """Of the location that was read last."""
        for location in locations:
            _otf2.Reader_SelectLocation(reader, location)
        _otf2.Reader_OpenDefFiles(reader)
        _otf2.Reader_OpenEvtFiles(reader)
        for location in locations:
            self._read_mappings(location)

    def file(self, location: int) -> Path:
        return self._folder / f"{location}.evt"

    def _read_mappings(self, location: int) -> None:
        """A location's own definitions translate its ids and its clock to the trace's."""
        file = self.file(location).with_suffix(".def")
        if not file.is_file() or not file.stat().st_size:
            return
        definitions = is_whole(file) and _otf2.Reader_GetDefReader(self._reader, location)
        if not definitions:
            raise InputError(f"{self._folder.name}/{file.name} is damaged or cut short.")
        _otf2.Reader_ReadAllLocalDefinitions(self._reader, definitions)
        _otf2.Reader_CloseDefReader(self._reader, definitions)

    def batches(self, location: int, size: int) -> Generator[np.ndarray]:
        """Rows in time order; each batch is overwritten by the next. A cut file gives its sound beginning."""
        file = self.file(location)
        whole, self.events_read = is_whole(file), 0
        damaged = InputError(f"{self._folder.name}/{file.name} is damaged: its events cannot be followed.")
        events = file.is_file() and _otf2.Reader_GetEvtReader(self._reader, location)
        if not events:
            if whole:
                raise damaged
            return
        address = ctypes.c_void_p(self._rows.ctypes.data)
        self._library.OTF2_Reader_RegisterEvtCallbacks(self._reader, events, self._callbacks, address)
        count, latest, more = ctypes.c_uint64(), 0, True
        try:
            while more:
                self._rows[0, :2] = 0, size
                status = self._library.OTF2_Reader_ReadLocalEvents(
                    self._reader, events, ctypes.c_uint64(size), ctypes.byref(count)
                )
                self.events_read += count.value
                rows = self._rows[1 : 1 + self._rows[0, 0]]
                paused = status == _otf2.ERROR_INTERRUPTED_BY_CALLBACK.value
                more = paused or (not status and count.value == size)
                # Past the end of a cut file, the library starts its last piece over.
                times = rows[:, TIME]
                wrong = np.flatnonzero((np.diff(times, prepend=latest) < 0) | (times > _LATEST))
                failed = len(wrong) or (status and not paused) or self.events_read > file.stat().st_size
                if failed and whole:
                    raise damaged
                if failed or not (whole or more):
                    rows, more = rows[: wrong[0] if len(wrong) else None], False
                    rows = rows[rows[:, TIME] < rows[-1:, TIME]]  # the last event may have lost its end
                if len(rows):
                    latest = rows[-1, TIME]
                    yield rows
        finally:
            _otf2.Reader_CloseEvtReader(self._reader, events)
