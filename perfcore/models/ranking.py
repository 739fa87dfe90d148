"""Which platform is fastest, from joint draws of their runtimes."""

from statistics import NormalDist

import numpy as np
import pandas as pd

LEVEL = 0.9
NORMAL_QUANTILE = NormalDist().inv_cdf((1 + LEVEL) / 2)
"""Half of an interval, in standard deviations."""
DRAWS = 1000
_TAIL_DEGREES = 4
_CLEAR_WIN = 0.8
_NEGLIGIBLE = 0.01


def error_draws(correlation: np.ndarray, seed: int) -> np.ndarray:
    """Heavy-tailed errors (draws by targets), each centred on 0 and with LEVEL of it within 1."""
    random = np.random.default_rng(seed)
    normal = random.standard_normal((DRAWS // 2, len(correlation))) @ np.linalg.cholesky(correlation).T
    errors = normal / np.sqrt(random.chisquare(_TAIL_DEGREES, (DRAWS // 2, 1)))
    errors = np.vstack([errors, -errors])
    return errors / np.quantile(errors, (1 + LEVEL) / 2, axis=0)


def chances(draws: pd.DataFrame) -> pd.DataFrame:
    """`fastest_probability` and `tied` for each column of draws of seconds (or of anything to minimise).

    A platform ties with the leader, the one with the least median, unless the leader beats it by over 1% in
    four draws of five. The leader is marked too, if any other is.
    """
    values = draws.to_numpy(dtype=float)
    best = values == values.min(axis=1, keepdims=True)
    leader = np.median(values, axis=0).argmin()
    tied = (values[:, [leader]] * (1 + _NEGLIGIBLE) < values).mean(axis=0) < _CLEAR_WIN
    return pd.DataFrame(
        {
            "fastest_probability": (best / best.sum(axis=1, keepdims=True)).mean(axis=0),
            "tied": tied & (tied.sum() > 1),
        },
        index=draws.columns,
    )
