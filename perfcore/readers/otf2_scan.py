"""The compiled sweep that turns one thread's OTF2 events into bursts and calls."""

from typing import NamedTuple

import numpy as np

from perfcore.readers import otf2_events as events
from perfcore.readers.otf2_events import KIND, SUBJECT, TIME
from perfcore.readers.trace_compiled import compiled, compiled_inline, integers

# What a region is. The user's functions only name call sites; a body is the user's code inside a construct.
TRANSPARENT, FUNCTION, BODY, RUNTIME_CALL, MPI_CALL = range(5)
# Region 0 is the edge of the trace, or a region that was never defined.
RESERVED_NAMES = ("", "measurement off", "tracer flush")
MEASUREMENT_OFF, FLUSH, FIRST_REGION = 1, 2, 3
MAX_REGIONS = 2**21
"""A label is a region, the function around it and the one around that, as digits to this base."""
_MAX_DEPTH = 2**16
_LEAST_SPAN = 0.9
"""The part of a burst that must lie between two readings of a counter."""

_THREAD = integers(
    """is_main works_throughout started now depth is_off flush_start flush_end unbalanced empty in_burst
    since opener call root communicator sent received bursts calls"""
)
_FRAME = integers("region sites label call")
_READING = np.dtype(
    [("value", np.float64), ("time", np.int64), ("first_value", np.float64), ("first_time", np.int64)]
)


class Sweep(NamedTuple):
    """Everything that lasts from one batch of a thread's events to the next."""

    thread: np.ndarray
    stack: np.ndarray
    """Each frame has the functions around it, its label, and the label of the call that it is in, or 0."""
    readings: np.ndarray
    roles: np.ndarray
    is_cumulative: np.ndarray


class Output(NamedTuple):
    bursts: np.ndarray
    """Rows of begin, end and the labels on either side."""
    counters: np.ndarray
    calls: np.ndarray
    """Rows of start, end, region, root, communicator, bytes sent and bytes received."""


def new_sweep(is_main: bool, roles: np.ndarray, is_cumulative: np.ndarray) -> Sweep:
    """A main thread computes from its first event to its last; another, only inside some region."""
    sweep = Sweep(
        np.zeros(1, _THREAD),
        np.zeros(_MAX_DEPTH, _FRAME),
        np.zeros(len(is_cumulative), _READING),
        roles,
        is_cumulative,
    )
    sweep.thread["is_main"], sweep.thread["communicator"] = is_main, -1
    # EZTrace wraps each thread's life in one region, which is work unless OpenMP hands work out.
    sweep.thread["works_throughout"] = not is_main and BODY not in roles
    sweep.readings["time"] = sweep.readings["first_time"] = -1
    return sweep


def new_output(sweep: Sweep, row_count: int) -> Output:
    """An event ends at most one burst or call, and a flush before it one more of each."""
    sweep.thread["bursts"] = sweep.thread["calls"] = 0
    most = 2 * row_count + 2
    return Output(
        np.empty((most, 4), np.int64), np.empty((most, len(sweep.readings))), np.empty((most, 7), np.int64)
    )


@compiled_inline
def _end_stretch(sweep: Sweep, out: Output, time: int, closer: int) -> None:
    """End the burst or the call that the thread is in."""
    me = sweep.thread[0]
    if me.in_burst and time == me.since:
        me.empty += me.opener != 0 and closer != 0
    elif me.in_burst:
        row = me.bursts
        out.bursts[row, 0], out.bursts[row, 1], out.bursts[row, 2], out.bursts[row, 3] = (
            me.since,
            time,
            me.opener,
            closer,
        )
        for column in range(len(sweep.readings)):
            reading = sweep.readings[column]
            covered = reading.first_time >= 0 and reading.time - reading.first_time >= _LEAST_SPAN * (
                time - me.since
            )
            out.counters[row, column] = reading.value - reading.first_value if covered else np.nan
        me.bursts += 1
    elif me.call:
        row = me.calls
        out.calls[row, 0], out.calls[row, 1], out.calls[row, 2] = me.since, time, me.call % MAX_REGIONS
        out.calls[row, 3], out.calls[row, 4] = me.root, me.communicator
        out.calls[row, 5], out.calls[row, 6] = me.sent, me.received
        me.calls += 1
    me.in_burst = me.call = me.sent = me.received = 0
    me.communicator = -1


@compiled_inline
def _begin_stretch(sweep: Sweep, time: int, opener: int) -> None:
    """Begin whatever the stack says that the thread is in."""
    me = sweep.thread[0]
    me.since, me.opener = time, opener
    if not me.is_off:
        me.call = sweep.stack[me.depth].call
        me.in_burst = not me.call and (me.is_main or me.depth > 0)
    for column in range(len(sweep.readings)):
        reading = sweep.readings[column]
        reading.first_value, reading.first_time = reading.value, time if reading.time == time else -1


@compiled_inline
def _enter(sweep: Sweep, out: Output, time: int, region: int) -> None:
    me, role = sweep.thread[0], sweep.roles[region]
    lost_leave = role == MPI_CALL and sweep.roles[sweep.stack[me.depth].region] == MPI_CALL
    if lost_leave or me.depth + 1 == _MAX_DEPTH:
        me.unbalanced += 1
        me.depth -= 1
    outer, frame = sweep.stack[me.depth], sweep.stack[me.depth + 1]
    me.depth += 1
    frame.region, frame.label = region, region + outer.sites * MAX_REGIONS
    frame.sites = region + outer.sites % MAX_REGIONS * MAX_REGIONS if role == FUNCTION else outer.sites
    frame.call = 0 if role == BODY else outer.call or (frame.label if role > BODY else 0)
    if role == BODY or frame.call != outer.call or not (me.in_burst or me.call):
        boundary = frame.label if role >= BODY else 0
        _end_stretch(sweep, out, time, boundary)
        _begin_stretch(sweep, time, boundary)


@compiled_inline
def _leave(sweep: Sweep, out: Output, time: int, region: int) -> None:
    me = sweep.thread[0]
    depth = me.depth
    while depth and sweep.stack[depth].region != region:
        depth -= 1
    if not depth:
        me.unbalanced += 1
        return
    me.unbalanced += me.depth - depth
    me.depth = depth - 1
    frame = sweep.stack[depth]
    is_body = sweep.roles[region] == BODY
    if is_body or sweep.stack[me.depth].call != me.call or not (me.depth or me.is_main):
        boundary = frame.label if is_body else me.call
        _end_stretch(sweep, out, time, boundary)
        _begin_stretch(sweep, time, boundary)


@compiled_inline
def _read_metrics(sweep: Sweep, rows: np.ndarray, values: np.ndarray, start: int, time: int) -> int:
    """Take the readings of this time that begin at row `start`. Returns the row after them."""
    while start < len(rows) and rows[start, KIND] == events.METRIC and rows[start, TIME] == time:
        column = rows[start, SUBJECT]
        if column >= 0:
            reading = sweep.readings[column]
            reading.value = values[start] if sweep.is_cumulative[column] else reading.value + values[start]
            reading.time = time
            if reading.first_time < 0:
                reading.first_value, reading.first_time = reading.value, time
        start += 1
    return start


@compiled
def scan(sweep: Sweep, rows: np.ndarray, values: np.ndarray, out: Output) -> None:
    """Take in events whose subjects are indices of regions and counters; `values` are the metrics'."""
    me, index = sweep.thread[0], 0
    while index < len(rows):
        row = index
        kind, time, subject = rows[row, KIND], rows[row, TIME], rows[row, SUBJECT]
        if not me.started:
            me.started = 1
            _begin_stretch(sweep, time, 0)
        if me.flush_end and time > me.flush_start:
            # The event that filled the buffer follows the flush in the file, but came before it.
            if me.in_burst:
                _end_stretch(sweep, out, me.flush_start, FLUSH)
                me.call, me.since = FLUSH, me.flush_start
                _end_stretch(sweep, out, min(me.flush_end, time), 0)
                _begin_stretch(sweep, min(me.flush_end, time), FLUSH)
            me.flush_end = 0
        me.now = time
        # Writers put a reading before the event that it belongs to, or after it.
        index = _read_metrics(sweep, rows, values, row + (kind != events.METRIC), time)
        if kind <= events.LEAVE and not me.works_throughout and sweep.roles[subject] == TRANSPARENT:
            continue
        if kind == events.ENTER:
            _enter(sweep, out, time, subject)
        elif kind == events.LEAVE:
            _leave(sweep, out, time, subject)
        elif kind == events.COLLECTIVE and me.call and me.communicator < 0:
            me.root, me.communicator = subject, rows[row, SUBJECT + 1]
            me.sent, me.received = rows[row, SUBJECT + 2], rows[row, SUBJECT + 3]
        elif kind == events.FLUSH and subject > time:
            me.flush_start, me.flush_end = time, subject
        elif kind == events.SWITCH and me.is_off == subject:
            _end_stretch(sweep, out, time, MEASUREMENT_OFF)
            me.is_off = not subject
            while sweep.stack[me.depth].call:  # its Leave will not be recorded
                me.depth -= 1
            _begin_stretch(sweep, time, MEASUREMENT_OFF)


@compiled
def finish(sweep: Sweep, out: Output) -> None:
    """End the thread at its last event."""
    _end_stretch(sweep, out, sweep.thread[0].now, 0)
