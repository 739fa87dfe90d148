"""What the user wants to run, and what counts as best."""

import math
from dataclasses import dataclass
from typing import Literal

from perfcore.errors import PerfcoreError

Objective = Literal["time", "cost", "energy"]
OBJECTIVES: dict[Objective, str] = {
    "time": "fastest",
    "cost": "cheapest",
    "energy": "most frugal with energy",
}


@dataclass(frozen=True)
class Job:
    """An app to run `runs` times. `steps` or `full_seconds` extends a partial run to the whole."""

    app: str
    input: str | None = None
    threads: int | None = None
    runs: float = 1.0
    steps: int | None = None
    full_seconds: float | None = None
    traced_steps: int | None = None

    def __post_init__(self) -> None:
        if not 0 < self.runs < math.inf:
            raise PerfcoreError(f"The number of runs of {self.app!r} must be positive, not {self.runs}.")


@dataclass(frozen=True)
class Goal:
    """The deadline is in seconds, and the budget in the currency of the prices."""

    objective: Objective = "time"
    deadline: float | None = None
    budget: float | None = None
    use_measured: bool = True
    """Where the app has run on a platform, go by that time and not by the prediction."""

    def __post_init__(self) -> None:
        if self.objective not in OBJECTIVES:
            raise PerfcoreError(f"The objective is time, cost or energy, not {self.objective!r}.")
        for name, limit in (("deadline", self.deadline), ("budget", self.budget)):
            if limit is not None and not 0 < limit < math.inf:
                raise PerfcoreError(f"A {name} must be a positive number, not {limit}.")

    @property
    def limited(self) -> bool:
        return self.deadline is not None or self.budget is not None
