"""A model's settings, as a study stores them."""

from dataclasses import asdict, dataclass, fields
from typing import Any

from perfcore.errors import PerfcoreError

CLASSIFIERS = ("tree", "neighbours", "forest", "logistic")
REGRESSORS = ("kernel", "linear", "tree", "mean")
_RANGES = {"clusters": (1, 64), "ensemble": (1, 256), "seed": (0, 2**32 - 1)}


@dataclass(frozen=True)
class Recipe:
    """With the study's data, this decides every prediction. `Recipe()` is the default."""

    clusters: int = 16
    ensemble: int = 32
    classifier: str = "tree"
    regressor: str = "kernel"
    features: tuple[str, ...] | None = None
    """The features to use; None means all."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if type(value) is not int or not low <= value <= high:
                raise PerfcoreError(f"A recipe's {name} must be a whole number from {low} to {high}.")
        for name, choices in (("classifier", CLASSIFIERS), ("regressor", REGRESSORS)):
            if getattr(self, name) not in choices:
                raise PerfcoreError(f"A recipe's {name} must be one of {', '.join(choices)}.")
        if self.features is not None:
            if not isinstance(self.features, list | tuple) or any(type(f) is not str for f in self.features):
                raise PerfcoreError("A recipe's features must be a list of names.")
            object.__setattr__(self, "features", tuple(self.features))

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"features": None if self.features is None else list(self.features)}

    @classmethod
    def from_json(cls, body: dict[str, Any]) -> "Recipe":
        if unknown := set(body) - {field.name for field in fields(cls)}:
            raise PerfcoreError(f"A recipe has no setting named {min(unknown)}.")
        return cls(**body)


DEFAULT = Recipe()
