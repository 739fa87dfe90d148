"""Kernels whose control flow depends on their data: sorting, text, sampling and interpreting."""

import math

import numpy as np
from numpy import ndarray as Array

from perfcore.measure.kernels.inputs import ROW, Inputs, kernel, power_of_two, scramble, uniform, wide, zeros


def sort_inputs(size: int, disorder: float) -> Inputs:
    """Rows of keys, from ascending (0) to random (1)."""
    keys = uniform((size // (4 * ROW), ROW), 1, disorder * 2**15, np.int32)
    keys += (np.arange(ROW) * (1 - disorder) * 2**7).astype(np.int32)
    return keys, zeros(ROW, np.int32, 2), zeros(ROW, np.int32, 3)


@kernel
def shell_sort(keys: Array, work: Array, spare: Array, first: int, count: int) -> float:
    total = 0
    for item in range(first, first + count):
        row = item % keys.shape[0]
        for i in range(ROW):
            work[i] = keys[row, i]
        for gap in (57, 23, 10, 4, 1):
            for i in range(gap, ROW):
                key, j = work[i], i
                while j >= gap and work[j - gap] > key:
                    work[j] = work[j - gap]
                    j -= gap
                work[j] = key
        total += wide(work[ROW // 2])
    return float(total)


@kernel
def radix_sort(keys: Array, work: Array, spare: Array, first: int, count: int) -> float:
    total, places = 0, np.zeros(256, np.uint32)
    for item in range(first, first + count):
        row = keys[item % keys.shape[0]]
        for source, target, shift in ((row, spare, 0), (spare, work, 8)):
            places[:] = 0
            for i in range(ROW):
                places[(source[i] >> shift) & 255] += 1
            start = 0
            for digit in range(256):
                start, places[digit] = start + wide(places[digit]), start
            for i in range(ROW):
                digit = (source[i] >> shift) & 255
                target[places[digit]] = source[i]
                places[digit] += 1
        total += wide(work[ROW // 2])
    return float(total)


def heap_inputs(size: int) -> Inputs:
    heap = zeros(size // 8)
    np.cumsum(uniform(heap.size, 1, 2 / heap.size), out=heap)
    return (heap,)


@kernel
def event_queue(heap: Array, first: int, count: int) -> float:
    """Take the earliest event and schedule a later one."""
    total = 0.0
    for item in range(first, first + count):
        total += heap[0]
        time, at = heap[0] + scramble(item) / 2**31, 0
        while 2 * at + 2 < heap.size:
            child = 2 * at + (2 if heap[2 * at + 2] < heap[2 * at + 1] else 1)
            if heap[child] >= time:
                break
            heap[at], at = heap[child], child
        heap[at] = time
    return total


def filter_inputs(size: int, taken: float) -> Inputs:
    """The branch is taken for this share of the values: its entropy is highest at a half."""
    return uniform((size // (8 * ROW), ROW), 1), zeros(ROW, slot=2), round(taken * 1000)


@kernel
def select(values: Array, kept: Array, thousandths: int, first: int, count: int) -> float:
    total = 0.0
    for item in range(first, first + count):
        row, found = item % values.shape[0], 0
        for i in range(values.shape[1]):
            if values[row, i] < thousandths / 1000:
                kept[found] = values[row, i]
                found += 1
        total += found + kept[0] + values[row, 0]
    return total


def program_inputs(size: int, length: int) -> Inputs:
    """A short loop of instructions is learnt by the branch predictor; a long one is not."""
    return (
        uniform(length, 1, 2**16, np.int32),
        uniform(power_of_two(size / 8), 2, 2**20, np.int64),
        zeros(16, np.int64),
    )


@kernel
def interpret(program: Array, memory: Array, registers: Array, first: int, count: int) -> float:
    """A register machine whose loads and stores stay near a slowly moving base."""
    mask, base = memory.size - 1, first
    for step in range(first, first + count):
        word = wide(program[step & (program.size - 1)])
        operation, a, b = word & 7, (word >> 3) & 15, (word >> 7) & 15
        if operation == 0:
            registers[a] = (registers[a] + registers[b] + step) & 0xFFFFF
        elif operation == 1:
            registers[a] ^= registers[b] >> 3
        elif operation == 2:
            registers[a] = (registers[b] * 31 + 7) & 0xFFFFF
        elif operation == 3:
            registers[a] = memory[(base + (registers[b] & 63)) & mask]
        elif operation == 4:
            memory[(base + (word >> 10)) & mask] = registers[a]
        elif operation == 5:
            registers[a] = registers[b]
        elif operation == 6:
            registers[a] = word
        else:
            base += 8
    return float(registers[0] + registers[5] + base)


def text_inputs(size: int) -> Inputs:
    """Text of four letters, and where each recent string of it was last seen."""
    return uniform(power_of_two(size / 2), 1, 4, np.uint8), zeros(power_of_two(size / 8), np.uint32, 2)


@kernel
def find_matches(text: Array, seen: Array, first: int, count: int) -> float:
    """The search for repeats at the heart of a compressor."""
    mask, total, key = text.size - 1, 0, 0
    for item in range(first, first + count):
        at = item & mask
        key = ((key << 2) | wide(text[(at + 11) & mask])) & 0xFFFFFF
        slot = scramble(key) & (seen.size - 1)
        earlier, length = wide(seen[slot]), 0
        seen[slot] = at
        while length < 16 and text[(earlier + length) & mask] == text[(at + length) & mask]:
            length += 1
        total += length
    return float(total)


def alignment_inputs(size: int) -> Inputs:
    return uniform(ROW, 1, 4, np.uint8), uniform((size // (4 * ROW), ROW), 2, 8, np.int32)


@kernel
def align(letters: Array, scores: Array, first: int, count: int) -> float:
    """A row of a local sequence alignment."""
    total = 0
    for item in range(first, first + count):
        row, above, letter = item % scores.shape[0], (item - 1) % scores.shape[0], scramble(item) & 3
        for j in range(1, scores.shape[1]):
            diagonal = scores[above, j - 1] + (2 if letters[j] == letter else -3)
            scores[row, j] = max(0, diagonal, scores[above, j] - 3, scores[row, j - 1] - 3)
        total += wide(scores[row, -1]) + 1
    return float(total)


def digest_inputs(size: int) -> Inputs:
    return uniform((size // (4 * ROW), ROW), 1, 2**31, np.uint32), uniform(256, 2, 2**31, np.uint32)


@kernel
def digest(words: Array, substitutes: Array, first: int, count: int) -> float:
    a, b, c = 1, 2, 3
    for item in range(first, first + count):
        row = item % words.shape[0]
        for i in range(words.shape[1]):
            word = wide(words[row, i])
            a = (a + (word ^ (b >> 5))) & 0xFFFFFFFF
            b = ((b << 3) ^ wide(substitutes[word & 255]) ^ c) & 0xFFFFFFFF
            c = (c + wide(substitutes[(word >> 8) & 255]) + (a & b)) & 0xFFFFFFFF
    return float(a ^ b ^ c)


def tally_inputs(size: int) -> Inputs:
    return (zeros(power_of_two(size / 8)),)


@kernel
def random_walks(tally: Array, first: int, count: int) -> float:
    """Follow a particle from collision to collision until it is absorbed."""
    total, mask = 0.0, tally.size - 1
    for item in range(first, first + count):
        state = scramble(item)
        place, weight = float(state & mask), 1.0
        while state & 0x700:
            state = scramble(state + 1)
            flight = -math.log((state + 1) / 2**31)
            place += 20 * flight * math.cos(state & 0xFF)
            weight *= math.exp(-0.1 * flight)
            tally[int(place) & mask] += weight
        total += weight
    return total
