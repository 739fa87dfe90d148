"""Models as a study keeps them: a recipe, its scores and the predictions that it gave."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from perfcore.errors import PerfcoreError
from perfcore.store.writer import to_json
from perfcore.study.core import Core
from perfcore.text import listed

if TYPE_CHECKING:
    import pandas as pd

    from perfcore.models.recipe import Recipe

DEFAULT_RECIPE = "default"
_LABELS = ("app", "input", "platform", "role", "partial")
_SCORES = ("mean_error", "median_error", "baseline_error", "burst_error", "nested_error")


class Recipes(Core):
    def recipes(self) -> dict[str, Recipe]:
        """The recipes that have been tried on this study, by name."""
        from perfcore.models.recipe import Recipe

        return {name: Recipe.from_json(trial["recipe"]) for name, trial in self.documents("trial").items()}

    def model_name(self) -> str | None:
        """The recipe that predictions use unless told otherwise; None is the default one."""
        name = self.documents("choice").get("model")
        return name if name in self.documents("trial") else None

    def use_model(self, name: str | None) -> None:
        """Make a trial's recipe the study's model."""
        if name in (None, DEFAULT_RECIPE):
            self.delete_document("choice", "model")
        else:
            self.recipe(name)
            self.save_document("choice", "model", name)

    def recipe(self, recipe: Recipe | str | None = None) -> Recipe:
        """A recipe by its name; None is the study's model."""
        from perfcore.models.recipe import Recipe

        name = recipe or self.model_name() or DEFAULT_RECIPE
        if not isinstance(name, str):
            return name
        known = {DEFAULT_RECIPE: Recipe()} | self.recipes()
        if name not in known:
            raise PerfcoreError(f"The study has no model {name!r}; it has {listed(map(repr, known))}.")
        return known[name]

    def trials(self) -> pd.DataFrame:
        """Each trial's recipe and scores. They are stale once a run behind them is relabelled or deleted."""
        import pandas as pd

        rows = [
            {"name": name, "reference": trial["reference"], **trial["recipe"]}
            | {score: trial["scores"].get(score) for score in _SCORES}
            | {
                "stale": self._fingerprint(trial["runs"]) != trial["fingerprint"],
                "newer_runs": len(self.run_records().keys() - trial["runs"]),
                "in_use": name == self.model_name(),
            }
            for name, trial in self.documents("trial").items()
        ]
        return pd.DataFrame(rows).astype(dict.fromkeys(_SCORES, float)) if rows else pd.DataFrame()

    def trial_predictions(self, name: str) -> pd.DataFrame:
        """What a trial predicted for each app while that app was held out, beside what was measured."""
        import pandas as pd

        self.recipe(name)
        return pd.DataFrame(self.documents("trial")[name]["predictions"])

    def delete_trial(self, name: str) -> None:
        with self.store.writing("decisions"):
            if name == self.model_name():
                self.use_model(None)
            self.delete_document("trial", name)

    def _keep_trial(
        self, name: str, recipe: Recipe, reference: str, scores: dict[str, Any], predictions: pd.DataFrame
    ) -> None:
        runs = list(self.run_records())
        trial = {"recipe": recipe.to_json(), "reference": reference, "scores": scores, "runs": runs}
        trial |= {"fingerprint": self._fingerprint(runs), "predictions": predictions.to_dict("list")}
        self.save_document("trial", name, trial)

    def _fingerprint(self, run_ids: Iterable[int]) -> str:
        records = self.run_records()
        labels = [[records[run][label] for label in _LABELS] if run in records else None for run in run_ids]
        return hashlib.sha256(to_json(labels).encode()).hexdigest()
