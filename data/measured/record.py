"""Record the measured demo on this machine: the kernels and real programs, on several configurations of it.

    python data/measured/record.py --work scratch

It writes one archive a configuration into platforms/, so a run on another processor adds platforms. Finished
pieces stay in the work folder, and a second run goes on from them. README.md lists the packages it needs.
"""

import argparse
import fnmatch
import os
import platform
import re
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from perfcore.measure.host import cpu_model, usable_cores
from perfcore.measure.kernels.inputs import uniform

HERE = Path(__file__).parent
PERFCORE = [sys.executable, "-c", "import sys; from perfcore.cli.main import main; sys.exit(main())"]
LAMMPS = "lmp -log none -screen none -in"
PROGRAMS = {
    ("lammps", "melt"): f"{LAMMPS} melt.lammps",
    ("lammps", "copper"): f"{LAMMPS} copper.lammps",
    ("gromacs", "water"): "gmx -quiet -nobackup mdrun -s water.tpr -nt 1 -pin off -noconfout",
    ("hpcc", "order 1000"): "hpcc",
    ("xz", "text"): "xz -6 -T1 -k -f text.txt",
    ("zstd", "text"): "zstd -q -f -12 --single-thread long-text.txt",
    ("sqlite", "orders"): "sqlite3 -init orders.sql :memory: .quit",
    ("gcc", "generated code"): "gcc -O2 -S generated.c",
    ("x264", "pattern"): "x264 --quiet --no-progress --threads 1 --input-res 640x360 -o video.264 video.yuv",
}
TRACED = f"mpirun -n 2 {LAMMPS} melt.lammps -var cells 12 -var steps 100"
# One thread for each program, and no search for a network at its start.
SERIAL = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OMPI_MCA_ess_singleton_isolated": "1"}
SERIAL |= {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}
STREAMING = "import numpy as np\na, b = np.ones(2**25), np.ones(2**25)\nprint(flush=True)\nwhile True: a += b"


@dataclass(frozen=True)
class Configuration:
    label: str
    environment: dict[str, str] = field(default_factory=dict)
    arguments: dict[str, str] = field(default_factory=dict)
    """By app, for those that take the setting on their command line."""
    has_neighbour: bool = False


CONFIGURATIONS = {
    "default": Configuration(""),
    "sse": Configuration(
        "SSE only",
        {
            "NUMBA_CPU_NAME": "x86-64-v2",
            "NUMBA_CPU_FEATURES": "",
            "OPENBLAS_CORETYPE": "Nehalem",
            "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX,-AVX2,-FMA,-FMA4,-AVX512F,-AVX_Fast_Unaligned_Load",
        },
        {"x264": "--asm SSE4.2"},
    ),
    "neighbour": Configuration("busy neighbour", has_neighbour=True),
    "scalar": Configuration(
        "SIMD off",
        {
            "NUMBA_LOOP_VECTORIZE": "0",
            "NUMBA_CACHE_DIR": "scalar-kernels",  # numba's cache does not tell the two settings apart
            "GMX_DISABLE_SIMD_KERNELS": "1",
            "LD_LIBRARY_PATH": f"/usr/lib/{platform.machine()}-linux-gnu/blas",  # the reference BLAS
        },
        {"x264": "--no-asm"},
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--work", type=Path, required=True, help="a folder for inputs and finished pieces")
    parser.add_argument("--machine", default=cpu_model(), help="the platforms' name (default: the processor)")
    parser.add_argument("--configurations", nargs="+", choices=CONFIGURATIONS, default=["default"])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--quick", action="store_true", help="calibrate in the quick mode")
    parser.add_argument("--pieces", default="*", help="record only those that match, as in 'sse/*'")
    parser.add_argument("--overwrite", action="store_true", help="replace this machine's archives")
    options = parser.parse_args()
    if "sse" in options.configurations and platform.machine() != "x86_64":
        parser.error("the configuration sse needs an x86 processor")
    names = {
        key: f"{options.machine} ({CONFIGURATIONS[key].label})".removesuffix(" ()")
        for key in options.configurations
    }
    archives = {key: HERE / "platforms" / f"{slug(name)}.zip" for key, name in names.items()}
    if not options.overwrite and any(archive.exists() for archive in archives.values()):
        parser.error(f"the demo has {options.machine!r} already: give --machine another name, or --overwrite")
    work = options.work.absolute()
    make_inputs(work / "inputs")
    wanted = list(pieces(options.configurations, options.repeats, options.quick))
    for key, piece, words in wanted:
        if not (out := work / key / piece).exists() and fnmatch.fnmatch(f"{key}/{piece}", options.pieces):
            print(f"{key}/{piece}", flush=True)
            out.parent.mkdir(exist_ok=True)
            end = words.index("--") if "--" in words else len(words)
            labelled = [*words[:end], "--platform", names[key], "--out", str(out), *words[end:]]
            run(labelled, CONFIGURATIONS[key], work / "inputs")
    for key, archive in archives.items():
        files = [work / key / piece for own, piece, _ in wanted if own == key]
        if all(file.exists() for file in files):
            archive.parent.mkdir(exist_ok=True)
            with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
                for file in files:
                    packed.write(file, file.name)


def pieces(keys: list[str], repeats: int, quick: bool) -> Iterator[tuple[str, str, list[str]]]:
    """Configurations take turns, so that a drift in the machine's speed falls on all alike."""
    for key in keys:
        counts = "simulated" if key == "default" else "none"
        yield key, "calibration.json", ["calibrate", "--counts", counts, *["--quick"] * quick]
    for repeat in range(1, repeats + 1):
        for (app, problem), command in PROGRAMS.items():
            for key in keys:
                counts = "simulated" if (key, repeat) == ("default", 1) else "none"
                options = ["--app", app, "--input", problem, "--tool", "functions", "--counts", counts]
                words = [*command.split(), *CONFIGURATIONS[key].arguments.get(app, "").split()]
                piece = f"{slug(f'{app} {problem}')}-{repeat}.json"
                yield key, piece, ["record", *options, "--simulation-seconds", "1800", "--", *words]
    if "default" in keys:
        yield "default", "mpi-sweep.csv", ["tune-mpi", "sweep", "--study", "sweep.duckdb"]
        labels = ["--app", "lammps", "--input", "melt on 2 ranks"]
        options = ["--tool", "eztrace", "--counts", "simulated", "--simulation-seconds", "1800"]
        yield "default", "trace.json", ["record", *labels, *options, "--", *TRACED.split()]


def run(words: list[str], configuration: Configuration, folder: Path) -> None:
    own, *others = usable_cores()
    one_core = configuration.has_neighbour or (words[0] == "record" and "mpirun" not in words)

    def confine() -> None:
        if one_core:
            os.sched_setaffinity(0, {own})

    with neighbours(others if configuration.has_neighbour else []):
        environment = os.environ | SERIAL | configuration.environment
        done = subprocess.run(
            [*PERFCORE, *words],
            cwd=folder,
            env=environment,
            preexec_fn=confine,
            capture_output=True,
            text=True,
        )
    if done.returncode:
        sys.exit(done.stderr)


@contextmanager
def neighbours(cpus: list[int]) -> Iterator[None]:
    """A process on each that streams through 512 MiB, taking memory bandwidth and the shared cache."""
    started = [subprocess.Popen([sys.executable, "-c", STREAMING], stdout=subprocess.PIPE) for _ in cpus]
    try:
        for process, cpu in zip(started, cpus, strict=True):
            os.sched_setaffinity(process.pid, {cpu})
            process.stdout.readline()
        yield
    finally:
        for process in started:
            process.kill()
            process.communicate()


def make_inputs(folder: Path) -> None:
    if (folder / "water.tpr").exists():
        return
    shutil.copytree(HERE / "inputs", folder, dirs_exist_ok=True)
    letters = (uniform((20_000, 9), 1, 26, np.uint8) + ord("a")).view("S9").ravel()
    words = [word[: 2 + index % 8] for index, word in enumerate(letters)]
    text = b" ".join(words[index] for index in (len(words) ** uniform(1_500_000, 2) - 1).astype(int))
    (folder / "text.txt").write_bytes(text[:1_500_000])
    (folder / "long-text.txt").write_bytes(text)
    pattern = np.kron(uniform((80, 120), 3, 200), np.ones((8, 8))) + uniform((640, 960), 4, 40)
    with (folder / "video.yuv").open("wb") as video:
        for frame in range(30):
            picture = pattern[frame:, 3 * frame :][:540, :640] + uniform((540, 640), 5 + frame, 12)
            video.write(picture.astype(np.uint8).tobytes())
    (folder / "generated.c").write_text("".join(c_function(number) for number in range(120)))
    for command in (
        "solvate -cs spc216.gro -box 3 -o water.gro -p water.top",
        "grompp -f water.mdp -c water.gro -p water.top -o water.tpr",
    ):
        subprocess.run(["gmx", *command.split()], cwd=folder, check=True, capture_output=True)


def c_function(number: int) -> str:
    return f"""
double sweep{number}(double *a, const int *to, int n) {{
    double sum = {number};
    for (int i = 1; i < n; i++)
        for (int k = 0; k < {2 + number % 5}; k++)
            if (to[i + k] % {3 + number} > k) sum += a[to[i]] * a[i - 1];
            else a[i] = sum / (k + {number + 1});
    return sum;
}}"""


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")


if __name__ == "__main__":
    main()
