"""Kernels that reach memory through indices: sparse products, particles, graphs, tables and chains."""

import numpy as np
from numpy import ndarray as Array

from perfcore.measure.kernels.inputs import (
    LINE,
    ROW,
    Inputs,
    kernel,
    power_of_two,
    scattered,
    scramble,
    uniform,
    wide,
    zeros,
)

EVERYWHERE = 2**31
"""A reach that takes in the whole working set."""
_LINK_SPACING = LINE // 4


def sparse_inputs(size: int, width: int, reach: int) -> Inputs:
    count = size // (12 * width + 20)
    starts = np.arange(count + 1, dtype=np.uint32) * np.uint32(width)
    columns = scattered(count, width, reach, 1).reshape(-1)
    return starts, columns, uniform(count * width, 2), uniform(count, 3), zeros(count, slot=4)


@kernel
def sparse_product(
    starts: Array, columns: Array, values: Array, x: Array, y: Array, first: int, count: int
) -> float:
    row, total = first % y.size, 0.0
    for _ in range(count):
        dot = 0.0
        for k in range(starts[row], starts[row + 1]):
            dot += values[k] * x[columns[k]]
        y[row] = dot
        total += dot
        row = row + 1 if row + 1 < y.size else 0
    return total


@kernel
def sparse_smoother(
    starts: Array, columns: Array, values: Array, x: Array, y: Array, first: int, count: int
) -> float:
    """A sparse product, a vector update and a norm in one sweep, as in an iterative solver."""
    row, norm = first % y.size, 0.0
    for _ in range(count):
        dot, diagonal = 0.0, 1.0
        for k in range(starts[row], starts[row + 1]):
            dot += values[k] * x[columns[k]]
            diagonal += values[k]
        y[row] = (1.0 + dot) / diagonal - x[row]
        x[row] += 0.8 * y[row]
        norm += x[row] * x[row]
        row = row + 1 if row + 1 < y.size else 0
    return norm


def pair_inputs(size: int, reach: int) -> Inputs:
    count = size // (48 + 4 * 40)
    return uniform((count, 3), 1, 2.0), zeros((count, 3), slot=2), scattered(count, 40, reach, 3)


@kernel
def pair_forces(positions: Array, forces: Array, neighbours: Array, first: int, count: int) -> float:
    """Softened Lennard-Jones forces over neighbour lists; most pairs are within the cut-off."""
    energy = 0.0
    for item in range(first, first + count):
        i = item % positions.shape[0]
        x, y, z = positions[i, 0], positions[i, 1], positions[i, 2]
        for k in range(neighbours.shape[1]):
            j = neighbours[i, k]
            dx, dy, dz = x - positions[j, 0], y - positions[j, 1], z - positions[j, 2]
            squared = dx * dx + dy * dy + dz * dz
            if squared < 3.5:
                inverse = 1.0 / (squared + 0.8)
                sixth = inverse * inverse * inverse
                force = 48.0 * sixth * (sixth - 0.5) * inverse
                for axis, distance in enumerate((dx, dy, dz)):
                    forces[i, axis] += distance * force
                    forces[j, axis] -= distance * force
                energy += sixth
    return energy


def cell_inputs(size: int) -> Inputs:
    cells = power_of_two(size / 32)
    return uniform(cells, 1, cells), uniform(cells, 2), uniform(cells, 3), zeros(cells, slot=4)


@kernel
def particle_in_cell(x: Array, v: Array, field: Array, charge: Array, first: int, count: int) -> float:
    """Gather a field, push a particle and scatter its charge."""
    mask, total = field.size - 1, 0.0
    for item in range(first, first + count):
        i = item & mask
        cell = int(x[i])
        weight = x[i] - cell
        v[i] = 0.9 * v[i] + (1 - weight) * field[cell & mask] + weight * field[(cell + 1) & mask]
        x[i] += v[i] - (field.size if x[i] + v[i] >= field.size else 0)
        charge[cell & mask] += 1 - weight
        charge[(cell + 1) & mask] += weight
        total += v[i]
    return total


def graph_inputs(size: int, reach: int) -> Inputs:
    count = size // 28
    return scattered(count, 6, reach, 1), zeros(count, np.uint32, 2), zeros(ROW + 6, np.uint32, 3)


@kernel
def breadth_first(edges: Array, visited: Array, queue: Array, first: int, count: int) -> float:
    """An item is one search, from a vertex of its own, that stops after ROW vertices."""
    total = 0
    for item in range(first, first + count):
        queue[0] = scramble(item) % edges.shape[0]
        visited[queue[0]] = item + 1
        head, tail = 0, 1
        while head < tail < ROW:
            for k in range(edges.shape[1]):
                vertex = edges[queue[head], k]
                if visited[vertex] != item + 1:
                    visited[vertex] = item + 1
                    queue[tail] = vertex
                    tail += 1
            head += 1
        total += wide(queue[tail - 1])
    return float(total)


def table_inputs(size: int) -> Inputs:
    """A third of the slots are empty."""
    return (uniform(power_of_two(size / 8), 1, 3, np.int64),)


@kernel
def probe_table(table: Array, first: int, count: int) -> float:
    mask, probes = table.size - 1, 0
    for item in range(first, first + count):
        slot = scramble(item) & mask
        while table[slot] != 0 and table[slot] != item + 3:
            slot = (slot + 1) & mask
            probes += 1
    return float(probes)


@kernel
def histogram(table: Array, first: int, count: int) -> float:
    mask, total = table.size - 1, 0
    for item in range(first, first + count):
        slot = scramble(item) & mask
        table[slot] += 1
        total += table[slot]
    return float(total)


def lookup_inputs(size: int) -> Inputs:
    points = size // 40
    return np.cumsum(uniform(points, 1), out=zeros(points)), uniform((points, 4), 2)


@kernel
def cross_sections(energies: Array, sections: Array, first: int, count: int) -> float:
    """Search an energy grid and interpolate, as particle transport codes do."""
    total = 0.0
    for item in range(first, first + count):
        energy = energies[-1] * scramble(item) / 2**31
        low, high = 0, energies.size - 1
        while high - low > 1:
            middle = (low + high) >> 1
            if energies[middle] > energy:
                high = middle
            else:
                low = middle
        weight = (energy - energies[low]) / (energies[high] - energies[low] + 1e-9)
        for k in range(sections.shape[1]):
            total += sections[low, k] + weight * (sections[high, k] - sections[low, k])
    return total


def chain_inputs(size: int, chains: int = 1) -> Inputs:
    """One random cycle through all the lines, and where on it each walker stands."""
    links = zeros(size // 4, np.uint32)
    _link_cycle(links)
    return links, (np.arange(chains) * _LINK_SPACING).astype(np.uint32)


@kernel
def _link_cycle(links: Array) -> None:
    """Sattolo's shuffle."""
    lines = links.size // _LINK_SPACING
    order = np.arange(lines).astype(np.uint32)
    for i in range(lines - 1, 0, -1):
        j = scramble(i) % i
        order[i], order[j] = order[j], order[i]
    for i in range(lines):
        links[i * _LINK_SPACING] = order[i] * _LINK_SPACING


@kernel
def chase(links: Array, walkers: Array, first: int, count: int) -> float:
    at = walkers[0]
    for _ in range(count):
        at = links[at]
    walkers[0] = at
    return float(at)


@kernel
def chase_several(links: Array, walkers: Array, first: int, count: int) -> float:
    for _ in range(count):
        for k in range(walkers.size):
            walkers[k] = links[walkers[k]]
    return float(walkers[0])
