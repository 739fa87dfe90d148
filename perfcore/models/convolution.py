"""Convolution (Snavely et al. 2002): what a burst does, priced at what a machine charges for it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd

from perfcore.bursts.features import PER_TIME, features, label
from perfcore.measure.signature import MAIN_MEMORY, WORD_BYTES, Pattern, Signature

PARTS = ("other instructions", "floating point", "L1 cache", "L2 cache", "L3 cache", "main memory")
LINE_BYTES = 64
TYPICAL_CORES = 16
_OTHER, _FLOATING, _L1, _L2, _L3, _MEMORY = range(len(PARTS))
_TOP_DOWN = {_L1: "l1_bound", _L2: "l2_bound", _L3: "l3_bound", _MEMORY: "dram_bound"}

# Rules of thumb, for what a profile or a signature leaves out.
_ACCESSES_AN_INSTRUCTION = 0.35
_PEAK_INSTRUCTIONS_A_CYCLE = 4
_INSTRUCTION_MISS_CYCLES = 12
_BRANCH_MISS_CYCLES = 16
_MISS_EXPONENT = 0.5  # misses fall with the square root of a cache's size
# These two suit the macrobenchmark kernels best; no app had a part in choosing them.
_REAL_BRANCH_MISSES = 0.75  # of a simulator's, whose predictor is simpler than a processor's
_MOST_SCATTERED = 0.5  # counts cannot tell a long stride from a random walk
_TYPICAL_SHARES = (0.45, 0.1, 0.15, 0.05, 0.05, 0.2)
_TYPICAL_GHZ, _TYPICAL_BANDWIDTH_A_CORE = 2.5, 5e9


@dataclass(frozen=True)
class Core:
    """What one core of a machine pays, in seconds, while so many others are busy. NaN is unknown."""

    cycle: float
    instruction: float
    flop: float
    branch_miss: float
    caches: np.ndarray
    """Its share of L1, L2 and L3, in bytes."""
    streamed: np.ndarray
    """One line from L1, L2, L3 and memory, at unit stride."""
    scattered: np.ndarray
    """The same in random order."""

    @classmethod
    def of(cls, signature: Signature, active: int = 1) -> "Core":
        """Only what the signature holds."""
        active = min(active, signature.cores or active)
        sizes = np.array(signature.caches or [np.nan])
        sharing = signature.cache_sharing if len(signature.cache_sharing) == len(sizes) else 1
        shares = np.maximum.accumulate(sizes / np.minimum(active, sharing))
        caches = shares[[0, min(1, len(shares) - 1), -1]]
        working_sets = [caches[0] / 2, *np.sqrt(caches[:-1] * caches[1:]), MAIN_MEMORY]

        def prices(pattern: Pattern, moved: int) -> np.ndarray:
            curve = signature.curve(pattern, active)
            return np.array(
                [
                    moved / (signature.bandwidth(size, pattern, active) or np.nan)
                    if curve and (size == MAIN_MEMORY or curve.working_sets[0] <= 2 * size)
                    else np.nan
                    for size in working_sets
                ]
            )

        peak = signature.peak_flops and signature.cores and signature.peak_flops / signature.cores
        return cls(
            cycle=1e-9 / (signature.clock_ghz or np.nan),
            instruction=1 / (signature.integer_rate or np.nan),
            flop=1 / (signature.core_flops or peak or np.nan),
            branch_miss=signature.branch_miss_seconds or np.nan,
            caches=caches,
            streamed=prices("unit", LINE_BYTES),
            scattered=prices("random", WORD_BYTES),
        )

    @classmethod
    @lru_cache(maxsize=16)
    def typical(cls, clock_ghz: float | None = None, cores: int | None = None, active: int = 1) -> "Core":
        """A recent server's, for a platform that has no signature."""
        clock_ghz, cores = clock_ghz or _TYPICAL_GHZ, cores or max(active, TYPICAL_CORES)
        signature = Signature.from_data_sheet(
            cores=cores, clock_ghz=clock_ghz, memory_bandwidth=cores * _TYPICAL_BANDWIDTH_A_CORE
        )
        return replace(
            cls.of(signature, active),
            instruction=1e-9 / clock_ghz / _PEAK_INSTRUCTIONS_A_CYCLE,
            branch_miss=1e-9 / clock_ghz * _BRANCH_MISS_CYCLES,
        )

    def completed(self, like: "Core | None" = None) -> "Core":
        """With its gaps filled from another core, at this one's pace."""
        figures = [self.cycle, self.instruction, self.flop, self.branch_miss]
        if not np.isnan([*figures, *self.caches, *self.streamed, *self.scattered]).any():
            return self
        like = like or Core.typical()
        paces = (self.cycle / like.cycle, self.instruction / like.instruction, self.flop / like.flop, 1.0)
        pace = next(pace for pace in paces if not np.isnan(pace))

        def filled(name: str, factor: float | np.ndarray) -> np.ndarray:
            return np.where(np.isnan(getattr(self, name)), getattr(like, name) * factor, getattr(self, name))

        memory_pace = np.nan_to_num(self.streamed[-1] / like.streamed[-1], nan=1.0)
        by_level = np.array([pace, pace, pace, memory_pace])
        scalars = [float(filled(name, pace)) for name in ("cycle", "instruction", "flop", "branch_miss")]
        cycle, instruction, flop, branch_miss = scalars
        streamed, scattered = filled("streamed", by_level), filled("scattered", by_level)
        return Core(cycle, instruction, flop, branch_miss, filled("caches", 1), streamed, scattered)

    def upgraded(self, core_speed: float = 1, memory_bandwidth: float = 1, cache_size: float = 1) -> "Core":
        """Faster cores and caches, faster memory, a larger last-level cache."""
        by_level = np.array([core_speed, core_speed, core_speed, memory_bandwidth])
        return Core(
            self.cycle / core_speed,
            self.instruction / core_speed,
            self.flop / core_speed,
            self.branch_miss / core_speed,
            np.maximum.accumulate(self.caches * [1, 1, cache_size]),
            self.streamed / by_level,
            self.scattered / by_level,
        )


@dataclass(frozen=True)
class Profile:
    """What each group's mean burst does, on a machine with these caches. NaN is unknown."""

    index: pd.Index
    seconds: np.ndarray
    instructions: np.ndarray
    flops: np.ndarray
    accesses: np.ndarray
    branch_misses: np.ndarray
    instruction_misses: np.ndarray
    misses: np.ndarray
    """One column for each of L1, L2 and L3."""
    top_down: np.ndarray
    """Measured shares of the time, one column for each of PARTS."""
    clock_ghz: float | None
    caches: np.ndarray | None
    """The sizes that a cache simulator had; None for the machine's own."""

    @classmethod
    def of(cls, groups: pd.DataFrame, simulated_caches: Mapping[str, float] | None = None) -> "Profile":
        """`groups` has `seconds` and counters by their canonical names."""
        rates = features(groups)  # these know which counters stand in for which

        def column(name: str) -> np.ndarray:
            if label(name) + PER_TIME in rates:
                return (rates[label(name) + PER_TIME] * groups["seconds"] * 1e6).to_numpy(float)
            return np.asarray(groups.get(name, np.full(len(groups), np.nan)), float)

        def either(*columns: np.ndarray) -> np.ndarray:
            return pd.DataFrame(np.column_stack(columns)).bfill(axis=1)[0].to_numpy()

        seconds, instructions, cycles = column("seconds"), column("instructions"), column("cycles")
        last_level = either(column("l3_misses"), column("bytes") / LINE_BYTES)
        top_down = np.zeros((len(groups), len(PARTS)))
        for part, name in _TOP_DOWN.items():
            top_down[:, part] = np.nan_to_num(column(name)).clip(0, 1)
        top_down[:, _MEMORY] = either(
            column("dram_bound"), column("memory_bound"), column("backend_bound") / 2
        )
        top_down[:, _OTHER] = (1 - top_down.sum(axis=1)).clip(0)
        timed, sizes = cycles > 0, simulated_caches or {}
        return cls(
            index=groups.index,
            caches=np.geomspace(sizes["D1"], sizes["LL"], 3) if sizes.get("D1") and sizes.get("LL") else None,
            seconds=seconds,
            instructions=instructions,
            flops=np.nan_to_num(column("flops")),
            accesses=either(
                column("loads") + np.nan_to_num(column("stores")),
                column("memory_instructions"),
                instructions * _ACCESSES_AN_INSTRUCTION,
            ),
            branch_misses=np.nan_to_num(column("branch_misses")) * (_REAL_BRANCH_MISSES if sizes else 1),
            instruction_misses=np.nan_to_num(column("l1_instruction_misses")),
            misses=np.column_stack([column("l1_misses"), column("l2_misses"), last_level]),
            top_down=top_down.clip(0) / top_down.clip(0).sum(axis=1, keepdims=True),
            clock_ghz=float(cycles[timed].sum() / seconds[timed].sum() / 1e9)
            if seconds[timed].any()
            else None,
        )

    @property
    def counted(self) -> np.ndarray:
        """The groups whose counters are enough to convolve."""
        return (self.instructions > 0) & ~np.isnan(self.misses).all(axis=1)

    @property
    def informed(self) -> np.ndarray:
        """The groups whose time can be split, by counts or by top-down shares."""
        return self.counted | ~np.isnan(self.top_down[:, _MEMORY])

    def misses_at(self, recorded: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Misses in caches of other sizes: a power law through those in the `recorded` sizes."""
        known, at = np.log(self.misses + 1e-3), np.log(recorded)
        # A level that was not counted lies on the line through its neighbours, or else on the rule of thumb.
        between = known[:, 0] + (known[:, 2] - known[:, 0]) * (at[1] - at[0]) / max(at[2] - at[0], 1e-9)
        known[:, 1] = np.where(np.isnan(known[:, 1]), between, known[:, 1])
        for level, source in ((1, 0), (1, 2), (0, 1), (2, 1)):
            guess = known[:, source] - _MISS_EXPONENT * (at[level] - at[source])
            known[:, level] = np.where(np.isnan(known[:, level]), guess, known[:, level])
        # Prefetches are counted at some levels only, and a line from memory passes through them all.
        known = np.maximum.accumulate(known[:, ::-1], axis=1)[:, ::-1]
        slopes = -np.diff(known) / np.maximum(np.diff(at), 1e-9)
        found = []
        for size in np.log(sizes):
            inside = np.clip(size, at[0], at[2])
            level = int(inside > at[1])
            beyond = np.minimum(slopes[:, level], _MISS_EXPONENT) * (size - inside)
            found.append(known[:, level] - slopes[:, level] * (inside - at[level]) - beyond)
        return np.exp(np.column_stack(found))


def convolve(profile: Profile, core: Core, recorded_caches: np.ndarray | None = None) -> pd.DataFrame:
    """Seconds of each group's mean burst in each of PARTS, from counts and rates alone.

    No measured time enters. `recorded_caches` are those of the machine that counted the misses; by
    default this core's. Groups without the counters get NaN.
    """
    core = core.completed()
    recorded = next(sizes for sizes in (profile.caches, recorded_caches, core.caches) if sizes is not None)
    misses = profile.misses_at(recorded, core.caches)
    served = misses - np.column_stack([misses[:, 1:], np.zeros(len(misses))])
    # A stream of doubles misses once in 8 accesses, and a random walk on every one.
    scattered = np.clip((profile.misses[:, :1] / np.maximum(profile.accesses, 1)[:, None] * 8 - 1) / 3, 0, 1)
    scattered = np.nan_to_num(scattered) * _MOST_SCATTERED
    prices = (1 - scattered) * core.streamed[1:] + scattered * np.maximum(core.scattered, core.streamed)[1:]

    parts = np.empty((len(misses), len(PARTS)))
    # Arithmetic, loads and other instructions issue side by side, so each adds only what outlasts the last.
    floating = profile.flops * core.flop
    loading = np.maximum(floating, profile.accesses * core.streamed[0] * WORD_BYTES / LINE_BYTES)
    issuing = np.maximum(loading, profile.instructions * core.instruction)
    stalled = profile.branch_misses * core.branch_miss
    stalled = stalled + profile.instruction_misses * _INSTRUCTION_MISS_CYCLES * core.cycle
    parts[:, _FLOATING], parts[:, _L1], parts[:, _OTHER] = (
        floating,
        loading - floating,
        issuing - loading + stalled,
    )
    parts[:, _L2:] = served * (prices - core.streamed[0]).clip(0)
    parts[~profile.counted] = np.nan
    return pd.DataFrame(parts, index=profile.index, columns=list(PARTS))


def time_shares(profile: Profile, reference: Core, target: Core) -> pd.DataFrame:
    """Each group's time on the target in each of PARTS, over its measured time on the reference.

    A row adds up to the group's ratio. Convolution gives the split on the reference and how each part
    changes, so that its errors on the two machines largely cancel. Groups without counts take their
    top-down shares, or else the split of the others, or else a typical one.
    """
    reference = reference.completed()
    target = target.completed(like=reference)
    here = convolve(profile, reference).to_numpy()
    there = convolve(profile, target, reference.caches).to_numpy(copy=True)
    # Counts say more about data than about instructions: time that they leave unexplained is the core's.
    in_core = here[:, :_L2].sum(axis=1)
    unexplained = np.nan_to_num(profile.seconds - here.sum(axis=1)).clip(0)
    there[:, :_L2] *= (1 + unexplained / in_core)[:, None]
    shares = there / (here.sum(axis=1) + unexplained)[:, None]

    pace = [target.instruction / reference.instruction, target.flop / reference.flop]
    changes = np.array([*pace, *(target.streamed / reference.streamed)])
    shares = np.where(profile.counted[:, None], shares, profile.top_down * changes)
    informed, weights = profile.informed, profile.seconds[profile.informed]
    usual = weights @ shares[informed] / weights.sum() if weights.sum() > 0 else _TYPICAL_SHARES * changes
    shares[~informed] = usual
    return pd.DataFrame(shares, index=profile.index, columns=list(PARTS))
