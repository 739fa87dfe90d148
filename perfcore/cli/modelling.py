"""Commands that pair runs, score models and predict."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from perfcore.cli.shell import (
    Commands,
    add_command,
    add_scheduler_option,
    open_study,
    progress_bar,
    show,
    warn,
)
from perfcore.errors import PerfcoreError

if TYPE_CHECKING:
    from perfcore.study.facade import Study

_ERRORS = ("mean_error", "median_error", "coverage", "width", "fastest_picked", "time_lost")
_RECIPE = ("clusters", "ensemble", "classifier", "regressor", "features", "seed")
_TRIAL_ERRORS = ("mean_error", "baseline_error", "nested_error")


def register(commands: Commands) -> None:
    parser = add_command(commands, "map", "Pair an app's bursts on two platforms.", _map)
    _add_case(parser, app_required=True, model=False)
    parser.add_argument("--target", required=True, help="the other platform")

    parser = add_command(commands, "evaluate", "Score the model beside a constant ratio.", _evaluate)
    _add_model(parser)
    parser.add_argument("--method", action="append", help="also score this method; `methods` lists them")
    parser.add_argument("--computation-only", action="store_true", help="without communication and host time")
    add_scheduler_option(parser)

    parser = add_command(commands, "predict", "Predict runtimes on every platform.", _predict)
    _add_case(parser, app_required=False)
    whole = parser.add_mutually_exclusive_group()
    whole.add_argument(
        "--steps", type=int, metavar="N", help="steps of the whole run, of which a few were traced"
    )
    whole.add_argument("--full-seconds", type=float, metavar="S", help="or its time on the reference")
    parser.add_argument(
        "--traced-steps", type=int, metavar="N", help="steps in the trace, if they are not found"
    )

    parser = add_command(commands, "explain", "Say why an app's time differs on a target.", _explain)
    _add_case(parser, app_required=True)
    parser.add_argument("--target", required=True, help="the other platform")

    parser = add_command(commands, "probe", "Name the regions most worth timing on each target.", _probe)
    _add_case(parser, app_required=True)

    parser = add_command(commands, "methods", "Rank all methods on the same held-out apps.", _methods)
    _add_model(parser)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--ablation", action="store_true", help="instead, with and without the kernels")
    instead.add_argument(
        "--learning-curve", action="store_true", help="instead, by the number of training apps"
    )
    add_scheduler_option(parser)

    parser = add_command(commands, "tune", "Try a recipe, search for one, or list the trials.", _tune)
    _add_reference(parser)
    parser.add_argument("--search", type=int, nargs="?", const=8, metavar="TRIALS", help="search (8 trials)")
    parser.add_argument("--clusters", type=int)
    parser.add_argument("--ensemble", type=int)
    parser.add_argument("--classifier")
    parser.add_argument("--regressor")
    parser.add_argument("--feature", action="append", dest="features", help="use only the features named")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--name", help="of the trial")
    parser.add_argument("--save", action="store_true", help="make the new or named trial the study's model")
    add_scheduler_option(parser)


def _add_reference(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--reference", help="the platform that was traced (default: the one with most counters)"
    )


def _add_model(parser: argparse.ArgumentParser) -> None:
    _add_reference(parser)
    parser.add_argument("--model", help="a trial's name, or `default` (default: the study's model)")


def _add_case(parser: argparse.ArgumentParser, app_required: bool, model: bool = True) -> None:
    (_add_model if model else _add_reference)(parser)
    parser.add_argument("--app", required=app_required)
    parser.add_argument("--input", help="if the app has several")
    parser.add_argument("--threads", type=int, help="if it ran with several counts")


def _case(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("reference", "app", "input", "threads")}


def _map(arguments: argparse.Namespace) -> None:
    with progress_bar() as progress:
        found = open_study(arguments).map(**_case(arguments), target=arguments.target, progress=progress)
    show(arguments, found, percent=["matched_share"])


def _evaluate(arguments: argparse.Namespace) -> None:
    study = open_study(arguments)
    methods = list(dict.fromkeys(["eccr", "constant", *(arguments.method or [])]))
    with progress_bar() as progress:
        found = study.evaluation(
            arguments.reference, arguments.model, methods, arguments.computation_only, progress
        )
    scores = found["scores"].to_dict("records")
    if not arguments.json:
        scores += found["summary"].assign(target="(all)").to_dict("records")
        scores.sort(key=lambda row: (row["protocol"], row["target"] == "(all)"))
    show(arguments, scores, ("protocol", "target", "method", "cases", *_ERRORS[:4]), _ERRORS)
    _warn_about_scores(study, arguments, found["skipped"])


def _methods(arguments: argparse.Namespace) -> None:
    study, skipped = open_study(arguments), {}
    with progress_bar() as progress:
        if arguments.ablation or arguments.learning_curve:
            experiment = study.ablation if arguments.ablation else study.learning_curve
            table, columns = experiment(arguments.reference, arguments.model, progress), None
        else:
            found = study.leaderboard(arguments.reference, arguments.model, progress)
            table, skipped = found["summary"].sort_values("mean_error"), found["skipped"]
            columns = ("method", "family", "mean_error", "median_error", *_ERRORS[4:], "fit_seconds", "needs")
    show(arguments, table, columns, (*_ERRORS, "low", "high"))
    if arguments.ablation and table.empty:
        warn("The study has no kernels: `perfcore calibrate` measures some.")
    _warn_about_scores(study, arguments, skipped)


def _warn_about_scores(study: Study, arguments: argparse.Namespace, skipped: dict[str, str]) -> None:
    for method, reason in skipped.items():
        warn(f"Not scored, {method}: {reason}")
    if study.recipe(arguments.model) != study.recipe("default"):
        warn("This recipe was chosen with these apps in view, so its errors are optimistic.")


def _predict(arguments: argparse.Namespace) -> None:
    extent = {name: getattr(arguments, name) for name in ("steps", "full_seconds", "traced_steps")}
    with progress_bar() as progress:
        table = open_study(arguments).predict(
            **_case(arguments), **extent, recipe=arguments.model, progress=progress
        )
    telling = [name for name in ("input", "threads") if table[name].nunique() > 1]
    parts = ["computation", "waiting", "communication"] if table["communication"].any() else []
    columns = ["app", *telling, "platform", "seconds", "low", "high", "measured", "speedup", "fastest_chance"]
    show(arguments, table, [*columns, *parts, "basis"], ["fastest_chance"])
    for note in table.attrs["notes"]:
        warn(note)


def _explain(arguments: argparse.Namespace) -> None:
    with progress_bar() as progress:
        found = open_study(arguments).explain(
            **_case(arguments), target=arguments.target, recipe=arguments.model, progress=progress
        )
    if arguments.json:
        show(arguments, found)
        return
    show(arguments, {"why": found["paragraph"]})
    for name in ("waterfall", "rules", "importance", "similar"):
        print()
        show(arguments, found[name].head(8), percent=["share", "importance"])


def _probe(arguments: argparse.Namespace) -> None:
    with progress_bar() as progress:
        probes = open_study(arguments).recommend_probe(
            **_case(arguments), recipe=arguments.model, progress=progress
        )
    best = probes.groupby("target", sort=False).head(3).drop(columns="row")
    show(arguments, best, percent=["share", "width", "width_after"])


def _tune(arguments: argparse.Namespace) -> None:
    from perfcore.models.recipe import Recipe

    study, name = open_study(arguments), arguments.name
    changes = {part: value for part in _RECIPE if (value := getattr(arguments, part)) is not None}
    if changes and arguments.search is not None:
        raise PerfcoreError("Either give a recipe's parts or --search for them, not both.")
    with progress_bar() as progress:
        if arguments.search is not None:
            name = study.search(arguments.reference, arguments.search, name, progress)["name"]
        elif changes:
            name = study.try_recipe(
                Recipe.from_json(Recipe().to_json() | changes), arguments.reference, name, progress
            )
    if arguments.save:
        if name is None:
            raise PerfcoreError("Say which trial to save, with --name; `--name default` undoes it.")
        study.use_model(name)
    trials = study.trials()
    show(arguments, trials, ("name", *_RECIPE[:4], *_TRIAL_ERRORS, "stale", "in_use"), _TRIAL_ERRORS)
    if trials.empty:
        warn("No trials yet: give a recipe's parts, or --search.")
