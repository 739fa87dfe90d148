"""Run a page without a browser."""

import os
from unittest import mock

from streamlit.testing.v1 import AppTest

from perfcore.resources import APP_ROOT
from perfcore.ui.navigation import script_of


def run_page(name, study=None, **query):
    """The page after its first run, on a Study or a study's path; else on the demo."""
    app = AppTest.from_file(APP_ROOT / "app.py", default_timeout=120)
    if name != "home":
        app.switch_page(script_of(name))
    app.query_params.update(query)
    launched = {"PERFCORE_STUDY": str(getattr(study, "path", study))} if study is not None else {}
    with mock.patch.dict(os.environ, launched):
        app.run()
    assert not app.exception, [(error.value, error.stack_trace) for error in app.exception]
    return app


def words(app):
    """All the text on a page, with Markdown's escapes taken out."""
    kinds = (
        "title",
        "header",
        "subheader",
        "markdown",
        "caption",
        "code",
        "info",
        "success",
        "warning",
        "error",
    )
    return "\n".join(element.value for kind in kinds for element in getattr(app, kind)).replace("\\", "")
