"""How long an app will take on each platform, and why."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from perfcore.errors import NotEnoughDataError, PerfcoreError
from perfcore.progress import Progress, silent
from perfcore.study.pairing import Pairing
from perfcore.study.recipes import Recipes
from perfcore.text import listed

if TYPE_CHECKING:
    import pandas as pd

    from perfcore.models.pairs import Pairs
    from perfcore.models.recipe import Recipe
    from perfcore.study.forecasts import Extent


@dataclass(frozen=True)
class Forecast:
    table: pd.DataFrame
    """One row a platform, fastest first, as `predict` gives."""
    draws: pd.DataFrame
    """Possible runtimes, one column a platform; within a row their errors go together."""
    ratios: pd.DataFrame
    """Predicted, by group of the run, one column a target."""
    by_behaviour: pd.DataFrame
    """Seconds of computation, one row a behaviour's number and one column a platform with learned ratios."""
    notes: list[str]
    run_id: int

    @property
    def unfamiliar_share(self) -> float:
        """The share of the app's time that is unlike anything in training; NaN without a model."""
        return float(self.table["unfamiliar_share"].max())


@dataclass(frozen=True)
class Behaviours:
    rows: pd.DataFrame
    """One a group of like bursts: case, app, input, threads, role, run_id, group, region, count, seconds,
    cluster, behaviour (its name), and x and y on a map of feature space."""
    features: pd.DataFrame
    ratios: pd.DataFrame
    """Measured, beside `rows`, one column a target."""
    summary: pd.DataFrame
    """One row a cluster: behaviour, time_share, rows and bursts."""
    profile: pd.DataFrame
    """cluster, behaviour, feature, value and score, its distance from the study's mean."""
    axes: list[str]


class Predicting(Pairing, Recipes):
    def predict(
        self,
        reference: str | None = None,
        app: str | None = None,
        input: str | None = None,
        threads: int | None = None,
        steps: int | None = None,
        full_seconds: float | None = None,
        traced_steps: int | None = None,
        recipe: Recipe | str | None = None,
        progress: Progress = silent,
    ) -> pd.DataFrame:
        """Runtimes with 90% intervals, one row a platform, from a model that never saw the app.

        Without `app`, for every app that lacks a run on some target. For a partial run, give the whole
        run's `steps` or `full_seconds`. What a reader should also know is in `attrs["notes"]`.
        """
        import pandas as pd

        from perfcore.study.forecasts import COLUMNS, Extent

        reference, chosen = self._reference(reference), self.recipe(recipe)
        extent = Extent(steps, full_seconds, traced_steps)

        def predicted() -> dict[str, Any]:
            by_source: dict[str, list[tuple[str, str, int]]] = {}
            for labels in self._wanted(reference, app, input, threads, bool(extent)):
                by_source.setdefault(self._counter_source(reference, labels[0]), []).append(labels)
            found: list[dict[str, Any]] = []
            for source, wanted in by_source.items():
                pairs = self.pairs(reference, source, progress)
                found += self._forecasts(pairs, _cases(pairs, wanted), chosen, extent, progress)
            if not found:
                note = "Every app has run on every platform; name one to see what would have been predicted."
                return {"table": pd.DataFrame(columns=COLUMNS), "notes": [note]}
            return {
                "table": pd.concat([one["table"] for one in found], ignore_index=True),
                "notes": list(dict.fromkeys(note for one in found for note in one["notes"])),
            }

        key = [reference, app, input, threads, vars(extent), self._model_key(chosen)]
        result = self.remember("prediction", key, predicted)
        table = result["table"].copy()
        table.attrs["notes"] = list(result["notes"])
        return table

    def forecast(
        self,
        reference: str | None,
        app: str,
        input: str | None = None,
        threads: int | None = None,
        steps: int | None = None,
        full_seconds: float | None = None,
        traced_steps: int | None = None,
        recipe: Recipe | str | None = None,
        progress: Progress = silent,
    ) -> Forecast:
        """One app's prediction, with what lies behind it."""
        from perfcore.study.forecasts import Extent

        reference, chosen = self._reference(reference), self.recipe(recipe)
        extent = Extent(steps, full_seconds, traced_steps)

        def forecast() -> dict[str, Any]:
            pairs, case = self._case(reference, app, input, threads, progress)
            (found,) = self._forecasts(pairs, [case], chosen, extent, progress)
            rows = self._behaviours(pairs, self._counter_source(reference, app), chosen).rows
            rows = rows[rows["case"] == case].set_index("group")
            seconds = found["ratios"].assign(**{reference: 1.0}).mul(rows["seconds"], axis=0)
            seconds = seconds.groupby(rows["cluster"]).sum()
            computation = found["table"].set_index("platform")["computation"][seconds.columns]
            return found | {
                "by_behaviour": seconds * computation / seconds.sum(),
                "run_id": int(pairs.cases.at[case, "run_id"]),
            }

        own = self.find_run(app, reference, input, threads)
        return Forecast(**self.remember("forecast", [own, vars(extent), self._model_key(chosen)], forecast))

    def behaviours(
        self,
        reference: str | None = None,
        recipe: Recipe | str | None = None,
        app: str | None = None,
        progress: Progress = silent,
    ) -> Behaviours:
        """The clusters of all bursts on the reference. `app` chooses hardware or simulated counts."""
        reference = self._reference(reference)
        source = self._counter_source(reference, app)
        return self._behaviours(self.pairs(reference, source, progress), source, self.recipe(recipe))

    def explain(
        self,
        reference: str | None,
        app: str,
        target: str,
        input: str | None = None,
        threads: int | None = None,
        recipe: Recipe | str | None = None,
        progress: Progress = silent,
    ) -> dict[str, Any]:
        """Why the app's time differs on a target: paragraph, waterfall, rules, importance and similar."""
        chosen = self.recipe(recipe)
        pairs, case = self._case(reference, app, input, threads, progress)
        if target not in pairs.ratios:
            raise PerfcoreError(
                f"No model was learned for {target!r}; there is one for {listed(pairs.ratios)}."
            )

        def explained() -> dict[str, Any]:
            from perfcore.models.explanation import explain

            return explain(self._with_probes(pairs, [case]), case, target, chosen)

        run_id = int(pairs.cases.at[case, "run_id"])
        return self.remember("explanation", [run_id, target, chosen.to_json()], explained)

    def recommend_probe(
        self,
        reference: str | None,
        app: str,
        input: str | None = None,
        threads: int | None = None,
        recipe: Recipe | str | None = None,
        progress: Progress = silent,
    ) -> pd.DataFrame:
        """For each target, best first, the regions whose timing there would narrow the interval most."""
        chosen = self.recipe(recipe)
        pairs, case = self._case(reference, app, input, threads, progress)

        def recommended() -> dict[str, Any]:
            from perfcore.models.prediction import recommend_probes

            return {"probes": recommend_probes(self._with_probes(pairs, [case]), case, chosen)}

        run_id = int(pairs.cases.at[case, "run_id"])
        return self.remember("probes", [run_id, chosen.to_json()], recommended)["probes"].copy()

    def _wanted(
        self, reference: str, app: str | None, input: str | None, threads: int | None, extended: bool
    ) -> list[tuple[str, str, int]]:
        runs = self.find_runs(app, reference, input, threads)
        if app is None:
            every = list(self.run_records().values())
            whole = {(run["app"], run["input"], run["platform"]) for run in every if not run["partial"]}
            others = {*self.platforms().index, *self.what_if_machines()} - {reference}
            states = self.links(reference).groupby(["app", "input"])["state"]
            probed = {labels for labels, state in states if (state == "probe").any()}
            runs = [
                run
                for run in runs
                if run["role"] == "app"
                and (
                    extended
                    or not others
                    or (run["app"], run["input"]) in probed
                    or any((run["app"], run["input"], other) not in whole for other in others)
                )
            ]
        return list(dict.fromkeys((run["app"], run["input"], run["threads"]) for run in runs))

    def _case(
        self, reference: str | None, app: str, input: str | None, threads: int | None, progress: Progress
    ) -> tuple[Pairs, int]:
        reference = self._reference(reference)
        run = self.run_records()[self.find_run(app, reference, input, threads)]
        pairs = self.pairs(reference, self._counter_source(reference, app), progress)
        return pairs, _cases(pairs, [(app, run["input"], run["threads"])])[0]

    def _model_key(self, recipe: Recipe) -> list[Any]:
        return [recipe.to_json(), self.documents("what-if machine")]

    def _with_probes(self, pairs: Pairs, cases: list[int]) -> Pairs:
        """A brief run on both platforms is scored like a whole one, but for its own app it is a probe."""
        links = self.links(pairs.reference)
        measured = pairs.measured.copy()
        for link in links[(links["state"] == "probe") & links["case"].isin(cases)].itertuples():
            if link.platform in measured:
                measured.loc[link.case, link.platform] = float("nan")
        return replace(pairs, measured=measured)

    def _forecasts(
        self, pairs: Pairs, cases: list[int], recipe: Recipe, extent: Extent, progress: Progress
    ) -> Iterator[dict[str, Any]]:
        from perfcore.models.prediction import predict
        from perfcore.study.forecasts import Learned, conclude

        learned: dict[int, Learned] = {}
        reasons: dict[int, list[str]] = {}
        try:
            found = predict(self._with_probes(pairs, cases), cases, recipe, progress=progress)
        except NotEnoughDataError as refusal:
            reasons = {case: [str(refusal)] for case in cases}
        else:
            reasons = found["unpredicted"].groupby("case")["reason"].agg(list).to_dict()
            rows = pairs.bursts.loc[found["ratios"].index]
            ratios = dict(list(found["ratios"].set_axis(rows["group"]).groupby(rows["case"].to_numpy())))
            draws = dict(list(found["draws"].iloc[:, 1:].groupby(found["draws"].iloc[:, 0])))
            for case, platforms in found["platforms"].groupby("case"):
                own = draws[case].dropna(axis=1).reset_index(drop=True)
                learned[case] = Learned(platforms, ratios[case].dropna(axis=1, how="all"), own)
        answers = [conclude(self, pairs, case, learned.get(case, Learned()), extent) for case in cases]
        if not extent and all(len(answer["table"]) == 1 for answer in answers):
            raise NotEnoughDataError(reasons[cases[0]][0])
        for case, answer in zip(cases, answers, strict=True):
            notes = answer["notes"] + reasons.get(case, [])
            yield answer | {"ratios": learned.get(case, Learned()).ratios, "notes": notes}

    def _behaviours(self, pairs: Pairs, source: str, recipe: Recipe) -> Behaviours:
        def clustered() -> dict[str, Any]:
            from perfcore.models.behaviours import behaviours

            return behaviours(pairs, recipe)

        found = self.remember("behaviours", [pairs.reference, source, recipe.to_json()], clustered)
        rows = pairs.bursts.join(pairs.cases[["app", "input", "threads", "role", "run_id"]], on="case")
        rows = rows.join(found["rows"])
        return Behaviours(
            rows, pairs.features, pairs.ratios, found["clusters"], found["profile"], found["axes"]
        )


def _cases(pairs: Pairs, wanted: list[tuple[str, str, int]]) -> list[int]:
    labels = pairs.cases[["app", "input", "threads"]].itertuples(index=False, name=None)
    numbers = {key: case for case, key in enumerate(labels)}
    return [numbers[key] for key in wanted]
