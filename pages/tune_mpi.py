"""Choose Open MPI's settings for a program."""

from perfcore.charts.tune_mpi import algorithm_map, mix_chart
from perfcore.ui import tune_mpi
from perfcore.ui.elements import plain_errors, show_chart
from perfcore.ui.page import open_page

with open_page("tune_mpi", terms=("rank", "collective", "eager limit", "binding")) as view:
    has_sweep = bool(view.study.sweep_platforms())
    if not has_sweep:
        tune_mpi.show_no_sweep(view)
    else:
        run, platform, learner, commutative = tune_mpi.ask_choices(view)
        with plain_errors():
            advice = view.cached(
                view.study.tune_mpi,
                run and run["id"],
                platform,
                learner,
                None,
                commutative,
                activity="Learning",
            )
            tune_mpi.show_verdict(advice)
            if run and advice.calls is not None and len(advice.calls) > 1:
                show_chart(mix_chart(advice.calls, run["wall_seconds"]), key="mix")
            if len(advice.choices):
                show_chart(algorithm_map(advice.choices), key="algorithms")
            if not advice.keeps_defaults:
                tune_mpi.show_files(advice)
        tune_mpi.show_scores(view, platform)
    tune_mpi.offer_sweep(view, expanded=not has_sweep)
