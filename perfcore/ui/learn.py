"""The lessons' words and controls."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import streamlit as st

from perfcore.lessons import Outcome, models, traces
from perfcore.ui.caching import cached
from perfcore.ui.elements import show_chart
from perfcore.ui.navigation import link
from perfcore.wording import percent


@dataclass(frozen=True)
class Lesson:
    tab: str
    title: str
    idea: str
    task: str
    controls: Callable[[], tuple[Any, ...]]
    experiment: Callable[..., Outcome]
    moral: str
    page: str


def _share(label: str, least: int, most: int, value: int, step: int) -> float:
    return st.slider(label, least, most, value, step, format="%d%%") / 100


LESSONS = (
    Lesson(
        "1 Bursts",
        "What a burst is",
        "A parallel program takes turns: each rank computes, then calls MPI to talk to the others. "
        "The computing between two calls is a **burst**.",
        "Give rank 0 extra work, and watch the other ranks.",
        lambda: (_share("Extra work on rank 0", 0, 100, 0, 10),),
        traces.bursts_lesson,
        "A faster processor shortens bursts, not messages, and every step waits for its slowest rank. "
        "So perfcore predicts bursts first, and then puts them together again.",
        "timeline",
    ),
    Lesson(
        "2 Mapping",
        "How bursts are mapped",
        "To learn how two machines differ, we need the *same* burst on both. Times cannot tell us which is "
        "which, but the order of the calls does not depend on the machine.",
        "Disturb the target's run. Do the ribbons still join like with like?",
        lambda: (st.toggle("The target stops to write a log"), st.toggle("The target's trace is cut short")),
        traces.mapping_lesson,
        "The two sequences of calls are aligned like two versions of a text. What has no partner is left "
        "out, and each pair gives one **ratio**: its time on the target over its time on the reference.",
        "ratios",
    ),
    Lesson(
        "3 One ratio",
        "Why one ratio is not enough",
        "This target does arithmetic in half the time, but its memory is slower. Is it the faster machine? "
        "Eight apps have run on both; yours has run only on the reference.",
        "Find the mix at which the target stops being faster.",
        lambda: (_share("Your app's time in memory traffic", 5, 95, 85, 5),),
        models.one_ratio_lesson,
        "“Twice as fast” is true of a kind of work, not of a machine. One ratio is right only for an "
        "average app; a ratio for each kind of burst is right for any mix.",
        "clusters",
    ),
    Lesson(
        "4 Cluster, classify, regress",
        "Learning a function with a jump",
        "When a burst's data outgrows the target's cache, its ratio jumps. One smooth model cannot follow "
        "that, so we cut the problem into pieces that are smooth.",
        "Go through the steps in order. Then try more clusters.",
        lambda: (st.radio("Step", models.STAGES), st.slider("Clusters", 2, 6, 2)),
        models.ccr_lesson,
        "Clustering may look at the ratio, since it is known for training bursts. For a new app it is not, "
        "which is why a classifier has to find the cluster from the features alone.",
        "tune",
    ),
    Lesson(
        "5 Honest testing",
        "Why random cross-validation flatters",
        "A model is tested by hiding some data from it. But programs repeat themselves: hide a random "
        "burst, and its twin from the next step is still in the training data.",
        "Set the steps to 1, then raise them. Has the model become better?",
        lambda: (st.select_slider("Steps in each run", (1, 2, 3, 5, 10, 20), 10),),
        models.validation_lesson,
        "Repeats teach nothing new, yet they make random folds look perfect. Your app will be new to the "
        "model, so perfcore's headline error always holds out whole apps.",
        "methods",
    ),
    Lesson(
        "6 Short runs",
        "How short a run can be",
        "This program starts up, warms up for two steps, and then repeats one step 500 times. "
        "How many steps must we watch to know how long it takes?",
        "Find the fewest steps that come within 2%. Then make the steps vary more.",
        lambda: (st.slider("Steps traced", 3, 60, 10), _share("Variation between steps", 0, 30, 3, 3)),
        traces.short_run_lesson,
        "Count the start-up once, skip the warm-up, and multiply only the steady step. A few steps are "
        "enough when they are alike; the more they vary, the more you need.",
        "compare",
    ),
)


def show_lesson(lesson: Lesson) -> None:
    words, picture = st.columns([2, 3], gap="large")
    with words:
        st.header(lesson.title, anchor=False)
        st.markdown(lesson.idea)
        with st.container(border=True):
            st.markdown(f"**Try it.** {lesson.task}")
            settings = lesson.controls()
    with picture:
        outcome = cached("lesson", lesson.experiment, *settings, activity="Running the experiment")
        show_chart(outcome.chart)
        with st.container(horizontal=True):
            for label, share in outcome.shares.items():
                st.metric(label, percent(round(share, 3)))
    st.info(lesson.moral, icon=":material/lightbulb:")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("The input here is made up; the code that works on it is the product's own.")
        link(lesson.page, "See it in a study")
