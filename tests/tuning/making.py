"""Sweeps and traces whose right answers can be worked out by hand, and real launches."""

import json
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from perfcore.measure.launcher import launcher, mpi_environment
from perfcore.runs import Chunk, Facts, Run
from perfcore.tuning.speedups import SWEEP_COLUMNS
from tests.conftest import require


def sweep_rows(layouts=((1, 2),), noise=0.0, repeats=5):
    """Every call takes 10 µs and computing 1 ms by default.

    From 4 KiB, bcast's pipeline and allreduce's ring take half that, and below it twice. An eager limit of
    16384 halves messages of 8 KiB; one of 65536 halves those of 32 KiB too, and triples those of 64 B.
    """
    factors = {
        "eager=16384": {2**13: 0.5},
        "eager=65536": {2**13: 0.5, 2**15: 0.5, 2**6: 3},
        "bind=none": {},
    }
    times = [("compute", 2**20, setting, 1e-3) for setting in ("default", *factors)]
    for size in (2**power for power in range(3, 21)):
        times += [(name, size, "default", 1e-5) for name in ("bcast", "allreduce", "exchange")]
        other = 5e-6 if size >= 4096 else 2e-5
        times += [("bcast", size, "pipeline", other), ("allreduce", size, "ring", other)]
        times += [("exchange", size, name, 1e-5 * factor.get(size, 1)) for name, factor in factors.items()]
    random = np.random.default_rng(0)
    rows = [
        (name, nodes, ppn, size, setting, str(repeat), seconds * random.lognormal(0, noise))
        for nodes, ppn in layouts
        for repeat in range(repeats)
        for name, size, setting, seconds in times
    ]
    return pd.DataFrame(rows, columns=SWEEP_COLUMNS)


def sweep_facts(platform="box", **options):
    return Facts("sweep", "sweep", platform, sweep_rows(**options).to_dict("list"))


def mpi_trace(calls, app="solver", ranks=2, computing=1e-3):
    """Each rank computes, then makes 100 of each (name, bytes, seconds) call."""
    names, sizes, seconds = (np.repeat(column, 100) for column in zip(*calls, strict=True))
    call_names, codes = np.unique(names, return_inverse=True)
    ends, sent = computing + np.cumsum(seconds), names == "MPI_Sendrecv"
    chunks = []
    for rank in range(ranks):
        burst = {"thread": rank, "start": 0.0, "seconds": computing, "calls": 1.0, "region": 0}
        call = {
            "thread": rank,
            "start": ends - seconds,
            "end": ends,
            "name": codes,
            "root": -1,
            "communicator": -1,
        }
        call |= dict.fromkeys(("sent_bytes", "received_bytes"), sizes * ~sent)
        message = {"sender": rank, "receiver": (rank + 1) % ranks, "bytes": sizes[sent], "tag": 0}
        message |= dict.fromkeys(("send_time", "post_time", "receive_time"), ends[sent])
        for table, columns, count in (
            ("bursts", burst, 1),
            ("calls", call, len(ends)),
            ("messages", message, sent.sum()),
        ):
            chunks.append(Chunk(table, {name: np.full(count, value) for name, value in columns.items()}))
    labels = {"thread_ranks": list(range(ranks)), "regions": ["work"], "call_names": call_names.tolist()}
    return Run("otf2", "trace", app, "box", wall_seconds=float(ends[-1]), chunks=chunks, **labels)


def require_open_mpi(monkeypatch):
    require(shutil.which("ompi_info") and find_spec("mpi4py"), "Open MPI and mpi4py")
    monkeypatch.setenv("OMPI_MCA_pml", "ob1")
    monkeypatch.setenv("OMPI_MCA_btl", "self,vader")
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")  # other tests may be using the cores


def launch(script, ranks, *options, environment=None):
    """What one of the MPI programs in this folder prints, as JSON."""
    command = [
        *launcher(ranks),
        *map(str, options),
        sys.executable,
        Path(__file__).with_name(script),
    ]
    done = subprocess.run(
        command, env=environment or mpi_environment(), capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
