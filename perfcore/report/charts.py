"""The charts on a decision that need more of the study than the decision holds."""

from dataclasses import dataclass

import pandas as pd

from perfcore import Study
from perfcore.charts.comparison import cluster_time_chart
from perfcore.charts.explanation import held_out_chart
from perfcore.charts.style import Chart
from perfcore.errors import NotEnoughDataError
from perfcore.progress import Progress, silent
from perfcore.study.deciding import Decision
from perfcore.wording import counted, percent

_NO_CLUSTER = "Waiting and communication"


@dataclass(frozen=True)
class Accuracy:
    error: float
    baseline_error: float
    words: str
    chart: Chart


def cluster_numbers(study: Study, decision: Decision, recipe: str | None) -> dict[str, int]:
    summary = study.behaviours(decision.reference, recipe, decision.prospects[0].job.app).summary
    return dict(zip(summary["behaviour"], summary["cluster"], strict=True))


def cluster_times(study: Study, decision: Decision, recipe: str | None) -> Chart | None:
    parts = []
    for one in decision.prospects:
        if one.forecast is None or one.forecast.by_behaviour.shape[1] < 2:
            return None
        summary = study.behaviours(decision.reference, recipe, one.job.app).summary
        seconds = one.forecast.by_behaviour.rename(summary.set_index("cluster")["behaviour"])
        rest = one.times["predicted"][seconds.columns] - seconds.sum()
        if (rest > seconds.sum() * 1e-3).any():
            seconds.loc[_NO_CLUSTER] = rest.clip(lower=0)
        parts.append(seconds * one.job.runs)
    total = pd.concat(parts, join="inner").groupby(level=0, sort=False).sum()
    return cluster_time_chart(total, cluster_numbers(study, decision, recipe))


def held_out_accuracy(
    study: Study, reference: str, recipe: str | None, progress: Progress = silent
) -> Accuracy | None:
    """None where no app can be held out."""
    from perfcore.models.evaluation import APPS_HELD_OUT

    try:
        found = study.evaluation(reference, recipe, progress=progress)
    except NotEnoughDataError:
        return None
    summary = found["summary"][found["summary"]["protocol"] == APPS_HELD_OUT].set_index("method")
    if not {"eccr", "constant"} <= set(summary.index):
        return None
    model, baseline = summary.loc["eccr"], summary.at["constant", "mean_error"]
    cases = found["cases"][found["cases"]["method"] == "eccr"]
    words = (
        f"Each of {counted(cases['app'].nunique(), 'app')} was predicted by a model that had not seen it. "
        f"The mean error was {percent(model['mean_error'])}, against {percent(baseline)} for one constant "
        f"ratio a platform. The 90% intervals held the measured time in {percent(model['coverage'])} of "
        f"{counted(len(cases), 'case')}"
    )
    if pd.notna(model["fastest_picked"]):
        words += f", and the fastest platform was picked {percent(model['fastest_picked'])} of the time"
    if study.simulated:
        words += ". The data is simulated, so this says nothing of accuracy on real machines"
    return Accuracy(model["mean_error"], baseline, f"{words}.", held_out_chart(cases))
