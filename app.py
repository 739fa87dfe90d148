"""Home: the question that perfcore answers, and the answer for the open study."""

from perfcore.ui.elements import stop_empty
from perfcore.ui.page import open_page

with open_page("home", choose=("app", "reference"), title="Which machine should I run on?") as view:
    if view.runs.empty:
        stop_empty("This study is empty", "Upload a table of times or a trace to begin.")
