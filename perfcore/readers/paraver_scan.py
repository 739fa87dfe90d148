"""The compiled sweep that turns Paraver records, in time order on each thread, into bursts and calls.

All of a thread's records with one time form an instant. Writers order them in many ways, so states
take effect only when the instant is over.
"""

from typing import NamedTuple

import numpy as np

from perfcore.readers.paraver_lines import BODY, COLLECTIVE, STATE, Records
from perfcore.readers.trace_compiled import compiled, compiled_inline, integers

# What an event type means. Value 0 leaves what another value enters.
(IGNORED, COUNTER, COUNTER_SET, SITE, MPI_CALL, SENT, RECEIVED, ROOT, COMMUNICATOR) = range(9)
RUNTIME_CALL, LOCK, CONSTRUCT, APPLICATION, FUNCTION, TASK, COMPUTATION = range(9, 16)
# Kinds of name that are not event types. A name is a node (parent, kind, value) in one tree.
TYPE_NODE, STATE_NODE, REGION_NODE, FUNCTION_NODE = -1, -2, -3, -4
# Columns of Sweep.nodes.
PARENT, KIND, VALUE, ROLE, COLUMN = range(5)

MAX_COUNTERS = 128
MAX_NODES = 2**20
OPEN = 2**62
"""The end of a burst that only a later event will close."""
RUNNING, _NOT_CREATED = 1, 2
_LOCKED = 6

THREAD_STATE = integers(
    """now entered left last_left at_boundary state state_end running_end in_burst begin end opener function
    part parts_read last_part_read depth call_start call_name call_label sent received root communicator
    in_application computing parallel_function task_function busy_until"""
)
COUNTER_STATE = np.dtype([("sum", np.float64), ("time", np.int64), ("part", np.int32), ("parts", np.int32)])
TOTALS = integers(
    """nodes counters bursts calls from_events applications_ended repeated overlapping empty reversed
    too_many_counters"""
)


class Sweep(NamedTuple):
    """Everything that lasts from one block of records to the next."""

    totals: np.ndarray
    threads: np.ndarray
    counters: np.ndarray
    nodes: np.ndarray
    slots: np.ndarray
    """A hash table of `nodes`."""


class Output(NamedTuple):
    """One row a field and one column a burst or call."""

    bursts: np.ndarray
    """Thread, begin, end and region."""
    counters: np.ndarray
    calls: np.ndarray
    """Thread, start, end, name, bytes sent and received, whether it is the root, and communicator."""


def new_sweep(thread_count: int, roles: dict[int, int], from_events: bool) -> Sweep:
    """`roles` says what event types mean. With `from_events`, calls bound the bursts instead of states."""
    sweep = Sweep(
        np.zeros(1, TOTALS),
        np.zeros(thread_count, THREAD_STATE),
        np.zeros((MAX_COUNTERS, thread_count), COUNTER_STATE),
        np.zeros((MAX_NODES, 5), np.int64),
        np.zeros(2 * MAX_NODES, np.int32),
    )
    sweep.totals["nodes"], sweep.totals["from_events"] = 1, from_events
    for event_type, role in roles.items():
        _set_role(sweep, event_type, role)
    return sweep


def new_output(sweep: Sweep, record_count: int, field_count: int) -> Output:
    """Room for the most that so many records can give. Pages that stay untouched cost nothing."""
    sweep.totals["bursts"] = sweep.totals["calls"] = 0
    most = record_count + 2 * len(sweep.threads)
    return Output(
        np.empty((4, most), np.int64),
        np.empty((MAX_COUNTERS, most)),
        np.empty((8, most + field_count // 2), np.int64),
    )


@compiled_inline
def _node(sweep: Sweep, parent: int, kind: int, value: int) -> int:
    """Find or add a name. Once the tree is full, new names are node 0."""
    nodes, slots, totals = sweep.nodes, sweep.slots, sweep.totals[0]
    mixed = np.uint64(parent * 0x1F123BB5 + kind * 0x5851F42D + value) * np.uint64(0x9E3779B97F4A7C15)
    slot = np.int64(mixed >> np.uint64(40)) & (2 * MAX_NODES - 1)
    while slots[slot]:
        node = slots[slot]
        if nodes[node, VALUE] == value and nodes[node, KIND] == kind and nodes[node, PARENT] == parent:
            return node
        slot = (slot + 1) & (2 * MAX_NODES - 1)
    if totals.nodes == MAX_NODES:
        return 0
    node = slots[slot] = totals.nodes
    totals.nodes += 1
    nodes[node, PARENT], nodes[node, KIND], nodes[node, VALUE], nodes[node, COLUMN] = parent, kind, value, -1
    if kind == TYPE_NODE and value // 1_000_000 == 42:
        nodes[node, ROLE] = COUNTER
    return node


@compiled
def _set_role(sweep: Sweep, event_type: int, role: int) -> None:
    sweep.nodes[_node(sweep, 0, TYPE_NODE, event_type), ROLE] = role


@compiled_inline
def _emit_call(sweep: Sweep, out: Output, thread: int, start: int, end: int, name: int) -> None:
    me, row = sweep.threads[thread], sweep.totals[0].calls
    out.calls[0, row], out.calls[1, row], out.calls[2, row], out.calls[3, row] = thread, start, end, name
    out.calls[4, row], out.calls[5, row] = me.sent, me.received
    out.calls[6, row], out.calls[7, row] = me.root, me.communicator - 1
    me.sent = me.received = me.root = me.communicator = 0
    me.busy_until = end
    sweep.totals[0].calls += 1


@compiled_inline
def _leave_call(sweep: Sweep, out: Output, thread: int) -> None:
    me = sweep.threads[thread]
    _emit_call(sweep, out, thread, me.call_start, me.now, me.call_name)
    me.depth, me.left = 0, me.call_label


@compiled_inline
def _close_burst(sweep: Sweep, out: Output, thread: int, closer: int) -> None:
    me, totals = sweep.threads[thread], sweep.totals[0]
    region = _node(sweep, me.opener, REGION_NODE, closer)
    if me.function:
        region = _node(sweep, region, FUNCTION_NODE, me.function)
    row = totals.bursts
    out.bursts[0, row], out.bursts[1, row] = thread, me.begin
    out.bursts[2, row], out.bursts[3, row] = me.end, region
    for column in range(totals.counters):
        counter = sweep.counters[column, thread]
        # When the counter set changes inside a burst, only the counters of both sets cover it.
        out.counters[column, row] = counter.sum if 0 < counter.parts == me.parts_read else np.nan
        counter.sum = counter.parts = 0
    me.in_burst = me.parts_read = 0
    totals.bursts += 1


@compiled_inline
def _end_instant(sweep: Sweep, out: Output, thread: int, next_time: int) -> None:
    me, totals = sweep.threads[thread], sweep.totals[0]
    if totals.from_events and me.computing and not me.depth and not (me.in_burst and me.end == OPEN):
        me.running_end = OPEN
    if me.running_end and me.depth:
        _leave_call(sweep, out, thread)
    state = _node(sweep, 0, STATE_NODE, me.state) if me.state and not me.entered else 0
    if me.in_burst and me.running_end and (me.end > me.now or not me.at_boundary):
        # Simulators split a burst at every event; with no call in between, the pieces are one burst.
        totals.overlapping += me.end > me.now
        me.end = max(me.end, me.running_end)
        me.running_end = 0
    if me.in_burst and me.end == me.now:
        _close_burst(sweep, out, thread, me.entered or state)
    if me.state and not (me.depth or me.in_burst or me.running_end) and me.busy_until <= me.now:
        state = _node(sweep, 0, STATE_NODE, me.state)
        _emit_call(sweep, out, thread, me.now, me.state_end, state)
    me.last_left = me.left or me.entered or state or me.last_left
    if me.running_end:
        me.in_burst, me.begin, me.end, me.opener = 1, me.now, me.running_end, me.last_left
        me.function = me.task_function or me.parallel_function
    if me.in_burst and me.end < next_time:
        _close_burst(sweep, out, thread, 0)
    me.entered = me.left = me.at_boundary = me.state = me.running_end = 0
    me.now = next_time


@compiled_inline
def _add_state(sweep: Sweep, thread: int, end: int, state: int) -> None:
    me, totals = sweep.threads[thread], sweep.totals[0]
    if state != RUNNING:
        if state > _NOT_CREATED and end > me.now and not me.state:
            me.state, me.state_end = state, end
    elif end < me.now:
        totals.reversed += 1
    elif end == me.now:
        totals.empty += 1
    elif not totals.from_events:
        totals.repeated += me.running_end > 0
        me.running_end = max(me.running_end, end)


@compiled_inline
def _add_count(sweep: Sweep, out: Output, thread: int, node: int, value: int) -> None:
    me, totals = sweep.threads[thread], sweep.totals[0]
    column = sweep.nodes[node, COLUMN]
    if column < 0:
        if totals.counters == MAX_COUNTERS:
            totals.too_many_counters = 1
            return
        column = sweep.nodes[node, COLUMN] = totals.counters
        totals.counters += 1
        for row in range(totals.bursts):
            out.counters[column, row] = np.nan
    counter = sweep.counters[column, thread]
    if me.now == me.end and counter.time == me.now:
        return  # only the first reading at a burst's end belongs to it
    counter.sum += value if value >= 0 else np.inf
    counter.time = me.now
    if not counter.parts or counter.part != me.part:
        counter.part = me.part
        counter.parts += 1
    if not me.parts_read or me.last_part_read != me.part:
        me.last_part_read = me.part
        me.parts_read += 1


@compiled_inline
def _cross(sweep: Sweep, thread: int, label: int, computing: bool) -> None:
    """The thread passes between its own code and the runtime."""
    me = sweep.threads[thread]
    me.at_boundary, me.computing = 1, computing
    if computing:
        me.left = me.left or label
    else:
        me.entered = me.entered or label
        if me.in_burst and me.end == OPEN:
            me.end = me.now


@compiled_inline
def _add_event(sweep: Sweep, out: Output, thread: int, role: int, event_type: int, value: int) -> None:
    me = sweep.threads[thread]
    if role == SITE:
        if value and me.depth == 1 and me.call_start == me.now:
            label = _node(sweep, me.call_label, event_type, value)
            me.entered = label if me.entered == me.call_label else me.entered
            me.call_label = label
    elif role == MPI_CALL:
        if value:
            me.depth += 1
            if me.depth == 1:  # old tracers also show the calls that MPI makes itself
                me.call_start = me.now
                me.call_name = me.call_label = _node(sweep, 0, event_type, value)
                _cross(sweep, thread, me.call_name, False)
        elif me.depth > 1:
            me.depth -= 1
        else:
            if me.depth:
                _leave_call(sweep, out, thread)
                me.at_boundary = 1
            me.computing = 1
    elif role <= COMMUNICATOR:
        if me.depth and role == SENT:
            me.sent = value
        elif me.depth and role == RECEIVED:
            me.received = value
        elif me.depth and role == ROOT:
            me.root = value
        elif me.depth and role == COMMUNICATOR:
            me.communicator = value + 1 if 0 < value < 2**32 else 0
    elif not me.depth:
        label = _node(sweep, 0, event_type, value if role == LOCK else 0)
        if role == CONSTRUCT:
            me.at_boundary = 1
            me.entered = me.entered or label
        elif role <= LOCK:
            _cross(sweep, thread, label, value == 0 or (role == LOCK and value == _LOCKED))
        else:
            _cross(sweep, thread, label, value != 0)
    if role == APPLICATION:
        sweep.totals[0].applications_ended += me.in_application and not value
        me.in_application = value != 0
    elif role == FUNCTION:
        me.parallel_function = _node(sweep, 0, event_type, value) if value else 0
    elif role == TASK:
        me.task_function = _node(sweep, 0, event_type, value) if value else 0


@compiled
def scan(sweep: Sweep, records: Records, out: Output) -> None:
    """Take in some records, and put out the bursts and calls that they complete."""
    fields = records.fields
    for index in range(len(records.times)):
        start, thread = records.bounds[index], records.threads[index]
        me, kind = sweep.threads[thread], fields[start]
        if records.times[index] > me.now:
            _end_instant(sweep, out, thread, records.times[index])
        if kind == STATE:
            _add_state(sweep, thread, fields[start + BODY], fields[start + BODY + 1])
        elif kind == COLLECTIVE:
            for offset, role in enumerate((COMMUNICATOR, SENT, RECEIVED)):
                _add_event(sweep, out, thread, role, 0, fields[start + BODY + offset])
        else:
            new_set = False
            for at in range(start + BODY, records.bounds[index + 1], 2):
                event_type, value = fields[at], fields[at + 1]
                node = _node(sweep, 0, TYPE_NODE, event_type)
                role = sweep.nodes[node, ROLE]
                if role == COUNTER:
                    # The zeros after a change of set start its counters; they measure nothing.
                    if me.in_burst and not (new_set and value == 0):
                        _add_count(sweep, out, thread, node, value)
                elif role == COUNTER_SET:
                    new_set = True
                    me.part += me.in_burst and me.now < me.end
                elif role != IGNORED:
                    _add_event(sweep, out, thread, role, event_type, value)


@compiled
def finish(sweep: Sweep, out: Output, last_time: int) -> None:
    """End every thread. A burst that lasts beyond `last_time` stays open, and calls end with their thread."""
    for thread in range(len(sweep.threads)):
        me = sweep.threads[thread]
        now = me.now
        if me.in_burst and me.end == OPEN:
            me.end = now
        me.computing = 0
        _end_instant(sweep, out, thread, last_time + 1)
        if me.depth:
            _emit_call(sweep, out, thread, me.call_start, max(now, me.busy_until), me.call_name)
