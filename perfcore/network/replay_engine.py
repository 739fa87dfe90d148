"""The compiled loop of a replay: threads take their steps in order of simulated time."""

import heapq
from typing import Any, NamedTuple

import numpy as np
from numba import njit

# Steps, in the order in which one call takes them.
COMPUTE, POST, SEND, ENTER, AWAIT_SEND, AWAIT_RECEIVE, LEAVE, STAY = range(8)
# Who waits for whom in a collective.
EVERYONE, FROM_ROOT, TO_ROOT = range(3)
# Columns of the time that each thread spends.
COMPUTING, STAYING, WAITING, TRANSFERRING = range(4)
_NOBODY = -1


class Steps(NamedTuple):
    first: np.ndarray
    """Thread t takes steps first[t] to first[t + 1]."""
    action: np.ndarray
    subject: np.ndarray
    """A factor for COMPUTE and STAY, a collective for ENTER and LEAVE, else a message."""
    seconds: np.ndarray


class Messages(NamedTuple):
    sender: np.ndarray
    receiver: np.ndarray
    size: np.ndarray
    """A column of Prices."""
    has_post: np.ndarray


class Prices(NamedTuple):
    """Row 0 is within a node and row 1 between nodes; a column is a message size."""

    alone: np.ndarray
    busy: np.ndarray
    wire: np.ndarray
    """The part of `alone` in which bytes flow."""
    eager: np.ndarray
    concurrent: np.ndarray
    """One value a row."""


class Collectives(NamedTuple):
    members: np.ndarray
    root: np.ndarray
    rule: np.ndarray
    seconds: np.ndarray
    leaf_seconds: np.ndarray
    """What TO_ROOT costs those who only send."""


class _State(NamedTuple):
    """NaN is a moment that has not come yet. It is made in NumPy, as numba is slow to compile that."""

    spent: np.ndarray
    at: np.ndarray
    blocked: np.ndarray
    next_waiter: np.ndarray
    ports: np.ndarray
    sent: np.ndarray
    posted: np.ndarray
    arrives: np.ndarray
    missing: np.ndarray
    last_entry: np.ndarray
    root_entry: np.ndarray
    first_waiter: np.ndarray


@njit(cache=True, inline="always")
def _arrival(prices: Prices, ports: np.ndarray, source: int, target: int, size: int, start: float) -> float:
    """When a message that may move from `start` has crossed, queueing behind those that started earlier."""
    link = int(source != target)
    crossed = start + prices.wire[link, size]
    if prices.concurrent[link] < np.inf:
        held = prices.wire[link, size] / prices.concurrent[link]
        # A node has a port within, one out and one in.
        ports[source, link] = max(ports[source, link], start) + held
        if link:
            ports[target, 2] = max(ports[target, 2], start) + held
        crossed = max(crossed, ports[source, link], ports[target, 2 * link])
    return crossed + prices.alone[link, size] - prices.wire[link, size] - prices.busy[link, size]


def run_steps(
    steps: Steps,
    factors: np.ndarray,
    messages: Messages,
    prices: Prices,
    collectives: Collectives,
    nodes: np.ndarray,
    clocks: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Advance `clocks`. Returns each thread's time spent, the step that it stopped at, and how many
    sends had to be buffered to get out of a deadlock. A thread short of its last step is deadlocked."""
    threads, count, meetings = len(clocks), len(messages.sender), len(collectives.members)
    state = _State(
        spent=np.zeros((threads, 4)),
        at=steps.first[:-1].copy(),
        blocked=np.zeros(threads, bool),
        next_waiter=np.full(threads, _NOBODY),
        ports=np.full((nodes.max() + 1, 3), -np.inf),
        sent=np.full(count, np.nan),
        posted=np.where(messages.has_post, np.nan, -np.inf),
        arrives=np.full(count, np.nan),
        missing=collectives.members.copy(),
        last_entry=np.full(meetings, -np.inf),
        root_entry=np.full(meetings, np.nan),
        first_waiter=np.full(meetings, _NOBODY),
    )
    buffered = _run(steps, factors, messages, prices, collectives, nodes, clocks, state)
    return state.spent, state.at, buffered


@njit(cache=True, nogil=True)
def _run(
    steps: Steps,
    factors: np.ndarray,
    messages: Messages,
    prices: Prices,
    collectives: Collectives,
    nodes: np.ndarray,
    clocks: np.ndarray,
    state: _State,
) -> int:
    spent, at, blocked, next_waiter, ports, sent, posted, arrives = state[:8]
    missing, last_entry, root_entry, first_waiter = state[8:]
    contended = min(prices.concurrent[0], prices.concurrent[1]) < np.inf
    buffered = 0
    queue: list[tuple[float, Any]] = [(clocks[thread], thread) for thread in range(len(clocks))]
    heapq.heapify(queue)

    while queue:
        thread = heapq.heappop(queue)[1]
        clock, step = clocks[thread], at[thread]
        while step < steps.first[thread + 1]:
            action, subject = steps.action[step], steps.subject[step]
            if action in (COMPUTE, STAY):
                seconds = steps.seconds[step] * factors[subject]
                spent[thread, COMPUTING if action == COMPUTE else STAYING] += seconds
                clock += seconds
                step += 1
                continue
            # When the partner was ready, and when this step is over.
            ready = done = clock
            if action == ENTER:
                missing[subject] -= 1
                last_entry[subject] = max(last_entry[subject], clock)
                if thread == collectives.root[subject]:
                    root_entry[subject] = clock
                if missing[subject] == 0 or thread == collectives.root[subject]:
                    waiter, first_waiter[subject] = first_waiter[subject], _NOBODY
                    while waiter != _NOBODY:
                        blocked[waiter] = False
                        heapq.heappush(queue, (clocks[waiter], waiter))
                        waiter = next_waiter[waiter]
            elif action == LEAVE:
                rule, seconds = collectives.rule[subject], collectives.seconds[subject]
                # A non-blocking collective has been under way since its ENTER.
                if rule == TO_ROOT and thread != collectives.root[subject]:
                    seconds = collectives.leaf_seconds[subject]
                elif rule == FROM_ROOT:
                    ready = root_entry[subject]
                else:
                    ready = np.nan if missing[subject] else last_entry[subject]
                done = ready + seconds
                if np.isnan(done):
                    next_waiter[thread], first_waiter[subject] = first_waiter[subject], thread
            else:
                sender, receiver = messages.sender[subject], messages.receiver[subject]
                source, target, size = nodes[sender], nodes[receiver], messages.size[subject]
                link = int(source != target)
                eager = prices.eager[link, size]
                if action == AWAIT_RECEIVE:
                    ready = sent[subject]
                    done = np.maximum(arrives[subject], clock) + prices.busy[link, size]
                elif action == AWAIT_SEND:
                    if not eager:
                        ready, done = posted[subject], arrives[subject]
                else:
                    if contended and (action == SEND or not eager) and queue and clock > queue[0][0]:
                        heapq.heappush(queue, (clock, thread))  # ports serve messages in time order
                        break
                    if action == SEND:
                        sent[subject] = clock
                        done = clock + prices.busy[link, size]
                    elif np.isnan(posted[subject]):
                        posted[subject] = clock
                    may_move = not np.isnan(sent[subject]) and (eager or not np.isnan(posted[subject]))
                    if may_move and np.isnan(arrives[subject]):
                        start = sent[subject] if eager else max(sent[subject], posted[subject])
                        arrives[subject] = _arrival(prices, ports, source, target, size, start)
                        for partner in (np.int64(sender), np.int64(receiver)):
                            awaits_message = blocked[partner] and steps.action[at[partner]] != LEAVE
                            if awaits_message and steps.subject[at[partner]] == subject:
                                blocked[partner] = False
                                heapq.heappush(queue, (clocks[partner], partner))
            if np.isnan(done):
                blocked[thread] = True
                break
            if done > clock:
                waited = min(max(ready, clock), done) - clock
                spent[thread, WAITING] += waited
                spent[thread, TRANSFERRING] += done - clock - waited
                clock = done
            step += 1
        clocks[thread], at[thread] = clock, step

        if not queue:
            # The recorded run got through, so its MPI must have buffered the sends that are stuck.
            for stuck in range(len(clocks)):
                if blocked[stuck] and steps.action[at[stuck]] == AWAIT_SEND:
                    message = steps.subject[at[stuck]]
                    source, target = nodes[stuck], nodes[messages.receiver[message]]
                    posted[message] = sent[message]
                    size = messages.size[message]
                    arrives[message] = _arrival(prices, ports, source, target, size, sent[message])
                    blocked[stuck] = False
                    buffered += 1
                    heapq.heappush(queue, (clocks[stuck], stuck))
    return buffered


def search_by_thread(
    first: np.ndarray, times: np.ndarray, threads: np.ndarray, moments: np.ndarray
) -> np.ndarray:
    """For each moment, the first of its thread's `times` that is no earlier; else the thread's end."""
    found = np.empty(len(moments), np.int64)
    # pandas lends read-only arrays, and each mix of those would be compiled anew.
    given = (first, times, threads, moments, found)
    _search(*(np.require(array, requirements=["C", "W"]) for array in given))
    return found


@njit(cache=True, nogil=True)
def _search(
    first: np.ndarray, times: np.ndarray, threads: np.ndarray, moments: np.ndarray, found: np.ndarray
) -> None:
    for index, thread in enumerate(threads):
        low, high = first[thread], first[thread + 1]
        while low < high:
            middle = (low + high) >> 1
            if times[middle] < moments[index]:
                low = middle + 1
            else:
                high = middle
        found[index] = low
