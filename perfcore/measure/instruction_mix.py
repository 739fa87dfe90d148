"""What kind of work a machine instruction does, so that simulated counts include flops and vector use."""

import platform
import re
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

KINDS = ("flops", "scalar_instructions", "vector_instructions", "wide_vector_instructions", "divisions")
"""Scalar is floating-point arithmetic on one number, vector any work on several, and wide past 128 bits."""
LONGEST = 15

_X86_ARITHMETIC = re.compile(
    r"v?(h?add|h?sub|addsub|mul|div|sqrt|min|max|rcp|rsqrt|fn?m(?:add|sub)\w*)([sp])([sd])"
)
_X86_PACKED = re.compile(r"v?(p(?!ush|op|refetch|ause|dep|ext$)\w+|\w+p[sd])")
_X86_NOT_WORK = re.compile(r"v?(mov[alhu]p[sd]|xorp[sd]|pxor|andn?p[sd]|orp[sd]|zero\w+)")
_ARM_ARITHMETIC = re.compile(
    r"f(n?m(?:add|sub)|ml[as]|add|sub|n?mul|div|sqrt|min(?:nm)?|max(?:nm)?|addp|abd)"
)
_ARM_LANES = re.compile(r"v\d+\.(\d+)[bhsd]")


def mix(executed: Mapping[int, int], code_at: Callable[[int], bytes]) -> np.ndarray:
    """Totals of KINDS, from how often each address ran."""
    total = np.zeros(len(KINDS))
    for address, times in executed.items():
        total += times * classify(code_at(address))
    return total


@lru_cache(maxsize=2**16)
def classify(code: bytes, machine: str = platform.machine()) -> np.ndarray:
    """KINDS for the instruction that `code` starts with; NaN on a processor that is neither x86 nor Arm."""
    if machine not in _CLASSIFIERS:
        return np.full(len(KINDS), np.nan)
    for _, _, mnemonic, operands in _disassembler(machine).disasm_lite(code, 0, 1):
        return np.array(_CLASSIFIERS[machine](mnemonic, operands), float)
    return np.zeros(len(KINDS))


def code_in_file(path: Path) -> Callable[[int], bytes] | None:
    """Reads the code at an address of a program or library; None if the file cannot be read."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with path.open("rb") as file:
            loaded = ELFFile(file).iter_segments("PT_LOAD")
            segments = [(part["p_vaddr"], part.data()) for part in loaded if part["p_flags"] & 1]
    except (OSError, ELFError):
        return None

    def code_at(address: int) -> bytes:
        inside = (
            data[address - start :][:LONGEST] for start, data in views if 0 <= address - start < len(data)
        )
        return bytes(next(inside, b""))

    views = [(start, memoryview(data)) for start, data in segments]
    return code_at


def _x86(mnemonic: str, operands: str) -> tuple[int, ...]:
    bits = 512 if "zmm" in operands else 256 if "ymm" in operands else 128
    if arithmetic := _X86_ARITHMETIC.fullmatch(mnemonic):
        operation, packed = arithmetic[1], arithmetic[2] == "p"
        lanes = bits // (32 if arithmetic[3] == "s" else 64) if packed else 1
        flops = lanes * (2 if operation.startswith("f") else 1)
        return flops, not packed, packed, bits > 128, operation in ("div", "sqrt")
    # Compilers move, clear and negate single numbers with 128-bit packed instructions too.
    packed = bits > 128 or bool(_X86_PACKED.fullmatch(mnemonic) and not _X86_NOT_WORK.fullmatch(mnemonic))
    return 0, False, packed, bits > 128, mnemonic in ("div", "idiv")


def _arm(mnemonic: str, operands: str) -> tuple[int, ...]:
    lanes = _ARM_LANES.match(operands)
    if arithmetic := _ARM_ARITHMETIC.fullmatch(mnemonic):
        fused = re.fullmatch(r"n?m(add|sub)|ml[as]", arithmetic[1])
        flops = (int(lanes[1]) if lanes else 1) * (2 if fused else 1)
        return flops, not lanes, bool(lanes), False, arithmetic[1] in ("div", "sqrt")
    return 0, False, bool(lanes) and not mnemonic.startswith("mov"), False, mnemonic in ("sdiv", "udiv")


_CLASSIFIERS = {"x86_64": _x86, "aarch64": _arm}


@cache
def _disassembler(machine: str) -> Any:
    import capstone

    if machine == "aarch64":
        return capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
    return capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
