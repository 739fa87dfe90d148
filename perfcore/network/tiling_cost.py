"""Rounds a column tiling to whole blocks and prices a kernel on it with tau-Lop. The loops are compiled."""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from perfcore.network.partition_problem import Cluster, Kernel
from perfcore.network.taulop import Channels
from perfcore.network.taulop_operator import (
    NETWORK,
    SHARED,
    compiled,
    compiled_part,
    concurrent_seconds,
    cost_tables,
    workspace,
)
from perfcore.network.tiling import Columns

_STENCIL, _DIRECT, _RING = range(3)
_X, _Y, _WIDTH, _HEIGHT, _NODE, _COLUMN_START, _COLUMN_WIDTH, _CURSOR = range(8)
_ZERO: Any = np.int64(0)  # a plain 0 would have numba compile each callee a second time


class Priced(NamedTuple):
    computation: float
    communication: float
    rectangles: np.ndarray
    """x, y, width and height; one row a process."""


class Pricer:
    """Prices tilings of one problem. Areas follow `shares`, by default those that balance the load."""

    def __init__(
        self, cluster: Cluster, kernel: Kernel, channels: Channels, shares: np.ndarray | None = None
    ) -> None:
        nodes = cluster.process_nodes
        channels.require_for(nodes.tolist())
        self.processes, self.blocks = len(nodes), kernel.blocks
        self.shares = cluster.balanced_shares(kernel.blocks**2) if shares is None else shares
        # Rectangles in a plane have under 3 shared edges each, and a message crosses an edge both ways.
        sequences = 6 * self.processes
        steps = sequences + self.processes**2
        pattern = _STENCIL if kernel.name == "stencil" else _RING if kernel.broadcast == "ring" else _DIRECT
        self._cells = np.zeros((8, self.processes + 1), np.int64)
        self._result = np.zeros(2)
        self._arguments = (
            *(self.shares, nodes, *cluster.speed_table, kernel.blocks, kernel.block_seconds),
            *(pattern, kernel.edge_bytes, float(kernel.steps), self._cells, np.zeros((2, self.processes))),
            *(np.zeros(steps, np.int64), np.zeros(steps), np.zeros(sequences + 1, np.int64)),
            *(*cost_tables(channels, sequences), *workspace(3 * len(cluster.nodes), sequences), self._result),
        )

    def seconds(self, columns: Columns, limit: float = np.inf) -> float:
        """Infinite if the tiling does not fit the grid, or does not cost less than `limit`."""
        order = np.fromiter(chain.from_iterable(columns), np.int64, self.processes)
        ends = np.zeros((1, self.processes), bool)
        ends[0, np.cumsum([len(column) for column in columns]) - 1] = True
        return self.cheapest(order[None], ends, limit)[0]

    def cheapest(self, orders: np.ndarray, ends: np.ndarray, limit: float) -> tuple[float, int, int]:
        """The cost, order and ends of the best of all their pairs. `ends` marks each column's last place."""
        return _cheapest(orders, ends, limit, *self._arguments)

    def price(self, columns: Columns) -> Priced:
        if self.seconds(columns) == np.inf:
            raise ValueError("The columns do not fit the grid.")
        rectangles = np.empty((self.processes, 4), np.int64)
        rectangles[list(chain.from_iterable(columns))] = self._cells[:4, :-1].T
        return Priced(float(self._result[0]), float(self._result[1]), rectangles)


@compiled_part
def _apportion(weights: np.ndarray, start: int, end: int, total: int, parts: np.ndarray) -> None:
    """Split `total` into parts of 1 or more, so that the largest part / weight is as small as can be."""
    whole, given = 0.0, 0
    for i in range(start, end):
        whole += weights[i]
    for i in range(start, end):
        parts[i] = max(int(total * weights[i] / whole + 1e-9), 1)
        given += parts[i]
    while given != total:
        change, chosen, best = (1 if given < total else -1), start, np.inf
        for i in range(start, end):
            load = (parts[i] + 1) / weights[i] if change > 0 else -parts[i] / weights[i]
            if load < best and parts[i] + change > 0:
                chosen, best = i, load
        parts[chosen] += change
        given += change


@compiled_part
def _lay_out(
    order: np.ndarray, ends: np.ndarray, shares: np.ndarray, blocks: int, cells: np.ndarray, work: np.ndarray
) -> int:
    """Fill `cells` by place in `order`, and return the number of columns, or 0 if they do not fit."""
    weights, column_weights, starts, heights = work[0], work[1], cells[_COLUMN_START], cells[_HEIGHT]
    columns = _ZERO
    for place in range(len(order)):
        weights[place] = shares[order[place]]
        if not ends[place]:
            continue
        start, end = starts[columns], place + 1
        if end - start > blocks or columns == blocks:
            return 0
        _apportion(weights, start, end, blocks, heights)
        y, pace = 0, np.inf
        for i in range(start, end):
            cells[_Y, i] = y
            y += heights[i]
            pace = min(pace, weights[i] / heights[i])
        column_weights[columns] = pace
        columns += 1
        starts[columns] = end
    _apportion(column_weights, _ZERO, columns, blocks, cells[_COLUMN_WIDTH])
    x = 0
    for column in range(columns):
        for i in range(starts[column], starts[column + 1]):
            cells[_X, i], cells[_WIDTH, i] = x, cells[_COLUMN_WIDTH, column]
        x += cells[_COLUMN_WIDTH, column]
    return columns


@compiled_part
def _send(
    source: int, target: int, size: float, queues: np.ndarray, amounts: np.ndarray, first: int, count: int
) -> int:
    """Add a message between two nodes to the sequence that begins at `first`; return the new count."""
    queue = 3 * target + (SHARED if source == target else NETWORK)
    if count > first and queues[count - 1] == queue:  # one after another in a queue, they act as one
        amounts[count - 1] += size
        return count
    queues[count], amounts[count] = queue, size
    return count + 1


@compiled_part
def _halo_exchange(
    cells: np.ndarray, columns: int, edge: float, queues: np.ndarray, amounts: np.ndarray, starts: np.ndarray
) -> int:
    """Every shared edge, both ways, each message a sequence of its own; return their number."""
    y, height, node, first = cells[_Y], cells[_HEIGHT], cells[_NODE], cells[_COLUMN_START]
    count = _ZERO
    for column in range(columns):
        end = first[column + 1]
        for a in range(first[column], end):
            for b in range(a + 1, first[min(column + 2, columns)]):
                if b < end:
                    shared = cells[_WIDTH, a] if b == a + 1 else 0
                else:
                    shared = min(y[a] + height[a], y[b] + height[b]) - max(y[a], y[b])
                if shared > 0:
                    count = _send(node[a], node[b], shared * edge, queues, amounts, count, count)
                    count = _send(node[b], node[a], shared * edge, queues, amounts, count, count)
    for sequence in range(count + 1):
        starts[sequence] = sequence
    return count


@compiled_part
def _pivot_column(
    cells: np.ndarray,
    columns: int,
    owner: int,
    reach: int,
    edge: float,
    queues: np.ndarray,
    amounts: np.ndarray,
    starts: np.ndarray,
) -> int:
    """Each rectangle of column `owner` sends its rows to the next `reach` columns, wrapping round."""
    y, height, node, first, cursor = (
        cells[_Y],
        cells[_HEIGHT],
        cells[_NODE],
        cells[_COLUMN_START],
        cells[_CURSOR],
    )
    for column in range(columns):
        cursor[column] = first[column]
    count, sequences = _ZERO, 0
    for a in range(first[owner], first[owner + 1]):
        top, bottom = y[a], y[a] + height[a]
        for distance in range(1, reach + 1):
            column = (owner + distance) % columns
            reached = top
            while reached < bottom:
                b = cursor[column]
                until = min(bottom, y[b] + height[b])
                size = (until - reached) * edge
                count = _send(node[a], node[b], size, queues, amounts, starts[sequences], count)
                cursor[column] += until == y[b] + height[b]
                reached = until
        sequences += 1
        starts[sequences] = count
    return sequences


@compiled_part
def _pivot_row(
    cells: np.ndarray,
    columns: int,
    row: int,
    ring: bool,
    edge: float,
    queues: np.ndarray,
    amounts: np.ndarray,
    starts: np.ndarray,
) -> int:
    """In each column the owner of `row` sends it to the rest; return the row at which an owner changes."""
    y, height, node, first = cells[_Y], cells[_HEIGHT], cells[_NODE], cells[_COLUMN_START]
    count, change = _ZERO, 2**62
    for column in range(columns):
        start, end = first[column], first[column + 1]
        owner = start
        while y[owner] + height[owner] <= row:
            owner += 1
        change = min(change, y[owner] + height[owner])
        sender, size = owner, cells[_WIDTH, owner] * edge
        for place in range(owner + 1, owner + end - start):
            b = place if place < end else place - (end - start)
            count = _send(node[sender], node[b], size, queues, amounts, starts[column], count)
            sender = b if ring else owner
        starts[column + 1] = count
    return change


@compiled
def _cheapest(
    orders: np.ndarray,
    all_ends: np.ndarray,
    limit: float,
    shares: np.ndarray,
    nodes: np.ndarray,
    areas: np.ndarray,
    speeds: np.ndarray,
    blocks: int,
    block_seconds: float,
    pattern: int,
    edge: float,
    steps: float,
    cells: np.ndarray,
    work: np.ndarray,
    queues: np.ndarray,
    amounts: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    seconds: np.ndarray,
    reals: np.ndarray,
    integers: np.ndarray,
    result: np.ndarray,
) -> tuple[float, int, int]:
    best, best_order, best_ends = np.inf, 0, 0
    for candidate in range(len(orders) * len(all_ends)):
        ends_index, order_index = divmod(candidate, len(orders))
        order = orders[order_index]
        columns = _lay_out(order, all_ends[ends_index], shares, blocks, cells, work)
        if columns == 0:
            continue
        computation = 0.0
        for place in range(len(order)):
            process, area = order[place], cells[_WIDTH, place] * cells[_HEIGHT, place]
            cells[_NODE, place], speed = nodes[process], speeds[process, 0]
            for i in range(1, len(areas)):
                along = min(max((area - areas[i - 1]) / (areas[i] - areas[i - 1]), 0.0), 1.0)
                speed += along * (speeds[process, i] - speeds[process, i - 1])
            computation = max(computation, area * block_seconds / speed)

        # A phase is a pattern that repeats unchanged: the halo exchange, or a pivot while its owners stay.
        communication, phase, row = 0.0, _ZERO, _ZERO
        while row < blocks and computation + communication < limit:
            if pattern == _STENCIL:
                sequences = _halo_exchange(cells, columns, edge, queues, amounts, starts)
                repeats, row = steps, blocks
            elif phase < columns:
                reach = min(1, columns - 1) if pattern == _RING else columns - 1
                sequences = _pivot_column(cells, columns, phase, reach, edge, queues, amounts, starts)
                # Round a ring, a column forwards every pivot but those that began in the next column.
                skipped = cells[_COLUMN_WIDTH, (phase + 1) % columns]
                repeats = blocks - skipped if pattern == _RING else cells[_COLUMN_WIDTH, phase]
            else:
                change = _pivot_row(cells, columns, row, pattern == _RING, edge, queues, amounts, starts)
                sequences, repeats, row = columns, change - row, change
            phase += 1
            once = concurrent_seconds(queues, amounts, starts, sequences, sizes, seconds, reals, integers)
            communication += repeats * once
        if computation + communication < limit:
            best = limit = computation + communication
            best_order, best_ends, result[0], result[1] = order_index, ends_index, computation, communication
    return best, best_order, best_ends
