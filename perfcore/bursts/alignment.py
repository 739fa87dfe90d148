"""Aligning two threads' sequences of calls, in time proportional to their length.

A window slides along both sequences. In it, dynamic programming finds the cheapest way to match calls, and
the first part of that is kept. Calls match only if they are the same. Which of many like calls match is
settled by the work between them: a call that one run lacks leaves a burst as long as the two it parted.
"""

import numpy as np
from numba import njit

from perfcore.bursts.sequence import running_total

_SMALLEST_WINDOW, _LARGEST_WINDOW = 64, 2048
_REACH = 5  # the most bursts that are tried as one
_GAP = 2.0  # the cost of passing over calls without accounting for their work
_SKIP, _MOST_RARITY = 0.25, 40  # and of each call so passed over
_JOIN = 0.1  # the cost of passing over a call when the work does add up
_NEVER = np.float32(1e30)
_AFTER_GAP = 0


def align(
    calls: tuple[np.ndarray, np.ndarray],
    work: tuple[np.ndarray, np.ndarray],
    negligible: float,
    noise: float,
    cells: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the matched calls in each sequence.

    `calls` are numbers, the same for the same call. `work` is the running total of work up to each
    call, from 0, in like units; differences of about `negligible` do not count, and `noise` is how much
    true partners differ, as a share. `cells` is the effort to spend: short sequences are aligned whole.
    """
    first, second = (np.ascontiguousarray(sequence, np.int32) for sequence in calls)
    longest = max(len(first), len(second), 1)
    window = int(np.clip(cells / longest / 2, _SMALLEST_WINDOW, _LARGEST_WINDOW))
    same_ending = min(len(first), len(second)) > 1 and np.array_equal(first[-2:], second[-2:])
    skip_a, skip_b = _skip_costs(first), _skip_costs(second)
    spare_cells = max(cells, 2.0 * _LARGEST_WINDOW**2) + 400.0 * longest
    leniency = negligible, min(10.0, 0.15 / max(noise, 0.01) ** 2)
    return _slide(first, second, work[0], work[1], skip_a, skip_b, leniency, window, spare_cells, same_ending)


def _skip_costs(calls: np.ndarray) -> np.ndarray:
    """The running cost of passing over calls. One that recurs seldom marks an outer loop, and costs more."""
    order = np.argsort(calls.astype(np.min_scalar_type(calls.max(initial=0))), kind="stable")
    to_next = np.where(np.diff(calls[order]) == 0, np.diff(order), 0)
    apart = np.zeros(len(calls))
    apart[order] = np.maximum(np.append(to_next, 0), np.append(0, to_next))[: len(calls)]
    usual = np.median(apart[apart > 0]) if apart.any() else 1
    return running_total(_SKIP * np.clip(apart / usual, 1, _MOST_RARITY))


@njit(cache=True, nogil=True, inline="always")
def _disagreement(one: float, other: float, leniency: tuple[float, float]) -> float:
    """Squared, so that noise costs next to nothing. With little noise, twice the work costs half a gap."""
    negligible, weight = leniency
    return weight * ((one - other) / (one + other + negligible)) ** 2


@njit(cache=True, nogil=True)
def _slide(
    a: np.ndarray,
    b: np.ndarray,
    work_a: np.ndarray,
    work_b: np.ndarray,
    skip_a: np.ndarray,
    skip_b: np.ndarray,
    leniency: tuple[float, float],
    usual_window: int,
    spare_cells: float,
    same_ending: bool,
) -> tuple[np.ndarray, np.ndarray]:
    found_a, found_b = np.empty(min(len(a), len(b)), np.int64), np.empty(min(len(a), len(b)), np.int64)
    count = i = j = 0
    window = usual_window
    while i < len(a) and j < len(b):
        # Where the two plainly agree there is nothing to decide, until shortly before they part.
        alike = 0
        while i + alike < len(a) and j + alike < len(b) and a[i + alike] == b[j + alike]:
            one = work_a[i + alike + 1] - work_a[i + alike]
            if _disagreement(one, work_b[j + alike + 1] - work_b[j + alike], leniency) > 0.5:
                break
            alike += 1
        for _ in range(alike - window // 2):
            found_a[count], found_b[count] = i, j
            count, i, j = count + 1, i + 1, j + 1

        rows, columns = min(window, len(a) - i), min(window, len(b) - j)
        ends_a, ends_b = i + rows == len(a), j + columns == len(b)
        path, last_row, last_column = _cheapest_path(
            a[i : i + rows],
            b[j : j + columns],
            work_a[i:],
            work_b[j:],
            skip_a[i:],
            skip_b[j:],
            leniency,
            same_ending and ends_a and ends_b,
        )
        lost = len(path) < 0.7 * max(last_row, last_column)
        if lost and window < _LARGEST_WINDOW and spare_cells > 0 and not (ends_a and ends_b):
            window = min(2 * window, _LARGEST_WINDOW)
            spare_cells -= window**2
            continue

        finished = (ends_a and ends_b) or (
            not (lost or same_ending) and (i + last_row == len(a) or j + last_column == len(b))
        )
        before = count
        for row, column in path:
            if finished or max(row, column) < window * 2 // 3 or (count == before and not lost):
                found_a[count], found_b[count] = i + row, j + column
                count += 1
        if finished:
            break
        if count > before:
            i, j = found_a[count - 1] + 1, found_b[count - 1] + 1
        elif len(a) - i > len(b) - j:  # nothing here is alike, so the surplus is likely the longer one's
            i += window // 2
        else:
            j += window // 2
        window = usual_window
    return found_a[:count], found_b[:count]


@njit(cache=True, nogil=True, error_model="numpy")
def _cheapest_path(
    a: np.ndarray,
    b: np.ndarray,
    work_a: np.ndarray,
    work_b: np.ndarray,
    skip_a: np.ndarray,
    skip_b: np.ndarray,
    leniency: tuple[float, float],
    to_corner: bool,
) -> tuple[np.ndarray, int, int]:
    """The matches on the cheapest way to the window's far edges, and how much of each side it uses."""
    rows, columns = len(a), len(b)
    # The cost of the first i and j calls when the last two match, and when they need not.
    matched = np.full((rows + 1, columns + 1), _NEVER, np.float32)
    best = np.empty((rows + 1, columns + 1), np.float32)
    step = np.empty((rows + 1, columns + 1), np.int8)
    across = (skip_b[1 : columns + 1] - skip_b[:columns]).astype(np.float32)
    matched[0, 0] = best[0, 0] = 0
    for j in range(columns):
        best[0, j + 1] = best[0, j] + across[j]
    for i in range(1, rows + 1):
        down = np.float32(skip_a[i] - skip_a[i - 1])
        left = best[i - 1, 0] + down
        best[i, 0] = left
        within_reach = best[i - 1].min() + _GAP
        for j in range(1, columns + 1):
            left = min(left + across[j - 1], best[i - 1, j] + down)
            if a[i - 1] == b[j - 1]:
                cost, how = best[i - 1, j - 1] + _GAP, _AFTER_GAP
                # Far from the cheapest path so far, joining bursts is not worth trying.
                joinable = skip_b[j - 1] - skip_b[max(j - _REACH, 0)]
                reach = _REACH if best[i - 1, j - 1] - joinable < within_reach else 1
                for p in range(1, min(reach, i) + 1):
                    for q in range(1, min(reach + 1 - p, j) + 1):
                        trial = matched[i - p, j - q] + _JOIN * (p + q - 2)
                        if trial < cost:
                            one, other = work_a[i] - work_a[i - p], work_b[j] - work_b[j - q]
                            total = trial + _disagreement(one, other, leniency)
                            if total < cost:
                                cost, how = total, p * 16 + q
                matched[i, j], step[i, j] = cost, how
                left = min(left, matched[i, j])
            best[i, j] = left

    last_row, last_column = rows, columns
    if not to_corner:
        row, column = np.argmin(best[:, columns]), np.argmin(best[rows])
        if best[row, columns] < best[rows, column]:
            last_row = int(row)
        else:
            last_column = int(column)

    path = np.empty((min(rows, columns), 2), np.int64)
    free = len(path)
    i, j, on_match = last_row, last_column, False
    while i > 0 and j > 0:
        if on_match or best[i, j] == matched[i, j]:
            free -= 1
            path[free, 0], path[free, 1] = i - 1, j - 1
            on_match = step[i, j] != _AFTER_GAP
            i, j = i - max(step[i, j] // 16, 1), j - max(step[i, j] % 16, 1)
        elif best[i, j] == best[i, j - 1] + across[j - 1]:
            j -= 1
        else:
            i -= 1
    return path[free:], last_row, last_column
