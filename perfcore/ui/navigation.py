"""The path through the product, from data to a decision."""

from dataclasses import dataclass

import streamlit as st

CHOICES = ("study", "app", "reference", "model", "cluster")
"""What is chosen once, holds across pages and is kept in the URL."""


@dataclass(frozen=True)
class Page:
    title: str
    icon: str
    step: str
    purpose: str


STEPS = ("Data", "Explore", "Model", "Decide")
PAGES = {
    "home": Page("Home", "home", "", "Learned from a brief trace on one machine."),
    "data": Page("Data", "upload_file", "Data", "Bring in measurements, and see what is still missing."),
    "platforms": Page("Platforms", "dns", "Data", "What each machine can do, and what it costs."),
    "clusters": Page("Clusters", "bubble_chart", "Explore", "The kinds of work that your apps consist of."),
    "timeline": Page("Timeline", "view_timeline", "Explore", "What each thread of a run did, and when."),
    "ratios": Page("Ratios", "balance", "Explore", "How much faster or slower the same work ran elsewhere."),
    "tune": Page("Tune", "tune", "Model", "Try other settings for the model. The default needs none."),
    "methods": Page("Methods", "leaderboard", "Model", "How well each way of predicting does on this study."),
    "compare": Page("Compare", "emoji_events", "Decide", "Which platform to choose, and how sure that is."),
    "what_if": Page("What if", "science", "Decide", "Try a machine, a network or a size that you lack."),
    "partition": Page("Partition", "grid_view", "Advisers", "Divide a matrix among unequal processes."),
    "tune_mpi": Page("Tune MPI", "lan", "Advisers", "Choose MPI's settings for your machine."),
    "learn": Page("Learn", "school", "", "Six short lessons on how the prediction works."),
}


def script_of(name: str) -> str:
    return "app.py" if name == "home" else f"pages/{name}.py"


def held_choices(**changes: str) -> dict[str, str]:
    """The query that carries the user's choices to another page."""
    return {key: st.query_params[key] for key in CHOICES if key in st.query_params} | changes


def link(name: str, label: str | None = None, *, in_menu: bool = False, **choices: str) -> None:
    """A link to a page that keeps the user's choices, but for those given. The label is Markdown."""
    label = label or PAGES[name].title
    st.page_link(
        script_of(name),
        label=label if in_menu else f":primary[**{label}**]",
        icon=f":material/{PAGES[name].icon}:",
        width="stretch" if in_menu else "content",
        query_params=held_choices(**choices),
    )


def go_to(name: str, **choices: str) -> None:
    st.switch_page(script_of(name), query_params=held_choices(**choices))


def show_menu(current: str) -> None:
    here = PAGES[current].step
    with st.container(gap="xxsmall"):
        link("home", in_menu=True)
        for position, step in enumerate(STEPS, 1):
            heading = f"{position} · {step}"
            st.caption(f":primary[**{heading}**]" if step == here else heading)
            _links_of(step)
        st.space("xsmall")
        link("learn", in_menu=True)
        with st.expander("Advisers", expanded=here == "Advisers", type="compact"):
            _links_of("Advisers")


def show_path(current: str) -> None:
    """Where this page lies on the path. It stays in view when a tablet folds the menu away."""
    here = PAGES[current].step
    if here in STEPS:
        steps = (f":primary[**{step}**]" if step == here else step for step in STEPS)
        st.caption(" › ".join(steps), width="content")


def show_next_step(current: str) -> None:
    on_path = [name for name, page in PAGES.items() if page.step in STEPS]
    if current not in on_path[: on_path.index("compare")]:
        return
    following = on_path[on_path.index(current) + 1]
    with st.container(horizontal=True, horizontal_alignment="right"):
        link(following, f"Next: {PAGES[following].title}")
        if following != "compare":
            link("compare", "Skip to the recommendation")


def _links_of(step: str) -> None:
    for name, page in PAGES.items():
        if page.step == step:
            link(name, in_menu=True)
