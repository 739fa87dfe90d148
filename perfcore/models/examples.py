"""A study's pairs as arrays, cut into the parts that validation needs."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
import pandas as pd

from perfcore.models import weighted
from perfcore.models.pairs import Pairs
from perfcore.models.recipe import Recipe

THREADS = "Threads"
MOST_TRAINING_ROWS = 1000


@dataclass(frozen=True)
class Examples:
    """Rows of like bursts. Every array has one entry a row."""

    reference: str
    targets: list[str]
    feature_names: list[str]
    clock_ratios: np.ndarray
    """One a target: the log ratio if time went with the clock, or NaN."""
    row: np.ndarray
    """The row's place in `Pairs.bursts`."""
    case: np.ndarray
    app: np.ndarray
    unit: np.ndarray
    """What validation holds out together: an app, or a family of kernels."""
    piece: np.ndarray
    """What has a runtime of its own: an app's case, or a single kernel."""
    region: np.ndarray
    is_kernel: np.ndarray
    seconds: np.ndarray
    call_seconds: np.ndarray
    features: np.ndarray
    ratios: np.ndarray
    """Logarithms, rows by targets; NaN where not measured. `convolved` likewise."""
    convolved: np.ndarray
    unexplained: np.ndarray
    """The log of the case's measured wall time over what its bursts' true ratios give; rows by targets."""

    def __len__(self) -> int:
        return len(self.row)

    def take(self, rows: np.ndarray) -> "Examples":
        return replace(self, **{field.name: getattr(self, field.name)[rows] for field in fields(self)[4:]})

    def with_features(self, kept: np.ndarray) -> "Examples":
        names = [name for name, keep in zip(self.feature_names, kept, strict=True) if keep]
        return replace(self, feature_names=names, features=self.features[:, kept])

    def for_training(self) -> "Examples":
        """The rows that have a ratio; past MOST_TRAINING_ROWS, the heavy ones and a sample of the rest."""
        labelled = self.take(~np.isnan(self.ratios).all(axis=1))
        if len(labelled) <= MOST_TRAINING_ROWS:
            return labelled
        # A target that few apps ran on must keep its rows.
        known = ~np.isnan(labelled.ratios)
        need = (known / np.maximum(labelled.weights @ known, 1e-300)).max(axis=1) * labelled.weights
        rows, stands_for = weighted.sample(need, MOST_TRAINING_ROWS)
        return replace(labelled.take(rows), seconds=labelled.seconds[rows] * stands_for / need[rows])

    @cached_property
    def units(self) -> np.ndarray:
        """`unit`, numbered from 0. `pieces` likewise."""
        return np.unique(self.unit, return_inverse=True)[1]

    @cached_property
    def pieces(self) -> np.ndarray:
        return np.unique(self.piece, return_inverse=True)[1]

    @cached_property
    def first_rows(self) -> np.ndarray:
        """One row of each piece."""
        return np.unique(self.piece, return_index=True)[1]

    @cached_property
    def shares(self) -> np.ndarray:
        """Each row's share of its piece's time."""
        return self.seconds / np.bincount(self.pieces, self.seconds)[self.pieces]

    @cached_property
    def weights(self) -> np.ndarray:
        """Units count equally, and so do the pieces of a unit; within a piece, time counts."""
        return self.shares / np.bincount(self.units, self.shares)[self.units]

    @cached_property
    def trust(self) -> np.ndarray:
        """Weights for fitting. Milder, since a short region's ratio is a sound measurement too."""
        return np.sqrt(self.weights / self.weights.max()).clip(1e-3)

    @cached_property
    def piece_weights(self) -> np.ndarray:
        """For judging errors. Apps are what gets predicted, so all kernels together count as a few."""
        weights = np.bincount(self.pieces, self.weights)
        kernel = self.is_kernel[self.first_rows]
        if kernel.any() and not kernel.all():
            weights[kernel] *= min(1.0, 4 / weights[kernel].sum())
        return weights

    def totals(self, ratios: np.ndarray) -> np.ndarray:
        """Each piece's log ratio (pieces by targets), over the rows that were measured on the target."""
        factors = np.where(np.isnan(self.ratios), np.nan, np.exp(ratios))
        return np.log(weighted.means_by(self.pieces, factors, self.seconds, len(self.first_rows)))


def examples_of(pairs: Pairs, recipe: Recipe) -> Examples:
    bursts, targets = pairs.bursts, list(pairs.ratios.columns)
    case = bursts["case"].to_numpy(dtype=np.intp)
    seconds = np.maximum(np.nan_to_num(bursts["seconds"].to_numpy(dtype=float)), 1e-15)
    is_kernel = (pairs.cases["role"] == "kernel").to_numpy()[case]
    app = pd.factorize(pairs.cases["app"], sort=True)[0][case]
    region, region_names = pd.factorize(bursts["region"].fillna("").astype(str), sort=True)
    family = pd.factorize(np.array([name.partition("/")[0] for name in region_names], dtype=object))[0]
    features = pairs.features
    if recipe.features is not None:
        features = features[[name for name in features if name in recipe.features]]
    threads = pairs.cases["threads"].astype(float)
    if recipe.features is None and threads[pairs.cases["role"] != "kernel"].nunique() > 1:
        features = features.assign(**{THREADS: threads.to_numpy()[case]})
    ratios = _logarithms(pairs.ratios)
    convolved = pairs.ratios * np.nan if pairs.convolved is None else pairs.convolved.reindex(columns=targets)
    clocks = np.log([pairs.clocks.get(name) or np.nan for name in (pairs.reference, *targets)])

    cases = pairs.cases[["seconds", "carried"]].to_numpy(dtype=float)
    case_ratios = weighted.means_by(case, np.exp(ratios), seconds, len(cases))
    implied = cases[:, 1:] + (cases[:, :1] - cases[:, 1:]) * case_ratios
    return Examples(
        reference=pairs.reference,
        targets=targets,
        feature_names=list(features.columns),
        clock_ratios=clocks[0] - clocks[1:],
        row=np.arange(len(bursts)),
        case=case,
        app=app,
        unit=app * (len(region_names) + 1) + np.where(is_kernel, 1 + family[region], 0),
        piece=case * (len(region_names) + 1) + np.where(is_kernel, 1 + region, 0),
        region=region,
        is_kernel=is_kernel,
        seconds=seconds,
        call_seconds=bursts["call_seconds"].to_numpy(dtype=float),
        features=features.to_numpy(dtype=float),
        ratios=ratios,
        convolved=_logarithms(convolved),
        unexplained=_logarithms(pairs.measured.reindex(columns=targets) / implied)[case],
    )


def _logarithms(frame: pd.DataFrame) -> np.ndarray:
    values = frame.to_numpy(dtype=float)
    return np.log(np.where(np.isfinite(values) & (values > 0), values, np.nan))


def constant_ratios(training: Examples) -> np.ndarray:
    """The baseline, one log ratio a target: the median over the apps' cases, or else over the kernels."""
    totals = training.totals(training.ratios)
    kernel = training.is_kernel[training.first_rows]
    medians = []
    for column in totals.T:
        known = ~np.isnan(column)
        chosen = column[known & ~kernel] if (known & ~kernel).any() else column[known]
        medians.append(np.median(chosen) if len(chosen) else np.nan)
    return np.array(medians)
