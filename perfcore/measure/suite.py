"""The macrobenchmark suite: which kernels run, on what, and for how much work."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from perfcore.errors import PerfcoreError
from perfcore.measure.kernels import branchy, indirect, regular
from perfcore.measure.kernels.indirect import EVERYWHERE
from perfcore.measure.kernels.inputs import Inputs

VERSION = 1
"""Raise it with any change to a kernel, its inputs or its work: differing versions are never paired."""

KIB, MIB = 2**10, 2**20
# Each working set, with how far it lies from cached (0) to main memory (1) on a typical machine.
_DEPTHS = {16 * KIB: 0.0, 256 * KIB: 0.0, 4 * MIB: 0.3, 16 * MIB: 0.7, 128 * MIB: 1.0}
_ALL_CORE_SIZES = (256 * KIB, 16 * MIB)
_QUICK_SIZES = (16 * KIB, 4 * MIB, 128 * MIB)
_BURST_NANOSECONDS = 4e6


@dataclass(frozen=True)
class Shape:
    """A kernel with its parameters, to be swept over working sets."""

    name: str
    kernel: Any
    inputs: Callable[[int], Inputs]
    cached_cost: float
    memory_cost: float
    """Rough nanoseconds an item, in cache and in main memory. They only fix a burst's work."""
    quick: bool = False


@dataclass(frozen=True)
class Variant:
    """One burst of a calibration. On all cores, each core does the same work on inputs of its own."""

    shape: Shape
    size: int
    all_cores: bool = False

    @property
    def name(self) -> str:
        size = f"{self.size // MIB} MiB" if self.size >= MIB else f"{self.size // KIB} KiB"
        return f"{self.shape.name}, {size}{', all cores' if self.all_cores else ''}"

    @property
    def items(self) -> int:
        depth = _DEPTHS[self.size]
        cost = self.shape.cached_cost * (1 - depth) + self.shape.memory_cost * depth
        return int(_BURST_NANOSECONDS / cost)


def _shape(
    name: str, kernel: Any, inputs: Callable[..., Inputs], cached: float, memory: float, **parameters: Any
) -> Shape:
    return Shape(name.rstrip("*"), kernel, partial(inputs, **parameters), cached, memory, name.endswith("*"))


# A star marks the shapes of the quick mode.
SHAPES = (
    _shape("streaming/triad*", regular.triad, regular.rows, 63, 250, arrays=3),
    _shape("streaming/blend", regular.blend, regular.pixel_inputs, 21, 30),
    _shape("streaming/stride 1", regular.strided, regular.strided_inputs, 120, 150, stride=1),
    _shape("streaming/stride 8*", regular.strided, regular.strided_inputs, 180, 820, stride=8),
    _shape("streaming/stride 520", regular.strided, regular.strided_inputs, 240, 1600, stride=520),
    _shape("polynomial/vector 4", regular.vector_polynomial, regular.polynomial_inputs, 65, 210, degree=4),
    _shape(
        "polynomial/vector 32*", regular.vector_polynomial, regular.polynomial_inputs, 450, 570, degree=32
    ),
    _shape("polynomial/scalar 4", regular.scalar_polynomial, regular.polynomial_inputs, 450, 450, degree=4),
    _shape(
        "polynomial/scalar 32", regular.scalar_polynomial, regular.polynomial_inputs, 2600, 2600, degree=32
    ),
    _shape("dense/product by rows*", regular.product_by_rows, regular.tile_inputs, 320, 370),
    _shape("dense/single product", regular.product_by_rows, regular.tile_inputs, 160, 170, dtype=np.float32),
    _shape("dense/product by dots*", regular.product_by_dots, regular.tile_inputs, 2900, 2900),
    _shape("dense/matrix-vector", regular.matrix_vector, regular.matrix_vector_inputs, 27, 100),
    _shape("dense/transpose", regular.transpose, regular.transpose_inputs, 450, 1800),
    _shape("stencil/Jacobi 2D", regular.jacobi, regular.grid_inputs, 110, 210, dimensions=2),
    _shape("stencil/Jacobi 3D*", regular.jacobi, regular.grid_inputs, 120, 250, dimensions=3),
    _shape("stencil/Gauss-Seidel", regular.gauss_seidel, regular.grid_inputs, 1200, 1200, dimensions=2),
    _shape("fft/64 points", regular.fft, regular.fft_inputs, 660, 670, length=64),
    _shape("fft/1024 points*", regular.fft, regular.fft_inputs, 16000, 17000, length=1024),
    _shape("sparse/banded*", indirect.sparse_product, indirect.sparse_inputs, 16, 20, width=27, reach=300),
    _shape(
        "sparse/random", indirect.sparse_product, indirect.sparse_inputs, 5.6, 26, width=7, reach=EVERYWHERE
    ),
    _shape("particles/sorted pairs*", indirect.pair_forces, indirect.pair_inputs, 270, 300, reach=400),
    _shape("particles/random pairs", indirect.pair_forces, indirect.pair_inputs, 280, 1500, reach=EVERYWHERE),
    _shape("particles/gravity", regular.gravity, regular.rows, 96, 140, arrays=3, dtype=np.float32),
    _shape("sorting/random*", branchy.shell_sort, branchy.sort_inputs, 9300, 9400, disorder=1),
    _shape("sorting/nearly sorted", branchy.shell_sort, branchy.sort_inputs, 880, 890, disorder=0.005),
    _shape("sorting/radix", branchy.radix_sort, branchy.sort_inputs, 960, 970, disorder=1),
    _shape("sorting/event queue", branchy.event_queue, branchy.heap_inputs, 84, 880),
    _shape("graph/local search", indirect.breadth_first, indirect.graph_inputs, 3100, 5100, reach=100),
    _shape(
        "graph/random search*", indirect.breadth_first, indirect.graph_inputs, 430, 5300, reach=EVERYWHERE
    ),
    _shape("hashing/probes*", indirect.probe_table, indirect.table_inputs, 15, 71),
    _shape("hashing/histogram", indirect.histogram, indirect.table_inputs, 1.4, 14),
    _shape("hashing/digest", branchy.digest, branchy.digest_inputs, 290, 300),
    _shape("monte carlo/random walks*", branchy.random_walks, branchy.tally_inputs, 380, 570),
    _shape("monte carlo/cross sections", indirect.cross_sections, indirect.lookup_inputs, 91, 420),
    _shape("pointer chasing/1 chain*", indirect.chase, indirect.chain_inputs, 5, 140),
    _shape("pointer chasing/8 chains", indirect.chase_several, indirect.chain_inputs, 7.9, 160, chains=8),
    _shape("branching/never taken", branchy.select, branchy.filter_inputs, 87, 130, taken=0),
    _shape("branching/5% taken", branchy.select, branchy.filter_inputs, 100, 270, taken=0.05),
    _shape("branching/50% taken*", branchy.select, branchy.filter_inputs, 200, 1400, taken=0.5),
    _shape("text/matches*", branchy.find_matches, branchy.text_inputs, 9, 35),
    _shape("text/alignment", branchy.align, branchy.alignment_inputs, 1000, 1100),
    _shape("mixed/particle in cell*", indirect.particle_in_cell, indirect.cell_inputs, 4.9, 43),
    _shape("mixed/smoother", indirect.sparse_smoother, indirect.sparse_inputs, 7.5, 7.8, width=7, reach=300),
    _shape("mixed/short program*", branchy.interpret, branchy.program_inputs, 1.8, 1.9, length=64),
    _shape("mixed/long program", branchy.interpret, branchy.program_inputs, 9.4, 9.6, length=2**14),
)


def variants(quick: bool = False, cores: int = 2) -> list[Variant]:
    """The quick mode's are among the full mode's, so the two pair on those."""
    shapes = [shape for shape in SHAPES if shape.quick or not quick]
    found = [Variant(shape, size) for size in (_QUICK_SIZES if quick else _DEPTHS) for shape in shapes]
    if cores > 1:
        found += [Variant(shape, size, True) for size in _ALL_CORE_SIZES[quick:] for shape in shapes]
    return found


def verify(shape: Shape) -> None:
    """Compile a kernel, and check it on a small case against Python's interpreter running the same source."""
    items = min(200, max(2, int(3000 / shape.cached_cost)))
    compiled = shape.kernel(*shape.inputs(16 * KIB), 1, items)
    interpreted = shape.kernel.py_func(*shape.inputs(16 * KIB), 1, items)
    if not math.isclose(compiled, interpreted, rel_tol=1e-4):
        raise PerfcoreError(
            f"The kernel {shape.name} gives {compiled} here when it should give {interpreted}."
        )
