"""Which calls form one collective, and what a collective costs on a network."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from perfcore.network.parameters import Link
from perfcore.network.replay_engine import EVERYONE, FROM_ROOT, TO_ROOT, Collectives

_LARGEST_SHIFT = 8


class Traffic(IntEnum):
    WHOLE = 0
    """Every rank needs the whole buffer, as in a broadcast or a reduction."""
    PIECES = 1
    """Every rank has one piece of it, as in a gather."""
    PAIRS = 2
    """Every rank has a piece for every other."""


def _kinds(names: str, traffic: Traffic, rule: int) -> dict[str, tuple[Traffic, int]]:
    return dict.fromkeys(names.split(), (traffic, rule))


KINDS = (
    _kinds("barrier allreduce scan exscan", Traffic.WHOLE, EVERYONE)
    | _kinds("bcast", Traffic.WHOLE, FROM_ROOT)
    | _kinds("reduce", Traffic.WHOLE, TO_ROOT)
    | _kinds("gather gatherv", Traffic.PIECES, TO_ROOT)
    | _kinds("scatter scatterv", Traffic.PIECES, FROM_ROOT)
    | _kinds("allgather allgatherv reduce_scatter reduce_scatter_block", Traffic.PIECES, EVERYONE)
    | _kinds("alltoall alltoallv alltoallw", Traffic.PAIRS, EVERYONE)
)


@dataclass(frozen=True)
class Meetings:
    """A trace's collectives, one entry each."""

    members: np.ndarray
    root: np.ndarray
    """A thread, or -1."""
    traffic: np.ndarray
    rule: np.ndarray
    size: np.ndarray
    communicator: np.ndarray
    """Numbered from 0."""
    membership: np.ndarray
    """Rows of (communicator, rank)."""
    incomplete: int
    """How many lack some of their communicator's ranks."""

    def priced(self, within: Link, between: Link, rank_nodes: np.ndarray) -> Collectives:
        """The usual two levels: first inside the fullest node, then among nodes."""
        count = int(self.communicator.max(initial=-1)) + 1
        width = int(rank_nodes.max()) + 1
        places = self.membership[:, 0] * width + rank_nodes[self.membership[:, 1]]
        places, crowds = np.unique(places, return_counts=True)
        fullest = np.zeros(count, int)
        np.maximum.at(fullest, places // width, crowds)
        # A trace repeats few kinds of collective many times.
        kind, keys = pd.factorize((self.size * count + self.communicator) * len(Traffic) + self.traffic)
        rest, traffic = np.divmod(keys, len(Traffic))
        size, communicator = np.divmod(rest, max(count, 1))
        ranks = np.bincount(self.membership[:, 0], minlength=count)[communicator]
        nodes = np.bincount(places // width, minlength=count)[communicator]
        local = fullest[communicator]

        seconds = _tree(within, local, size, traffic) + _tree(between, nodes, size, traffic)
        seconds = np.where(traffic == Traffic.PAIRS, _all_pairs(within, between, ranks, local, size), seconds)
        piece = np.where(traffic == Traffic.WHOLE, size, size / ranks)
        eager = piece < np.where(nodes > 1, between.eager_limit, within.eager_limit)
        leaf = np.where(local > 1, within.busy_seconds(piece), between.busy_seconds(piece)) * (ranks > 1)
        rule = np.where(eager[kind] & (self.root >= 0), self.rule, EVERYONE)
        return Collectives(self.members, self.root, rule, seconds[kind], leaf[kind])


def _stages(partners: np.ndarray) -> np.ndarray:
    return np.ceil(np.log2(partners))


def _tree(link: Link, partners: np.ndarray, size: np.ndarray, traffic: np.ndarray) -> np.ndarray:
    """Recursive doubling; or for a whole buffer, scattering it and gathering it again if that is faster."""
    stages = _stages(partners)
    halving = np.zeros(len(size))
    for stage in range(1, int(stages.max(initial=0)) + 1):
        halving += link.seconds(size / 2**stage) * (stage <= stages)
    return np.where(traffic == Traffic.WHOLE, np.minimum(stages * link.seconds(size), 2 * halving), halving)


def _all_pairs(
    within: Link, between: Link, ranks: np.ndarray, local: np.ndarray, size: np.ndarray
) -> np.ndarray:
    """The faster of a pairwise exchange and Bruck's. All of a node's ranks send at once."""

    def rounds(inside: np.ndarray, outside: np.ndarray, piece: np.ndarray) -> np.ndarray:
        near, far = (
            link.seconds(piece * np.maximum(1, local / link.concurrent)) for link in (within, between)
        )
        return inside * near + outside * far

    pairwise = rounds(local - 1, ranks - local, size / ranks)
    return np.minimum(pairwise, rounds(_stages(local), _stages(ranks) - _stages(local), size / 2))


def find_meetings(
    calls: pd.DataFrame, communicators: dict[int, list[int]], earlier: pd.Series | None
) -> tuple[Meetings, np.ndarray]:
    """Join collective calls: the n-th of each rank on a communicator belong together.

    `calls` has thread, rank, communicator, end, size, root, traffic and rule. `earlier` counts, by
    communicator and rank, the calls before these; None means a cut trace, where that is unknown.
    Also returns the meeting of each call.
    """
    calls = calls.reset_index(drop=True)
    place = ["communicator", "rank"]
    in_order = calls.sort_values("end", kind="stable") if _shares_ranks(calls) else calls
    turn = in_order.groupby(place).cumcount().sort_index().to_numpy()
    before = _shifts(calls.assign(turn=turn)) if earlier is None else earlier
    if len(before):
        turn = turn + before.reindex(pd.MultiIndex.from_frame(calls[place]), fill_value=0).to_numpy()
    communicator, keys = pd.factorize(calls["communicator"].to_numpy())
    meeting = pd.factorize(turn * len(keys) + communicator)[0]
    members = np.bincount(meeting)

    def largest(values: np.ndarray | pd.Series) -> np.ndarray:
        result = np.full(len(members), -1, np.int64)
        np.maximum.at(result, meeting, np.asarray(values, np.int64))
        return result

    width = int(calls["rank"].to_numpy().max(initial=0)) + 1
    membership = np.column_stack(np.divmod(pd.unique(communicator * width + calls["rank"].to_numpy()), width))
    seen = np.bincount(membership[:, 0], minlength=len(keys))
    expected = np.maximum(seen, np.array([len(communicators.get(int(key), ())) for key in keys], int))
    of_meeting = largest(communicator)
    meetings = Meetings(
        members=members,
        root=largest(np.where(calls["root"] == calls["rank"], calls["thread"], -1)),
        traffic=largest(calls["traffic"]),
        rule=largest(calls["rule"]),
        size=largest(calls["size"].clip(0, 2**40)),
        communicator=of_meeting,
        membership=membership,
        incomplete=int((members < expected[of_meeting]).sum()),
    )
    return meetings, meeting


def _shares_ranks(calls: pd.DataFrame) -> bool:
    return calls["thread"].nunique() > calls["rank"].nunique()


def _shifts(calls: pd.DataFrame) -> pd.Series:
    """How many collectives each rank missed at a cut: the shift at which its calls end with the others'."""
    shifts = {}
    for communicator, among in calls.groupby("communicator"):
        ends = {rank: np.sort(end.to_numpy()) for rank, end in among.groupby("rank")["end"]}
        longest = max(ends.values(), key=len)
        for rank, own in ends.items():
            sample = np.arange(0, len(own), len(own) // 200 + 1)
            nearest = int(np.searchsorted(longest, own[0]))
            near = sorted(range(nearest - _LARGEST_SHIFT, nearest + _LARGEST_SHIFT), key=abs)
            tried = np.array([0, *near])
            partners = sample + tried[:, None]
            gaps = np.abs(longest[partners.clip(0, len(longest) - 1)] - own[sample])
            shifts[communicator, rank] = tried[gaps.mean(axis=1).argmin()]
    return pd.Series(shifts, dtype=int)
