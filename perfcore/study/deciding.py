"""Which platform to choose, and what to measure next."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from perfcore.choice.goals import Goal, Job
from perfcore.errors import PerfcoreError
from perfcore.progress import Progress, part_of, silent
from perfcore.study.modelling import Modelling
from perfcore.text import listed
from perfcore.wording import counted, duration, percent

if TYPE_CHECKING:
    import pandas as pd

    from perfcore.study.next_measurement import Measurement
    from perfcore.study.outlooks import Prospect

_MUCH_UNFAMILIAR = 0.25


@dataclass(frozen=True)
class Decision:
    headline: str
    sentence: str
    """Which option, by how much, and how sure."""
    options: pd.DataFrame
    """Best first, as `choice.options.ranked` gives them. `seconds` is the time that the choice rests on;
    a choice of platform also has predicted, predicted_low, predicted_high, measured and speedup."""
    cautions: list[str]
    """What weakens this recommendation."""
    notes: list[str]
    reference: str
    goal: Goal
    work: str
    prospects: list[Prospect]
    """One for each job."""


class Deciding(Modelling):
    def sizes(self, reference: str | None, app: str) -> list[tuple[str, int]]:
        """The inputs and thread counts that an app ran with; `decide` takes the first unless told."""
        from perfcore.study.outlooks import sizes

        return sizes(self, self._reference(reference), app)

    def decide(
        self,
        reference: str | None,
        work: str | Job | Sequence[Job],
        goal: Goal | None = None,
        recipe: str | None = None,
        progress: Progress = silent,
    ) -> Decision:
        """The best platform for an app, or for a mix of jobs that run one after another."""
        from perfcore.choice.options import mixed, ranked
        from perfcore.study.outlooks import prospect

        reference, goal = self._reference(reference), goal or Goal()
        jobs = [Job(work)] if isinstance(work, str) else [work] if isinstance(work, Job) else list(work)
        if not jobs:
            raise PerfcoreError("A mix needs at least one app.")
        found = [
            prospect(self, reference, job, goal.use_measured, recipe, part_of(progress, index, len(jobs)))
            for index, job in enumerate(jobs)
        ]
        options = ranked(mixed([(one.job.runs, one.outlook) for one in found]), goal)
        for column in ("predicted", "predicted_low", "predicted_high", "measured"):
            options[column] = sum(one.job.runs * one.times[column] for one in found)
        if len(found) > 1:
            options = _with_mixed_intervals(options, found)
        options["weaker_evidence"] = sum(one.times["weaker_evidence"].astype(int) for one in found) > 0
        options["speedup"] = options.at[reference, "seconds"] / options["seconds"]
        notes = list(dict.fromkeys(note for one in found for note in one.notes))
        return self._decision(
            options, goal, reference, reference, found, _cautions(options, goal, found), notes
        )

    def decide_nodes(self, decision: Decision) -> Decision:
        """The best platform and number of nodes for a decision's one job, if it has run at several sizes."""
        from perfcore.choice.options import mixed, ranked
        from perfcore.study.outlooks import at_other_sizes

        if len(decision.prospects) > 1:
            raise PerfcoreError("The number of nodes is chosen for one app at a time, not for a mix.")
        (found,) = decision.prospects
        outlook, notes = at_other_sizes(self, decision.reference, found)
        options = ranked(mixed([(found.job.runs, outlook)]), decision.goal)
        options = options.join(outlook.table[["platform", "ranks"]])
        as_run = options.index[
            (options["platform"] == decision.reference) & (options["ranks"] == found.job.threads)
        ]
        return self._decision(options, decision.goal, decision.reference, as_run[0], [found], [], notes)

    def next_measurement(self, decision: Decision, recipe: str | None = None) -> Measurement:
        """What would make a decision surer for the least machine time, with the command that takes it."""
        from perfcore.study.next_measurement import next_measurement

        return next_measurement(self, decision, recipe)

    def _decision(
        self,
        options: pd.DataFrame,
        goal: Goal,
        reference: str,
        known_option: str,
        found: list[Prospect],
        cautions: list[str],
        notes: list[str],
    ) -> Decision:
        from perfcore.choice.sentence import headline, recommendation

        work = self._named(reference, found, with_threads="ranks" not in options)
        sentence = recommendation(options, goal, work, known_option)
        return Decision(headline(options), sentence, options, cautions, notes, reference, goal, work, found)

    def _named(self, reference: str, found: list[Prospect], with_threads: bool) -> str:
        if len(found) > 1:
            return f"this mix of {counted(len(found), 'app')}"
        job = found[0].job
        inputs, threads = map(set, zip(*self.sizes(reference, job.app), strict=True))
        details = [job.input] * (len(inputs) > 1) + [counted(job.threads or 1, "thread")] * (
            len(threads) > 1 and with_threads
        )
        details += [counted(job.steps, "step")] if job.steps else []
        name = f"{job.app} ({', '.join(filter(None, details))})" if any(details) else job.app
        return name if job.runs == 1 else f"{name} {job.runs:g} times"


def _with_mixed_intervals(options: pd.DataFrame, found: list[Prospect]) -> pd.DataFrame:
    """Different apps' errors partly cancel, so a mix's interval is narrower than the sum of theirs."""
    for bound, sign in (("predicted_low", -1), ("predicted_high", 1)):
        squares = sum((one.job.runs * (one.times[bound] - one.times["predicted"])) ** 2 for one in found)
        options[bound] = options["predicted"] + sign * squares**0.5
    return options


def _cautions(options: pd.DataFrame, goal: Goal, found: list[Prospect]) -> list[str]:
    cautions = []
    name, best = options.index[0], options.iloc[0]
    if best["weaker_evidence"]:
        cautions.append(
            f"No app has run on {name}: its time is worked out from its rates, which is weaker evidence."
        )
    for one in found:
        if (
            one.forecast
            and one.forecast.unfamiliar_share > _MUCH_UNFAMILIAR
            and not options["is_measured"].all()
        ):
            cautions.append(
                f"{percent(one.forecast.unfamiliar_share)} of the time of {one.job.app} is unlike anything "
                "that the model learned from, so its intervals are wider."
            )
        # These say that the times are for a part of the run, or rest on too little of it.
        cautions += [note for note in one.notes if "is partial" in note or "too short" in note]
    if len(left_out := options.index[~options["considered"]]):
        cautions.append(f"Left out for want of a price or a power draw: {listed(left_out)}.")
    if lacking := sorted({platform for one in found for platform in one.times.index} - set(options.index)):
        cautions.append(f"Left out because some app of the mix has no time there: {listed(lacking)}.")
    foreseen = options["predicted"].dropna()
    winners = {name, *options.index[options["tied"]]}
    if (
        goal.objective == "time"
        and not goal.limited
        and name in foreseen
        and foreseen.idxmin() not in winners
    ):
        cautions.append(
            f"The model alone would have picked {foreseen.idxmin()}, at {duration(foreseen.min())}; "
            "the recommendation goes by the measured times."
        )
    return cautions
