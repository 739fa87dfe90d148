"""Profiles: combining repeats, and pairing regions by name. Everything here takes all cases at once."""

import numpy as np
import pandas as pd

from perfcore.measure.sampling import UNNAMED

_KEY = ["case", "platform", "region"]
_MAD_TO_DEVIATION = 1.4826
# A run on the target that lacks more of the reference's time than this is only a probe.
_MOST_MISSING_SHARE = 0.01
# Solvers converge in somewhat different step counts; with under half the calls a run was cut short.
_LEAST_CALL_SHARE = 0.5


def combine_repeats(regions: pd.DataFrame, counters: list[str]) -> pd.DataFrame:
    """One row a case, platform and region, from one a run: medians, so one disturbed repeat does no harm.

    `regions` has case, platform, region, count, calls, seconds, wall_part and the counters.
    """
    regions = regions.assign(call_seconds=regions["seconds"] / regions["calls"])
    columns = ["count", "calls", "seconds", "call_seconds", "wall_part", *counters]
    return regions.groupby(_KEY, sort=False)[columns].median().reset_index()


def sampled_factors(own: pd.Series, other: pd.Series) -> np.ndarray:
    """For each region of one sampled profile, its time in another over its own. Both are seconds by region.

    Which functions get a region varies with the sampling and the processor, so those that only one run names
    are pooled with the rest of their library, or else with all the rest.
    """
    names = own.index.to_series(), other.index.to_series()
    shared = [name for name in own.index.intersection(other.index) if " (" in name and UNNAMED not in name]
    libraries = [name.str.extract(r" (\([^()]*\))$", expand=False) for name in names]
    pools = [name.where(name.isin(shared), library) for name, library in zip(names, libraries, strict=True)]
    pools = [pool.where(pool.isin(set(pools[0]) & set(pools[1]))).fillna("") for pool in pools]
    here, there = own.groupby(pools[0]).sum(), other.groupby(pools[1]).sum()
    factors = (there / here).reindex(pools[0]).fillna(other.sum() / own.sum()).to_numpy()
    return factors * other.sum() / (factors @ own)


def spread(seconds: list[float]) -> float:
    """The relative standard deviation of repeats, robustly where there are enough; NaN for one."""
    if len(seconds) < 2:
        return np.nan
    median = np.median(seconds)
    robust = _MAD_TO_DEVIATION * np.median(np.abs(np.subtract(seconds, median))) if len(seconds) > 2 else 0
    # The robust figure is zero when most repeats agree to the timer's last digit.
    return float((robust or np.std(seconds, ddof=1)) / median)


def pair_by_name(reference: pd.DataFrame, targets: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Pair combined regions. Returns the pairs with their ratios, and a summary by case and platform.

    The summary's `complete` is False where the target ran only some of the regions or calls.
    """
    pairs = targets.merge(reference.drop(columns="platform"), on=["case", "region"], suffixes=("_there", ""))
    pairs = pairs.assign(
        ratio=pairs["call_seconds_there"] / pairs["call_seconds"],
        pairs=pairs[["count", "count_there"]].min(axis=1),
        matched=pairs["seconds"] * pairs["count"],
    ).loc[lambda table: table["ratio"].between(0, np.inf, inclusive="neither")]
    pairs["partners"] = pairs["matched"] * pairs["ratio"]
    pairs["called"] = pairs["matched"] * pairs["calls_there"] / pairs["calls"]
    columns = ["pairs", "matched", "partners", "called", "wall_part_there"]
    sums = pairs.groupby(["case", "platform"])[columns].sum()
    compute = (reference["seconds"] * reference["count"]).groupby(reference["case"]).sum()
    target_seconds = targets.groupby(["case", "platform"])["wall_part"].sum().reindex(sums.index)
    share = (sums["matched"] / compute.reindex(sums.index.get_level_values("case")).to_numpy()).clip(upper=1)
    # Time in regions that the reference lacks means a whole run under other names, not a probe.
    has_other_regions = sums["wall_part_there"] < target_seconds * (1 - _MOST_MISSING_SHARE)
    summary = pd.DataFrame(
        {
            "pairs": sums["pairs"].round().astype(int),
            "matched_share": share,
            "ratio": sums["partners"] / sums["matched"],
            "busy_seconds": target_seconds,
            "complete": (share >= 1 - _MOST_MISSING_SHARE) | has_other_regions,
            "all_calls": sums["called"] / sums["matched"] >= _LEAST_CALL_SHARE,
        }
    )
    return pairs[[*_KEY, "ratio"]], summary
