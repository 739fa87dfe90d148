"""What a decision rests on, in sentences."""

from perfcore import Study
from perfcore.choice.options import SAFE_CHANCE
from perfcore.study.deciding import Decision
from perfcore.study.outlooks import USUAL_NOISE
from perfcore.text import listed
from perfcore.wording import counted, duration, number, percent


def assumptions(study: Study, decision: Decision, recipe: str | None) -> list[str]:
    options, goal = decision.options, decision.goal
    lines = ["The data is simulated: these machines, apps and prices are made up."] if study.simulated else []
    bases: dict[str, dict[str, None]] = {}
    for one in decision.prospects:
        run = study.run_records()[one.run_id]
        lines.append(
            f"{counted(round(one.job.runs), 'run')} of {one.job.app}, which took "
            f"{duration(run['wall_seconds'])} "
            f"on {decision.reference} with {counted(run['threads'], 'thread')}. "
            "Other inputs and sizes may rank the platforms differently."
        )
        for name, row in one.times.iterrows():
            basis = "measured" if row["is_measured"] else row["basis"]
            if not row["is_measured"] and isinstance(row["evidence"], str) and row["evidence"]:
                basis += f", with {row['evidence']}"
            bases.setdefault(basis, {})[str(name)] = None
    lines += [f"Time on {listed(names)}: {basis}." for basis, names in bases.items()]
    if options["is_measured"].any():
        lines.append(
            "A measured time is taken to vary as the study's repeats do, or by "
            f"{percent(USUAL_NOISE)} if it has none."
        )
    if any(one.forecast for one in decision.prospects):
        model = recipe or study.model_name() or "default"
        lines.append(f"Predictions use the recipe “{model}”, trained without the app that it predicts.")
    figures = study.platforms().reindex(options.index)
    for column, what, unit in (("price_per_hour", "Cost", "an hour"), ("watts", "Energy", "W")):
        if len(known := figures[column].dropna()):
            each = listed((f"{number(value)} {unit} for {name}" for name, value in known.items()), most=30)
            lines.append(f"{what} is time × nodes × the figure entered for a whole node: {each}.")
    if options[["cost", "kwh"]].notna().any(axis=None):
        lines.append(
            "A run takes enough nodes for one thread a core, or the nodes that its trace shows, or else one."
        )
    if goal.limited:
        lines.append(
            f"A platform keeps to your limits if its chance of doing so is {percent(SAFE_CHANCE)} or more."
        )
    return lines + decision.notes
