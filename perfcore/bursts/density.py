"""DBSCAN for many points in a plane.

Bursts repeat, so neighbourhoods hold thousands of points and the textbook algorithm needs gigabytes. Here
the points are counted into cells much smaller than the radius, and the cells are clustered instead.
"""

from math import isqrt

import numpy as np
import pandas as pd

NOISE = -1
_SAMPLE = 1500


def dbscan(x: np.ndarray, y: np.ndarray, radius: float, least_points: int) -> np.ndarray:
    """Each point's cluster, or NOISE. Distances are right to within a tenth of the radius, and
    far better for few points."""
    if not len(x):
        return np.zeros(0, dtype=np.int64)
    reach = int(np.clip(150_000 / len(x), 12, 256))
    column, row = (((values - values.min()) * (reach / radius)).astype(np.int64) for values in (x, y))
    width = int(column.max()) + 2 * reach + 2
    cell_of_point, cells = pd.factorize(row * width + column, sort=True)
    # A cell's neighbours in each row of the grid are one range of the sorted cells.
    chords = [(away * width, isqrt(reach**2 - away**2)) for away in range(-reach, reach + 1)]

    def neighbours(of: np.ndarray, among: np.ndarray, shift: int, half: int) -> tuple[np.ndarray, np.ndarray]:
        return np.searchsorted(among, of + (shift - half)), np.searchsorted(among, of + (shift + half + 1))

    points_before = np.append(0, np.cumsum(np.bincount(cell_of_point)))
    nearby = np.zeros(len(cells), dtype=np.int64)
    for chord in chords:
        first, stop = neighbours(cells, cells, *chord)
        nearby += points_before[stop] - points_before[first]
    is_core = nearby >= least_points
    core, rim = cells[is_core], cells[~is_core]

    root = np.arange(len(core))
    reached_from = np.full(len(rim), -1)
    for shift, half in sorted(chords, key=lambda chord: abs(chord[0])):
        if shift >= 0:
            first, stop = neighbours(core, core, shift, half)
            linked = np.flatnonzero(stop > first)
            # Every cell of a range is within reach of one of its two ends.
            join(root, np.tile(linked, 2), np.append(first[linked], stop[linked] - 1))
            if shift == 0:
                linked = np.flatnonzero(np.diff(core) <= reach)
                join(root, linked, linked + 1)
        first, stop = neighbours(rim, core, shift, half)
        reached_from = np.where((reached_from < 0) & (stop > first), first, reached_from)

    cluster = np.append(pd.factorize(root)[0], NOISE)
    labels = np.empty(len(cells), dtype=np.int64)
    labels[is_core], labels[~is_core] = cluster[:-1], cluster[reached_from]
    return labels[cell_of_point]


def choose_radius(x: np.ndarray, y: np.ndarray, least_points: int, bounds: tuple[float, float]) -> float:
    """The knee of the sorted distances to the k-th neighbour, on a sample, within bounds."""
    chosen = np.random.default_rng(0).choice(len(x), min(len(x), _SAMPLE), replace=False)
    k = max(3, round(least_points * len(chosen) / len(x)))
    if len(chosen) <= k:
        return bounds[0]
    across, up = (np.subtract.outer(part, part) for part in (x[chosen], y[chosen]))
    distances = np.sort(np.sqrt(np.partition(across**2 + up**2, k, axis=1)[:, k]))
    distances = np.minimum(distances, 2 * bounds[1])
    knee = np.argmax(np.linspace(distances[0], distances[-1], len(distances)) - distances)
    return float(np.clip(distances[knee], *bounds))


def join(root: np.ndarray, ones: np.ndarray, others: np.ndarray) -> None:
    """Union-find over whole arrays: afterwards linked cells have the same root."""
    while (apart := root[ones] != root[others]).any():
        ones, others = root[ones[apart]], root[others[apart]]
        root[np.maximum(ones, others)] = np.minimum(ones, others)
        while not np.array_equal(higher := root[root], root):
            root[:] = higher
