"""A what-if machine's CPU ratios by phase, for people who simulate with Dimemas."""

import pandas as pd

from perfcore.bursts.phases import Phases
from perfcore.text import one_line

CLUSTER_EVENT = 90000001
"""The event type under which BSC's tools mark a burst's cluster."""


def phase_ratios(phases: Phases, group_seconds: pd.Series, ratios: pd.Series) -> pd.DataFrame:
    """One row a phase, numbered from 1, and 0 for the bursts in none. Dimemas divides by `speed_ratio`."""
    phase = phases.groups["phase"].reindex(group_seconds.index, fill_value=-1)
    seconds = group_seconds.groupby(phase).sum()
    table = pd.DataFrame(
        {
            "share": seconds / seconds.sum(),
            "time_ratio": (group_seconds * ratios).groupby(phase).sum() / seconds,
        }
    )
    table["speed_ratio"] = 1 / table["time_ratio"]
    table = table.join(phases.table[["instructions", "ipc", "region"]])
    table["region"] = table["region"].astype("str").fillna("in no phase")
    return table.set_axis(table.index + 1).rename_axis("phase").reset_index()


def configuration(table: pd.DataFrame) -> str:
    """Records to add to a Dimemas configuration."""
    lines = [
        f"// The whole run's speed ratio is {1 / (table['share'] @ table['time_ratio']):.6g}.",
        "// Each value below is a phase. Match it to the trace's own cluster by its instructions and IPC.",
    ]
    for row in table[table["phase"] > 0].itertuples():
        lines += [
            f"// {row.share:.1%} of the time, {row.instructions:.3g} instructions, IPC {row.ipc:.2f}: "
            + one_line(row.region),
            f'"modules information" {{{CLUSTER_EVENT}, {row.phase}, {row.speed_ratio:.6f}}};;',
        ]
    return "\n".join(lines) + "\n"
