"""The report as one HTML file that needs no network."""

from datetime import date
from pathlib import Path

import jinja2
from plotly.offline import get_plotlyjs

from perfcore import Study
from perfcore.charts import comparison
from perfcore.charts.style import Chart, platform_colours
from perfcore.choice.summary import in_words
from perfcore.errors import PerfcoreError
from perfcore.progress import Progress, silent
from perfcore.report.assumptions import assumptions
from perfcore.report.charts import cluster_times, held_out_accuracy
from perfcore.study.deciding import Decision
from perfcore.text import listed

_WIDTH = 700  # fits A4 and US Letter


def render(study: Study, decision: Decision, recipe: str | None = None, progress: Progress = silent) -> str:
    options, goal = decision.options, decision.goal
    colours = platform_colours(study.platforms().index)
    charts = [comparison.runtime_chart(options, colours, decision.reference, goal)]
    if options["cost"].notna().any():
        charts.append(comparison.frontier_chart(options, colours, goal))
    if options["kwh"].notna().any():
        charts.append(comparison.energy_chart(options, colours))
    try:
        sized = study.decide_nodes(decision)
    except PerfcoreError:  # its scaling is not known
        sized = None
    reasons = cluster_times(study, decision, recipe)
    accuracy = held_out_accuracy(study, decision.reference, recipe, progress)

    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    return templates.get_template("report.html").render(
        study=study,
        today=date.today().isoformat(),
        decision=decision,
        table=in_words(options, goal),
        charts=[*charts, *filter(None, [reasons])],
        sized=sized,
        sized_chart=sized and comparison.nodes_chart(sized.options, colours, goal),
        accuracy=accuracy,
        assumptions=assumptions(study, decision, recipe),
        measurement=study.next_measurement(decision, recipe),
        credits=_credits(study),
        plotly=get_plotlyjs(),
        draw=_drawn,
    )


def _drawn(chart: Chart) -> str:
    chart.figure.update_layout(template="plotly_white", width=_WIDTH)
    return chart.figure.to_html(include_plotlyjs=False, full_html=False, config={"displayModeBar": False})


def _credits(study: Study) -> list[str]:
    credits = [credit["text"] for credit in study.documents("credit").values()]
    sources = dict.fromkeys(Path(run["source"]).name for run in study.run_records().values())
    return [*credits, f"The runs came from: {listed(sources, most=12)}."]
