"""The search for the column tiling, and the placement in it, that tau-Lop prices lowest."""

import random
from collections.abc import Iterator
from itertools import chain, groupby, islice, product

import numpy as np

from perfcore.network.partition_problem import Cluster, Kernel
from perfcore.network.tiling import Columns, cuts_by_count, equal_columns
from perfcore.network.tiling_cost import Pricer
from perfcore.progress import Progress

EXHAUSTIVE_PROCESSES = 8
_KEPT_STARTS = 4


def search(cluster: Cluster, kernel: Kernel, pricer: Pricer, start: Columns, progress: Progress) -> Columns:
    """Never dearer than `start`. The effort is counted in tilings, so the answer is the same anywhere."""
    processes = pricer.processes
    if processes <= EXHAUSTIVE_PROCESSES:
        return _exhaustive(cluster, pricer, start, progress)
    cost_of_one = 300 + (processes**2 / 5 if kernel.name == "summa" else 8 * processes)
    trials = int(min(6e6 / cost_of_one, 16 * processes**2))
    starts = chain(
        [start, equal_columns(processes, kernel.blocks)],
        islice(_starts(cluster, pricer), max(trials // 3, 8)),
    )
    priced = [(pricer.seconds(columns), columns) for columns in starts]
    # One tiling for each cost, so that mirror images do not crowd out other shapes.
    kept = [next(same) for _, same in groupby(sorted(priced, key=_cost), key=_cost)][:_KEPT_STARTS]
    nodes, generator = cluster.process_nodes.tolist(), random.Random(0)
    for index, (seconds, columns) in enumerate(kept):
        progress(index / (2 * len(kept)), "Trying other tilings")
        kept[index] = _descend(pricer, seconds, columns, nodes, trials // (2 * len(kept)), generator)
    progress(0.5, "Refining the best tiling")
    seconds, columns = _descend(pricer, *min(kept, key=_cost), nodes, trials // 2, generator)
    return columns if seconds < pricer.seconds(start) * (1 - 1e-9) else start


def _cost(priced: tuple[float, Columns]) -> float:
    return priced[0]


def _exhaustive(cluster: Cluster, pricer: Pricer, best: Columns, progress: Progress) -> Columns:
    orders = np.array(list(_distinct_orders(cluster)))
    cuts = [(*ends, True) for ends in product((False, True), repeat=pricer.processes - 1)]
    # Squarish tilings first: a low cost found early cuts the pricing of the rest short.
    cuts.sort(key=lambda ends: abs(sum(ends) - len(best)))
    least = pricer.seconds(best)
    for index, ends in enumerate(cuts):
        progress(index / len(cuts), "Trying every tiling")
        seconds, order, _ = pricer.cheapest(orders, np.array([ends]), least)
        if seconds < least:
            least, best = (
                seconds,
                [c.tolist() for c in np.split(orders[order], np.flatnonzero(ends)[:-1] + 1)],
            )
    return best


def _distinct_orders(cluster: Cluster) -> Iterator[tuple[int, ...]]:
    """Every order of the processes, but for swaps of twins: like processes of a node, or like nodes."""
    nodes, speeds = cluster.process_nodes.tolist(), cluster.speeds

    def extend(order: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        if len(order) == len(nodes):
            yield order
            return
        begun, choices = {nodes[process] for process in order}, {}
        for process, node in enumerate(nodes):
            if process not in order:
                choices[node if node in begun else cluster.nodes[node], speeds[process]] = process
        for process in choices.values():
            yield from extend((*order, process))

    return extend(())


def _starts(cluster: Cluster, pricer: Pricer) -> Iterator[Columns]:
    """Tilings that keep a node's processes together in different ways, the squarest first."""
    shares, nodes = pricer.shares, cluster.process_nodes
    members = [
        sorted(np.flatnonzero(nodes == node).tolist(), key=lambda p: shares[p])
        for node in range(len(cluster.nodes))
    ]
    node_shares = np.bincount(nodes, shares)
    by_speed = np.argsort(node_shares / np.bincount(nodes), kind="stable").tolist()
    by_node = [process for node in by_speed for process in members[node]]
    scattered = sorted(by_node, key=lambda process: members[nodes[process]].index(process))
    square = len(nodes) ** 0.5
    widest = int(2 * square) + 2

    candidates = [
        columns
        for order in (by_node, scattered, np.argsort(shares, kind="stable").tolist())
        for volume, columns in islice(cuts_by_count(order, shares, pricer.blocks), widest)
        if volume < np.inf
    ]
    # Hierarchical: tile the square with nodes, then deal each node's processes across its column's strips.
    for order in (by_speed, np.argsort(node_shares, kind="stable").tolist()):
        for _, node_columns in islice(cuts_by_count(order, node_shares, len(order)), widest):
            stacks = [[p for node in column for p in members[node]] for column in node_columns]
            for strips in range(1, max(widest // len(stacks), 1) + 1):
                candidates.append([s[i::strips] for s in stacks for i in range(min(strips, len(s)))])
    seen = set()
    for columns in sorted(candidates, key=lambda columns: abs(np.log(len(columns) / square))):
        if (key := tuple(map(tuple, columns))) not in seen:
            seen.add(key)
            yield columns


def _descend(
    pricer: Pricer, seconds: float, columns: Columns, nodes: list[int], trials: int, generator: random.Random
) -> tuple[float, Columns]:
    """Keep each random change that costs no more; equal costs let the search cross plateaus."""
    for _ in range(trials):
        changed = _changed(columns, nodes, generator)
        if changed != columns and (cost := pricer.seconds(changed, np.nextafter(seconds, np.inf))) < np.inf:
            seconds, columns = cost, changed
    return seconds, columns


def _changed(columns: Columns, nodes: list[int], generator: random.Random) -> Columns:
    """One move of a process, of a node's processes (as in Malik's rearrangement), or of a column."""
    columns = [column.copy() for column in columns]
    first, second = generator.randrange(len(columns)), generator.randrange(len(columns))
    a, b = columns[first], columns[second]
    i, j = generator.randrange(len(a)), generator.randrange(len(b))
    match generator.choices(range(8), (5, 4, 2, 2, 2, 2, 1, 1))[0]:
        case 0:
            a[i], b[j] = b[j], a[i]
        case 1:
            b.insert(j, a.pop(i))
        case 2:
            columns.insert(second, columns.pop(first))
        case 3:
            order = list(dict.fromkeys(nodes[process] for process in a))
            generator.shuffle(order)
            a.sort(key=lambda process: order.index(nodes[process]))
        case 4:
            a[:], b[:] = (a[:i] + b[j:], b[:j] + a[i:]) if a is not b else (a[::-1], a[::-1])
        case 5:
            ours, theirs = ([p for p, node in enumerate(nodes) if node == nodes[q]] for q in (a[i], b[j]))
            swap = dict(zip(ours, theirs, strict=False)) | dict(zip(theirs, ours, strict=False))
            columns = [[swap.get(process, process) for process in column] for column in columns]
        case 6:
            columns[first : first + 1] = [a[:i], a[i:]]
        case _:
            b.extend([a.pop(0) for _ in range(len(a))])
    return [column for column in columns if column]
