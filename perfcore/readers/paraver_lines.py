"""The text of a Paraver trace as checked rows of integers, a block at a time."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedReader
from typing import NamedTuple

import numpy as np
from numba import njit

from perfcore import limits
from perfcore.errors import InputError
from perfcore.readers.paraver_header import Header, parse_header

BLOCK_BYTES = 4 * 2**20

STATE, EVENT, MESSAGE, COLLECTIVE = 1, 2, 3, 4
# Where a record's fields are, after its kind.
THREAD, TIME, BODY = 4, 5, 6
_RECEIVER = 10

_LATEST = 2**62
_TOO_BIG = 2**63 - 1
_NEWLINE, _RETURN, _SPACE, _TAB, _COLON, _MINUS, _ZERO, _HASH, _C, _I = b"\n\r \t:-0#ci"
_NOT_A_RECORD, _UNKNOWN_THREAD = 1, 2
_FAULTS = {_NOT_A_RECORD: "is not a Paraver record", _UNKNOWN_THREAD: "names a thread that the header lacks"}


class Records(NamedTuple):
    """Record i is fields[bounds[i]:bounds[i + 1]], from line lines[i] of the file."""

    fields: np.ndarray
    bounds: np.ndarray
    lines: np.ndarray
    threads: np.ndarray
    times: np.ndarray
    messages: np.ndarray
    """Apart from the records: rows of sender, send time, receiver, post time, receive time, bytes and tag."""


@njit(cache=True, nogil=True, inline="always")
def _thread_index(fields: np.ndarray, at: int, first_ranks: np.ndarray, first_threads: np.ndarray) -> int:
    """The index of the thread whose application, task and number end at `at`, or -1."""
    application, task, thread = fields[at - 2], fields[at - 1], fields[at]
    if not 1 <= application < len(first_ranks):
        return -1
    if not 1 <= task <= first_ranks[application] - first_ranks[application - 1]:
        return -1
    rank = first_ranks[application - 1] + task - 1
    if not 1 <= thread <= first_threads[rank + 1] - first_threads[rank]:
        return -1
    return first_threads[rank] + thread - 1


@njit(cache=True, nogil=True, inline="always")
def _is_whole(fields: np.ndarray, start: int, count: int) -> bool:
    kind = fields[start]
    if count < 8 or not 0 <= fields[start + TIME] < _LATEST:
        return False
    if kind == EVENT:
        return count % 2 == 0
    if kind == STATE:
        return count == 8 and -_LATEST < fields[start + BODY] < _LATEST
    return (kind == MESSAGE and count == 15) or (kind == COLLECTIVE and count >= 9)


@njit(cache=True, nogil=True, inline="always")
def _split(text: np.ndarray, at: np.uint64, fields: np.ndarray, used: np.uint64) -> tuple:
    """Parse integers between colons. The newline that ends `text` stops every loop."""
    one = np.uint64(1)  # unsigned indices spare numba its test for negative ones
    while True:
        negative = text[at] == _MINUS
        if negative:
            at += one
        first, value = at, np.uint64(0)
        digit = np.uint64(text[at]) - np.uint64(_ZERO)
        while digit < np.uint64(10):
            value = value * np.uint64(10) + digit
            at += one
            digit = np.uint64(text[at]) - np.uint64(_ZERO)
        if at == first:
            return at - np.uint64(negative), used
        number = _TOO_BIG if at - first > np.uint64(19) or value > np.uint64(_TOO_BIG) else np.int64(value)
        fields[used] = -number if negative else number
        used += one
        if text[at] != _COLON:
            return at, used
        at += one


@njit(cache=True, nogil=True)
def _parse(text: np.ndarray, line: int, first_ranks: np.ndarray, first_threads: np.ndarray) -> tuple:
    """Parse whole lines, numbered from `line`, up to the first fault. Also gives the next line's number."""
    # A field takes at least two bytes, a record 16 and a message 30. Untouched pages cost nothing.
    fields = np.empty(len(text) // 2 + 1, np.int64)
    communicators = np.empty(len(text), np.int64)
    columns = np.empty((4, len(text) // 16 + 2), np.int64)
    messages = np.empty((len(text) // 30 + 1, 7), np.int64)
    at, used, count, sent, listed, fault = np.uint64(0), np.uint64(0), 0, 0, 0, 0
    one = np.uint64(1)
    while at < np.uint64(len(text)):
        letter, start = text[at], int(np.int64(used))
        if letter in (_HASH, _I):
            while text[at] != _NEWLINE:
                at += one
        else:
            if letter == _C and text[at + one] == _COLON:
                at += one + one
            at, used = _split(text, at, fields, used)
        while text[at] == _RETURN or text[at] == _SPACE or text[at] == _TAB:
            at += one
        size = int(np.int64(used)) - start
        if text[at] != _NEWLINE:
            fault = _NOT_A_RECORD
        elif letter == _C:
            communicators[listed] = size
            for offset in range(size):
                communicators[listed + 1 + offset] = fields[start + offset]
            listed += size + 1
            used = np.uint64(start)
        elif size and not _is_whole(fields, start, size):
            fault = _NOT_A_RECORD
        elif size:
            thread = receiver = _thread_index(fields, start + THREAD, first_ranks, first_threads)
            if fields[start] == MESSAGE:
                receiver = _thread_index(fields, start + _RECEIVER, first_ranks, first_threads)
            if min(thread, receiver) < 0:
                fault = _UNKNOWN_THREAD
            elif fields[start] == MESSAGE:
                messages[sent, 0], messages[sent, 1], messages[sent, 2] = (
                    thread,
                    fields[start + TIME],
                    receiver,
                )
                for offset in range(1, 5):
                    messages[sent, 2 + offset] = fields[start + _RECEIVER + offset]
                sent += 1
                used = np.uint64(start)
            else:
                columns[0, count], columns[1, count] = start, line
                columns[2, count], columns[3, count] = thread, fields[start + TIME]
                count += 1
        if fault:
            used = np.uint64(start)
            break
        at += one
        line += 1
    columns[0, count] = used
    kept = fields[: np.int64(used)].copy(), columns[:, : count + 1].copy(), messages[:sent].copy()
    return (*kept, communicators[:listed], line, fault)


@dataclass
class Ending:
    """How the text stopped."""

    line: int = 1
    broken: bool = False
    """Inside a record, or inside the compressed stream."""
    unterminated: bool = False
    """With no newline, so the last number may have lost digits."""


class TraceText:
    """Reads a plain or gzipped trace. `ending` and `communicators` are final after the last block."""

    def __init__(self, file: BufferedReader, name: str, size: int) -> None:
        self.name = name
        self.ending = Ending()
        self.communicators: list[list[int]] = []
        """The application, the id, the size and the tasks of each."""
        self._stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        self._file, self.bytes_read = file, 0
        self._most_bytes = limits.unpacked_limit(size)
        self._texts = self._whole_lines()
        first = next(self._texts, memoryview(b"")).tobytes()
        header, _, self._after_header = first.partition(b"\n")
        self.header: Header = parse_header(header.decode("utf-8-sig", errors="replace"), name)
        self.is_cut = b":CUTTER:" in first
        """Whether Paraver's cutter made this trace out of a longer one."""

    def blocks(self) -> Iterator[Records]:
        self.ending.line = 2
        yield self._records(memoryview(bytearray(self._after_header)))
        for text in self._texts:
            yield self._records(text)

    def _records(self, text: memoryview) -> Records:
        fields, columns, messages, listed, line, fault = _parse(
            np.frombuffer(text, np.uint8),
            self.ending.line,
            self.header.first_ranks,
            self.header.first_threads,
        )
        self.ending.line = line
        if fault and self.ending.unterminated:
            self.ending.broken = True
            self.ending.line += 1
        elif fault:
            raise InputError(f"Line {line:,} of {self.name} {_FAULTS[fault]}.")
        at = 0
        while at < len(listed):
            self.communicators.append(listed[at + 1 : at + 1 + listed[at]].tolist())
            at += listed[at] + 1
        lines, threads, times = columns[1:, :-1]
        return Records(fields, columns[0], lines, threads, times, messages)

    def _whole_lines(self) -> Iterator[memoryview]:
        """Pieces that end in a newline, each overwritten by the next. An unended last line comes alone."""
        buffer = bytearray(BLOCK_BYTES + 1)
        kept = 0
        while True:
            limits.check(kept, limits.MAX_LINE_BYTES, self.name, f"bytes on line {self.ending.line:,}")
            limits.check(self._stream.tell(), self._most_bytes, self.name, "bytes once unpacked")
            if len(buffer) - kept <= BLOCK_BYTES // 2:
                buffer = buffer + bytes(len(buffer))
            filled = kept + self._fill(memoryview(buffer)[kept:-1])
            self.bytes_read = self._file.tell()
            if filled == kept:
                break
            end = buffer.rfind(b"\n", 0, filled) + 1
            if end:
                yield memoryview(buffer)[:end]
            kept = filled - end
            buffer[:kept] = buffer[end:filled]
        if kept and not self.ending.broken:
            self.ending.unterminated = True
            buffer[kept] = _NEWLINE
            yield memoryview(buffer)[: kept + 1]
        elif kept:
            self.ending.line += 1

    def _fill(self, space: memoryview) -> int:
        filled = 0
        try:
            while filled < len(space) and not self.ending.broken:
                # One read at a time, so that a stream that breaks off loses none of what came before.
                count = self._stream.readinto1(space[filled : filled + 2**20])
                if not count:
                    break
                filled += count
        except EOFError:
            self.ending.broken = True
        except (gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{self.name} is a damaged gzip file.") from error
        return filled
