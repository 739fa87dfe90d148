"""The Partition page's controls and exports."""

from typing import Any

import pandas as pd
import streamlit as st

from perfcore import Study, text, wording
from perfcore.network.partition import METHODS, Layout, partition
from perfcore.network.partition_problem import BROADCASTS, MAX_BLOCKS, Cluster, Kernel, speed_names
from perfcore.network.taulop import Channels
from perfcore.progress import Progress
from perfcore.ui.elements import plain_errors
from perfcore.ui.view import View

_KERNELS = {"summa": "Matrix product", "stencil": "2D stencil"}
_NODES_HELP = """Nodes between commas, each as processes × relative speed.
- `8x1.0,4x2.5`: a node of 8 processes, and one of 4 that are 2.5 times as fast
- `16x8x1.0`: 16 nodes alike
- `6x1.0+2x8`: two kinds of process in one node
- `4x2@1000/1.2@5000`: speed 2 with up to 1,000 blocks each, falling to 1.2 at 5,000
- `8xNAME`: as fast as the platform NAME is predicted to run the chosen app"""

Costs = tuple[str | None, str | None, tuple[float, float] | None, tuple[float, float] | None]
"""A platform, its network, and the typed latency and bandwidth inside a node and between nodes."""


def ask_problem(view: View) -> tuple[Cluster, Kernel, Costs]:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        nodes = st.text_input(
            "Nodes (processes × speed)",
            "6x1.0, 6x1.0, 4x2.5, 4x2.5",
            key="nodes",
            help=_NODES_HELP,
            bind="query-params",
        )
        name = st.selectbox(
            "Kernel",
            list(_KERNELS),
            format_func=_KERNELS.__getitem__,
            width=160,
            help="The product is by SUMMA, which broadcasts a column and a row of blocks at each step. "
            "A stencil exchanges edges with its neighbours.",
        )
        blocks = st.number_input("Blocks a side", 1, MAX_BLOCKS, 64, 16, width=140)
        platform = st.selectbox(
            "Message costs",
            [*view.cached(view.study.channel_platforms), ""],
            format_func=lambda name: name or "Typed in",
            width=180,
            help="A platform with tau-Lop tables, OSU output or a calibration, from the Data page.",
        )
    described = st.container(horizontal=True, vertical_alignment="center")
    with st.expander("Kernel and network details", icon=":material/tune:"):
        kernel, costs = _ask_kernel(name, blocks), _ask_costs(view, platform or None)
    cluster = Cluster.parse(nodes, _speeds(view, nodes))
    described.caption(text.markdown(_description(cluster, kernel, costs)))
    if view.app and len(view.references) > 1:
        described.button(
            "Use predicted speeds",
            type="tertiary",
            icon=":material/auto_graph:",
            help="Start from a node of each platform, as fast as it is predicted to run the chosen app.",
            on_click=_name_platforms,
            args=(view,),
        )
    return cluster, kernel, costs


def channels_of(study: Study, costs: Costs) -> Channels:
    platform, network, shared, link = costs
    return (study.channels(platform, network) if platform else Channels()).with_typed(shared, link)


def layouts_of(
    study: Study, cluster: Cluster, kernel: Kernel, costs: Costs, progress: Progress
) -> list[Layout]:
    return partition(cluster, kernel, channels_of(study, costs), progress)


def show_exports(layouts: list[Layout]) -> None:
    st.subheader("Use a layout", anchor=False)
    row = st.container(horizontal=True, vertical_alignment="bottom")
    by_method = {layout.method: layout for layout in layouts}
    layout = by_method[row.selectbox("Layout", list(METHODS), 2, METHODS.__getitem__, width=180)]
    hosts = row.text_input("Host names", placeholder="Optional, as in node1,node2", help="One for each node.")
    row.download_button(
        "JSON", layout.to_json(), "layout.json", icon=":material/download:", on_click="ignore"
    )
    with plain_errors():
        rankfile = layout.rankfile(hosts.replace(",", " ").split() or None)
        row.download_button("Rankfile", rankfile, "rankfile", icon=":material/download:", on_click="ignore")
    st.code(f"mpirun -n {len(layout.rectangles)} --rankfile rankfile ./your-program", language="bash")
    st.caption(
        "The rankfile puts each rank on its node. Outside a batch job it needs the host names. "
        "Your program reads its rectangle from the JSON."
    )


def show_collectives(cluster: Cluster, channels: Channels) -> None:
    section = st.expander("What collectives cost on this cluster", on_change="rerun", key="collectives")
    if not section.open:
        return
    from perfcore.network.taulop_patterns import TauLop

    size = 1024 * section.number_input("Message size (KiB)", 1, 2**20, 1024, width=180)
    model = TauLop(channels, cluster.process_nodes.tolist())
    seconds = {
        "One message, first rank to last": model.point_to_point(0, model.ranks - 1, size),
        "Broadcast, binomial tree": model.binomial_broadcast(size),
        "Allgather, ring": model.ring_allgather(size),
        "Allreduce, recursive doubling": model.recursive_doubling_allreduce(size),
        "Allreduce, ring": model.ring_allreduce(size),
        "All-to-all, pairwise": model.pairwise_alltoall(size),
    }
    table = pd.DataFrame(
        {"Operation": list(seconds), "Predicted time": map(wording.duration, seconds.values())}
    )
    section.dataframe(table, hide_index=True)


def _ask_kernel(name: str, blocks: int) -> Kernel:
    with st.container(horizontal=True):
        options: dict[str, Any] = {
            "gflops": st.number_input("GFLOP/s at speed 1", 0.001, 1e6, 10.0, 1.0),
            "block_size": st.number_input("Elements along a block", 1, 2**16, 64),
            "element_bytes": st.number_input("Bytes an element", 1, 2**10, 8),
        }
        if name == "summa":
            options["broadcast"] = st.selectbox("Broadcast", BROADCASTS, format_func=str.capitalize)
        else:
            options["steps"] = st.number_input("Steps", 1, 10**9, 1000)
            options["halo"] = st.number_input("Halo depth", 1, 2**10, 1)
    return Kernel(name, blocks, **options)


def _ask_costs(view: View, platform: str | None) -> Costs:
    tables = {item.body["channel"] for item in view.study.facts("taulop", platform)} if platform else set()
    measured = view.study.channels(platform) if platform else Channels()
    with st.container(horizontal=True):
        network = st.selectbox("Network", ["IB", "TCP"], width=160) if {"IB", "TCP"} <= tables else None
        shared = None if measured.shared else _ask_line("in a node", 0.5, 5.0)
        link = None if measured.network else _ask_line("between nodes", 20.0, 1.2)
    return platform, network, shared, link


def _ask_line(where: str, latency: float, bandwidth: float) -> tuple[float, float]:
    return (
        st.number_input(f"Latency {where} (µs)", 0.0, 1e6, latency, 0.5),
        st.number_input(f"Bandwidth {where} (GB/s)", 0.001, 1e4, bandwidth, 0.5),
    )


def _name_platforms(view: View) -> None:
    st.session_state["nodes"] = ", ".join(f"4x{name}" for name in view.references[:4])


def _speeds(view: View, nodes: str) -> dict[str, float] | None:
    """Predicting takes a while, so only a description that names a platform waits for it."""
    if view.app is None or not speed_names(view.colours).search(nodes):
        return None
    runs = view.study.find_runs(view.app, view.reference)
    chosen = {"input": runs[0]["input"], "threads": runs[0]["threads"]}
    speeds = view.cached(view.study.speeds, view.app, view.reference, activity="Predicting speeds", **chosen)
    named = (f"{name} {wording.number(speed)}" for name, speed in speeds.items())
    st.caption(
        text.markdown(f"Speeds for {view.app}, with {view.reference} at 1: {text.listed(named, most=12)}.")
    )
    return speeds


def _description(cluster: Cluster, kernel: Kernel, costs: Costs) -> str:
    platform, _, shared, link = costs
    typed = [
        f"{wording.number(line[0])} µs and {wording.number(line[1])} GB/s {where}"
        for line, where in ((shared, "in a node"), (link, "between nodes"))
        if line
    ]
    sources = ([f"as measured on {platform}"] if platform else []) + [f"assumed {words}" for words in typed]
    return (
        f"{wording.counted(len(cluster.speeds), 'rank')} on {wording.counted(len(cluster.nodes), 'node')}; "
        f"speed 1 is {wording.number(kernel.gflops)} GFLOP/s. Messages: {'; '.join(sources)}."
    )
