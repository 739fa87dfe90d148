"""Plain names for clusters of bursts, from their counters."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from perfcore.bursts.features import INTENSITY, IPC, PER_CYCLE, PER_INSTRUCTIONS, PER_TIME, label

Value = Callable[..., float]

# Shorter forms, which leave room for what tells two clusters with the same limit apart.
_SHORT = {
    "Limited by memory bandwidth": "Bandwidth-bound",
    "Limited by memory latency": "Latency-bound",
    "Limited by main memory": "Memory-bound",
    "Waiting on caches and memory": "Waiting for data",
    "Working in the last-level cache": "Cache-bound",
    "Missing the first-level cache": "Missing L1",
    "Limited by address translation": "TLB-bound",
    "Limited by mispredicted branches": "Branch-bound",
    "Limited by instruction fetch": "Fetch-bound",
    "Limited by execution units": "Execution-bound",
    "Limited by vector arithmetic": "Vector-bound",
    "Limited by the core's speed": "Compute-bound",
    "Much arithmetic for each byte": "Arithmetic-heavy",
}
# Operator traces mark each burst's family with a column such as is_attention.
_FAMILY = "is_"


def _signs(value: Value) -> list[tuple[float, str]]:
    """How strongly a cluster shows each known limit: 1 is plainly so, and NaN is unknown.

    The levels are rules of thumb for current CPUs, such as a miss to memory every 100 instructions.
    """
    memory = value("l3_misses", PER_INSTRUCTIONS) / 6
    streaming = value("l3_misses", PER_TIME) >= 25
    work = np.fmax(value(IPC) / 1.8, value("retiring") / 0.5)
    work = np.minimum(work if np.isfinite(work) else value("instructions", PER_TIME) / 5000, 1.5)
    vector = value("vector_instructions", PER_INSTRUCTIONS) >= 150
    return [
        (memory, "Limited by memory bandwidth" if streaming else "Limited by memory latency"),
        (value("dram_bound") / 0.2, "Limited by main memory"),
        (min(value("memory_bound") / 0.4, 1.9), "Waiting on caches and memory"),
        (
            min(value("l2_misses", PER_INSTRUCTIONS) / 15, 0.99 * memory if memory > 1 else 3),
            "Working in the last-level cache",
        ),
        (min(value("l1_misses", PER_INSTRUCTIONS) / 50, 1.0), "Missing the first-level cache"),
        (value("tlb_misses", PER_INSTRUCTIONS) / 5, "Limited by address translation"),
        (value("branch_misses", PER_INSTRUCTIONS) / 6, "Limited by mispredicted branches"),
        (value("bad_speculation") / 0.15, "Limited by mispredicted branches"),
        (value("frontend_bound") / 0.25, "Limited by instruction fetch"),
        (value("frontend_stalls", PER_CYCLE) / 3, "Limited by instruction fetch"),
        (value("divisions", PER_INSTRUCTIONS) / 25, "Limited by division"),
        (value("core_bound") / 0.35, "Limited by execution units"),
        (work, "Limited by vector arithmetic" if vector else "Limited by the core's speed"),
        (min(value(INTENSITY) / 20, 1.0), "Much arithmetic for each byte"),
    ]


def names(values: pd.DataFrame, scores: pd.DataFrame, ratios: pd.DataFrame) -> list[str]:
    """A distinct name for each cluster (a row), from its typical features, their scores and its log ratios.

    Clusters with the same limit are told apart by how they react to a target, or else by a feature.
    """
    limits = [_limit(values.iloc[index]) or _traits(scores.iloc[index])[0] for index in range(len(values))]
    named: list[str] = []
    for index, limit in enumerate(limits):
        twins = [other for other, name in enumerate(limits) if name == limit and other != index]
        options = [limit]
        if twins:
            marks = _reactions(ratios.iloc[index] - ratios.iloc[twins].mean())
            marks += map(in_sentence, _traits(scores.iloc[index] - scores.iloc[twins].mean()))
            options = [f"{_SHORT.get(limit, limit)}, {mark}" for mark in marks]
        named.append(next((name for name in options if name not in named), f"{limit} ({index + 1})"))
    return named


def in_sentence(name: str) -> str:
    """A feature's or cluster's name, for the middle of a sentence. Initials such as L1 keep their case."""
    return name[0].lower() + name[1:] if name[1:2].islower() else name


def _limit(row: pd.Series) -> str | None:
    for feature, share in row.items():
        if str(feature).startswith(_FAMILY) and share > 0.6:
            return str(feature).removeprefix(_FAMILY).replace("_", " ").capitalize()
    signs = _signs(lambda name, suffix="": float(row.get(label(name) + suffix, np.nan)))
    strength, name = max(((s, n) for s, n in signs if np.isfinite(s)), default=(0.0, ""))
    return name if strength >= 0.8 else None


def _reactions(differences: pd.Series) -> list[str]:
    marked = differences[differences.abs() > 0.05].sort_values(key=abs, ascending=False)
    return [f"{'worse' if change > 0 else 'better'} on {target}" for target, change in marked.items()]


def _traits(scores: pd.Series) -> list[str]:
    """The features that stand out, most first. The tools' raw event names come last."""
    marked = scores[scores != 0].sort_values(key=abs, ascending=False)
    features = sorted(marked.index, key=lambda feature: "_" in feature)
    return [_trait(feature, marked[feature] > 0) for feature in features] or ["All bursts"]


def _trait(feature: str, high: bool) -> str:
    words = in_sentence(feature.removesuffix(PER_INSTRUCTIONS).removesuffix(PER_TIME))
    if feature.endswith(PER_TIME) and words in ("instructions", "cycles"):
        words = words[:-1] + " rate"
    elif feature.endswith((PER_INSTRUCTIONS, PER_TIME)):
        return f"{'Many' if high else 'Few'} {words}"
    return f"{'High' if high else 'Low'} {words}"
