"""The SPMD score: how far the threads go through the same phases in the same order."""

from collections import Counter

import numpy as np

from perfcore.bursts.sequence import evenly

_MOST_THREADS = 32
_WINDOW, _MOST_WINDOWS = 200, 4


def spmd_scores(sequences: list[np.ndarray], phases: int) -> np.ndarray:
    """For each phase, the mean share of threads in the columns of the aligned sequences that hold it.

    Wide and long runs are sampled, and a phase that the sample misses has NaN.
    """
    sequences = [sequences[index] for index in evenly(len(sequences), _MOST_THREADS)]
    longest = max(map(len, sequences))
    pieces = max(1, -(-longest // _WINDOW))
    present, columns = np.zeros(phases), np.zeros(phases)
    for piece in evenly(pieces, _MOST_WINDOWS):
        parts = [one[len(one) * piece // pieces : len(one) * (piece + 1) // pieces] for one in sequences]
        for (_, phase, _), threads in _columns(parts).items():
            present[phase] += threads / len(sequences)
            columns[phase] += 1
    return present / np.where(columns > 0, columns, np.nan)


def _columns(sequences: list[np.ndarray]) -> Counter[tuple[int, int, int]]:
    """Align all with the one of median length. A column is (place in that one, phase, nth insertion)."""
    centre = sorted(sequences, key=len)[len(sequences) // 2]
    padded = np.full((len(sequences), max(map(len, sequences))), -1)
    for row, sequence in zip(padded, sequences, strict=True):
        row[: len(sequence)] = sequence
    # The longest common subsequences of all the threads, a row of the usual table at a time.
    common = np.zeros((len(centre) + 1, len(sequences), padded.shape[1] + 1), dtype=np.int16)
    for place, phase in enumerate(centre):
        options = np.maximum(common[place, :, 1:], common[place, :, :-1] + (padded == phase))
        np.maximum.accumulate(options, axis=1, out=common[place + 1, :, 1:])

    columns: Counter[tuple[int, int, int]] = Counter()
    model = centre.tolist()
    for thread, sequence in enumerate(sequences):
        inserted: Counter[tuple[int, int]] = Counter()
        place, own = len(model), sequence.tolist()
        while own:
            if place and model[place - 1] == own[-1]:
                columns[place, own.pop(), 0] += 1
                place -= 1
            elif place and common[place - 1, thread, len(own)] == common[place, thread, len(own)]:
                place -= 1
            else:
                inserted[place, own[-1]] += 1
                columns[place, own[-1], inserted[place, own[-1]]] += 1
                own.pop()
    return columns
