"""The pieces that every page is made of."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import streamlit as st

from perfcore import text
from perfcore.charts.style import Chart
from perfcore.errors import NotEnoughDataError, PerfcoreError
from perfcore.progress import Progress
from perfcore.ui import classroom
from perfcore.ui.navigation import PAGES, link

_REDRAW_SECONDS = 0.1
_COMMAND = re.compile(r"`((?:perfcore|pip) [^`]*)`")


def show_chart(
    chart: Chart, *, key: str | None = None, on_click: Any = "ignore", selection_mode: Any = "points"
) -> Any:
    """The finding, the figure, and how to read it. `on_click` is Streamlit's `on_select`."""
    with st.container(gap="xxsmall"):
        st.subheader(text.markdown(chart.finding), anchor=False)
        event = st.plotly_chart(
            chart.figure,
            key=key,
            on_select=on_click,
            selection_mode=selection_mode,
            config={"displaylogo": False, "modeBarButtonsToRemove": ["select2d", "lasso2d", "autoScale2d"]},
            alt=chart.finding,
        )
        st.caption(text.markdown(chart.reading))
    return event


def show_empty(title: str, advice: str, *, page: str | None = "data", command: str | None = None) -> None:
    """Say why there is nothing to show and what to do next. Both texts are plain."""
    with st.container(border=True):
        st.subheader(text.markdown(title), icon=":material/lightbulb:", anchor=False)
        st.markdown(text.markdown(advice))
        if command:
            st.code(command, language="bash", wrap_lines=True)
        if page:
            link(page, f"Go to {PAGES[page].title}")


def stop_empty(title: str, advice: str, *, page: str | None = "data", command: str | None = None) -> NoReturn:
    show_empty(title, advice, page=page, command=command)
    st.stop()


@contextmanager
def plain_errors() -> Iterator[None]:
    """Show a user's mistake as its one sentence, and go on after the block."""
    try:
        yield
    except NotEnoughDataError as error:
        show_empty("More measurements are needed", _COMMAND.sub(r"“\1”", str(error)))
    except PerfcoreError as error:
        st.error(text.markdown(_COMMAND.sub(r"“\1”", str(error))), icon=":material/error:")


@contextmanager
def working(activity: str) -> Iterator[Progress]:
    """A progress bar for the length of the block. In a classroom, long work waits its turn here."""
    bar = st.progress(0.0, text.markdown(activity))
    drawn = time.monotonic()

    def progress(share: float, now: str) -> None:
        nonlocal drawn
        check_time()
        if time.monotonic() - drawn > _REDRAW_SECONDS:
            bar.progress(min(max(float(share), 0.0), 1.0), text.markdown(now or activity))
            drawn = time.monotonic()

    try:
        with classroom.turn() as check_time:
            yield progress
    finally:
        bar.empty()
