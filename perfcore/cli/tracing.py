"""Commands that look into one trace."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from perfcore.cli.shell import Commands, add_command, open_study, show, warn
from perfcore.wording import percent

if TYPE_CHECKING:
    from perfcore.study.facade import Study

_EFFICIENCIES = ("parallel_efficiency", "load_balance", "communication_efficiency", "spmd_score")
_COLUMNS = ("phase", "share", "bursts", "mean_seconds", "ipc", "spmd", "region")
_MOST_PHASES_SHOWN = 12


def register(commands: Commands) -> None:
    parser = add_command(commands, "phases", "Show one run's phases, steps and efficiencies.", _phases)
    parser.add_argument("--app", help="give as many of these labels as it takes to pick one run")
    parser.add_argument("--platform")
    parser.add_argument("--input")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--id", type=int, help="or the run's id, from `perfcore runs`")


def _phases(arguments: argparse.Namespace) -> None:
    from perfcore.bursts.phases import brief

    study = open_study(arguments)
    run_id = _chosen_run(study, arguments)
    run, phases = study.run(run_id), study.phases(run_id)
    efficiency, steps = study.efficiency(run_id), study.iterations(run_id)
    summary = {
        "app": run.app,
        "platform": run.platform,
        "threads": run.threads,
        "wall_seconds": run.wall_seconds,
        "parallel_efficiency": efficiency.parallel,
        "load_balance": efficiency.load_balance,
        "communication_efficiency": efficiency.communication,
        "spmd_score": phases.spmd,
        "steps": steps.count or None,
        "start_up_seconds": float(steps.boundaries[steps.warm_up]) if steps.count else None,
        "step_seconds": float(steps.seconds[steps.warm_up :].mean()) if steps.count else None,
        "method": phases.method,
        "simulated": run.simulated,
    }
    table = phases.table.set_axis(phases.table.index + 1).reset_index()
    if arguments.json:
        settings = {name: getattr(phases, name) for name in ("radius", "least_points", "shortest_seconds")}
        show(arguments, summary | settings | {"phases": table.to_dict("records")})
        return
    show(
        arguments, summary, [name for name in summary if name != "simulated" or run.simulated], _EFFICIENCIES
    )
    print()
    shown, rest = table[:_MOST_PHASES_SHOWN], table[_MOST_PHASES_SHOWN:]
    show(arguments, shown.assign(region=shown["region"].map(brief)), _COLUMNS, ("share", "spmd"))
    if len(rest):
        warn(f"--json lists {len(rest):,} more, with {percent(rest['share'].sum())} of the time.")


def _chosen_run(study: Study, arguments: argparse.Namespace) -> int:
    if arguments.id is not None:
        return arguments.id
    return study.find_run(arguments.app, arguments.platform, arguments.input, arguments.threads)
