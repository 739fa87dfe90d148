"""Kernels that each press on one limit of a machine, for its signature."""

from numpy import ndarray as Array

from perfcore.measure.kernels.inputs import ROW, kernel

MULTIPLY_ADD_FLOPS = 2 * 4 * 12 + 4
CHAIN_CYCLES = 4
INTEGER_OPERATIONS = 12


@kernel
def multiply_adds(x: Array, y: Array, first: int, count: int) -> float:
    """Four independent chains on each element: enough to keep the vector units full."""
    for _ in range(count):
        for i in range(x.size):
            v = x[i]
            a, b, c, d = v, y[i], v + 0.5, 0.25
            for _ in range(12):
                a, b, c, d = a * v + 0.5, b * v + 0.5, c * v + 0.5, d * v + 0.5
            y[i] = (a + b) - (c + d)
    return y[0]


@kernel
def dependent_chain(a: int, b: int, first: int, count: int) -> float:
    """Operations of one cycle each on every current core, none of which can start before the last ends."""
    x = first
    for _ in range(count):
        x = (((x ^ a) + b) ^ b) + a
    return float(x)


@kernel
def independent_chains(a: int, b: int, first: int, count: int) -> float:
    # The chains differ, so that they are not packed into one vector.
    p, q, r, s, t, u = first, first + 1, first + 2, first + 3, first + 4, first + 5
    for _ in range(count):
        p, q, r, s, t, u = (p ^ a) + b, (q + a) ^ b, (r - a) ^ b, (s ^ b) - a, (t + b) ^ a, (u ^ a) - b
    return float(p ^ q ^ r ^ s ^ t ^ u)


@kernel
def random_loads(values: Array, first: int, count: int) -> float:
    """Loads whose addresses do not depend on earlier loads, so that many are in flight."""
    mask, a, b, c, d = values.size - 1, 0.0, 0.0, 0.0, 0.0
    for i in range(first * ROW // 4, (first + count) * ROW // 4):
        # Squaring makes the step between addresses change each time, which no prefetcher follows.
        k = ((i & 0xFFFFFF) * 0x2545F) & 0x7FFFFFFF
        k = (k * k) >> 14
        a += values[k & mask]
        b += values[(k >> 5) & mask]
        c += values[(k >> 10) & mask]
        d += values[(k >> 15) & mask]
    return a + b + c + d
