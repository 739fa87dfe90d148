"""Replay a trace on another machine: bursts scaled by their ratios, messages priced by a network."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfcore.network import replay_engine as engine
from perfcore.network.parameters import IDEAL, UNKNOWN, Link, Network, ReplayError, guess_link
from perfcore.network.replay_script import Script
from perfcore.runs import Run
from perfcore.text import listed

_ODDITIES = {
    "unmatched": "Calls with no message (to MPI_PROC_NULL, or unmatched) keep their recorded time: {:,}.",
    "stray": "Messages with an end outside every MPI call were left out: {:,}.",
    "incomplete": "Collectives that lack some ranks, as at a cut, wait only for those present: {:,}.",
    "buffered": "Sends that would deadlock at this eager limit were buffered instead: {:,}.",
}


@dataclass(frozen=True)
class Replay:
    """The time of the mean rank: computation, waiting and transfer add up to `seconds`."""

    seconds: float
    computation: float
    waiting: float
    """For a partner that is not ready yet, or for the last rank to finish."""
    transfer: float
    unchanged: float = 0.0
    """The part of `computation` that is in no burst and keeps its recorded time, such as file output."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Stretch:
    """A part of a long trace. `weight` is how many parts it stands for, itself included."""

    script: Script
    weight: float = 1.0
    follows: bool = True
    """It starts where the stretch before it ends."""


def placement(run: Run, ranks_per_node: int | None = None) -> np.ndarray:
    """The node of each rank, numbered from 0: as recorded, or else filling nodes in rank order."""
    ranks = max(run.thread_ranks) + 1
    if ranks_per_node is not None:
        return np.arange(ranks) // ranks_per_node
    if len(run.rank_nodes) < ranks:
        return np.zeros(ranks, np.int64)
    return np.unique(run.rank_nodes[:ranks], return_inverse=True)[1]


def replay(
    run: Run,
    stretches: Iterable[Stretch],
    network: Network,
    ratios: pd.Series | float = 1.0,
    ranks_per_node: int | None = None,
) -> Replay:
    """`ratios` is by group, and 1 where missing. The cost is linear in the calls, and memory holds one
    stretch at a time. A deadlock raises ReplayError."""
    links, rank_nodes = network.links(), placement(run, ranks_per_node)
    nodes = rank_nodes[run.thread_ranks]
    clocks, spent = np.zeros(len(nodes)), np.zeros((len(nodes), 4))
    unchanged, oddities, count = 0.0, Counter[str](), 0
    active = np.zeros(len(nodes), bool)
    for stretch in stretches:
        script, steps = stretch.script, stretch.script.steps
        if not stretch.follows:
            clocks = np.nan_to_num(script.begins - np.nanmin(script.begins))
        # An ideal network has no library to run either.
        factors = np.concatenate([[1.0, float(network != IDEAL)], _by_group(ratios, script.groups)])
        collectives = script.meetings.priced(*links, rank_nodes)
        own, stopped, buffered = engine.run_steps(
            steps, factors, script.messages, _prices(script, links), collectives, nodes, clocks
        )
        if (stuck := np.flatnonzero(stopped < steps.first[1:])).size:
            raise ReplayError(_deadlock(run, script, stuck, stopped))
        spent += stretch.weight * own
        unchanged += stretch.weight * (own[:, engine.STAYING].sum() + script.spare_seconds)
        active |= np.diff(steps.first) > 0
        oddities += script.oddities + Counter(buffered=buffered)
        count += 1

    threads = max(1, int(active.sum()))
    seconds = float(spent.sum(axis=1).max())
    computation = float(spent[:, [engine.COMPUTING, engine.STAYING]].sum() / threads)
    transfer = float(spent[:, engine.TRANSFERRING].sum() / threads)
    # Where stretches meet, a few partners are always on the other side.
    reported = _ODDITIES if count == 1 else ["buffered"]
    notes = tuple(_ODDITIES[kind].format(oddities[kind]) for kind in reported if oddities[kind])
    waiting = max(0.0, seconds - computation - transfer)
    return Replay(seconds, computation, waiting, transfer, float(unchanged / threads), notes)


def network_seen(run: Run, scripts: Sequence[Script]) -> Network:
    """The network that a trace was recorded on, as far as its own messages show it."""
    nodes = placement(run)[run.thread_ranks]
    seconds = np.concatenate([script.seen_seconds for script in scripts])
    sizes = np.concatenate([script.sizes[script.messages.size] for script in scripts])
    apart = np.concatenate(
        [nodes[script.messages.sender] != nodes[script.messages.receiver] for script in scripts]
    )
    within, between = (
        guess_link(typical, sizes[chosen], seconds[chosen])
        for typical, chosen in zip(UNKNOWN.links(), ~np.isnan(seconds) & [~apart, apart], strict=True)
    )
    return Network(within, between)


def _by_group(ratios: pd.Series | float, groups: np.ndarray) -> np.ndarray:
    values = ratios.reindex(groups).fillna(1.0) if isinstance(ratios, pd.Series) else ratios
    factors = np.broadcast_to(np.asarray(values, float), len(groups))
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ReplayError("A replay needs ratios that are finite and not negative.")
    return factors


def _prices(script: Script, links: Sequence[Link]) -> engine.Prices:
    sizes = script.sizes
    alone = np.array([link.seconds(sizes) for link in links])
    return engine.Prices(
        alone=alone,
        busy=np.array([link.busy_seconds(sizes) for link in links]),
        wire=np.minimum(alone, [sizes / link.bandwidth for link in links]),
        eager=np.array([(sizes < link.eager_limit) & ~script.synchronous for link in links]),
        concurrent=np.array([link.concurrent for link in links], float),
    )


def _deadlock(run: Run, script: Script, stuck: np.ndarray, stopped: np.ndarray) -> str:
    def plight(thread: int) -> str:
        action, subject = script.steps.action[stopped[thread]], script.steps.subject[stopped[thread]]
        if action == engine.LEAVE:
            return f"rank {run.thread_ranks[thread]} waits in a collective"
        source = run.thread_ranks[script.messages.sender[subject]]
        return f"rank {run.thread_ranks[thread]} waits for a message from rank {source}"

    return (
        f"The replay of {run.app!r} deadlocks, so the trace's calls and messages contradict each other: "
        f"{listed(map(plight, stuck), most=4)}."
    )
