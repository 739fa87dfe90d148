"""Plain names for clusters of bursts, from their counters."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from perfcore.bursts.features import INTENSITY, IPC, PER_CYCLE, PER_INSTRUCTIONS, PER_TIME, label

Value = Callable[..., float]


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


def names(values: pd.DataFrame, scores: pd.DataFrame) -> list[str]:
    """A distinct name for each cluster (a row), from its typical features and their standard scores."""
    first = [_limit(row) or _trait(scores.iloc[index]) for index, (_, row) in enumerate(values.iterrows())]
    named = list(first)
    for name in {name for name, count in Counter(first).items() if count > 1}:
        alike = [index for index, own in enumerate(first) if own == name]
        for index in alike:
            others = scores.iloc[[other for other in alike if other != index]].mean()
            trait = _trait(scores.iloc[index] - others)
            if trait != name and not scores.columns.empty:
                named[index] = f"{name}, {in_sentence(trait)}"
    return [
        f"{name} ({named[: index + 1].count(name)})" if named.count(name) > 1 else name
        for index, name in enumerate(named)
    ]


def in_sentence(name: str) -> str:
    """A feature's or cluster's name, for the middle of a sentence. Initials such as L1 keep their case."""
    return name[0].lower() + name[1:] if name[1:2].islower() else name


def _limit(row: pd.Series) -> str | None:
    signs = _signs(lambda name, suffix="": float(row.get(label(name) + suffix, np.nan)))
    strength, name = max(((s, n) for s, n in signs if np.isfinite(s)), default=(0.0, ""))
    return name if strength >= 0.8 else None


def _trait(scores: pd.Series) -> str:
    """The feature that stands out most."""
    if not scores.abs().max() > 0:
        return "All bursts"
    feature = str(scores.abs().idxmax())
    words = in_sentence(feature.removesuffix(PER_INSTRUCTIONS).removesuffix(PER_TIME))
    if feature.endswith(PER_TIME) and words in ("instructions", "cycles"):
        words = words[:-1] + " rate"
    elif feature.endswith((PER_INSTRUCTIONS, PER_TIME)):
        return f"{'Many' if scores[feature] > 0 else 'Few'} {words}"
    return f"{'High' if scores[feature] > 0 else 'Low'} {words}"
