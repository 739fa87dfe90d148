"""The parts of the Tune page: the score, the recipe form, the search and the trials."""

from typing import Any

import pandas as pd
import streamlit as st

from perfcore import text
from perfcore.charts import accuracy
from perfcore.models.evaluation import APPS_HELD_OUT, BURSTS
from perfcore.models.recipe import CLASSIFIERS, REGRESSORS, Recipe
from perfcore.study.recipes import DEFAULT_RECIPE
from perfcore.ui.elements import plain_errors, show_chart, working
from perfcore.ui.glossary import TERMS
from perfcore.ui.view import View
from perfcore.wording import percent

_MOST_IN_A_CLASSROOM = 64
_SCORES = {
    "mean_error": "Error on unseen apps",
    "baseline_error": "Constant ratio",
    "burst_error": "Error of one burst (optimistic)",
    "nested_error": "Nested error",
}


def show_scores(view: View, found: dict[str, Any]) -> None:
    summary = found["summary"].set_index(["method", "protocol"])
    model, baseline = summary.loc["eccr", APPS_HELD_OUT], summary.loc["constant", APPS_HELD_OUT]
    with st.container(horizontal=True):
        _metric("Error on unseen apps", model["mean_error"], TERMS["held-out error"], baseline["mean_error"])
        if ("eccr", BURSTS) in summary.index:
            over_bursts = summary["mean_error"].xs(BURSTS, level="protocol")
            why = (
                "Cross-validation over bursts: the same app's other bursts are in training, which flatters. "
                "It can still be the larger figure, because errors of single bursts cancel in a whole run."
            )
            _metric("Error of one burst (optimistic)", over_bursts["eccr"], why, over_bursts["constant"])
        _metric("Inside the 90% interval", model["coverage"], "How many measured times the intervals held.")
        noise = view.study.pairs(view.reference).noise
        if noise is not None and noise.notna().any(axis=None):
            why = "How much repeats of one run differ. No model can be more exact than this."
            _metric("Noise floor", noise.stack().median(), why)
    if view.study.recipe(view.model) != Recipe():
        st.caption("This recipe was chosen with these apps in view, so its errors are somewhat optimistic.")


def show_fit(view: View, found: dict[str, Any]) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        cases = found["cases"]
        show_chart(accuracy.predicted_against_measured(cases[cases["method"] == "eccr"], view.colours))
    with right:
        scores = found["scores"]
        show_chart(accuracy.errors_by_target(scores[scores["protocol"] == APPS_HELD_OUT]))


def show_recipe_form(view: View) -> None:
    start, features = view.study.recipe(view.model), list(view.study.pairs(view.reference).features)
    most = _MOST_IN_A_CLASSROOM if view.classroom else 256
    with st.form("recipe", border=False):
        columns = st.columns(4)
        clusters = columns[0].number_input(
            "Clusters", 1, 64, start.clusters, help="The most kinds of burst that one member tells apart."
        )
        ensemble = columns[1].number_input(
            "Ensemble size", 1, most, min(start.ensemble, most), help="How many models are averaged."
        )
        classifier = columns[2].selectbox(
            "Classifier", CLASSIFIERS, CLASSIFIERS.index(start.classifier), help="Puts a burst in a cluster."
        )
        regressor = columns[3].selectbox(
            "Regressor", REGRESSORS, REGRESSORS.index(start.regressor), help="Gives the ratio in a cluster."
        )
        kept = [name for name in start.features or () if name in features]
        everything = f"All {len(features)}" if features else "The reference's runs have no counters"
        used = st.multiselect("Features", features, kept, placeholder=everything, help=TERMS["feature"])
        with st.container(horizontal=True):
            tried = st.form_submit_button("Try this recipe", type="primary", icon=":material/play_arrow:")
            searched = not view.classroom and st.form_submit_button(
                "Search automatically",
                icon=":material/manage_search:",
                help="Tries several recipes, and scores the search itself on apps that it never saw.",
            )
    with plain_errors():
        if tried:
            recipe = Recipe(int(clusters), int(ensemble), classifier, regressor, tuple(used) or None)
            with working("Scoring the recipe") as progress:
                view.study.try_recipe(recipe, view.reference, progress=progress)
        if searched:
            with working("Searching") as progress:
                _show_search(view.study.search(view.reference, progress=progress))


def _show_search(found: dict[str, Any]) -> None:
    gain = found["nested_error"] < found["default_error"]
    st.info(
        f"The search's choice is kept as “{text.markdown(found['name'])}”. "
        "On apps that it had not seen, searching "
        f"gives an error of {percent(found['nested_error'])}; the default recipe gives "
        f"{percent(found['default_error'])} and a constant ratio {percent(found['constant_error'])}. "
        + ("So the search's choice is worth saving." if gain else "So the default is the safer model."),
        icon=":material/manage_search:",
    )


def show_trials(view: View) -> None:
    study = view.study
    trials = study.trials()
    if trials.empty or (trials := trials[trials["reference"] == view.reference]).empty:
        return
    default = view.cached(study.evaluation, view.reference, DEFAULT_RECIPE, activity="Scoring the default")
    errors = default["summary"].set_index(["method", "protocol"])["mean_error"]
    first = Recipe().to_json() | {
        "name": DEFAULT_RECIPE,
        "mean_error": errors["eccr", APPS_HELD_OUT],
        "baseline_error": errors["constant", APPS_HELD_OUT],
        "burst_error": errors.get(("eccr", BURSTS)),
        "stale": False,
        "newer_runs": 0,
        "in_use": study.model_name() is None,
    }
    trials = pd.concat([pd.DataFrame([first]), trials], ignore_index=True)
    show_chart(accuracy.trials_side_by_side(trials, errors["constant", APPS_HELD_OUT]))
    trials["features"] = [
        f"{len(names)} chosen" if isinstance(names, list) else "all" for names in trials["features"]
    ]
    trials["state"] = [_state(trial) for trial in trials.itertuples()]
    parts = ["name", "state", "clusters", "ensemble", "classifier", "regressor", "features"]
    st.dataframe(
        trials[parts + list(trials[list(_SCORES)].dropna(axis=1, how="all"))].round(3),
        hide_index=True,
        placeholder="",
        column_config={name: name.capitalize() for name in parts}
        | {
            name: st.column_config.NumberColumn(title, format="percent", step=0.001)
            for name, title in _SCORES.items()
        },
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Trial", trials["name"], len(trials) - 1, width=220)
        st.button("Save as the study's model", on_click=_save, args=(view, name), icon=":material/check:")
        if name != DEFAULT_RECIPE:
            st.button("Score again", on_click=_score_again, args=(view, name), icon=":material/refresh:")
            with st.popover("Delete", icon=":material/delete:"):
                st.markdown(f"Delete “{text.markdown(name)}” and its scores?")
                st.button("Yes, delete it", on_click=study.delete_trial, args=(name,))


def _save(view: View, name: str) -> None:
    view.study.use_model(name)
    view.choose(model=None)
    st.toast(f"Predictions now use “{text.markdown(name)}”.")


def _score_again(view: View, name: str) -> None:
    with plain_errors(), working("Scoring the recipe") as progress:
        view.study.try_recipe(view.study.recipe(name), view.reference, name, progress)


def _state(trial: Any) -> str:
    age = "stale: its runs have changed" if trial.stale else "new runs since" if trial.newer_runs else ""
    return ", ".join(filter(None, ["in use" * trial.in_use, age]))


def _metric(title: str, share: float, meaning: str, baseline: float | None = None) -> None:
    beside = None if baseline is None else f"constant ratio: {baseline:.1%}"
    st.metric(
        title, f"{share:.1%}", beside, "off", delta_arrow="off", help=meaning, border=True, height="stretch"
    )
