"""What every reader yields: runs of bursts, and facts about machines. All times are in seconds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

Kind = Literal["regions", "trace", "operators", "intervals"]
"""How a run's bursts pair with another's: by name, by call sequence, by name and shape, or by progress."""

WHOLE_RUN = "whole run"
"""The one region of a run that was timed only from start to end."""

TABLES: dict[str, dict[str, str]] = {
    "bursts": {
        "thread": "int32",  # index into Run.thread_ranks
        "start": "float64",  # NaN in a profile, which has no timeline
        "seconds": "float64",  # all `calls` together
        "calls": "float64",
        "region": "int32",  # index into Run.regions; in a trace, the calls and sites on either side
    },
    "calls": {
        "thread": "int32",
        "start": "float64",
        "end": "float64",
        "name": "int32",  # index into Run.call_names
        "sent_bytes": "int64",  # of a collective; point-to-point sizes are in `messages`
        "received_bytes": "int64",
        "root": "int32",  # a rank of the whole run, or -1
        "communicator": "int64",  # key of Run.communicators, or -1
    },
    "messages": {
        "sender": "int32",  # threads, as in `bursts`
        "receiver": "int32",
        "send_time": "float64",  # inside the sending call
        "post_time": "float64",  # inside the call that posted the receive
        "receive_time": "float64",  # inside the call that completed it
        "bytes": "int64",
        "tag": "int64",
    },
}


@dataclass
class Chunk:
    """Some rows of one of TABLES. Each thread's bursts and calls arrive in time order."""

    table: Literal["bursts", "calls", "messages"]
    columns: Mapping[str, np.ndarray]
    counters: np.ndarray | None = None
    """For bursts: one row a burst and one column for each of Run.counters. NaN is missing.

    A reader that meets new counters as it goes appends them; earlier, narrower chunks lack those.
    """


@dataclass
class Quality:
    """What an import kept and lost."""

    dropped: dict[str, int] = field(default_factory=dict)
    """Bursts left out, by reason."""
    impossible_values: int = 0
    """Counter values that were made missing."""
    covered_share: float | None = None
    """The share of the run's time that bursts and calls account for."""
    notes: list[str] = field(default_factory=list)


@dataclass
class Run:
    """One execution. `chunks` may be a generator, so a trace never has to fit in memory.

    Every field is final only once `chunks` is exhausted: the generator may fill them in as it goes.
    """

    format: str
    kind: Kind
    app: str
    platform: str
    input: str = ""
    role: Literal["app", "kernel"] = "app"
    repeat: str = ""
    threads: int | None = None
    """Given when the bursts do not show it, as in a whole-run profile; else the threads with bursts."""
    thread_ranks: list[int] = field(default_factory=lambda: [0])
    rank_nodes: list[int] = field(default_factory=list)
    """The node of each rank; empty when unknown, which means one node."""
    wall_seconds: float | None = None
    """Left out in a profile, whose wall time is its slowest thread's sum."""
    partial: bool = False
    simulated: bool = False
    counter_source: Literal["hardware", "simulated"] = "hardware"
    counters: list[str] = field(default_factory=list)
    """Named as in the file."""
    regions: list[str] = field(default_factory=list)
    call_names: list[str] = field(default_factory=list)
    communicators: dict[int, list[int]] = field(default_factory=dict)
    """The ranks in each."""
    quality: Quality = field(default_factory=Quality)
    details: dict[str, Any] = field(default_factory=dict)
    """What is particular to the format; it must be JSON."""
    chunks: Iterable[Chunk] = ()


@dataclass
class Facts:
    """Measurements of a machine rather than of a run: a signature, message times, a tuning sweep."""

    format: str
    kind: str
    platform: str
    body: dict[str, Any]


@dataclass(frozen=True)
class ReadOptions:
    """The user's choices for an import. A label given here replaces the file's own."""

    app: str | None = None
    platform: str | None = None
    input: str | None = None
    partial: bool = False
    """Take a truncated trace, and mark the run as a part of the whole."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """For tables: the file's column for each of the format's, as in {"seconds": "elapsed"}."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a file in which it is ambiguous."""
