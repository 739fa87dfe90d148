"""Which few regions to time on a target, to narrow its interval most for the least machine time."""

from typing import Any

import numpy as np

from perfcore.models.examples import Examples
from perfcore.models.forecast import Forecaster

_CANDIDATES = 20
_CALLS = 10
_NEARLY_AS_NARROW = 1.01


def width(reach: Any) -> Any:
    """An interval's length as a share of the prediction."""
    return 2 * np.sinh(reach)


def ranked_probes(
    forecaster: Forecaster, case: Examples, predicted: np.ndarray, carried: float, target: int
) -> list[dict[str, Any]]:
    """The case's heaviest regions, best first: the cheapest of those that leave the narrowest interval.

    Rows that `case.ratios` has on the target count as probed already. The cost is that of ten calls.
    """
    done = ~np.isnan(case.ratios[:, target])
    time = np.bincount(case.region, case.seconds * ~done)
    regions = [region for region in np.argsort(-time, kind="stable")[:_CANDIDATES] if time[region] > 0]
    masks = [case.region == region for region in regions]
    before, *after = forecaster.probe_reaches(
        case, predicted, carried, target, [done, *(m | done for m in masks)]
    )
    costs = np.fmin(case.seconds, _CALLS * case.call_seconds) * np.exp(predicted[:, target])
    probes = [
        {
            "row": int(case.row[mask][case.seconds[mask].argmax()]),
            "cost_seconds": float(costs[mask].sum()),
            "share": float(case.shares[mask].sum()),
            "width": float(width(before)),
            "width_after": float(width(reach)),
        }
        for mask, reach in zip(masks, after, strict=True)
    ]
    enough = _NEARLY_AS_NARROW * min((probe["width_after"] for probe in probes), default=0.0)
    return sorted(probes, key=lambda probe: (max(probe["width_after"], enough), probe["cost_seconds"]))
