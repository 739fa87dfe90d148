"""Matches the sends of an OTF2 trace to their receives.

MPI delivers in order between two ranks for one communicator and tag, which settles every receive that
names its sender. EZTrace records MPI_Irecv with no sender and no completion: such a receive takes the
oldest message that no other needs, and completes in the first wait that could have seen it.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from perfcore.readers.otf2_events import (
    BYTES,
    COMMUNICATOR,
    KIND,
    PEER,
    POST,
    RECEIVE,
    REQUEST,
    SEND,
    TAG,
    TIME,
)

_NEVER = np.iinfo(np.int64).max


class Traffic(NamedTuple):
    """What one thread did, in ticks."""

    thread: int
    rank: int
    rows: np.ndarray
    """Its point-to-point events, with peers as ranks of the run."""
    call_ends: np.ndarray
    """The end of the call that each event is in."""
    waits: np.ndarray
    """Rows of the start and end of each call that can complete a request."""


class Matching(NamedTuple):
    messages: dict[str, np.ndarray]
    """The columns of the table of messages, with times in ticks."""
    unmatched: int
    inferred: int


def _sends(traffic: Traffic) -> np.ndarray:
    """Columns: sender's rank, receiver's rank, communicator, tag, thread, time, bytes, end of the call."""
    chosen = (traffic.rows[:, KIND] == SEND) & (traffic.rows[:, PEER] >= 0)
    rows, ones = traffic.rows[chosen], np.ones(chosen.sum(), np.int64)
    route = [ones * traffic.rank, rows[:, PEER], rows[:, COMMUNICATOR], rows[:, TAG]]
    return np.stack([*route, ones * traffic.thread, rows[:, TIME], rows[:, BYTES], traffic.call_ends[chosen]])


def _receives(traffic: Traffic) -> np.ndarray:
    """Columns: as for sends (the sender may be -1), thread, post time, completion, the request's next use."""
    rows = traffic.rows[np.argsort(traffic.rows[:, REQUEST], kind="stable")]
    kinds, times = rows[:, KIND], rows[:, TIME]
    reused = np.append((rows[1:, REQUEST] == rows[:-1, REQUEST]) & (rows[1:, REQUEST] != -1), False)[
        : len(rows)
    ]
    settled = (kinds == POST) & reused & ~np.isin(np.roll(kinds, -1), (POST, SEND))
    anonymous = (kinds == POST) & ~settled
    chosen = anonymous | ((kinds == RECEIVE) & (rows[:, PEER] >= 0))
    ones = np.ones(len(rows), np.int64)
    route = [np.where(anonymous, -1, rows[:, PEER]), ones * traffic.rank, rows[:, COMMUNICATOR], rows[:, TAG]]
    posted = np.where(np.roll(settled, 1), np.roll(times, 1), times)
    next_use = np.where(reused, np.roll(times, -1), _NEVER)
    return np.stack([*route, ones * traffic.thread, posted, times, next_use])[:, chosen]


def _channels(routes: np.ndarray) -> np.ndarray:
    """One number for each distinct column of `routes`."""
    channels = np.zeros(routes.shape[1], np.int64)
    for field in routes:
        # Fields have 32 bits. Numbering afresh keeps the product inside 63.
        channels = np.unique(channels * 2**33 + field + 1, return_inverse=True)[1]
    return channels


@njit(cache=True)
def _assign(
    send_channels: np.ndarray, send_ranks: np.ndarray, receive_channels: np.ndarray, receive_ranks: np.ndarray
) -> np.ndarray:
    """The send of each receive, or -1. Both are sorted by receiving rank and time; channel -1 takes any."""
    channel_count = len(send_channels) + len(receive_channels)
    heads, spare = np.full(channel_count, -1), np.zeros(channel_count, np.int64)
    following = np.empty(len(send_channels), np.int64)
    for send in range(len(send_channels) - 1, -1, -1):
        following[send], heads[send_channels[send]] = heads[send_channels[send]], send
        spare[send_channels[send]] += 1
    for channel in receive_channels[receive_channels >= 0]:
        spare[channel] -= 1
    partners, oldest = np.full(len(receive_channels), -1), 0
    for receive, rank in enumerate(receive_ranks):
        channel = receive_channels[receive]
        while channel < 0 and oldest < len(send_channels) and send_ranks[oldest] <= rank:
            candidate = send_channels[oldest]
            if send_ranks[oldest] == rank and heads[candidate] == oldest and spare[candidate] > 0:
                channel = candidate
                spare[channel] -= 1
            oldest += 1
        if channel >= 0 and heads[channel] >= 0:
            partners[receive] = heads[channel]
            heads[channel] = following[heads[channel]]
    return partners


def _completions(waits: np.ndarray, posted: np.ndarray, sent: np.ndarray, next_use: np.ndarray) -> np.ndarray:
    """The end of the first wait after both the post and the send, but before the request is used again."""
    first = np.searchsorted(waits[:, 0], posted)
    last = np.searchsorted(waits[:, 1], next_use, "right") - 1
    chosen = np.minimum(np.maximum(first, np.searchsorted(waits[:, 1], sent)), last)
    return np.append(waits[:, 1], -1)[np.where(chosen >= first, chosen, -1)]


def match(threads: list[Traffic]) -> Matching:
    """`threads` are listed by their numbers."""
    sends = np.concatenate([_sends(traffic) for traffic in threads], axis=1)
    receives = np.concatenate([_receives(traffic) for traffic in threads], axis=1)
    # A long message's send ends as it is received, so ends order arrivals better than starts do.
    sends = sends[:, np.lexsort((sends[7], sends[1]))]
    receives = receives[:, np.lexsort((receives[5], receives[1]))]
    send_channels, receive_channels = np.split(
        _channels(np.hstack([sends[:4], receives[:4]])), [sends.shape[1]]
    )
    partners = _assign(send_channels, sends[1], np.where(receives[0] < 0, -1, receive_channels), receives[1])
    ends = sends.shape[1] + receives.shape[1]
    sends, receives = sends[:, partners[partners >= 0]], receives[:, partners >= 0]
    anonymous = np.flatnonzero(receives[0] < 0)
    anonymous = anonymous[np.argsort(receives[4, anonymous], kind="stable")]
    for traffic, own in zip(
        threads,
        np.split(anonymous, np.searchsorted(receives[4, anonymous], range(1, len(threads)))),
        strict=True,
    ):
        receives[6, own] = _completions(traffic.waits, receives[5, own], sends[5, own], receives[7, own])
    done = receives[6] >= 0
    messages = {
        "sender": sends[4, done].astype(np.int32),
        "receiver": receives[4, done].astype(np.int32),
        "send_time": sends[5, done],
        "post_time": receives[5, done],
        "receive_time": receives[6, done],
        "bytes": np.maximum(sends[6, done], 0),
        "tag": sends[3, done],
    }
    return Matching(messages, ends - 2 * int(done.sum()), int(done[anonymous].sum()))
