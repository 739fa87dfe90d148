"""Calibrations and programs whose right answers are known."""

import shutil
import subprocess
from textwrap import dedent

from perfcore.measure import files
from perfcore.measure.signature import Signature
from tests.conftest import require

SIZES = {"16 KiB": 0.0, "4 MiB": 0.5, "128 MiB": 1.0}


def calibration(platform, compute=1.0, memory=1.0, suite=1, shapes=8, source="simulated"):
    """Kernels whose time is part arithmetic and part memory, on a machine that scales each part."""
    bursts = []
    for shape in range(shapes):
        for size, depth in SIZES.items():
            waiting = depth * (shape + 1) / 9
            counts = {"Ir": 4e7 * (1 - waiting), "D1mr": 1e5 * waiting, "DLmr": 5e4 * waiting, "flops": 1e7}
            seconds = 0.004 * ((1 - waiting) * compute + waiting * memory)
            name = f"family {shape}/plain, {size}"
            bursts.append(files.KernelBurst(name, seconds, 0.01, shape + 1.0, counts if source else {}))
    signature = Signature.from_data_sheet(cores=4, clock_ghz=2 / compute, memory_bandwidth=4e10 / memory)
    times = files.MessageTimes("pingpong", "intra", 1, [0, 1024, 2**20], [1e-6, 1.1e-6, 1.05e-4])
    return files.Calibration(
        1, suite, platform, False, source, [], signature, files.Communication([times]), bursts
    )


def calibration_file(folder, platform, **options):
    path = folder / f"calibration-{len(list(folder.iterdir()))}.json"
    files.write(path, calibration(platform, **options))
    return path


def compiled(folder, name, source, compiler="gcc"):
    require(shutil.which(compiler), compiler)
    (folder / f"{name}.c").write_text(dedent(source))
    subprocess.run([compiler, "-O1", "-fno-inline", "-o", name, f"{name}.c"], cwd=folder, check=True)
    return str(folder / name)
