"""What a page works with: the open study and the user's choices in it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
import streamlit as st

from perfcore import Study
from perfcore.charts.style import platform_colours
from perfcore.study.location import DEFAULT_STUDY
from perfcore.study.recipes import DEFAULT_RECIPE
from perfcore.ui import caching, classroom, studies
from perfcore.ui.navigation import CHOICES

_DEPENDENT = {"study": CHOICES[1:], "reference": ("cluster",), "model": ("cluster",)}


def choose(**choices: str | int | None) -> None:
    """Change the held choices. Those that depend on a changed one are forgotten."""
    query = st.query_params.to_dict()
    for key, value in choices.items():
        if key in query and query[key] != value:
            query = {name: held for name, held in query.items() if name not in _DEPENDENT.get(key, ())}
    wanted = {key: str(value) for key, value in (query | choices).items() if value is not None}
    for key in CHOICES:
        if key not in wanted:
            st.query_params.pop(key, None)
    changed = {
        key: wanted[key] for key in CHOICES if key in wanted and st.query_params.get(key) != wanted[key]
    }
    if changed:
        st.query_params.update(changed)


def held(key: str, options: list[str]) -> str | None:
    """The choice in the URL if it is among the options, or else the first of them."""
    value = st.query_params.get(key)
    return value if value in options else next(iter(options), None)


@dataclass
class View:
    study: Study
    name: str
    choose = staticmethod(choose)

    @property
    def classroom(self) -> bool:
        return classroom.active()

    @property
    def is_demo(self) -> bool:
        return self.name in studies.DEMOS

    @property
    def runs(self) -> pd.DataFrame:
        return self.cached(self.study.runs)

    @property
    def simulated(self) -> bool:
        return self.study.simulated

    @cached_property
    def colours(self) -> dict[str, str]:
        return platform_colours(self.study.platforms().index)

    @cached_property
    def references(self) -> list[str]:
        return self.study.references()

    @cached_property
    def reference(self) -> str | None:
        return held("reference", self.references)

    @cached_property
    def apps(self) -> list[str]:
        return self.cached(_apps, self.study, self.reference)

    @cached_property
    def app(self) -> str | None:
        return held("app", self.apps)

    @cached_property
    def models(self) -> list[str]:
        tried = sorted(self.study.documents("trial"))
        return [DEFAULT_RECIPE] * (self.study.model_name() is not None) + tried

    @cached_property
    def model(self) -> str | None:
        """A recipe's name, or None for the study's own model."""
        name = st.query_params.get("model")
        return name if name in self.models else None

    @property
    def cluster(self) -> int | None:
        number = st.query_params.get("cluster", "")
        return int(number) if number.isdecimal() and len(number) < 6 else None

    def cached(
        self, function: Callable[..., caching.Result], *arguments: Any, **options: Any
    ) -> caching.Result:
        """See `caching.cached`. Arguments are plain values or the study."""
        return caching.cached(self.study.revision, function, *arguments, **options)

    def own_study(self) -> Study:
        """The study that the user's files belong in. From a demo, that is a new one, which then opens."""
        classroom.check_room()
        if not self.is_demo:
            return self.study
        # A study left empty by a failed import is used again.
        empty = (
            name
            for name, path in studies.available().items()
            if name.startswith(DEFAULT_STUDY) and _is_empty(Study(path))
        )
        name = next(empty, None) or studies.create(studies.unused_name(DEFAULT_STUDY)).name
        choose(study=name)
        return studies.open_named(name)


def _is_empty(study: Study) -> bool:
    return not study.run_records() and study.fact_sources().empty


def _apps(study: Study, reference: str | None) -> list[str]:
    """Those with the most left to predict come first, since they are what the user is asking about."""
    runs = study.runs()
    if (runs["role"] == "app").any():
        runs = runs[runs["role"] == "app"]
    platforms = runs.groupby(["app", "input"])["platform"].transform("nunique")
    apps = (
        runs.assign(on_reference=runs["platform"] == reference, platforms=platforms)
        .groupby("app")
        .agg(on_reference=("on_reference", "any"), platforms=("platforms", "min"))
    )
    complete = apps["platforms"] == platforms.max()
    return sorted(
        apps.index, key=lambda app: (not apps.at[app, "on_reference"], complete[app], app.casefold())
    )
