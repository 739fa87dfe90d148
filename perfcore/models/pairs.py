"""What a model learns from: everything that a study knows, seen from one reference platform."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class Pairs:
    """A case is one app with one input and size. A row is a group of like bursts in a case."""

    reference: str
    cases: pd.DataFrame
    """Indexed 0..n-1: app, input, threads, role, simulated, seconds (the reference's wall time) and
    carried (the part of it that is in no burst, such as communication, and stays as it is)."""
    bursts: pd.DataFrame
    """Indexed 0..m-1: case, group (its key in the run), region, count (of bursts), call_seconds (of
    one call) and seconds (the row's part of the wall time; a case's rows add up to seconds - carried)."""
    features: pd.DataFrame
    """Beside `bursts`. NaN is missing; there may be no columns."""
    ratios: pd.DataFrame
    """Beside `bursts`, one column a target. NaN where the row was not measured there."""
    measured: pd.DataFrame
    """Beside `cases`, one column a target: its wall time there. NaN where there is no whole run; if
    some of the case's rows have ratios all the same, those are a probe."""
    noise: pd.DataFrame | None = None
    """As `measured`, with a column for the reference too: the relative spread of repeats, or NaN."""
    convolved: pd.DataFrame | None = None
    """As `ratios`: what convolution predicts, for the targets that have a signature."""
    clocks: dict[str, float] = field(default_factory=dict)
    """GHz, for the platforms where it is known."""
