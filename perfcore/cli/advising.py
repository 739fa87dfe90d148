"""The advisers' commands: partition and tune-mpi."""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from perfcore import text
from perfcore.cli.shell import Commands, add_command, open_study, progress_bar, show, warn
from perfcore.errors import InputError, PerfcoreError, StudyError

if TYPE_CHECKING:
    from perfcore.network.taulop import Channels
    from perfcore.runs import Facts

_LEARNERS = ("neighbours", "tree", "network", "forest")
_FOLDER = Path("mpi-tuning")


def register(commands: Commands) -> None:
    _register_partition(commands)
    tuning = add_command(commands, "tune-mpi", "Choose Open MPI's eager limits, collectives and binding.")
    steps = tuning.add_subparsers(metavar="STEP", required=True)

    parser = add_command(steps, "sweep", "Measure the training data with this machine's Open MPI.", _sweep)
    add = parser.add_argument
    add("--out", type=Path, default=Path("mpi-sweep.csv"), help="the table to write or resume (%(default)s)")
    add("--budget", type=float, default=300, metavar="SECONDS", help="stop after this long (%(default)s)")
    add("--ranks", type=rank_counts, help="as in 4,8,16 (default: powers of two up to the cores)")
    add("--repeats", type=int, default=7, help="of each launch (%(default)s)")
    add("--settings", help="only these, as in algorithms,eager=16384,bind=none")
    add("--mpirun-options", type=shlex.split, default=[], help="as in --mpirun-options='--hostfile hosts'")
    add("--platform", help="this machine's name in the study")

    parser = add_command(steps, "evaluate", "Score the choices on held-out parts of a sweep.", _evaluate)
    add = parser.add_argument
    add("table", nargs="?", type=Path, metavar="TABLE", help="a sweep (default: the study's)")
    add("--platform", help="score this platform alone")
    add("--learner", choices=_LEARNERS, default=_LEARNERS[0])
    add("--decimal", choices=(".", ","), help="the table's decimal mark, where it is ambiguous")

    parser = add_command(steps, "recommend", "Write a parameter file and a rules file.", _recommend)
    add = parser.add_argument
    add("--app", help="the traced app to tune for (default: algorithms for any program)")
    add("--platform", help="where the sweep was measured")
    add("--input", help="choose among the app's traces")
    add("--threads", type=int, help="choose among the app's traces")
    add("--ranks-per-node", type=int, metavar="N", help="in the job to tune (default: as traced)")
    add("--commutative", action="store_true", help="the app's reductions all commute, as MPI's own do")
    add("--learner", choices=_LEARNERS, default=_LEARNERS[0])
    add("--out", type=Path, default=_FOLDER, metavar="FOLDER", help="for the two files (%(default)s)")

    parser = add_command(steps, "verify", "Time a command with the defaults and tuned.", _verify)
    add = parser.add_argument
    add("--params", type=Path, default=_FOLDER / "mca-params.conf", help="the file to try (%(default)s)")
    add("--repeats", type=int, default=5, help="pairs of runs (%(default)s)")
    add("command", nargs="*", metavar="COMMAND", help="after --, as in -- mpirun -n 4 ./solver")


def _register_partition(commands: Commands) -> None:
    add = add_command(
        commands, "partition", "Divide a grid among unequal processes.", _partition
    ).add_argument
    add(
        "--nodes",
        required=True,
        help="processes x speed for each node, as in 8x1.0,4x2.5; 16x8x1.0 is 16 alike",
    )
    add("--kernel", choices=("summa", "stencil"), default="summa")
    add("--blocks", type=int, default=256, metavar="N", help="along a side of the grid (%(default)s)")
    add("--taulop", type=Path, nargs="+", metavar="PATH", help="tau-Lop tables, OSU output or a calibration")
    add("--platform", help="take message times from this platform of the study")
    add("--network", type=str.upper, choices=("IB", "TCP"), help="which table joins the nodes (IB)")
    for option, where in (("--link", "between nodes"), ("--shared-memory", "inside a node")):
        add(option, type=float, nargs=2, metavar=("US", "GBS"), help=f"latency in µs and GB/s {where}")
    add("--app", help="let a speed be a platform's name, as predicted for this app")
    add("--reference", help="the platform of speed 1")
    add("--input", help="choose among the app's runs")
    add("--threads", type=int, help="choose among the app's runs")
    add("--block-size", type=int, default=64, help="elements along a block's side (%(default)s)")
    add("--element-bytes", type=int, default=8, help="(%(default)s)")
    add("--gflops", type=float, default=10, help="what a process of speed 1 sustains (%(default)s)")
    add("--broadcast", choices=("direct", "ring"), default="direct", help="of SUMMA's pivots")
    add("--steps", type=int, default=1, help="of the stencil (%(default)s)")
    add("--halo", type=int, default=1, help="the stencil's depth (%(default)s)")
    add("--method", choices=("equal", "volume", "taulop"), default="taulop", help="the layout to export")
    add("--out", type=Path, metavar="FILE", help="write the layout as JSON")
    add("--rankfile", type=Path, metavar="FILE", help="write it as an Open MPI rankfile")
    add("--hosts", help="the nodes' host names for the rankfile, as in a,b")


def rank_counts(words: str) -> list[int]:
    return [int(word) for word in words.split(",")]


def _partition(arguments: argparse.Namespace) -> None:
    from perfcore.network.partition import extrapolation_note, partition
    from perfcore.network.partition_problem import Cluster, Kernel

    options = ("blocks", "block_size", "element_bytes", "gflops", "broadcast", "steps", "halo")
    kernel = Kernel(arguments.kernel, **{name: getattr(arguments, name) for name in options})
    with progress_bar() as progress:
        speeds = arguments.app and open_study(arguments).speeds(
            arguments.app, arguments.reference, progress, input=arguments.input, threads=arguments.threads
        )
        cluster, channels = Cluster.parse(arguments.nodes, speeds), _channels(arguments)
        layouts = partition(cluster, kernel, channels, progress)
    chosen = next(layout for layout in layouts if layout.method == arguments.method)
    rankfile = chosen.rankfile(arguments.hosts and [host.strip() for host in arguments.hosts.split(",")])
    for path, content in ((arguments.out, chosen.to_json()), (arguments.rankfile, rankfile)):
        if path:
            path.write_text(content, encoding="utf-8")
    if arguments.rankfile and not arguments.hosts:
        warn("The rankfile counts the nodes of a batch job; to use it outside one, give --hosts.")
    if note := extrapolation_note(cluster, channels):
        warn(note)
    columns = ("method", "seconds", "computation_seconds", "communication_seconds")
    show(arguments, [layout.to_dict() for layout in layouts], columns)
    if not arguments.json:
        warn(f"These times are predicted, with speed 1 taken as {kernel.gflops:g} GFLOP/s (--gflops).")


def _channels(arguments: argparse.Namespace) -> Channels:
    from perfcore.network.taulop import Channels

    if arguments.taulop:
        facts = _facts(arguments.taulop)
        names = [item.body["channel"] for item in facts if item.kind == "taulop"]
        if len(set(names)) < len(names):
            raise InputError("--taulop holds the tables of several clusters: name the folder of one.")
        channels = Channels.from_facts(facts, arguments.network)
    elif arguments.platform or not (arguments.link or arguments.shared_memory):
        try:
            channels = open_study(arguments).channels(arguments.platform, arguments.network)
        except StudyError:
            if arguments.platform or arguments.study:
                raise
            raise PerfcoreError(
                "Say what messages cost, with --taulop, or --link and --shared-memory."
            ) from None
    else:
        channels = Channels()
    return channels.with_typed(arguments.shared_memory, arguments.link)


def _facts(paths: Sequence[Path]) -> list[Facts]:
    """The measurements of machines in files, which need no study."""
    from perfcore.readers.formats import find_sources
    from perfcore.runs import Facts, ReadOptions

    with TemporaryDirectory(prefix="perfcore-") as scratch:
        sources = find_sources(paths, Path(scratch))
        return [item for source in sources for item in source.read(ReadOptions()) if isinstance(item, Facts)]


def _sweep(arguments: argparse.Namespace) -> None:
    study = open_study(arguments, create=True)
    settings = arguments.settings and [setting.strip() for setting in arguments.settings.split(",")]
    options = {name: getattr(arguments, name) for name in ("ranks", "budget", "repeats", "mpirun_options")}
    with progress_bar() as progress:
        report = study.sweep_mpi(
            arguments.out, arguments.platform, settings=settings, progress=progress, **options
        )
    for failure in report.failures:
        warn(failure)
    show(
        arguments,
        {"file": str(arguments.out), **asdict(report)},
        ("file", "measured", "resumed", "remaining"),
    )
    if report.remaining:
        warn("The budget ran out; the same command goes on from here.")


def _evaluate(arguments: argparse.Namespace) -> None:
    from perfcore.readers import sweep
    from perfcore.readers.formats import naming_errors
    from perfcore.runs import ReadOptions
    from perfcore.tuning.evaluation import evaluate
    from perfcore.tuning.speedups import sweep_table

    with progress_bar() as progress:
        if arguments.table is None:
            scores = open_study(arguments).evaluate_mpi_tuning(
                arguments.platform, arguments.learner, progress
            )
        else:
            with naming_errors(arguments.table.name):
                facts = list(sweep.read(arguments.table, ReadOptions(decimal=arguments.decimal), progress))
            if not (chosen := [item for item in facts if arguments.platform in (None, item.platform)]):
                raise InputError(f"{arguments.table.name} has no platform {arguments.platform!r}.")
            scores = evaluate(sweep_table(chosen), arguments.learner, progress)
    show(arguments, scores, percent=("slower_share",))


def _recommend(arguments: argparse.Namespace) -> None:
    study, run_id = open_study(arguments), None
    if arguments.app:
        traced_on = [run["platform"] for run in study.mpi_traces(arguments.app)]
        if not traced_on:
            raise PerfcoreError(f"{arguments.app!r} has no trace of two ranks or more, which tuning needs.")
        platform = arguments.platform if arguments.platform in traced_on else traced_on[0]
        run_id = study.find_run(arguments.app, platform, arguments.input, arguments.threads)
    advice = study.tune_mpi(
        run_id, arguments.platform, arguments.learner, arguments.ranks_per_node, arguments.commutative
    )
    path = advice.write(arguments.out)
    for note in advice.notes:
        warn(note)
    rules = [rule._asdict() for rule in advice.rules]
    if arguments.json:
        result = {
            name: getattr(advice, name) for name in ("keeps_defaults", "speedup", "low", "high", "settings")
        }
        result |= {"rules": rules, "map": advice.choices.to_dict("records"), "command": advice.command(path)}
        show(arguments, result | {"files": [str(path.with_name(name)) for name in advice.files()]})
        return
    show(arguments, rules)
    print(f"{advice.summary}.")
    if advice.settings:
        print(f"For the whole job: {text.listed(advice.settings)}.")
    if not advice.keeps_defaults:
        print(f"Launch with: {advice.command(path)} ...")


def _verify(arguments: argparse.Namespace) -> None:
    from perfcore.tuning.verify import verify

    with progress_bar() as progress:
        verdict = verify(arguments.command, arguments.params, arguments.repeats, progress)
    show(arguments, asdict(verdict))
    warn(verdict.summary)
