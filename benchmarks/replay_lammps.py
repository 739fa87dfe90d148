"""Record LAMMPS over shared memory, predict it over TCP on loopback from ping-pongs, then run it there.

python -m benchmarks.replay_lammps [FOLDER]     (needs lmp, eztrace and mpicc; FOLDER keeps the study)
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from perfcore import Study
from perfcore.measure.launcher import launcher, mpi_environment
from perfcore.study.whatif_machine import WhatIfMachine

TRANSPORTS = {"shm": "self,vader", "tcp": "self,tcp"}
ROUNDS = 5
CELLS = (4, 5, 7)
MELT = """
units lj
lattice fcc 0.8442
region box block 0 {cells} 0 {cells} 0 {cells}
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
neigh_modify every 20 delay 0 check no
fix 1 all nve
run {steps}
"""


def launch(transport, command, folder):
    settings = {
        "pml": "ob1",
        "btl": TRANSPORTS[transport],
        "btl_tcp_if_include": "lo",
        "oob_tcp_if_include": "lo",
    }
    environment = mpi_environment() | {f"OMPI_MCA_{name}": value for name, value in settings.items()}
    folder.mkdir(parents=True, exist_ok=True)
    words = [*launcher(2), *map(str, command)]
    return subprocess.run(
        words, cwd=folder, env=environment, capture_output=True, text=True, check=True
    ).stdout


def measure(folder):
    """Rounds take turns between the transports, so that a drift in the machine's speed hits both."""
    subprocess.run(
        ["mpicc", "-O2", "-o", folder / "pingpong", Path(__file__).with_name("pingpong.c")], check=True
    )
    for turn in range(ROUNDS):
        for transport in TRANSPORTS:
            here = folder / transport / str(turn)
            output = launch(transport, [folder / "pingpong"], here)
            (here / "intra-node.txt").write_text(output)
            for cells in CELLS:
                script = folder / f"{cells}.in"
                script.write_text(MELT.format(cells=cells, steps=300_000 // cells**3))
                command = ["eztrace", "-t", "openmpi", "lmp", "-in", script, "-log", "none"]
                launch(transport, command, here / str(cells))


def load(folder):
    study = Study(folder / "study.duckdb")
    for transport in TRANSPORTS:
        study.import_files(sorted(folder.glob(f"{transport}/*/intra-node.txt")), platform=transport)
        for cells in CELLS:
            traces = sorted(folder.glob(f"{transport}/*/{cells}/*/*.otf2"))
            study.import_files(traces, app="lammps", input=str(cells), platform=transport)
    return study


def report(study):
    for transport in TRANSPORTS:
        link = study.network(transport).within
        print(f"{transport}: {link.latency * 1e6:.2f} us, {link.bandwidth / 1e9:.1f} GB/s")
    print(f"medians of {ROUNDS} runs")
    print("atoms  shared memory  TCP measured (range)     predicted   error  no replay")
    for cells in CELLS:
        shm, tcp = (study.find_runs("lammps", transport, str(cells)) for transport in TRANSPORTS)
        recorded, times = median(run["wall_seconds"] for run in shm), [run["wall_seconds"] for run in tcp]
        predicted = median(study.replay(run["id"], WhatIfMachine(network="tcp")).time.seconds for run in shm)
        print(
            f"{4 * cells**3:5}  {recorded:11.3f} s  {median(times):.3f} s ({min(times):.3f}-{max(times):.3f})"
            f"  {predicted:10.3f} s {predicted / median(times) - 1:+7.1%}"
            f" {recorded / median(times) - 1:+10.1%}"
        )


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch).resolve()
        folder.mkdir(exist_ok=True)
        measure(folder)
        report(load(folder))


if __name__ == "__main__":
    main()
