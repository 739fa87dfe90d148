"""A recommendation: algorithms by size and rank count, job settings, and what they gain for a program."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from perfcore import text, wording
from perfcore.tuning import open_mpi
from perfcore.tuning.learners import REACH, SpeedupModel, choose
from perfcore.tuning.mix import COMPUTE, EXCHANGE, PINGPONG, size_class
from perfcore.tuning.open_mpi import COLLECTIVES, DEFAULT, SIZELESS, Rule
from perfcore.tuning.speedups import CASE, with_ranks

LEAST_APP_GAIN = 0.01
"""A smaller share of a run is lost in the difference between one run and the next."""


@dataclass(frozen=True)
class Program:
    """What a trace says of a program."""

    mix: pd.DataFrame
    seconds: float
    ranks_per_node: int


@dataclass
class Advice:
    choices: pd.DataFrame
    """The best algorithm for each collective, rank count and size class, with its `speedup`."""
    settings: list[str] = field(default_factory=list)
    """Eager limits and binding, as in `eager=16384`."""
    rules: list[Rule] = field(default_factory=list)
    calls: pd.DataFrame | None = None
    """The program's mix, with the `algorithm` and the `saved` seconds of each row."""
    speedup: float | None = None
    """Predicted for the whole program, between `low` and `high` as far as the sweep's noise goes."""
    low: float | None = None
    high: float | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def keeps_defaults(self) -> bool:
        return not self.settings and not self.rules

    @property
    def summary(self) -> str:
        if self.keeps_defaults:
            return "Keep Open MPI's defaults: no setting is predicted to gain more than the noise"
        if self.speedup is None:
            return "Some collectives are predicted to run faster; a trace would tell what a program gains"
        return f"Tuning is predicted to make the whole run {wording.number(self.speedup)}× as fast"

    def files(self, folder: Path | str = ".") -> dict[str, str]:
        """The text of both files, by name, for when they are kept in `folder`."""
        rules_path = str(Path(folder, open_mpi.RULES_FILE)) if self.rules else None
        return {
            open_mpi.PARAMETERS_FILE: open_mpi.parameters_text(self.settings, rules_path),
            open_mpi.RULES_FILE: open_mpi.rules_text(self.rules),
        }

    def write(self, folder: Path | str) -> Path:
        """Write both files, and return the one to give to `mpirun --tune`."""
        folder = Path(folder).expanduser().absolute()
        open_mpi.write_files(folder, self.files(folder))
        return folder / open_mpi.PARAMETERS_FILE

    def command(self, parameters_file: Path | str) -> str:
        """The start of a tuned launch. Version 5 takes its binding from the command line alone."""
        binding = [word for s in self.settings if s.startswith("bind=") for word in ("--bind-to", s[5:])]
        return text.command("mpirun", "--tune", parameters_file, *binding)


def advise(
    speedups: pd.DataFrame,
    model: SpeedupModel,
    program: Program | None = None,
    ranks_per_node: int | None = None,
    commutative: bool = False,
) -> Advice:
    """Without a program, only algorithms are advised: job settings help some sizes and hurt others.

    A trace does not show whether reductions commute, so algorithms that need it wait for `commutative`.
    """
    ppn = ranks_per_node or (program.ranks_per_node if program else None)
    predicted = _tried(model.predict(_cases(speedups, program, ppn)), speedups)
    choices = _choices(predicted, commutative)
    advice = Advice(choices, notes=_foreign_notes(speedups))
    if not commutative and _choices(predicted, True)["gain"].sum() > choices["gain"].sum() + 0.05:
        advice.notes.append(
            "Some faster reduction algorithms need operations that commute, as all of MPI's own do. "
            "If yours do, say so (--commutative) to allow them."
        )
    if program is not None and ppn is not None:
        _fit_to_program(advice, model, program, ppn)
    if program is None or advice.speedup != 1:
        advice.rules = _rules(choices)
    columns = ["collective", "ranks", "nodes", "ppn", "bytes", "algorithm", "speedup"]
    advice.choices = choices.assign(speedup=np.exp(choices["gain"]))[columns]
    return advice


def _tried(predicted: pd.DataFrame, speedups: pd.DataFrame) -> pd.DataFrame:
    """Where the sweep has the very layout, an algorithm that it left out there may not run there."""

    def swept(*columns: str) -> np.ndarray:
        keys, known = (pd.MultiIndex.from_frame(rows[list(columns)]) for rows in (predicted, speedups))
        return keys.isin(known)

    layout = ("collective", "nodes", "ppn")
    return predicted[swept(*layout, "algorithm") | ~swept(*layout)]


def _choices(predicted: pd.DataFrame, commutative: bool) -> pd.DataFrame:
    keys = predicted[["collective", "ranks", "algorithm"]].itertuples(index=False)
    usable = [name in open_mpi.usable_algorithms(call, int(ranks), commutative) for call, ranks, name in keys]
    return choose(predicted[np.array(usable, bool)])


def _placed(rows: pd.DataFrame, ppn: int) -> pd.DataFrame:
    nodes = -(-rows["ranks"] // ppn)
    return rows.assign(nodes=nodes, ppn=rows["ranks"] / nodes)


def _cases(speedups: pd.DataFrame, program: Program | None, ppn: int | None) -> pd.DataFrame:
    """Every size class at every rank count that was measured or that the program uses."""
    measured = speedups[speedups["collective"].isin(list(COLLECTIVES))].pipe(with_ranks)
    layouts = measured[["collective", "ranks", "nodes", "ppn"]].drop_duplicates()
    # Rules cannot see nodes, so where a rank count was laid out in several ways, one has to stand for it.
    usual = ppn or (measured["ppn"].mode().max() if len(measured) else 1)
    layouts = layouts.sort_values("ppn", key=lambda column: np.abs(np.log(column / usual)), kind="stable")
    if program is not None and ppn is not None:
        layouts = pd.concat([_placed(program.mix[["collective", "ranks"]], ppn), layouts])
    layouts = layouts[layouts["ranks"] > 1].drop_duplicates(["collective", "ranks"])
    sizes = [
        (collective, 2**power)
        for collective, largest in measured.groupby("collective")["bytes"].max().items()
        for power in range(1 if collective in SIZELESS else int(size_class(largest * REACH)).bit_length())
    ]
    return layouts.merge(pd.DataFrame(sizes, columns=["collective", "bytes"]).astype({"collective": "str"}))


def _fit_to_program(advice: Advice, model: SpeedupModel, program: Program, ppn: int) -> None:
    """Choose job settings for the program's mix, and add up what they and the rules save."""
    calls = _placed(program.mix, ppn).reset_index(drop=True)
    predicted = model.predict(calls.assign(row=calls.index))
    tunable = _tunable_seconds(calls, predicted.groupby("row")["default_seconds"].mean().reindex(calls.index))
    advice.settings = _job_settings(predicted, tunable, program.seconds)
    applied = predicted[predicted["algorithm"].isin(advice.settings)].groupby("row")[["gain", "noise"]].sum()
    gain, noise = applied.reindex(calls.index, fill_value=0).to_numpy().T

    # A job setting was measured with the default algorithm, which stays wherever that pair does better.
    rivals = model.predict(advice.choices[CASE].assign(row=advice.choices.index))
    rivals = rivals[rivals["algorithm"].isin(advice.settings)].groupby("row")["gain"].sum()
    outdone = rivals.reindex(advice.choices.index) > advice.choices["gain"]
    advice.choices.loc[outdone, ["algorithm", "gain", "noise"]] = [DEFAULT, 0.0, 0.0]

    keys = ["collective", "ranks", "size_class"]
    ruled = calls[keys].merge(advice.choices.rename(columns={"bytes": "size_class"}), how="left", on=keys)
    has_rule = (ruled["gain"] > 0).to_numpy()
    # Rules and job settings were measured apart, so their gains are not added; a loss is.
    gain = np.where(has_rule, ruled["gain"] + np.minimum(gain, 0), gain)
    noise = np.where(has_rule, ruled["noise"], noise)
    saved, least, most = (_saved(tunable, gain + side * noise) for side in (0, -1, 1))
    if least.sum() <= 0 or saved.sum() < LEAST_APP_GAIN * program.seconds:
        advice.settings, has_rule = [], np.zeros(len(calls), bool)
        saved = least = most = np.zeros(len(calls))
    advice.speedup, advice.low, advice.high = (
        float(program.seconds / (program.seconds - part.sum())) for part in (saved, least, most)
    )
    advice.calls = program.mix.assign(algorithm=np.where(has_rule, ruled["algorithm"], DEFAULT), saved=saved)

    unmeasured = calls[~calls.index.isin(predicted["row"]) & (calls["collective"] != COMPUTE)]
    if (share := unmeasured["seconds"].sum() / program.seconds) >= LEAST_APP_GAIN:
        worst = unmeasured.groupby(["collective", "ranks"])["seconds"].sum().sort_values(ascending=False)
        named = text.listed((f"{name} on {ranks} ranks" for name, ranks in worst.index), most=4)
        advice.notes.append(
            f"The sweep has nothing near calls that take {wording.percent(share)} of the run ({named}): "
            f"sweep with the app's own nodes and ranks to tune them."
        )


def _job_settings(predicted: pd.DataFrame, tunable: np.ndarray, seconds: float) -> list[str]:
    """Of each kind, the setting that saves most even if every gain is at the low end of its noise."""
    sure = _saved(tunable[predicted["row"]], (predicted["gain"] - predicted["noise"]).to_numpy())
    savings = predicted.assign(sure=sure).groupby("algorithm")["sure"].sum().sort_values()
    worthwhile = savings.index[savings > LEAST_APP_GAIN / 2 * seconds]
    return sorted({name.split("=")[0]: name for name in worthwhile if open_mpi.is_job_setting(name)}.values())


def _tunable_seconds(calls: pd.DataFrame, call_seconds: pd.Series) -> np.ndarray:
    """Time in MPI beyond what the sweep's calls took is waiting for other ranks, which no setting removes."""
    needed = (calls["calls"] * call_seconds).fillna(0)
    is_message = calls["collective"].isin([PINGPONG, EXCHANGE])
    traced = calls["seconds"].copy()
    if needed[is_message].sum() > 0:
        traced[is_message] = traced[is_message].sum() * needed[is_message] / needed[is_message].sum()
    return np.where(calls["collective"] == COMPUTE, traced, np.minimum(traced, needed))


def _saved(seconds: np.ndarray, gain: np.ndarray) -> np.ndarray:
    return seconds * (1 - np.exp(-gain))


def _rules(choices: pd.DataFrame) -> list[Rule]:
    """A rule wherever the choice changes from one size class to the next."""
    rules = []
    for (collective, ranks), rows in choices.groupby(["collective", "ranks"]):
        chosen, previous = dict(zip(rows["bytes"], rows["algorithm"], strict=True)), DEFAULT
        for power in range(1 if collective in SIZELESS else int(max(chosen)).bit_length() + 1):
            if (algorithm := chosen.get(2**power, DEFAULT)) != previous:
                from_bytes = int(np.ceil(2 ** (power - 0.5))) if power else 0
                rules.append(Rule(collective, int(ranks), from_bytes, previous := algorithm))
    return rules


def _foreign_notes(speedups: pd.DataFrame) -> list[str]:
    pairs = speedups[["collective", "algorithm"]].drop_duplicates().itertuples(index=False)
    foreign = [
        f"{collective} {name}"
        for collective, name in pairs
        if not open_mpi.is_job_setting(name) and name not in open_mpi.usable_algorithms(collective, 2)
    ]
    return (
        [f"Left out, as Open MPI 4 and 5 do not both have them: {text.listed(foreign)}."] if foreign else []
    )
