"""`perfcore replay` and `perfcore scale`: machines and sizes that a program has not run on."""

from __future__ import annotations

import argparse
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perfcore.cli.shell import Commands, add_command, open_study, progress_bar, show, warn
from perfcore.errors import PerfcoreError
from perfcore.text import csv_bytes, listed

if TYPE_CHECKING:
    import pandas as pd

    from perfcore.network.parameters import Link
    from perfcore.study.facade import Study
    from perfcore.study.whatif_machine import WhatIfMachine

_FACTORS = {
    "--cpu-speed": "the whole of every burst runs X times as fast",
    "--core-speed": "cores and caches run X times as fast, main memory does not",
    "--memory-bandwidth": "X times the memory bandwidth",
    "--cache-size": "X times the last-level cache",
    "--latency": "X times the network's latency",
    "--network-bandwidth": "X times the network's bandwidth",
}
_LINK = "MICROSECONDS,GB/S[,EAGER_BYTES[,CONCURRENT]]"


def register(commands: Commands) -> None:
    replay = add_command(commands, "replay", "Predict a run's time on a changed machine.", _replay)
    scale = add_command(commands, "scale", "Predict an app's time at other rank or thread counts.", _scale)
    for parser in (replay, scale):
        parser.add_argument("--app", required=True)
        parser.add_argument("--platform", required=True, help="where the app was measured")
        parser.add_argument("--input", help="which input, if it has several")
    replay.add_argument("--threads", type=int, help="which run, if it has several sizes")

    machine = replay.add_argument_group("the machine")
    machine.add_argument("--machine", metavar="NAME", help="start from a saved what-if machine")
    machine.add_argument("--processor", metavar="PLATFORM", help="take this platform's processor")
    machine.add_argument("--network", metavar="PLATFORM", help="take this platform's network")
    for option, meaning in _FACTORS.items():
        machine.add_argument(option, type=float, metavar="X", help=meaning)
    machine.add_argument("--ranks-per-node", type=int, metavar="N")
    machine.add_argument("--ideal-network", action="store_true", default=None, help="messages take no time")
    machine.add_argument("--within-node", metavar=_LINK, help="a link's latency, bandwidth and contention")
    machine.add_argument("--between-nodes", metavar=_LINK, help="the same between nodes")

    output = replay.add_argument_group("other results")
    output.add_argument("--upgrades", action="store_true", help="also try each figure doubled and halved")
    output.add_argument("--save", metavar="NAME", help="keep the machine, to be ranked by `perfcore predict`")
    output.add_argument(
        "--dimemas", type=Path, metavar="FILE", help="write CPU ratios by phase (.cfg or .csv)"
    )

    scale.add_argument(
        "--ranks", "--threads", type=int, required=True, metavar="N", help="the count to predict"
    )

    sheet = add_command(commands, "data-sheet", "Add a platform that is known only on paper.", _data_sheet)
    sheet.add_argument("--platform", required=True)
    sheet.add_argument("--cores", type=int, required=True, help="of one node")
    sheet.add_argument("--clock-ghz", type=float, required=True)
    sheet.add_argument(
        "--memory-gbs", type=float, required=True, help="sustained: about 80%% of the pin rate"
    )
    sheet.add_argument("--flops-per-cycle", type=float, default=16, help="of one core (default: 16)")
    sheet.add_argument("--l2-mib", type=float, default=1, help="of one core (default: 1)")
    sheet.add_argument("--l3-mib", type=float, default=32, help="of the node; 0 for none (default: 32)")

    machines = add_command(commands, "what-if-machines", "List the saved what-if machines.", _machines)
    machines.add_argument("--delete", metavar="NAME", help="forget one")


def _replay(arguments: argparse.Namespace) -> None:
    study = open_study(arguments)
    run_id = study.find_run(arguments.app, arguments.platform, arguments.input, arguments.threads)
    machine = _machine(study, arguments)
    with progress_bar() as progress:
        estimate = study.replay(run_id, machine, progress)
    measured = study.run_records()[run_id]["wall_seconds"]
    result: dict[str, Any] = asdict(estimate.time)
    result |= {"measured_seconds": measured, "speedup": measured / estimate.time.seconds}
    upgrades = study.workload(run_id).upgrades(machine) if arguments.upgrades else None
    if arguments.dimemas:
        _export(study.phase_ratios(run_id, machine), arguments.dimemas)
    if arguments.save is not None:
        study.save_what_if_machine(arguments.save, machine, arguments.platform)
        warn(f"Saved {arguments.save!r}: `perfcore predict` now ranks it with the real platforms.")

    for note in estimate.time.notes:
        warn(note)
    result["simulated"] = study.run_records()[run_id]["simulated"]
    result["computation_parts"] = estimate.parts.to_dict()
    if upgrades is not None:
        result["upgrades"] = upgrades.to_dict("records")
    show(arguments, result, ["seconds", "computation", "waiting", "transfer", "measured_seconds", "speedup"])
    if upgrades is not None and not arguments.json:
        print()
        show(arguments, upgrades.rename(columns={"better": "twice as good", "worse": "half as good"}))


def _machine(study: Study, arguments: argparse.Namespace) -> WhatIfMachine:
    from perfcore.network.parameters import INTERCONNECT, SHARED_MEMORY
    from perfcore.study.whatif_machine import WhatIfMachine

    saved = study.what_if_machines()
    if arguments.machine is not None and arguments.machine not in saved:
        raise PerfcoreError(
            f"The study has no what-if machine {arguments.machine!r}; it has {listed(map(repr, saved))}."
        )
    given = {item.name: getattr(arguments, item.name) for item in fields(WhatIfMachine)}
    given = {name: value for name, value in given.items() if value is not None}
    for name, like in (("within_node", SHARED_MEMORY), ("between_nodes", INTERCONNECT)):
        if name in given:
            given[name] = _link(given[name], like)
    return replace(saved.get(arguments.machine, WhatIfMachine()), **given)


def _link(text: str, like: Link) -> Link:
    try:
        latency, bandwidth, *rest = (float(word) for word in text.split(","))
        more: dict[str, Any] = dict(zip(("eager_limit", "concurrent")[: len(rest)], rest, strict=True))
    except ValueError:
        raise PerfcoreError(f"A link is {_LINK}, such as 1.5,12, not {text!r}.") from None
    return replace(like, latency=latency * 1e-6, bandwidth=bandwidth * 1e9, **more)


def _export(table: pd.DataFrame, path: Path) -> None:
    from perfcore.study.dimemas import configuration

    content = csv_bytes(table) if path.suffix.lower() == ".csv" else configuration(table).encode()
    try:
        # The name may well be that of the user's own Dimemas configuration.
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise PerfcoreError(f"{path} was not written: {error.strerror}.") from error


def _scale(arguments: argparse.Namespace) -> None:
    study = open_study(arguments)
    scaling = study.scale(arguments.app, arguments.platform, [arguments.ranks], arguments.input)
    for note in scaling.notes:
        warn(note)
    simulated = any(run["simulated"] for run in study.find_runs(arguments.app, arguments.platform))
    result = {"ranks": arguments.ranks} | scaling.table.to_dict("records")[0]
    laws = scaling.laws.assign(seconds=scaling.phases.iloc[0]).reset_index()
    whole = result | {"laws": laws.to_dict("records"), "notes": scaling.notes, "simulated": simulated}
    show(arguments, whole, list(result), percent=["efficiency"])
    if not arguments.json and result["basis"].startswith("laws"):
        print()
        show(arguments, laws, ["seconds", "law", "detail", "phase"])


def _data_sheet(arguments: argparse.Namespace) -> None:
    from perfcore.study.whatif_machine import DataSheet

    sheet = DataSheet(**{item.name: getattr(arguments, item.name) for item in fields(DataSheet)})
    open_study(arguments).add_data_sheet(arguments.platform, sheet)
    warn(f"Added {arguments.platform!r}: `perfcore predict` ranks it by convolution, as weaker evidence.")
    show(arguments, {"platform": arguments.platform} | asdict(sheet))


def _machines(arguments: argparse.Namespace) -> None:
    study = open_study(arguments)
    if arguments.delete is not None:
        study.delete_what_if_machine(arguments.delete)
    machines = study.what_if_machines()
    if not machines:
        warn("The study has no what-if machines: `perfcore replay --save NAME` makes one.")
    show(arguments, [{"name": name, "machine": machine.describe()} for name, machine in machines.items()])
