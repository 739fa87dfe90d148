"""The product's terms in plain words, for showing where they appear."""

import streamlit as st

TERMS = {
    "study": "One file with everything that you have imported and decided. To share it, send the file.",
    "platform": "A machine, or one configuration of a machine.",
    "app": "A program whose runtime you care about.",
    "run": "One execution of an app, with one input, on one platform.",
    "reference": "The platform that you have measured your app on. Predictions start from that run.",
    "target": "A platform that you want a prediction for.",
    "burst": "A stretch of computation on one thread, between two calls to MPI or another runtime. "
    "A profile's region counts as one too.",
    "ratio": "A burst's time on the target over its time on the reference. Below 1, the target is faster.",
    "counter": "A count that the processor keeps while code runs, such as instructions or cache misses.",
    "feature": "A number that describes a burst whatever its length, such as cache misses an instruction.",
    "IPC": "Instructions per cycle. It is low when the processor spends its time waiting, often for memory.",
    "phase": "A set of similar bursts within one run.",
    "step": "One turn of the program's main loop, such as a time step.",
    "parallel efficiency": "The share of all threads' time that goes to computing. It is load balance times "
    "communication efficiency.",
    "load balance": "The average thread's compute time over the busiest one's. At 100% all have equal work.",
    "communication efficiency": "The share of the run in which the busiest thread computes.",
    "SPMD score": "How far all threads go through the same phases in the same order (single program, "
    "multiple data).",
    "cluster": "A set of bursts, from any app, that react alike to a change of platform; a behaviour.",
    "kernel": "A small benchmark. It helps to train the model and is never scored as an app.",
    "model": "What learns ratios from apps measured on several platforms, and predicts them for others.",
    "recipe": "A model's settings, saved under a name.",
    "interval": "The range that should hold the true time 9 times in 10, judged by the model's errors "
    "on apps that it had not seen.",
    "held-out error": "How far off the model is for an app that was kept out of its training.",
    "baseline": "The simplest guess: every app changes by one constant ratio on each target.",
    "speed-up": "The reference's time over this platform's. Above 1, this platform is faster.",
    "chance fastest": "How often this platform comes first when the model's past errors are applied to "
    "the prediction.",
    "unfamiliar time": "The share of the app's time in bursts unlike any that the model learned from.",
    "probe": "A few steps or regions of your app, measured on the target itself.",
    "signature": "A machine's measured rates: arithmetic, each level of memory, and messages.",
    "working set": "The data that a piece of code keeps using. Its size decides which cache serves it.",
    "roofline": "The most arithmetic that a machine can do, given how much data each operation needs.",
    "frontier": "The platforms that no other beats on both time and cost.",
    "rank": "One process of an MPI program.",
    "least volume": "The tiling whose rectangles have the shortest edges in all, so that the fewest bytes "
    "move. It does not know which edges cross the network.",
    "tau-Lop": "A model of what a message costs while others share its channel: shared memory inside a node, "
    "or the network into one. Tau is how many do so at once.",
    "collective": "An MPI call that a group of ranks makes together, such as a broadcast. Open MPI has "
    "several algorithms for each.",
    "eager limit": "The size up to which a message is sent at once, without asking whether the receiver is "
    "ready.",
    "binding": "Whether a rank is held to one core, or may be moved between cores.",
    "simulated": "Made by a model of imaginary machines. It shows how the product works, and says "
    "nothing about real hardware.",
}


def explain_terms(*terms: str) -> None:
    """A folded list of the terms that a page uses."""
    with st.expander("Words on this page", icon=":material/menu_book:", type="compact"):
        st.markdown("\n".join(f"- **{term[0].upper()}{term[1:]}.** {TERMS[term]}" for term in terms))
