"""Time `perfcore import` of large traces, store included, beside the best peers, as whole processes.

    python benchmarks/traces.py paraver --ptd PATH [--copies 11] [--data FOLDER]
    python benchmarks/traces.py otf2 [--events 5000000]

`ptd` comes with pertalde (PyPI); install it in an environment of its own. Without it, only perfcore is timed.
"""

import argparse
import gzip
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

PERFCORE = Path(sys.executable).with_name("perfcore")
TIME_FIELDS = {b"1": (5, 6), b"2": (5,), b"3": (5, 6, 11, 12)}
ITERATE_OTF2 = """
import sys, otf2
with otf2.reader.open(sys.argv[1]) as trace:
    for _ in trace.events:
        pass
"""
RANKS = 4
EVENTS_A_STEP = 13


def repeat_paraver(source: Path, copies: int, target: Path) -> None:
    """Write the gzipped trace `source` so many times over, one copy after another in time."""
    header, *lines = gzip.decompress(source.read_bytes()).splitlines()
    before, after = header.split(b"_ns")
    date, duration = before.rsplit(b":", 1)
    records, times = [], []
    for fields in (line.split(b":") for line in lines if not line.startswith(b"c")):
        for place in TIME_FIELDS[fields[0]]:
            times.append(int(fields[place]))
            fields[place] = b"%d"
        records.append(b":".join(fields) + b"\n")
    template = b"".join(records)
    with target.open("wb") as file:
        file.write(b"%s:%d_ns%s\n" % (date, copies * int(duration), after))
        file.writelines(line + b"\n" for line in lines if line.startswith(b"c"))
        for copy in range(copies):
            file.write(template % tuple((np.array(times) + copy * int(duration)).tolist()))
    shutil.copyfile(str(source).replace(".prv.gz", ".pcf"), target.with_suffix(".pcf"))


def write_otf2(folder: Path, event_count: int) -> None:
    """A simulated ring exchange with an allreduce in each step, as Score-P would record it."""
    import otf2
    from otf2 import CollectiveOp, GroupType, Paradigm

    with otf2.writer.open(str(folder), timer_resolution=10**9) as trace:
        define = trace.definitions
        node = define.system_tree_node("node")
        processes = [define.location_group(f"rank {rank}", system_tree_parent=node) for rank in range(RANKS)]
        locations = [define.location("thread", group=process) for process in processes]
        define.group("", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=locations)
        group = define.group(
            "world", group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=range(RANKS)
        )
        world = define.comm("MPI_COMM_WORLD", group=group)
        post, send, wait, allreduce = (
            define.region(f"MPI_{name}", paradigm=Paradigm.MPI)
            for name in ("Irecv", "Send", "Wait", "Allreduce")
        )
        for rank, location in enumerate(locations):
            write = trace.event_writer_from_location(location)
            jitters = np.random.default_rng(rank).integers(0, 500, event_count // RANKS // EVENTS_A_STEP + 1)
            for step, jitter in enumerate(jitters.tolist()):
                now = step * 100_000 + jitter
                write.enter(now, post)
                write.mpi_irecv_request(now + 100, step)
                write.leave(now + 200, post)
                write.enter(now + 1_000, send)
                write.mpi_send(now + 1_100, (rank + 1) % RANKS, world, 0, 4096)
                write.leave(now + 2_000, send)
                write.enter(now + 3_000, wait)
                write.mpi_irecv(now + 4_000, (rank - 1) % RANKS, world, 0, 4096, step)
                write.leave(now + 4_100, wait)
                write.enter(now + 80_000, allreduce)
                write.mpi_collective_begin(now + 80_100)
                write.mpi_collective_end(now + 90_000, CollectiveOp.ALLREDUCE, world, 2**32 - 1, 8, 8)
                write.leave(now + 90_100, allreduce)


def measure(command: list) -> tuple[float, float]:
    """Seconds, and the most megabytes that any one of its processes held."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def compare(trace: Path, peer: list | None, repeats: int) -> None:
    ours, theirs = [], []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory(dir=trace.parent) as scratch:
            study = Path(scratch) / "study.duckdb"
            ours.append(measure([PERFCORE, "import", trace, "--study", study]))
            stored = study.stat().st_size
        if peer:
            theirs.append(measure([*peer, trace]))
    print(
        "perfcore import: {:.2f} s, {:.0f} MB of memory".format(*min(ours)), f"(study {stored / 1e6:.0f} MB)"
    )
    if peer:
        print("peer: {:.2f} s, {:.0f} MB of memory".format(*min(theirs)))
        print(f"peer over perfcore: {min(theirs)[0] / min(ours)[0]:.2f}")


def import_and_predict(trace: Path, data: Path) -> None:
    """The trace is given to the proxy apps' reference, so that there is a model. Only the cost means much."""
    with tempfile.TemporaryDirectory(dir=trace.parent) as scratch:
        study, labels = ["--study", Path(scratch) / "study.duckdb"], ["--app", "epoch"]
        measure([PERFCORE, "import", data / "studies/proxy-apps.csv", *study])
        for title, words in {
            "import": ["import", trace, "--platform", "quartz"],
            "predict": ["predict"],
            "predict --steps": ["predict", "--steps", "100000"],
        }.items():
            seconds, megabytes = measure([PERFCORE, *words, *labels, *study])
            print(f"{title}: {seconds:.1f} s, {megabytes:.0f} MB of memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("format", choices=("paraver", "otf2"))
    parser.add_argument("--data", type=Path, default=os.environ.get("PERFCORE_PUBLIC_DATA"))
    parser.add_argument("--ptd", type=Path, help="pertalde's program")
    parser.add_argument("--copies", type=int, default=11, help="of epoch_16proc; 11 make 158 MB")
    parser.add_argument("--events", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="the best counts; 0 only writes the trace")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the trace for the next time")
    parser.add_argument(
        "--predict", action="store_true", help="instead, import the Paraver trace and predict"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if arguments.format == "paraver":
            trace, peer = (
                folder / f"epoch-{arguments.copies}.prv",
                arguments.ptd and [arguments.ptd, "comptar"],
            )
            if not trace.exists():
                if not arguments.data:
                    parser.error("give the folder of public data with --data or PERFCORE_PUBLIC_DATA")
                repeat_paraver(arguments.data / "traces/epoch/epoch_16proc.prv.gz", arguments.copies, trace)
            print(f"{trace.name}: {trace.stat().st_size / 1e6:.0f} MB")
        else:
            trace, peer = (
                folder / f"ring-{arguments.events}/traces.otf2",
                [sys.executable, "-c", ITERATE_OTF2],
            )
            if not trace.exists():
                write_otf2(trace.parent, arguments.events)
        if arguments.predict:
            import_and_predict(trace, arguments.data)
        elif arguments.repeats:
            compare(trace, peer, arguments.repeats)


if __name__ == "__main__":
    main()
