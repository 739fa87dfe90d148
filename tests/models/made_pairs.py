"""Pairs whose true ratios are known."""

import numpy as np
import pandas as pd

from perfcore.bursts.features import features
from perfcore.models.pairs import Pairs
from perfcore.models.recipe import Recipe

QUICK = Recipe(clusters=4, ensemble=8)
TRUE_RATIOS = {"fast": {"compute": 0.5, "memory": 1.0}, "wide": {"compute": 1.2, "memory": 0.4}}
_RATES = {"compute": (2.5, 0.0002), "memory": (0.4, 0.06)}


def pairs_of(rows, ratios, carried=0.0, kernels=()):
    """`rows` has app, region, seconds and counters; `ratios` lies beside it. A case is an app."""
    case, apps = pd.factorize(rows["app"])
    seconds = rows["seconds"].groupby(case).sum()
    cases = pd.DataFrame({"app": apps, "input": "", "threads": 1, "simulated": True, "carried": carried})
    cases = cases.assign(seconds=seconds + carried, role=np.where(apps.isin(kernels), "kernel", "app"))
    bursts = rows[["region", "seconds"]].assign(
        case=case, group=rows.index, count=1, call_seconds=rows["seconds"] / 100
    )
    measured = ratios.mul(rows["seconds"], axis=0).groupby(case).sum() + carried
    return Pairs(
        "base", cases, bursts, features(rows), ratios, measured.where(ratios.notna().groupby(case).all())
    )


def two_kinds(apps=8, noise=0.01, carried=0.0, kernels=0, seed=0):
    """Each app has a compute and a memory region. The last, "new" (6 s and 4 s), ran on "base" alone."""
    random = np.random.default_rng(seed)
    named = [(f"app{n}", kind, kind, random.uniform(1, 9)) for n in range(apps) for kind in _RATES]
    named += [("kernels", f"{kind}{n % 3}/{n}", kind, 1.0) for n in range(kernels) for kind in _RATES]
    named += [("new", "compute", "compute", 6.0), ("new", "memory", "memory", 4.0)]
    rows = pd.DataFrame(named, columns=["app", "region", "kind", "seconds"])
    ipc, misses = (np.array(rows["kind"].map(_RATES).tolist()) * random.uniform(0.9, 1.1, (len(rows), 2))).T
    rows["cycles"] = rows["seconds"] * 2e9
    rows["instructions"] = rows["cycles"] * ipc
    rows["l3_misses"] = rows["instructions"] * misses
    ratios = pd.DataFrame({target: rows["kind"].map(true) for target, true in TRUE_RATIOS.items()})
    ratios *= random.lognormal(0, noise, ratios.shape)
    return pairs_of(rows, ratios.where(rows["app"] != "new"), carried, ["kernels"])


def no_signal(apps=40, together=0.0, seed=0):
    """One region an app, whose counters say nothing of its ratios. `together` is their shared spread."""
    random = np.random.default_rng(seed)
    rows = pd.DataFrame({"app": [f"app{n}" for n in range(apps)], "region": "all", "seconds": 1.0})
    for counter in ("instructions", "l1_misses", "branches"):
        rows[counter] = random.lognormal(20, 1, apps)
    logs = random.normal(0, 0.1, (apps, 2)) + random.normal(0, together, (apps, 1))
    return pairs_of(rows, pd.DataFrame(np.exp(logs) * [0.5, 2.0], columns=["fast", "slow"]))


def last_case(pairs):
    return len(pairs.cases) - 1
