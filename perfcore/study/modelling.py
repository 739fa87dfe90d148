"""How well models do on a study, and trying other recipes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Any

from perfcore.errors import PerfcoreError
from perfcore.progress import Progress, part_of, silent
from perfcore.study.predicting import Predicting
from perfcore.study.recipes import DEFAULT_RECIPE
from perfcore.text import one_line

if TYPE_CHECKING:
    import pandas as pd

    from perfcore.models.recipe import Recipe

_USUAL_METHODS = ("eccr", "constant")


class Modelling(Predicting):
    def evaluate(
        self,
        reference: str | None = None,
        recipe: Recipe | str | None = None,
        methods: Sequence[str] = _USUAL_METHODS,
        computation_only: bool = False,
        progress: Progress = silent,
    ) -> pd.DataFrame:
        """Errors by method, protocol and target. "apps held out" is the headline; "bursts" is optimistic."""
        return self.evaluation(reference, recipe, methods, computation_only, progress)["scores"].copy()

    def evaluation(
        self,
        reference: str | None = None,
        recipe: Recipe | str | None = None,
        methods: Sequence[str] = _USUAL_METHODS,
        computation_only: bool = False,
        progress: Progress = silent,
    ) -> dict[str, Any]:
        """`evaluate`'s scores, their summary over all targets, and the cases and rows behind them.

        With `computation_only`, communication and host time are left out of the times that are compared.
        """
        reference, chosen = self._reference(reference), self.recipe(recipe)

        def evaluated() -> dict[str, Any]:
            from perfcore.models.evaluation import evaluate

            pairs = self.pairs(reference, progress=progress)
            if computation_only:
                cases = pairs.cases.assign(
                    seconds=pairs.cases["seconds"] - pairs.cases["carried"], carried=0.0
                )
                seconds, case = pairs.bursts["seconds"], pairs.bursts["case"]
                there = pairs.ratios.mul(seconds, axis=0).groupby(case).sum()
                matched = pairs.ratios.notna().mul(seconds, axis=0).groupby(case).sum()
                measured = (there / matched).mul(cases["seconds"], axis=0).where(pairs.measured.notna())
                pairs = replace(pairs, cases=cases, measured=measured)
            return evaluate(pairs, chosen, tuple(methods), progress=progress)

        key = [reference, chosen.to_json(), list(methods), computation_only]
        return self.remember("evaluation", key, evaluated)

    def leaderboard(
        self, reference: str | None = None, recipe: Recipe | str | None = None, progress: Progress = silent
    ) -> dict[str, Any]:
        """`evaluation` of every method, on the same folds with whole apps held out."""
        return self._experiment("evaluation", "leaderboard", reference, recipe, progress)

    def ablation(
        self, reference: str | None = None, recipe: Recipe | str | None = None, progress: Progress = silent
    ) -> pd.DataFrame:
        """Held-out error with and without the kernels; empty in a study that has none."""
        return self._experiment("experiments", "ablation", reference, recipe, progress)["table"]

    def learning_curve(
        self, reference: str | None = None, recipe: Recipe | str | None = None, progress: Progress = silent
    ) -> pd.DataFrame:
        """Held-out error against the number of training apps."""
        return self._experiment("experiments", "learning_curve", reference, recipe, progress)["table"]

    def has_run(
        self, experiment: str, reference: str | None = None, recipe: Recipe | str | None = None
    ) -> bool:
        """Whether "leaderboard", "ablation" or "learning_curve" is known for the data as it stands."""
        return self.is_remembered(experiment, [self._reference(reference), self.recipe(recipe).to_json()])

    def try_recipe(
        self,
        recipe: Recipe,
        reference: str | None = None,
        name: str | None = None,
        progress: Progress = silent,
    ) -> str:
        """Score a recipe and keep it as a trial. Returns the trial's name."""
        return self._try(recipe, self._reference(reference), name, "trial", {}, progress)

    def search(
        self,
        reference: str | None = None,
        trials: int = 8,
        name: str | None = None,
        progress: Progress = silent,
    ) -> dict[str, Any]:
        """Search for a better recipe, and keep the best as the trial called `name` in the result.

        `nested_error` is what the search is worth on unseen apps: it chooses anew inside every fold.
        """
        from perfcore.models.experiments import search
        from perfcore.models.recipe import Recipe

        if trials < 2:
            raise PerfcoreError(f"A search needs at least 2 trials, not {trials}.")
        reference = self._reference(reference)
        pairs = self.pairs(reference, progress=progress)
        found = self.remember(
            "search", [reference, trials], lambda: search(pairs, Recipe(), trials, part_of(progress, 0, 2))
        )
        best, scores = Recipe.from_json(found["best"]), {"nested_error": found["nested_error"]}
        return found | {"name": self._try(best, reference, name, "search", scores, part_of(progress, 1, 2))}

    def _try(
        self,
        recipe: Recipe,
        reference: str,
        name: str | None,
        stem: str,
        scores: dict[str, Any],
        progress: Progress,
    ) -> str:
        from perfcore.models.evaluation import APPS_HELD_OUT, BURSTS

        taken = self.documents("trial")

        def is_free(name: str) -> bool:
            """Trying a recipe again scores its trial again."""
            return name not in taken or (self.recipe(name), taken[name]["reference"]) == (recipe, reference)

        name = one_line(name or "").strip() or next(filter(is_free, (f"{stem} {n}" for n in count(1))))
        if name == DEFAULT_RECIPE or (name in taken and self.recipe(name) != recipe):
            raise PerfcoreError(f"Another recipe is called {name!r} already: choose another name.")
        found = self.evaluation(reference, recipe, progress=progress)
        summary = found["summary"].set_index(["method", "protocol"])
        errors = summary["mean_error"]
        scores = scores | {
            "mean_error": errors.get(("eccr", APPS_HELD_OUT)),
            "median_error": summary["median_error"].get(("eccr", APPS_HELD_OUT)),
            "baseline_error": errors.get(("constant", APPS_HELD_OUT)),
            "burst_error": errors.get(("eccr", BURSTS)),
        }
        self._keep_trial(name, recipe, reference, scores, found["cases"].query("method == 'eccr'"))
        return name

    def _experiment(
        self, module: str, name: str, reference: str | None, recipe: Recipe | str | None, progress: Progress
    ) -> dict[str, Any]:
        reference, chosen = self._reference(reference), self.recipe(recipe)

        def run() -> dict[str, Any]:
            from importlib import import_module

            experiment = getattr(import_module(f"perfcore.models.{module}"), name)
            found = experiment(self.pairs(reference, progress=progress), chosen, progress)
            return found if isinstance(found, dict) else {"table": found}

        return self.remember(name, [reference, chosen.to_json()], run)
