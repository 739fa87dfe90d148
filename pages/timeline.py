"""What each thread of a run did, and when."""

from perfcore.ui.page import open_page
from perfcore.ui.timeline import choose_run, show_run

TERMS = (
    "burst", "phase", "step", "parallel efficiency", "load balance", "communication efficiency", "SPMD score",
)  # fmt: skip

with open_page("timeline", choose=("app",), terms=TERMS) as view:
    show_run(view, choose_run(view))
