"""The one measurement that would do most for a decision."""

from dataclasses import dataclass

import pandas as pd

from perfcore.choice.options import COLUMN_OF
from perfcore.errors import NotEnoughDataError
from perfcore.study.deciding import Deciding, Decision
from perfcore.study.location import studies_folder
from perfcore.study.outlooks import Prospect
from perfcore.text import command
from perfcore.wording import duration, percent


@dataclass(frozen=True)
class Measurement:
    advice: str
    command: str


def next_measurement(study: Deciding, decision: Decision, recipe: str | None) -> Measurement:
    """Measure where the choice is likeliest to turn: the best placed platform that is only predicted."""
    options = decision.options
    real = options[options.index.isin(study.platforms().index)]
    unmeasured = real[~real["is_measured"] & real["measured"].isna()]
    if unmeasured.empty:
        return _nothing_unmeasured(study, decision, real)
    by_promise = ["eligible", "best_chance", "within_chance", COLUMN_OF[decision.goal.objective]]
    platform = str(unmeasured.sort_values(by_promise, ascending=[False, False, False, True]).index[0])
    if unmeasured.at[platform, "weaker_evidence"]:
        return _calibration(platform)

    def doubt(one: Prospect) -> float:
        times = one.times.loc[platform]
        return one.job.runs * (times["high"] - times["low"]) * (not times["is_measured"])

    found = max(decision.prospects, key=doubt)
    job = found.job
    try:
        probes = study.recommend_probe(decision.reference, job.app, job.input, job.threads, recipe)
    except NotEnoughDataError:
        probes = pd.DataFrame(columns=["target"])
    if (probes := probes[probes["target"] == platform]).empty:
        return Measurement(f"Run {job.app} on {platform}.", _command(study, found, platform, partial=False))
    probe = probes.iloc[0]
    instead = ""
    if stand_in := probe["stand_in"]:
        instead = f" If {platform} is out of reach, a run on {stand_in} says most about it."
    if study.run_records()[found.run_id]["kind"] != "regions":
        advice = (
            f"Trace the first few steps of {job.app} on {platform}. Its region "
            f"“{probe['region']}” matters most: "
            "timing that alone"
        )
    elif probe["share"] > 0.999:
        advice = f"Time {job.app} on {platform}.{instead}"
        return Measurement(advice, _command(study, found, platform, partial=False))
    else:
        advice = (
            f"Time ten calls of the region “{probe['region']}” inside {job.app} on {platform}, for about "
            f"{duration(probe['cost_seconds'])}, and save region, seconds and calls in times.csv. That"
        )
        instead = f" If its calls vary, import the same ten from {decision.reference} too.{instead}"
    return Measurement(
        f"{advice} should narrow the interval from ±{percent(probe['width'] / 2)} "
        f"to ±{percent(probe['width_after'] / 2)}.{instead}",
        _command(study, found, platform, partial=True),
    )


def _nothing_unmeasured(study: Deciding, decision: Decision, real: pd.DataFrame) -> Measurement:
    found = decision.prospects[0]
    app = found.job.app
    if missing := [name for name in study.platforms().index if name not in real.index]:
        advice = f"Run {app} on {missing[0]}, for which too little is known to predict."
        return Measurement(advice, _command(study, found, missing[0], partial=False))
    leader = str(real.index[0])
    gain = "break the tie" if real["tied"].any() else "show how much its time varies"
    advice = f"Every platform has been measured. Another run of {app} on {leader} would {gain}."
    return Measurement(advice, _command(study, found, leader, partial=False))


def _calibration(platform: str) -> Measurement:
    return Measurement(
        f"Run the kernels on {platform} and import the file, so that its ratios are learned "
        "from measurements.",
        command("perfcore", "calibrate", f"--platform={platform}", "--out", "calibration.json"),
    )


def _command(study: Deciding, found: Prospect, platform: str, partial: bool) -> str:
    # A report travels, so it names the study's file but not the folders above it.
    where = study.name if study.path.parent == studies_folder().resolve() else study.path.name
    labels = [f"--study={where}", f"--app={found.job.app}", f"--platform={platform}"]
    labels += [f"--input={found.job.input}"] * bool(found.job.input)
    record = study.run_records()[found.run_id]
    if record["kind"] == "regions":
        return command("perfcore", "import", "times.csv", *labels, *["--partial"] * partial)
    if record["format"] in ("paraver", "pytorch"):  # a trace pairs best with one made by the same tool
        return command("perfcore", "import", "YOUR_TRACE", *labels, *["--partial"] * partial)
    if partial:
        labels.append(f"--seconds={min(max(round(record['wall_seconds'] / 5), 5), 60)}")
    launcher = ["mpirun", "-n", record["ranks"]] if record["ranks"] > 1 else []
    return command("perfcore", "record", *labels, "--", *launcher, "YOUR_PROGRAM")
