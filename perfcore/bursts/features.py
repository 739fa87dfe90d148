"""From counters to features that stay the same however long a burst ran. A feature's name is its label."""

import re

import numpy as np
import pandas as pd

from perfcore.bursts.counters import COUNTS, SHARES

IPC = "Instructions per cycle"
PER_TIME = " per microsecond"
PER_INSTRUCTIONS = " per 1000 instructions"
PER_CYCLE = " per cycle"
INTENSITY = "Floating-point operations per byte"

_NOT_COUNTERS = {"seconds", "calls", "count", "region", "case", "group", "thread", "start"}
_VECTOR_WIDTHS = tuple(f"vector_{bits}_{kind}" for bits in (128, 256, 512) for kind in ("single", "double"))

# Where a burst lacks the counter on the left, the first sum on the right that it has stands in for it.
# So runs recorded with different tools share features.
_STAND_INS: dict[str, tuple[tuple[str, ...], ...]] = {
    "branches": (("conditional_branches", "indirect_branches"),),
    "branch_misses": (("conditional_branch_misses", "indirect_branch_misses"),),
    "l1_misses": (("l1_total_misses",), ("l1_load_misses", "l1_store_misses")),
    "l2_misses": (("l2_total_misses",), ("l2_load_misses", "l2_store_misses"), ("l2_fills",)),
    "l3_accesses": (("l3_loads", "l3_stores"),),
    "l3_misses": (("l3_data_misses",), ("l3_load_misses", "l3_store_misses"), ("memory_reads",)),
    "tlb_misses": (("tlb_load_misses", "tlb_store_misses"),),
    "flops": (("double_flops", "single_flops"), ("fp_instructions",)),
    "scalar_instructions": (("scalar_double", "scalar_single"),),
    "vector_instructions": (_VECTOR_WIDTHS, ("vector_double", "vector_single")),
}
# Miss ratios show how near a working set is to the edge of a cache.
_QUOTIENTS = {
    INTENSITY: ("flops", "bytes"),
    "L2 misses per L1 miss": ("l2_misses", "l1_misses"),
    "Last-level cache misses per L2 miss": ("l3_misses", "l2_misses"),
    "Mispredictions per branch": ("branch_misses", "branches"),
}
_PARTS = {part for sums in _STAND_INS.values() for parts in sums for part in parts}
_STALLS = {name for name in COUNTS if "stall" in name}
# A tight loop has next to none of these. Left in, its few would be scaled up until they part like bursts.
_NEGLIGIBLE = 2e-5  # an instruction
_RARE_IS_NONE = {name for name in COUNTS if "instruction_misses" in name or name.startswith("indirect")}

_INTENSIVE_NAME = re.compile(
    r"(?:^|[^a-z])(?:per|rate|ratio|share|fraction|frac|percent|pct|ipc|cpi|mpki|bound|intensity|bandwidth"
    r"|throughput|utili[sz]ation|frequency|[mg]hz|size|width|mean|avg|average)(?:$|[^a-z])|[%/]"
)
_COUNT_NAME = re.compile(r"retired|request|rqsts|miss|stall|count|cycles|papi_|lines|access")


def label(counter: str) -> str:
    """A counter in plain words, as its features' names begin."""
    words = COUNTS.get(counter) or SHARES.get(counter)
    return words[0].upper() + words[1:] if words else counter


def features(groups: pd.DataFrame) -> pd.DataFrame:
    """One row of features for each row of `groups`, which holds `seconds` and counters by canonical name.

    Counts become rates per instruction (what the code does) and per microsecond (where its time goes).
    Columns that are already fractions or rates pass through. NaN stays missing, and a feature that no row
    has is left out.
    """
    values = groups.select_dtypes("number").astype(float).replace([np.inf, -np.inf], np.nan)
    seconds = values["seconds"].where(values["seconds"] > 0)
    values = values.drop(columns=list(_NOT_COUNTERS), errors="ignore").dropna(axis=1, how="all")
    values = _with_totals(values, seconds)
    intensive = [name for name in values if name not in COUNTS and _is_intensive(values[name], seconds)]
    counts = _with_stand_ins(values.drop(columns=intensive))

    def positive(name: str) -> pd.Series:
        column = counts.get(name, pd.Series(np.nan, index=groups.index))
        return column.where(column > 0)

    instructions, cycles = positive("instructions"), positive("cycles")
    for name in counts.keys() & _RARE_IS_NONE:
        counts[name] = counts[name].mask(counts[name] < _NEGLIGIBLE * instructions, 0)
    found = {IPC: instructions / cycles}
    for name, count in counts.items():
        found[label(name) + PER_TIME] = count / seconds / 1e6
        if name in _STALLS and cycles.notna().any():
            found[label(name) + PER_CYCLE] = count / cycles
        elif name not in ("instructions", "cycles"):
            found[label(name) + PER_INSTRUCTIONS] = 1000 * count / instructions
    found |= {
        name: counts[part] / positive(whole) for name, (part, whole) in _QUOTIENTS.items() if part in counts
    }
    found |= {label(name): values[name] for name in intensive}
    return pd.DataFrame(found, index=groups.index).dropna(axis=1, how="all")


def is_time_component(feature: str) -> bool:
    """Whether a feature says where a burst's time goes, so that a ratio is near a weighted sum of such."""
    return feature.endswith(PER_TIME) or feature.startswith("Share ")


def _with_totals(values: pd.DataFrame, seconds: pd.Series) -> pd.DataFrame:
    """Roofline figures given as rates, turned back into the counts that other tools give."""
    values = values.copy()
    for rate, count, unit in (
        ("bytes_per_second", "bytes", None),
        ("flops_per_second", "flops", None),
        ("flops_per_byte", "flops", "bytes"),
    ):
        if rate in values and (unit is None or unit in values):
            total = values.pop(rate) * (values[unit] if unit else seconds)
            values[count] = values[count].fillna(total) if count in values else total
    return values


def _with_stand_ins(counts: pd.DataFrame) -> dict[str, pd.Series]:
    columns = {str(name): column.where(column >= 0) for name, column in counts.items()}
    for name, sums in _STAND_INS.items():
        for parts in sums:
            present = [part for part in parts if part in columns]
            if present:
                total = pd.concat([columns[part] for part in present], axis=1).sum(axis=1, min_count=1)
                columns[name] = columns[name].fillna(total) if name in columns else total
    # Cycles at the nominal clock only repeat the burst's duration.
    columns.pop("reference_cycles", None)
    return {
        name: column
        for name, column in columns.items()
        if name not in _PARTS or not any(column.equals(columns.get(whole)) for whole in _STAND_INS)
    }


def _is_intensive(column: pd.Series, seconds: pd.Series) -> bool:
    """Whether an unknown column is a fraction or a rate already: by its name, else by its values."""
    if column.name in SHARES or _INTENSIVE_NAME.search(str(column.name).lower()):
        return True
    known = column.dropna()
    if (known < 0).any() or (known <= 1).all():
        return True
    if _COUNT_NAME.search(str(column.name).lower()) and known.max() >= 1000:
        return False
    usable = (column > 0) & seconds.notna()
    size, length = np.log(column[usable]), np.log(seconds[usable])
    if len(size) >= 3 and length.std() > 0:
        # A count grows in proportion to time (slope 1) and a rate does not (slope 0).
        slope = size.cov(length) / length.var()
        uncertainty = (size - slope * length).std() / length.std() / np.sqrt(len(size) - 2)
        if abs(slope - 0.5) > 2 * uncertainty:
            return bool(slope < 0.5)
    return bool(known.median() < 1000)
