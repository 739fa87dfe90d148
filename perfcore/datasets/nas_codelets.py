"""Reshape the files of the NAS codelets study into the table format."""

from pathlib import Path

import pandas as pd

CLOCKS_MHZ = {"nehalem": 1860, "atom": 1662, "core2": 2933, "sandybridge": 3330}
_REFERENCE = "nehalem"
_SUITES = {"NAS": "app", "NR": "kernel"}
_NOT_MEASURED = ("NR", "core2")


def as_table(folder: Path) -> pd.DataFrame:
    parts = [
        _platform_rows(folder, suite, platform)
        for suite in _SUITES
        for platform in CLOCKS_MHZ
        if (suite, platform) != _NOT_MEASURED
    ]
    return pd.concat(parts, ignore_index=True)


def _platform_rows(folder: Path, suite: str, platform: str) -> pd.DataFrame:
    is_reference = platform == _REFERENCE
    times = pd.read_csv(folder / f"{suite}-{'reference' if is_reference else platform}.csv")
    # "vivo" is a region inside its application; "vitro" is the same region run alone.
    prefix = "ref_vivo" if is_reference else "tar_vivo"
    calls, cycles_per_call = times[f"{prefix}_invocations"], times[f"{prefix}_CPInv"]
    seconds = calls * cycles_per_call / (CLOCKS_MHZ[platform] * 1e6)
    rows = pd.DataFrame(
        {
            "app": times["BenchName" if _SUITES[suite] == "app" else "CodeletName"],
            "role": _SUITES[suite],
            "platform": platform,
            "region": times["CodeletName"],
            "calls": calls,
            "seconds": seconds.map("{:.8g}".format),
        }
    )
    if not is_reference:
        return rows
    # Hardware events are in capitals. The other columns are derived from them, or from the binary.
    # An event that several passes counted is their mean, hence the rounding.
    features = pd.read_csv(folder / f"{suite}-features.csv", index_col="CodeletName")
    return rows.join(features.filter(regex=r"^[A-Z0-9]+(_[A-Z0-9]+)+$").round(), on="region")
