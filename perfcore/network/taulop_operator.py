"""tau-Lop's concurrency operator, compiled: the time that concurrent sequences of steps take.

A step is an amount of work in a queue. Queue 3 * node + channel holds the messages that reach a node
through a channel, and only those contend. Computation is a third channel, with a queue to each sequence.
"""

from typing import Any

import numpy as np
from numba import njit

from perfcore.network.taulop import Channels

SHARED, NETWORK, COMPUTING = 0, 1, 2
COMPUTING_UNIT = 1e-9
"""The seconds in one unit of a computation's amount."""

# These loops allocate nothing, so numba's reference counting is off.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
compiled: Any = njit(**_OPTIONS, cache=True)
compiled_part: Any = njit(**_OPTIONS, no_cpython_wrapper=True)  # type: ignore[call-overload]
"""For a function that only compiled code calls; it compiles faster."""

_FINISH, _SINCE, _SMALLEST, _LEFT = range(4)
_TAU, _FIRST, _ACTIVE, _NEXT, _STEP, _READY = range(6)


def cost_tables(channels: Channels, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The `sizes` and `seconds` that `concurrent_seconds` takes, for up to `most` sequences."""
    sizes, seconds = channels.message_seconds(most)
    return sizes, np.concatenate([seconds, np.broadcast_to(sizes * COMPUTING_UNIT, (1, *seconds.shape[1:]))])


def workspace(queues: int, sequences: int) -> tuple[np.ndarray, np.ndarray]:
    """Scratch arrays, made once because a search prices millions of patterns."""
    width = max(queues, sequences)
    return np.zeros((4, width)), np.zeros((6, width), np.int64)


@compiled_part
def _along(x: float, xs: np.ndarray, ys: np.ndarray) -> float:
    """y at x on a rising curve that repeats past its end. Swapping xs and ys inverts it."""
    last = len(xs) - 1
    if x < xs[0] or xs[last] == 0:
        return 0.0
    pieces = np.ceil(x / xs[last]) - 1 if x > xs[last] else 0.0
    x -= pieces * xs[last]
    if x < xs[0]:
        return pieces * ys[last]
    low = last
    while xs[low] > x:
        low -= 1
    if low == last:
        return (pieces + 1) * ys[last]
    return pieces * ys[last] + ys[low] + (ys[low + 1] - ys[low]) * (x - xs[low]) / (xs[low + 1] - xs[low])


@compiled
def concurrent_seconds(
    queues: np.ndarray,
    amounts: np.ndarray,
    starts: np.ndarray,
    sequences: int,
    sizes: np.ndarray,
    seconds: np.ndarray,
    reals: np.ndarray,
    integers: np.ndarray,
) -> float:
    """Sequence s is the steps from starts[s] to starts[s + 1].

    The members of a queue advance together at T(m, tau). Whenever one joins or leaves, what the others
    have left is priced afresh. A queue that nothing disturbs keeps its finishing time.
    """
    finish, since, smallest, left = reals[_FINISH], reals[_SINCE], reals[_SMALLEST], reals[_LEFT]
    tau, first, active = integers[_TAU], integers[_FIRST], integers[_ACTIVE]
    following, step, ready = integers[_NEXT], integers[_STEP], integers[_READY]
    for sequence in range(sequences):
        step[sequence], ready[sequence] = starts[sequence], sequence
    now, waiting, busy = 0.0, sequences, 0
    while True:
        for index in range(waiting):
            sequence = ready[index]
            if step[sequence] == starts[sequence + 1]:
                continue
            queue = queues[step[sequence]]
            if tau[queue] == 0:
                first[queue], smallest[queue], active[busy] = -1, np.inf, queue
                busy += 1
            elif since[queue] < now:
                moved = _along(now - since[queue], seconds[queue % 3, tau[queue] - 1], sizes)
                moved = min(moved, smallest[queue])
                smallest[queue] -= moved
                member = first[queue]
                while member >= 0:
                    left[member] -= moved
                    member = following[member]
            left[sequence] = amounts[step[sequence]]
            following[sequence], first[queue] = first[queue], sequence
            smallest[queue] = min(smallest[queue], left[sequence])
            since[queue], finish[queue] = now, -1.0
            tau[queue] += 1
        if busy == 0:
            return now

        earliest = np.inf
        for index in range(busy):
            queue = active[index]
            if finish[queue] < 0:
                finish[queue] = now + _along(smallest[queue], sizes, seconds[queue % 3, tau[queue] - 1])
            earliest = min(earliest, finish[queue])
        now, waiting = earliest, 0

        for index in range(busy - 1, -1, -1):
            queue = active[index]
            if finish[queue] > now * (1 + 1e-12):
                continue
            moved, member = smallest[queue], first[queue]
            first[queue], smallest[queue], since[queue], finish[queue] = -1, np.inf, now, -1.0
            while member >= 0:
                after = following[member]
                left[member] -= moved
                if left[member] < 1e-3:  # rounding, not a remainder that should pay the overhead again
                    step[member] += 1
                    tau[queue] -= 1
                    ready[waiting] = member
                    waiting += 1
                else:
                    following[member], first[queue] = first[queue], member
                    smallest[queue] = min(smallest[queue], left[member])
                member = after
            if tau[queue] == 0:
                busy -= 1
                active[index] = active[busy]
