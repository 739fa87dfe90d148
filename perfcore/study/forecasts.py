"""From a model's burst ratios to a runtime on each platform: ranks together, network, and the whole run."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from perfcore.models.pairs import Pairs
from perfcore.models.ranking import DRAWS, NORMAL_QUANTILE, chances
from perfcore.study.pairing import Pairing

COLUMNS = [
    *("app", "input", "threads", "platform", "seconds", "low", "high", "measured", "speedup"),
    *("fastest_chance", "tied", "computation", "waiting", "communication"),
    *("basis", "evidence", "weaker_evidence", "unfamiliar_share", "simulated"),
]
_PARTS = ["computation", "waiting", "communication"]
_TIMES = ["seconds", "low", "high", *_PARTS]


@dataclass(frozen=True)
class Extent:
    """How long the whole run is, when only a part of it was traced."""

    steps: int | None = None
    full_seconds: float | None = None
    traced_steps: int | None = None

    def __bool__(self) -> bool:
        return any(value is not None for value in vars(self).values())


@dataclass(frozen=True)
class Learned:
    """What the model says of one case; empty where it can say nothing."""

    platforms: pd.DataFrame = field(default_factory=pd.DataFrame)
    ratios: pd.DataFrame = field(default_factory=pd.DataFrame)
    """By group, one column a target."""
    draws: pd.DataFrame = field(default_factory=pd.DataFrame)


def conclude(study: Pairing, pairs: Pairs, case: int, learned: Learned, extent: Extent) -> dict[str, Any]:
    """The table (one row a platform), joint draws of the runtimes, and notes in plain words."""
    about, reference = pairs.cases.loc[case], pairs.reference
    run_id = int(about["run_id"])
    notes: list[str] = []
    table = pd.DataFrame({"seconds": about["seconds"], "measured": about["seconds"]}, [reference])
    table = table.assign(low=about["seconds"], high=about["seconds"], evidence="", unfamiliar_share=np.nan)
    draws = pd.DataFrame({reference: np.full(DRAWS, about["seconds"])})
    if len(learned.platforms):
        table, draws = learned.platforms.set_index("platform")[list(table)], learned.draws
    table = table.assign(computation=table["seconds"] - about["carried"], waiting=0.0, weaker_evidence=False)
    table = table.assign(communication=about["carried"], basis=_basis(about))
    table.loc[reference, "basis"] = "measured"
    ratios = learned.ratios.assign(**{reference: 1.0}) if len(learned.ratios) else None

    linear, replayed = table["seconds"].copy(), 1.0
    record = study.run_records()[run_id]
    if about["kind"] != "regions" or len(study.run(run_id).thread_ranks) > 1:
        together = (
            study.wall_time(run_id, ratios).loc[table.index] * about["seconds"] / record["wall_seconds"]
        )
        table = _with_times(table, together)
        for target in learned.ratios:
            if replay := study.replay_run(run_id, target, learned.ratios[target]):
                times = [replay.seconds, replay.computation, replay.waiting, replay.transfer]
                table = _with_times(table, pd.DataFrame([times], [target], ["seconds", *_PARTS]))
                table.loc[target, "basis"] = "learned ratios, replayed on its network"
                notes += replay.notes
        replayed = table["seconds"] / together["seconds"]
    draws = draws * (table["seconds"] / linear)

    random = np.random.default_rng(case)
    analytic = study.analytic_predictions(run_id).set_index("platform").drop(table.index, errors="ignore")
    for name, row in analytic.iterrows():
        draws[name] = row["seconds"] * (row["high"] / row["low"]) ** (
            random.normal(size=len(draws)) / 2 / NORMAL_QUANTILE
        )
    if len(analytic):
        analytic = analytic.rename(columns={"transfer": "communication"})
        table = pd.concat([table, analytic.assign(weaker_evidence=True, evidence="")])

    if extent:
        whole = study.extrapolate(run_id, ratios, **vars(extent))
        own = whole.table.loc[reference]
        longer = whole.table[["seconds", *_PARTS]].mul(replayed, axis=0)
        growth = own["seconds"] / about["seconds"]
        before = table["seconds"].copy()
        table.loc[analytic.index, _TIMES] *= growth
        table = _with_times(table, longer)
        # The error of the extrapolation is one and the same on every platform.
        below, above = np.log(own["seconds"] / own["low"]), np.log(own["high"] / own["seconds"])
        table["low"] = table["seconds"] / np.exp(np.hypot(np.log(table["seconds"] / table["low"]), below))
        table["high"] = table["seconds"] * np.exp(np.hypot(np.log(table["high"] / table["seconds"]), above))
        shared = random.normal(size=len(draws)) / NORMAL_QUANTILE
        draws = (draws * (table["seconds"] / before)).mul(
            np.exp(shared * np.where(shared < 0, below, above)), axis=0
        )
        table["measured"] = np.nan
        table.loc[reference, "basis"] = "measured for a few steps and extrapolated"
        notes.append(whole.note)
    elif about["partial"]:
        notes.append(
            f"The run of {about['app']} is partial, so these times are for the traced part; "
            "give the whole run's steps or time to predict all of it."
        )

    odds = chances(draws[table.index])
    table = table.assign(
        **{name: about[name] for name in ("app", "input", "threads")},
        speedup=table.at[reference, "seconds"] / table["seconds"],
        fastest_chance=odds["fastest_probability"].to_numpy(),
        tied=odds["tied"].to_numpy(),
        simulated=bool(pairs.cases["simulated"].any()),
    )
    table = table.reset_index(names="platform").sort_values("seconds", kind="stable", ignore_index=True)
    return {"table": table[COLUMNS], "draws": draws, "notes": list(dict.fromkeys(filter(None, notes)))}


def _basis(about: pd.Series) -> str:
    carried = "host time" if about["kind"] == "operators" else "communication"
    return f"learned ratios, {carried} carried over" if about["carried"] else "learned ratios"


def _with_times(table: pd.DataFrame, times: pd.DataFrame) -> pd.DataFrame:
    """Better times for some platforms, whose intervals keep their relative width."""
    table, names = table.copy(), times.index
    table.loc[names, ["low", "high"]] = table.loc[names, ["low", "high"]].mul(
        times["seconds"] / table.loc[names, "seconds"], axis=0
    )
    table.loc[names, ["seconds", *_PARTS]] = times[["seconds", *_PARTS]]
    return table
