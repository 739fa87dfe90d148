"""Replay beside SimGrid's, on the same generated traces: agreement, then speed.

python -m benchmarks.replay_simgrid        (needs smpirun, from Debian's libsimgrid-dev)
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.generated_traces import PATTERNS, as_run, pattern
from perfcore import Study
from perfcore.network.parameters import Link, Network
from perfcore.network.replay import replay
from perfcore.network.replay_stretches import StoredTrace

LINK = Link(latency=2e-6, bandwidth=1e9, eager_limit=32768, concurrent=1)
_FLOPS = 1e9
_SETTINGS = {
    # No protocol corrections, so that a message takes latency + bytes / bandwidth.
    "network/model": "CM02",
    "network/crosstraffic": 0,
    "network/TCP-gamma": 0,
    "smpi/allreduce": "rdb",
    "smpi/barrier": "ompi_recursivedoubling",
}
# Replay prices these collectives by the faster of two algorithms, so SimGrid tries both.
_ALGORITHMS = (
    {"smpi/bcast": "binomial_tree", "smpi/alltoall": "pair"},
    {"smpi/bcast": "scatter_rdb_allgather", "smpi/alltoall": "bruck"},
)


def simgrid_command(program, folder, eager_limit=LINK.eager_limit, algorithms=_ALGORITHMS[0]):
    """Write the program as a time-independent trace, on a cluster of one rank a node."""
    for rank, actions in enumerate(program):
        lines = ["init", *(_simgrid_action(action, len(program)) for action in actions), "finalize"]
        (folder / f"{rank}.txt").write_text("".join(f"{rank} {line}\n" for line in lines))
    (folder / "traces.txt").write_text("".join(f"{rank}.txt\n" for rank in range(len(program))))
    (folder / "hosts.txt").write_text("".join(f"n{rank}\n" for rank in range(len(program))))
    (folder / "platform.xml").write_text(
        '<?xml version="1.0"?>\n<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">\n'
        f'<platform version="4.1"><cluster id="c" prefix="n" suffix="" radical="0-{len(program) - 1}" '
        f'speed="{_FLOPS}f" bw="{LINK.bandwidth}Bps" lat="{LINK.latency / 2}s" sharing_policy="SPLITDUPLEX"/>'
        "</platform>\n"
    )
    files = ["-platform", "platform.xml", "-hostfile", "hosts.txt", "-replay", "traces.txt"]
    settings = {
        **_SETTINGS,
        **algorithms,
        "smpi/async-small-thresh": eager_limit,
        "smpi/send-is-detached-thresh": eager_limit,
    }
    return ["smpirun", "-np", str(len(program)), *files, *(f"--cfg={k}:{v}" for k, v in settings.items())]


def _simgrid_action(action, ranks):
    name, *given = action
    if name == "compute":
        return f"compute {given[0] * _FLOPS}"
    if name in ("send", "isend", "recv", "irecv"):
        return f"{name} {given[0]} 0 {given[1]}"
    if name == "alltoall":
        return f"alltoall {given[0] // ranks} {given[0] // ranks}"
    return f"{name} {given[0]} 0" if name in ("allreduce", "bcast") else name


def simgrid_seconds(command, folder):
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True, timeout=600)
    return float(re.search(r"Simulation time ([\d.]+)", output.stderr)[1])


def stored(program, study):
    study.add([as_run(program, app=f"run{len(study.run_records())}", nodes=range(len(program)))], "generated")
    return max(study.run_records())


def own_seconds(study, run_id, link=LINK):
    trace = StoredTrace.open(study.store, run_id, study.run(run_id))
    return replay(trace.run, trace.stretches(), Network(link, link)).seconds


def disagreement(program, study, folder, eager_limit=LINK.eager_limit):
    ours = own_seconds(study, stored(program, study), replace(LINK, eager_limit=eager_limit))
    theirs = min(
        simgrid_seconds(simgrid_command(program, folder, eager_limit, algorithms), folder)
        for algorithms in _ALGORITHMS
    )
    return ours / theirs - 1


def timed(work):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, sorted(times)[1]


def compare_speed(study, folder):
    program = pattern("halo and allreduce", ranks=64, steps=924)
    command, run_id = simgrid_command(program, folder), stored(program, study)
    link = f"{LINK.latency * 1e6},{LINK.bandwidth / 1e9},{LINK.eager_limit},{LINK.concurrent}"
    ours = [Path(sys.executable).with_name("perfcore"), "replay", "--study", study.path, "--json"]
    ours += ["--app", study.run(run_id).app, "--platform", "here", "--between-nodes", link]
    print(f"\n{sum(map(len, program)):,} actions; the median of 3 timings")
    theirs, their_time = timed(lambda: simgrid_seconds(command, folder))
    print(f"{'SimGrid':32}{their_time:6.2f} s  simulates {theirs:.5f} s")
    for name, work in {
        "perfcore replay, a new process": lambda: json.loads(
            subprocess.run(ours, capture_output=True, check=True).stdout
        )["seconds"],
        "from the study file, in Python": lambda: own_seconds(study, run_id),
    }.items():
        result, own_time = timed(work)
        print(f"{name:32}{own_time:6.2f} s  simulates {result:.5f} s  {their_time / own_time:.1f}x faster")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder, sizes = Path(scratch), (1024, 16384, 262144)
        study = Study(folder / "study.duckdb")
        for limit in () if "--speed" in sys.argv else (0, LINK.eager_limit):
            print(f"\n{f'eager limit {limit:,} B':24}" + "".join(f"{size:>10,} B" for size in sizes))
            for name in PATTERNS:
                found = [
                    disagreement(pattern(name, steps=100, size=size), study, folder, limit) for size in sizes
                ]
                print(f"{name:24}" + "".join(f"{value:+12.1%}" for value in found), flush=True)
        if "--agreement" not in sys.argv:
            compare_speed(study, folder)


if __name__ == "__main__":
    main()
