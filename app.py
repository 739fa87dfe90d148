"""Home: the question that perfcore answers, and the answer for the open study."""

from perfcore.ui import home
from perfcore.ui.page import open_page

with open_page(
    "home",
    choose=("app", "reference", "model"),
    terms=("study", "platform", "reference", "burst", "ratio", "interval"),
    title="Which machine should I run on?",
) as view:
    home.show_answer(view)
    home.show_path()
