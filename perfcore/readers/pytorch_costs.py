"""What an operator must do, worked out from its shapes and types, since a GPU trace has no counters."""

import math
import re
from typing import NamedTuple

import numpy as np

from perfcore.readers.pytorch_operators import Operator, Tensor

_FAMILIES = {
    "attention": r"attention|flash|fmha|attn",
    "convolution": r"conv(?!ert|ersion)",
    "matrix_product": r"linear$|matmul|mm$|gemm|einsum|cijk",
    "softmax": r"softmax|cross_entropy",
    "normalisation": r"norm",
    "reduction": r"::(sum|mean|a?max|a?min|arg|var|std|all|any|cum|topk|sort)(?!imum)|pool|reduce",
    "data_movement": r"copy|::(_?to|cat|stack|clone|contiguous|reshape|flatten|repeat|type_as|item|pad)$"
    r"|index|embedding|gather|scatter|memcpy|memset|fill|zero|nccl|comms",
    "elementwise": r"",
}
COUNTERS = ["flops", "bytes", "element_size", "kernel_count", *(f"is_{family}" for family in _FAMILIES)]
_ELEMENT_BYTES = {
    r"complex<double>": 16,
    r"double|long|complex": 8,
    r"half|bfloat16|short": 2,
    r"bool|char|float8": 1,
    r"float|int": 4,
}
_MOST_LEVELS = 16


class Cost(NamedTuple):
    flops: float
    elements: float
    """Read and written, each once."""


def family(name: str) -> str:
    return next(family for family, pattern in _FAMILIES.items() if re.search(pattern, name, re.IGNORECASE))


def _size(tensor: Tensor) -> float:
    return math.prod(map(float, tensor.shape))


def _product(left: Tensor, right: Tensor) -> Cost:
    """Matrices in the last two dimensions, as in matmul."""
    inner, columns = max(left.shape[-1], 1), right.shape[-1] if len(right.shape) > 1 else 1
    rows = left.shape[-2] if len(left.shape) > 1 else 1
    results = max(_size(left) / inner * columns, _size(right) / inner * rows)
    return Cost(2 * results * inner, _size(left) + _size(right) + results)


def _convolution(operator: Operator, image: Tensor, weights: Tensor) -> Cost:
    """Padding is taken to keep the size, but for the stride."""
    values = operator.arguments.values if isinstance(operator.arguments.values, list) else []
    strides = next((re.findall(r"\d{1,6}", value) for value in map(str, values) if value.startswith("[")), [])
    step = max(math.prod(map(float, strides[:3])), 1)
    places = _size(image) / max(image.shape[-min(len(weights.shape) - 1, len(image.shape))], 1) / step
    return Cost(2 * places * _size(weights), _size(image) + _size(weights) + places * weights.shape[0])


def _formula(operator: Operator, tensors: list[Tensor]) -> Cost | None:
    name = operator.event.name.removeprefix("aten::")
    passes = 2 if "backward" in name else 1
    operands = tensors[passes - 1 :]  # a backward operator's first is the gradient
    cost = None
    if name in ("mm", "bmm", "addmm", "baddbmm", "_addmm_activation") and len(tensors) >= 2:
        cost = _product(*tensors[-2:])
    elif name == "_scaled_mm" and len(tensors) >= 2:
        cost = _product(*tensors[:2])
    elif re.match(r"_?conv(olution|\dd)", name) and len(operands) >= 2 and len(operands[1].shape) > 2:
        cost = _convolution(operator, *operands[:2])
    elif "scaled_dot_product" in name and len(operands) >= 3 and len(operands[1].shape) > 1:
        query, key, value = operands[:3]
        cost = Cost(4 * _size(query) * key.shape[-2], 2 * _size(query) + _size(key) + _size(value))
    return cost and Cost(cost.flops * passes, cost.elements * passes)


def _cost(operator: Operator, on_gpu: bool, level: int = 0) -> Cost:
    """By formula if there is one; else that of the operators inside it, and a pass over its own inputs."""
    tensors = operator.tensors()
    if known := _formula(operator, tensors):
        return known
    parts = [_cost(child, on_gpu, level + 1) for child in operator.children if level < _MOST_LEVELS]
    works = operator.launches if on_gpu else not level and not any(part.flops for part in parts)
    if works and tensors:
        sizes, kind = [_size(tensor) for tensor in tensors], family(operator.event.name)
        if operator.event.name == "aten::copy_":
            parts.append(Cost(0, 2 * sizes[0]))
        elif re.search("index|embedding|gather", operator.event.name):
            parts.append(Cost(0, 2 * sum(sizes[1:]) * tensors[0].shape[-1]))
        elif kind == "data_movement":
            parts.append(Cost(0, 2 * sum(sizes)))
        else:
            parts.append(Cost(max(sizes), sum(sizes) + (0 if kind == "reduction" else max(sizes))))
    return Cost(sum(part.flops for part in parts), sum(part.elements for part in parts))


def _element_size(operator: Operator) -> float:
    """The bytes in an element of its largest input. The profiler gives no type for a list of tensors."""
    for tensor in sorted(operator.tensors(), key=_size, reverse=True):
        for pattern, size in _ELEMENT_BYTES.items():
            if re.search(pattern, tensor.type, re.IGNORECASE):
                return size
    return math.nan


def describe(name: str, operator: Operator | None, kernels: int) -> list[float]:
    """An operator's row for `counters`; NaN where the trace has no shapes."""
    flops = elements = element_size = math.nan
    if operator and operator.tensors():
        flops, elements = _cost(operator, on_gpu=kernels > 0)
        element_size = _element_size(operator)
    kind = family(name)
    return [
        flops,
        elements,
        element_size,
        kernels or math.nan,
        *(float(kind == other) for other in _FAMILIES),
    ]


def counters(rows: list[list[float]]) -> np.ndarray:
    """A column for each of COUNTERS. Inputs of unknown type are taken to have the usual one."""
    table = np.array(rows)
    known = ~np.isnan(table[:, 2])
    table[:, 1] *= np.where(known, table[:, 2], np.median(table[known, 2]) if known.any() else np.nan)
    return np.where(np.isfinite(table), table, np.nan)
