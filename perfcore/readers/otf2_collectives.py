"""Communicators and collective calls of an OTF2 trace, in the terms that every trace reader uses."""

import numpy as np

from perfcore.readers.otf2_definitions import Definitions

_SELF_KEYS = 2**32
"""MPI_COMM_SELF has one id but is a communicator for each rank, whose key is this plus the rank."""

# A call's bytes are the size of its own buffers. Score-P counts a buffer once for every rank that it
# reaches, and EZTrace gives one rank's block. These are the powers of the rank count that undo that.
_SCORE_P_POWERS = {
    "MPI_Allreduce": (-1, -1),
    "MPI_Bcast": (-1, 0),
    "MPI_Reduce": (0, -1),
    "MPI_Allgather": (-1, 0),
    "MPI_Allgatherv": (-1, 0),
}
_EZTRACE_POWERS = {
    "MPI_Alltoall": (1, 1),
    "MPI_Allgather": (0, 1),
    "MPI_Gather": (0, 1),
    "MPI_Scatter": (1, 0),
}


class Communicators:
    """Translates a communicator's own ranks to the run's."""

    def __init__(self, definitions: Definitions) -> None:
        self.members = {key: ranks for key, ranks in definitions.communicators.items() if ranks}
        """By key, as in Run.communicators."""
        self._ids = np.array([-1, *sorted(definitions.communicators)])
        groups = [[], *(definitions.communicators[key] for key in self._ids[1:])]
        world = list(range(len(definitions.rank_nodes)))
        numbered = [
            world if key in definitions.world_numbered else group
            for key, group in zip(self._ids, groups, strict=True)
        ]
        self._sizes = np.array([len(group) for group in groups])
        self._starts = np.cumsum([0, *map(len, numbered)])
        self._ranks = np.array([*(rank for group in numbered for rank in group), -1])
        known = (
            _SCORE_P_POWERS if definitions.is_score_p else _EZTRACE_POWERS if definitions.is_eztrace else {}
        )
        self._powers = np.array([known.get(name, (0, 0)) for name in definitions.region_names])

    def _indices(self, ids: np.ndarray) -> np.ndarray:
        """0 for an id that was never defined."""
        indices = np.searchsorted(self._ids, ids, "right") - 1
        return np.where(self._ids[indices] == ids, indices, 0)

    def sizes(self, ids: np.ndarray) -> np.ndarray:
        return self._sizes[self._indices(ids)]

    def ranks(self, ids: np.ndarray, peers: np.ndarray, own_rank: int) -> np.ndarray:
        """The run's rank of each peer in each communicator, or -1."""
        indices = self._indices(ids)
        places = self._starts[indices] + peers
        ranks = self._ranks[np.where((peers >= 0) & (places < self._starts[indices + 1]), places, -1)]
        return np.where((indices > 0) & (self._sizes[indices] == 0) & (peers == 0), own_rank, ranks)

    def describe(self, calls: np.ndarray, own_rank: int) -> dict[str, np.ndarray]:
        """The columns about collectives, for calls as the sweep gives them."""
        regions, roots, ids = calls[:, 2:5].T
        columns = {name: np.zeros(len(calls), np.int64) for name in ("sent_bytes", "received_bytes")}
        columns |= {"root": np.full(len(calls), -1, np.int32), "communicator": np.full(len(calls), -1)}
        rows = np.flatnonzero(ids >= 0)
        indices = self._indices(ids[rows])
        is_self = (indices > 0) & (self._sizes[indices] == 0)
        if is_self.any():
            self.members[_SELF_KEYS + own_rank] = [own_rank]
        columns["communicator"][rows] = np.where(is_self, _SELF_KEYS + own_rank, self._ids[indices])
        columns["root"][rows] = roots = self.ranks(ids[rows], roots[rows], own_rank)
        sizes = np.maximum(self._sizes[indices], 1)
        for side, name in enumerate(("sent_bytes", "received_bytes")):
            given, power = np.maximum(calls[rows, 5 + side], 0), self._powers[regions[rows], side]
            holds_all = (roots < 0) | (roots == own_rank)
            columns[name][rows] = np.select(
                [power < 0, power > 0], [given // sizes, given * sizes * holds_all], given
            )
        return columns
