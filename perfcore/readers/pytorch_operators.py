"""The tree of operators in a PyTorch trace, and which of them each piece of GPU work belongs to."""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from perfcore.readers.pytorch_events import Arguments, Event

_NO_ARGUMENTS = Arguments()
# Autograd calls a vendor's backward operator directly. These are their common names, and how many
# of their first tensors are the same in all.
_VENDOR_OPERATORS = {
    r"aten::_scaled_dot_product_\w+_backward\w*": ("aten::scaled_dot_product_attention_backward", 4),
    r"aten::(cudnn|miopen|native)_batch_norm_backward": ("aten::batch_norm_backward", 2),
    r"aten::(cudnn|miopen)_convolution_backward": ("aten::convolution_backward", 3),
    r"aten::_?(cudnn|miopen)_rnn_backward": ("aten::rnn_backward", 1),
}


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]
    type: str


def _is_shape(shape: Any) -> bool:
    return isinstance(shape, list) and all(type(size) is int and 0 <= size < 2**48 for size in shape[:65])


@dataclass(eq=False)
class Operator:
    event: Event
    parent: "Operator | None" = None
    owner: "Operator | None" = None
    """The outermost ATen operator around this one: what the model called, before any choice by vendor."""
    children: list["Operator"] = field(default_factory=list)
    launches: bool = False
    """Whether it starts GPU work itself."""

    @property
    def arguments(self) -> Arguments:
        return self.event.args or _NO_ARGUMENTS

    def tensors(self) -> list[Tensor]:
        """Its inputs that have a shape, with lists of tensors laid out."""
        shapes, types = self.arguments.shapes or self.arguments.old_shapes, self.arguments.types
        if not isinstance(shapes, list):
            return []
        types = types if isinstance(types, list) and len(types) == len(shapes) else [""] * len(shapes)
        return [
            Tensor(tuple(shape[:64]), str(name).removeprefix("c10::"))
            for given, name in zip(shapes, types, strict=True)
            if isinstance(given, list)
            for shape in ([given] if _is_shape(given) else given)
            if shape and _is_shape(shape)
        ]

    def region(self) -> str:
        name, tensors = self.event.name, self.tensors()
        if "_backward" in name:
            for pattern, (common_name, count) in _VENDOR_OPERATORS.items():
                if re.fullmatch(pattern, name):
                    name, tensors = common_name, tensors[:count]
        inputs = (f"{tensor.type}[{', '.join(map(str, tensor.shape))}]" for tensor in tensors)
        return " ".join([name, *inputs])


class OperatorTree:
    """Operators nest by time on each host thread."""

    def __init__(self, events: list[Event]) -> None:
        self.by_thread: dict[tuple, list[Operator]] = defaultdict(list)
        for event in sorted(events, key=lambda event: (event.ts, -event.dur)):
            thread = self.by_thread[event.pid, str(event.tid)]
            # By its middle, since rounding can make a child outlast its parent.
            parent = self._around(thread[-1] if thread else None, event.ts + event.dur / 2)
            operator = Operator(event, parent, parent.owner if parent else None)
            if operator.owner is None and event.name.startswith("aten::"):
                operator.owner = operator
            if parent:
                parent.children.append(operator)
            thread.append(operator)
        self._starts = {key: [item.event.ts for item in thread] for key, thread in self.by_thread.items()}
        self._by_id = {
            item.arguments.external_id: item for thread in self.by_thread.values() for item in thread
        }
        self._by_id.pop(None, None)

    @staticmethod
    def _around(operator: Operator | None, time: float) -> Operator | None:
        """The innermost of `operator` and those around it that is still running at `time`."""
        while operator and operator.event.end <= time:
            operator = operator.parent
        return operator

    def launcher(self, work: Event, launch: Event | None) -> Operator | None:
        """The innermost operator that was running at the launch; failing that, the one that `work` names."""
        key = launch and (launch.pid, str(launch.tid))
        if launch and key in self._starts:
            before = bisect_right(self._starts[key], launch.ts)
            return self._around(self.by_thread[key][before - 1] if before else None, launch.ts)
        return self._by_id.get((work.args or _NO_ARGUMENTS).external_id)


@dataclass
class Execution:
    """One call of an operator, or one kernel that has none, with its work on one device."""

    operator: Operator | None
    work: list[Event]


def device_of(work: Event) -> str:
    device = (work.args or _NO_ARGUMENTS).device
    return str(work.pid if device is None else device)


def executions(tree: OperatorTree, launches: list[Event], work: list[Event]) -> tuple[list[Execution], int]:
    """Group the GPU's work by operator. Also says how many pieces were left from an earlier step."""
    by_correlation = {launch.args.correlation: launch for launch in launches if launch.args}
    by_correlation.pop(None, None)
    streams: dict[tuple, list[tuple[Event, Operator | None]]] = defaultdict(list)
    for event in sorted(work, key=lambda event: event.ts):
        arguments = event.args or _NO_ARGUMENTS
        launcher = tree.launcher(event, by_correlation.get(arguments.correlation))
        if launcher:
            launcher.launches = True
        streams[device_of(event), arguments.stream].append((event, launcher and (launcher.owner or launcher)))
    found: dict[tuple, Execution] = {}
    leftovers = 0
    for (device, _), stream in streams.items():
        earlier = _operators_of_earlier_step(stream)
        leftovers += len(earlier)
        for index, (event, operator) in enumerate(stream):
            operator = earlier.get(index, operator)
            key = (device, id(operator or event), index in earlier)
            found.setdefault(key, Execution(operator, [])).work.append(event)
    return list(found.values()), leftovers


def _operators_of_earlier_step(stream: list[tuple[Event, Operator | None]]) -> dict[int, Operator]:
    """Operators for the work that was queued before profiling began, by its place in the stream.

    It is the end of the step before, so it is matched backwards against the end of the trace.
    """
    queued = next((index for index, (_, operator) in enumerate(stream) if operator), 0)
    places: dict[str, list[int]] = defaultdict(list)
    for index in range(queued, len(stream) if queued else 0):
        places[stream[index][0].name].append(index)
    found, cursor = {}, len(stream)
    for index in reversed(range(queued)):
        candidates = places.get(stream[index][0].name, [])
        if before := bisect_right(candidates, cursor - 1):
            cursor = candidates[before - 1]
            if operator := stream[cursor][1]:
                found[index] = operator
    return found
