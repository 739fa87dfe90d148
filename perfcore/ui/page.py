"""The set-up that every page starts with. A deep link runs a page without app.py, so each stands alone."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import streamlit as st

from perfcore import text, warming
from perfcore.study.demos import DEMO_NAMES
from perfcore.study.machines import MEASURED_DEMO
from perfcore.ui import classroom, navigation, studies
from perfcore.ui.elements import plain_errors
from perfcore.ui.glossary import TERMS, explain_terms
from perfcore.ui.view import View, held
from perfcore.ui.view import choose as hold

_HIDDEN = {"visible": False}
_BARS = """<rect y="5" width="12" height="6" rx="2" fill="#009E73"/>
<rect y="13" width="19" height="6" rx="2" fill="#2B83C6"/>
<rect y="21" width="26" height="6" rx="2" fill="#E69F00"/>"""
# Drawn here, because the browser would fetch a Material icon for its tab from Google.
_ICON = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="-3 0 32 32">{_BARS}</svg>'
_LOGO = f"""<svg xmlns="http://www.w3.org/2000/svg" width="140" height="32" viewBox="0 0 140 32">{_BARS}
<text x="34" y="24" font-family="sans-serif" font-size="22" font-weight="700"
 fill="#2B83C6">perfcore</text>
</svg>"""


@contextmanager
def open_page(
    name: str, choose: Sequence[str] = (), terms: Sequence[str] = (), title: str | None = None
) -> Iterator[View]:
    """Draw what surrounds a page. `choose` names the selectors to show: app, reference and model."""
    page = navigation.PAGES[name]
    st.set_page_config(f"{page.title} · perfcore", _ICON, "wide", initial_sidebar_state=264)
    st.logo(_LOGO)
    picker = st.sidebar.container(horizontal=True, wrap=False, vertical_alignment="bottom", gap="xsmall")
    header = st.container(horizontal=True, vertical_alignment="bottom")
    heading = header.container(gap=None)
    heading.title(title or page.title, anchor=False)
    heading.caption(page.purpose)
    labels = heading.container(horizontal=True, vertical_alignment="center")

    menu, loading = st.sidebar.container(), st.sidebar.empty()
    if not st.session_state.get("has_plotly"):
        # The browser takes a second to load Plotly, and may as well do so while the page is worked out.
        st.session_state.has_plotly = True
        blank = {"data": [{"type": "bar"}], "layout": {"xaxis": _HIDDEN, "yaxis": _HIDDEN}}
        loading.plotly_chart(blank, width=10, height=10, config={"staticPlot": True})

    view = None
    with plain_errors():
        with st.spinner("Starting"):
            warming.wait()
        view = _open_study(picker)
    with picker:
        studies.show_study_menu(view.study if view else None)
    if view is not None:
        with header:
            _show_choices(view, choose)
        with labels:
            navigation.show_path(name)
            _show_labels(view)
    with menu:
        navigation.show_menu(name)
    if view is None:
        st.stop()

    with plain_errors():
        yield view
    loading.empty()
    if terms:
        explain_terms(*terms)
    navigation.show_next_step(name)


def _open_study(picker: Any) -> View:
    names = list(studies.available())
    name = held("study", names) or names[0]
    if st.query_params.get("study", name) != name:
        st.toast(f"There is no study named {text.markdown(st.query_params['study'])} here.")
    hold(study=name)
    with picker:
        _selector("study", names, name, studies.title_of, width="stretch")
    with st.spinner("Opening the study"):
        return View(studies.open_named(name), name)


def _show_choices(view: View, shown: Sequence[str]) -> None:
    # A choice is held from the first page that shows it, so that new data cannot shift it unseen.
    hold(**{key: getattr(view, key) for key in ("reference", "app") if key in shown})
    if "app" in shown and view.apps:
        _selector("app", view.apps, view.app)
    if "reference" in shown and view.references:
        _selector("reference", view.references, view.reference)
    if "model" in shown and view.models:
        _selector("model", ["", *view.models], view.model or "", lambda name: name or "The study's model")


def _selector(
    key: str, options: list[str], value: str | None, label_of: Callable[[str], str] = str, width: Any = 170
) -> None:
    widget = f"chosen_{key}"
    st.session_state[widget] = value
    st.selectbox(
        key.capitalize(),
        options,
        format_func=label_of,
        key=widget,
        help=TERMS[key],
        width=width,
        on_change=lambda: hold(**{key: st.session_state[widget] or None}),
    )


def _show_labels(view: View) -> None:
    if view.simulated:
        st.badge("Simulated data", icon=":material/science:", color="orange", help=TERMS["simulated"])
    if view.name == DEMO_NAMES["measured"]:
        st.badge("Small virtual machines", icon=":material/info:", color="gray", help=MEASURED_DEMO)
    if classroom.active():
        help = "Only you see this copy. It is deleted when you reload or close the page."
        st.badge("Classroom copy", icon=":material/school:", color="blue", help=help)
