"""Kernels that walk arrays in order: streams, polynomials, dense algebra, stencils and transforms."""

import math

import numpy as np
from numpy import ndarray as Array
from numpy.typing import DTypeLike

from perfcore.measure.kernels.inputs import (
    ROW,
    Inputs,
    kernel,
    power_of_two,
    uniform,
    vector_kernel,
    wide,
    zeros,
)


def rows(size: int, arrays: int, dtype: DTypeLike = np.float64, width: int = ROW) -> tuple[Array, ...]:
    count = max(1, size // (arrays * width * np.dtype(dtype).itemsize))
    return tuple(uniform((count, width), seed, dtype=dtype) for seed in range(arrays))


@kernel
def triad(a: Array, b: Array, c: Array, first: int, count: int) -> float:
    total = 0.0
    for item in range(first, first + count):
        row = item % a.shape[0]
        for i in range(a.shape[1]):
            a[row, i] = b[row, i] + 3.0 * c[row, i]
        total += a[row, 0]
    return total


def strided_inputs(size: int, stride: int) -> Inputs:
    return uniform(power_of_two(size / 8), 1), stride


@kernel
def strided(values: Array, stride: int, first: int, count: int) -> float:
    mask = values.size - 1
    even = odd = 0.0
    for i in range(first * ROW, (first + count) * ROW, 2):
        even += values[(i * stride) & mask]
        odd += values[(i * stride + stride) & mask]
    return even + odd


def polynomial_inputs(size: int, degree: int) -> Inputs:
    return *rows(size, 2), degree


@kernel
def vector_polynomial(x: Array, y: Array, degree: int, first: int, count: int) -> float:
    total = 0.0
    for item in range(first, first + count):
        row = item % x.shape[0]
        for step in range(degree // 4):
            kept = 1.0 if step else 0.0
            for i in range(x.shape[1]):
                v = x[row, i]
                y[row, i] = (((y[row, i] * kept * v + 0.5) * v - 0.25) * v + 0.125) * v + 1.0
        total += y[row, 0]
    return total


@kernel
def scalar_polynomial(x: Array, y: Array, degree: int, first: int, count: int) -> float:
    total = 0.0
    for item in range(first, first + count):
        row = item % x.shape[0]
        for i in range(x.shape[1]):
            v, value = x[row, i], 0.0
            for _ in range(degree):
                value = value * v + 0.5
            y[row, i] = value
            total += value
    return total


def tile_inputs(size: int, dtype: DTypeLike = np.float64) -> Inputs:
    """Triples of 64 x 64 tiles. For L1, the products are of 8 x 8 by 8 x 64."""
    side = 64 if size >= 2**17 else 8
    count = max(1, size // ((side * side + 2 * side * 64) * np.dtype(dtype).itemsize))
    a, b = uniform((count, side, side), 1, dtype=dtype), uniform((count, side, 64), 2, dtype=dtype)
    return a, b, zeros((count, side, 64), dtype, 3)


@kernel
def product_by_rows(a: Array, b: Array, c: Array, first: int, count: int) -> float:
    """An item is 64 row updates, whatever the tile's size."""
    total, side = 0.0, a.shape[1]
    per_item = 64 // side
    for line in range(first * per_item, (first + count) * per_item):
        tile, i = (line // side) % a.shape[0], line % side
        for j in range(c.shape[2]):
            c[tile, i, j] = 0
        for block in range(side // 4):
            k = 4 * block
            p, q, r, s = a[tile, i, k], a[tile, i, k + 1], a[tile, i, k + 2], a[tile, i, k + 3]
            for j in range(c.shape[2]):
                upper = p * b[tile, k, j] + q * b[tile, k + 1, j]
                c[tile, i, j] += upper + r * b[tile, k + 2, j] + s * b[tile, k + 3, j]
        total += c[tile, i, 0]
    return total


@kernel
def product_by_dots(a: Array, b: Array, c: Array, first: int, count: int) -> float:
    total, side = 0.0, a.shape[1]
    per_item = 64 // side
    for line in range(first * per_item, (first + count) * per_item):
        tile, i = (line // side) % a.shape[0], line % side
        for j in range(c.shape[2]):
            dot = 0.0
            for k in range(side):
                dot += a[tile, i, k] * b[tile, k, j]
            c[tile, i, j] = dot
        total += c[tile, i, 0]
    return total


def matrix_vector_inputs(size: int) -> Inputs:
    return *rows(size, 1), uniform(ROW, 2)


@vector_kernel
def matrix_vector(matrix: Array, x: Array, first: int, count: int) -> float:
    total = 0.0
    for item in range(first, first + count):
        row, dot = item % matrix.shape[0], 0.0
        for i in range(x.size):
            dot += matrix[row, i] * x[i]
        total += dot * dot
    return total


def transpose_inputs(size: int) -> Inputs:
    side = math.isqrt(size // 16) | 1
    return uniform((side, side), 1), zeros((side, side), slot=2)


@kernel
def transpose(source: Array, target: Array, first: int, count: int) -> float:
    side = source.shape[0]
    i, j, total = (first * ROW // side) % side, first * ROW % side, 0.0
    for _ in range(count * ROW):
        target[j, i] = source[i, j]
        j += 1
        if j == side:
            total += target[0, i]
            i, j = (i + 1) % side, 0
    return total


def grid_inputs(size: int, dimensions: int) -> Inputs:
    """A flat grid, with the distances to a point's neighbours in the next row and plane."""
    points = size // 16
    side = int(points ** (1 / dimensions) + 1e-6)
    far = side * side if dimensions == 3 else 2 * side
    return uniform(points + 2 * far, 1), zeros(points + 2 * far, slot=2), side, far


@kernel
def jacobi(old: Array, new: Array, near: int, far: int, first: int, count: int) -> float:
    total = 0.0
    for item in range(first, first + count):
        at = far + ROW * (item % ((old.size - 2 * far) // ROW))
        west, centre, east, out = old[at - 1 :], old[at:], old[at + 1 :], new[at:]
        north, south, below, above = old[at - near :], old[at + near :], old[at - far :], old[at + far :]
        for i in range(ROW):
            out[i] = 0.4 * centre[i] + 0.1 * (west[i] + east[i] + north[i] + south[i] + below[i] + above[i])
        total += out[0]
    return total


@kernel
def gauss_seidel(u: Array, load: Array, near: int, far: int, first: int, count: int) -> float:
    total = 0.0
    for item in range(first, first + count):
        at = far + ROW * (item % ((u.size - 2 * far) // ROW))
        for i in range(at, at + ROW):
            u[i] = 0.25 * (u[i + 1] + u[i - near] + u[i + near] + load[i] + u[i - 1])
        total += u[at]
    return total


def fft_inputs(size: int, length: int) -> Inputs:
    angles = -2 * np.pi * np.arange(length // 2) / length
    return *rows(size, 2, width=length), np.cos(angles), np.sin(angles)


@kernel
def fft(real: Array, imaginary: Array, cosines: Array, sines: Array, first: int, count: int) -> float:
    """Radix 2, in place, scaled to keep its norm. The output is in bit-reversed order."""
    length, total, scale = real.shape[1], 0.0, math.sqrt(0.5)
    for item in range(first, first + count):
        row, half = item % real.shape[0], length // 2
        while half:
            step = length // (2 * half)
            for block in range(step):
                for k in range(half):
                    i, j = 2 * half * block + k, 2 * half * block + k + half
                    x, y = (
                        (real[row, i] - real[row, j]) * scale,
                        (imaginary[row, i] - imaginary[row, j]) * scale,
                    )
                    real[row, i] = (real[row, i] + real[row, j]) * scale
                    imaginary[row, i] = (imaginary[row, i] + imaginary[row, j]) * scale
                    real[row, j] = x * cosines[k * step] - y * sines[k * step]
                    imaginary[row, j] = x * sines[k * step] + y * cosines[k * step]
            half //= 2
        total += abs(real[row, 1])
    return total


@vector_kernel
def gravity(x: Array, y: Array, z: Array, first: int, count: int) -> float:
    """The pull of one row of bodies on one body, in single precision."""
    total, soft, one = 0.0, np.float32(0.01), np.float32(1)
    for item in range(first, first + count):
        row = item % x.shape[0]
        px, py, pz = x[0, item % ROW], y[0, item % ROW], z[0, item % ROW]
        fx = fy = fz = np.float32(0)
        for j in range(x.shape[1]):
            dx, dy, dz = x[row, j] - px, y[row, j] - py, z[row, j] - pz
            squared = dx * dx + dy * dy + dz * dz + soft
            pull = one / (squared * np.sqrt(squared))
            fx, fy, fz = fx + dx * pull, fy + dy * pull, fz + dz * pull
        total += float(abs(fx) + abs(fy) + abs(fz))
    return total


def pixel_inputs(size: int) -> Inputs:
    return tuple(uniform((size // (2 * ROW), ROW), seed, 256, np.uint8) for seed in (1, 2))


@kernel
def blend(image: Array, other: Array, first: int, count: int) -> float:
    total = 0
    for item in range(first, first + count):
        row = item % image.shape[0]
        for i in range(image.shape[1]):
            image[row, i] = (3 * wide(image[row, i]) + 5 * wide(other[row, i]) + 4) >> 3
        total += wide(image[row, 0])
    return float(total)
