"""From a trace's bursts, MPI calls and messages to the steps that a replay takes."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from perfcore.network import replay_engine as engine
from perfcore.network.replay_collectives import KINDS, Meetings, find_meetings
from perfcore.runs import Run

# Factors come first for what keeps its recorded time, then one for each group of bursts.
UNCHANGED, LIBRARY, FIRST_GROUP = range(3)
_ROUNDING = 1e-10


class Role(IntEnum):
    """What a call means to a replay."""

    NOT_MPI = 0
    LOCAL = 1
    """Bookkeeping in the library, which waits for nobody."""
    OPAQUE = 2
    """Files and one-sided communication, which keep their recorded time."""
    SEND = 3
    SYNCHRONOUS_SEND = 4
    START_SEND = 5
    RECEIVE = 6
    WAIT = 7
    WAIT_ALL = 8
    POLL = 9
    COLLECTIVE = 10
    START_COLLECTIVE = 11
    SETUP = 12
    """It may wait for ranks that the trace does not name. The quickest such call shows its own cost."""


_ROLES = {
    "[r]?send|sendrecv(_replace)?": Role.SEND,
    "ssend": Role.SYNCHRONOUS_SEND,
    "i[rs]?send|start(all)?": Role.START_SEND,
    "m?recv": Role.RECEIVE,
    "wait(any|some)?": Role.WAIT,
    "waitall": Role.WAIT_ALL,
    "test(all|any|some)?|i?m?probe": Role.POLL,
    "|".join(KINDS): Role.COLLECTIVE,
    f"i({'|'.join(KINDS)})": Role.START_COLLECTIVE,
    r"init(_thread)?|finalize|\w*comm_(dup|split|create)\w*|(cart|\w*graph)_(create|sub)\w*": Role.SETUP,
    r"(file|win|i?neighbor)_\w+|r?(put|get|(get_)?accumulate)|fetch_and_op|compare_and_swap": Role.OPAQUE,
}


def _bare(name: str) -> str | None:
    found = re.match(r"p?mpi_(\w*[a-z])", name.strip().lower())
    return found[1] if found else None


def role_of(name: str) -> Role:
    if (bare := _bare(name)) is None:
        return Role.NOT_MPI
    return next((role for pattern, role in _ROLES.items() if re.fullmatch(pattern, bare)), Role.LOCAL)


def calls_with(run: Run, *roles: Role) -> list[int]:
    """Indices into the run's call names."""
    return [index for index, name in enumerate(run.call_names) if role_of(name) in roles]


@dataclass(frozen=True)
class Script:
    """A trace, or a stretch of one, ready to be replayed on any machine."""

    steps: engine.Steps
    messages: engine.Messages
    sizes: np.ndarray
    """The distinct sizes of messages, in bytes."""
    synchronous: np.ndarray
    """Beside `sizes`: sent by MPI_Ssend, which is never eager."""
    seen_seconds: np.ndarray
    """Beside `messages`: from send to receipt, if the receiver was waiting for it alone; else NaN."""
    meetings: Meetings
    groups: np.ndarray
    """The group of each factor from FIRST_GROUP on."""
    begins: np.ndarray
    """When each thread began in the recording; NaN for one that is not replayed."""
    spare_seconds: float
    """Spent, by all threads together, in neither a burst nor an MPI call."""
    oddities: Counter[str]
    unmatched_seconds: float
    """Spent, by all threads together, in sends and receives that have no message."""


class _Calls:
    """The MPI calls of a trace, by thread and then time."""

    def __init__(self, run: Run, calls: pd.DataFrame) -> None:
        roles = np.array([role_of(name) for name in run.call_names], np.int8)[calls["name"].to_numpy()]
        self.table = calls if roles.all() else calls[roles != Role.NOT_MPI]
        self.role = roles[roles != Role.NOT_MPI]
        self.thread, self.start, self.end = (
            self.table[name].to_numpy() for name in ("thread", "start", "end")
        )
        self.first = np.searchsorted(self.thread, np.arange(len(run.thread_ranks) + 1))
        # A thread has a slot for each call, and one more for what follows its last.
        self.slot = np.arange(len(self.thread)) + self.thread

    def has(self, *roles: Role) -> np.ndarray:
        return np.isin(np.arange(len(Role)), roles)[self.role]

    def around(self, threads: np.ndarray, moments: np.ndarray, prefer_later: bool) -> np.ndarray:
        """The call that holds each moment, or -1. Two calls may touch, hence the preference."""
        if not len(self.thread):
            return np.full(len(moments), -1)
        if prefer_later:
            found = engine.search_by_thread(self.first, self.start, threads, moments + _ROUNDING) - 1
        else:
            found = engine.search_by_thread(self.first, self.end, threads, moments - _ROUNDING)
        safe = found.clip(0, len(self.thread) - 1)
        inside = (self.start[safe] - _ROUNDING <= moments) & (moments <= self.end[safe] + _ROUNDING)
        return np.where(inside & (self.thread[safe] == threads), safe, -1)

    def next_wait(self, waits: np.ndarray, started: np.ndarray, moments: np.ndarray) -> np.ndarray:
        """Traces do not say which wait completes a send or a collective. Take the first of `waits` after
        the call that `started` it that, in the recording, outlasted the partner's arrival; or -1."""
        threads = self.thread[started]
        first = np.searchsorted(waits, self.first)
        found = engine.search_by_thread(first, self.end[waits], threads, moments)
        found = np.maximum(found, np.searchsorted(waits, started))
        return np.where(found < first[threads + 1], np.append(waits, -1)[found], -1)


class _StepList:
    def __init__(self) -> None:
        self.parts: list[tuple[np.ndarray, ...]] = []

    def add(
        self, action: int, slots: np.ndarray, subjects: np.ndarray | int, seconds: np.ndarray | float = 0.0
    ) -> None:
        subjects, seconds = np.asarray(subjects, np.int32), np.asarray(seconds, float)
        self.parts.append(np.broadcast_arrays(slots * 8 + action, subjects, seconds))

    def ordered(self, first_slots: np.ndarray) -> engine.Steps:
        keys, subjects, seconds = (np.concatenate(column) for column in zip(*self.parts, strict=True))
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        first = np.searchsorted(keys, first_slots * 8)
        return engine.Steps(first, (keys & 7).astype(np.int8), subjects[order], seconds[order])


def write_script(
    run: Run, bursts: pd.DataFrame, calls: pd.DataFrame, messages: pd.DataFrame, earlier: pd.Series | None
) -> Script:
    """`bursts` and `calls` come by thread and then time. For `earlier`, see `find_meetings`."""
    mpi, steps = _Calls(run, calls), _StepList()
    groups, begins, spare_seconds = _add_computation(steps, run, mpi, bursts)

    sender, receiver = (messages[name].to_numpy(np.int32) for name in ("sender", "receiver"))
    post_time = messages["post_time"].to_numpy()
    send = mpi.around(sender, messages["send_time"].to_numpy(), prefer_later=True)
    post = mpi.around(receiver, post_time, prefer_later=True)
    receive = mpi.around(receiver, messages["receive_time"].to_numpy(), prefer_later=False)
    matched = (send >= 0) & (receive >= 0)
    ranks = np.asarray(run.thread_ranks)
    # Tracers also draw lines between the tasks or the GPU streams of one rank.
    stray = int((~matched & (ranks[sender] != ranks[receiver])).sum())
    send, receive, post = send[matched], receive[matched], np.minimum(post, receive)[matched]
    number = np.arange(len(send))
    steps.add(engine.POST, mpi.slot[post[post >= 0]], number[post >= 0])
    steps.add(engine.SEND, mpi.slot[send], number)
    steps.add(engine.AWAIT_RECEIVE, mpi.slot[receive], number)

    received = np.bincount(receive, minlength=len(mpi.role))
    receives = received > 0
    waits = np.flatnonzero(mpi.has(Role.WAIT_ALL) | (mpi.has(Role.WAIT) & ~receives))
    completes = np.where(mpi.has(Role.SEND, Role.SYNCHRONOUS_SEND)[send], send, -1)
    started = mpi.role[send] == Role.START_SEND
    completes[started] = mpi.next_wait(waits, send[started], post_time[matched][started])
    steps.add(engine.AWAIT_SEND, mpi.slot[completes[completes >= 0]], number[completes >= 0])
    meetings = _add_collectives(steps, run, mpi, waits, earlier)

    idle = ~receives & (np.bincount(send, minlength=len(mpi.role)) == 0)
    unmatched = idle & mpi.has(Role.SEND, Role.SYNCHRONOUS_SEND, Role.RECEIVE)
    lasted = mpi.end - mpi.start
    for factor, kept in (
        (UNCHANGED, unmatched | mpi.has(Role.OPAQUE)),
        (LIBRARY, idle & mpi.has(Role.LOCAL)),
    ):
        steps.add(engine.STAY, mpi.slot[kept], factor, lasted[kept])
    setup = np.flatnonzero(mpi.has(Role.SETUP))
    quickest = pd.Series(lasted[setup]).groupby(mpi.table["name"].to_numpy()[setup]).transform("min")
    steps.add(engine.STAY, mpi.slot[setup], LIBRARY, quickest.to_numpy())

    seen = (received[receive] == 1) & (mpi.start[receive] <= mpi.start[send])
    synchronous = mpi.role[send] == Role.SYNCHRONOUS_SEND
    size, keys = pd.factorize(2 * messages["bytes"].to_numpy()[matched].clip(0, 2**60) + synchronous)
    return Script(
        steps=steps.ordered(mpi.first + np.arange(len(mpi.first))),
        messages=engine.Messages(sender[matched], receiver[matched], size.astype(np.int32), post >= 0),
        sizes=keys // 2,
        synchronous=keys % 2 == 1,
        seen_seconds=np.where(seen, mpi.end[receive] - mpi.start[send], np.nan).astype(np.float32),
        meetings=meetings,
        groups=groups,
        begins=begins,
        spare_seconds=spare_seconds,
        oddities=Counter(stray=stray, unmatched=int(unmatched.sum()), incomplete=meetings.incomplete),
        unmatched_seconds=float(lasted[unmatched].sum()),
    )


def _add_computation(
    steps: _StepList, run: Run, mpi: _Calls, bursts: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray, float]:
    """Fill the gaps between MPI calls. Returns a Script's groups, begins and spare_seconds.

    Only threads that call MPI are replayed. In a rank of several threads, what its bursts leave of a gap
    is waiting for the others, and stretches as they do. Otherwise it is input, output or the tracer.
    """
    ranks = np.asarray(run.thread_ranks)
    thread, start, seconds, group = (
        bursts[name].to_numpy() for name in ("thread", "start", "seconds", "group")
    )
    alone = np.bincount(ranks)[ranks] == 1
    used = (alone | (np.diff(mpi.first) > 0))[thread]
    if not used.all():
        thread, start, seconds, group = thread[used], start[used], seconds[used], group[used]
    slot = engine.search_by_thread(mpi.first, mpi.start, thread, start + seconds / 2) + thread

    begins, ends = np.full(len(ranks), np.nan), np.full(len(ranks), np.nan)
    for first, opening, closing in (
        (mpi.first, mpi.start, mpi.end),
        (np.searchsorted(thread, np.arange(len(ranks) + 1)), start, start + seconds),
    ):
        present = np.diff(first) > 0
        begins[present] = np.fmin(begins[present], opening[first[:-1][present]])
        ends[present] = np.fmax(ends[present], closing[first[1:][present] - 1])
    gaps = np.nan_to_num(
        np.insert(mpi.start, mpi.first[1:], ends) - np.insert(mpi.end, mpi.first[:-1], begins)
    )
    busy = np.bincount(slot, seconds, minlength=len(gaps))
    stretches = ~np.repeat(alone, np.diff(mpi.first) + 1) & (busy > 0) & (gaps > busy)
    if stretches.any():
        seconds = seconds * np.divide(gaps, busy, out=np.ones(len(gaps)), where=stretches)[slot]

    factor, groups = pd.factorize(group)
    steps.add(engine.COMPUTE, slot, factor + FIRST_GROUP, seconds)
    spare = np.flatnonzero(~stretches & (gaps - busy > _ROUNDING))
    steps.add(engine.COMPUTE, spare, UNCHANGED, (gaps - busy)[spare])
    return groups, begins, float((gaps - busy)[spare].sum())


def _add_collectives(
    steps: _StepList, run: Run, mpi: _Calls, waits: np.ndarray, earlier: pd.Series | None
) -> Meetings:
    index = np.flatnonzero(mpi.has(Role.COLLECTIVE, Role.START_COLLECTIVE))
    calls = mpi.table.iloc[index]
    kinds = np.array([KINDS.get((_bare(name) or "").removeprefix("i"), (0, 0)) for name in run.call_names])
    traffic, rule = kinds.reshape(-1, 2)[calls["name"].to_numpy()].T
    described = calls[["thread", "communicator", "end", "root"]].assign(
        rank=np.asarray(run.thread_ranks)[mpi.thread[index]],
        size=np.maximum(calls["sent_bytes"], calls["received_bytes"]),
        traffic=traffic,
        rule=rule,
    )
    meetings, meeting = find_meetings(described, run.communicators, earlier)
    steps.add(engine.ENTER, mpi.slot[index], meeting)

    leaves, started = index.copy(), mpi.role[index] == Role.START_COLLECTIVE
    last_entry = np.full(len(meetings.members), -np.inf)
    np.maximum.at(last_entry, meeting[started], mpi.start[index[started]])
    leaves[started] = mpi.next_wait(waits, index[started], last_entry[meeting[started]])
    steps.add(engine.LEAVE, mpi.slot[leaves[leaves >= 0]], meeting[leaves >= 0])
    return meetings
