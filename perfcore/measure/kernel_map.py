"""The kernels as a map: how two platforms differ across them, and where an app lies among them."""

from typing import Any

import numpy as np
import pandas as pd

from perfcore.bursts.features import features
from perfcore.errors import NotEnoughDataError
from perfcore.models.space import FeatureSpace, distances

_NAME = r"^(?P<shape>.*?)(?:, (?P<size>\d{1,9}) (?P<unit>[KM])iB)?(?P<all_cores>, all cores)?$"
_MOST_BURSTS = 200
_LINE_BYTES = 64
# Single precision, summed in another order on another vector width, agrees to about this.
_CHECKSUM_TOLERANCE = 1e-3


def kernel_ratios(reference: pd.DataFrame, target: pd.DataFrame) -> pd.DataFrame:
    """Each table has region, seconds, noise and checksum, with a row for each repeat of a kernel."""
    here, there = (table.groupby("region", sort=False).median() for table in (reference, target))
    both = here.join(there, how="inner", suffixes=("", "_there"))
    parts = both.index.to_series().str.extract(_NAME)
    return pd.DataFrame(
        {
            "shape": parts["shape"],
            "working_set": parts["size"].astype(float) * parts["unit"].map({"K": 2**10, "M": 2**20}),
            "all_cores": parts["all_cores"].notna(),
            "seconds": both["seconds"],
            "ratio": both["seconds_there"] / both["seconds"],
            "noise": np.hypot(both["noise"], both["noise_there"]),
            "same_result": np.isclose(both["checksum"], both["checksum_there"], rtol=_CHECKSUM_TOLERANCE),
        }
    ).reset_index(names="kernel")


def among_kernels(app: pd.DataFrame, kernels: pd.DataFrame) -> dict[str, Any]:
    """From the groups of each: the features that they share, and each of the app's nearest kernel.

    A burst is `outside` when no kernel is as near to it as the loneliest kernels are to another shape.
    """
    app = _longest(app)
    own, theirs = features(app.drop(columns=["run_id", "share"])), features(kernels.drop(columns="run_id"))
    shared = [name for name in theirs if name in own and theirs[name].nunique() > 1]
    if len(shared) < 2:
        raise NotEnoughDataError("The app and the kernels share too few counters to be placed on one map.")
    own, theirs = own[shared].dropna(how="all"), theirs[shared]
    space = FeatureSpace(theirs.to_numpy())
    here, there = (space.place(table.to_numpy()) * space.stretch() for table in (own, theirs))
    apart = distances(here, there)
    shapes = kernels["region"].str.extract(_NAME)["shape"].to_numpy()
    to_other_shapes = np.where(shapes[:, None] == shapes, np.inf, distances(there, there)).min(axis=1)
    bursts = app.loc[own.index, ["region", "share"]].assign(
        nearest=kernels["region"].to_numpy()[apart.argmin(axis=1)],
        outside=apart.min(axis=1) > np.quantile(to_other_shapes, 0.95, method="lower"),
    )
    return {"features": shared, "app": bursts.join(own), "kernels": kernels[["region"]].join(theirs)}


def roofline_points(groups: pd.DataFrame) -> pd.DataFrame:
    """The longest groups with flops: their rate on one core, and their flops a byte from main memory."""
    from perfcore.models.convolution import Profile

    groups = _longest(groups)
    work = Profile.of(groups.drop(columns=["run_id", "share"]))
    known = (work.flops > 0) & ~np.isnan(work.misses[:, -1])
    intensity = work.flops / (work.misses[:, -1] * _LINE_BYTES).clip(1)
    return groups[["region", "share"]].assign(flops=work.flops / work.seconds, intensity=intensity)[known]


def _longest(groups: pd.DataFrame) -> pd.DataFrame:
    seconds = groups["seconds"] * groups["count"]
    return groups.assign(share=seconds / seconds.sum()).nlargest(_MOST_BURSTS, "share")
