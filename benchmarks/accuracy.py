"""Regenerate the tables in docs/accuracy.md, with the default recipe.

python -m benchmarks.accuracy PUBLIC_DATA_FOLDER [--quick]
"""

import argparse
import os
import re
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from perfcore import ECCRegressor, Study
from perfcore.bursts.features import features
from perfcore.datasets.nas_codelets import CLOCKS_MHZ
from perfcore.models.evaluation import APPS_HELD_OUT, BURSTS, evaluate
from perfcore.models.pairs import Pairs
from perfcore.models.prediction import predict, recommend_probes
from perfcore.models.recipe import Recipe

PAGE = Path(__file__).parents[1] / "docs" / "accuracy.md"
TABLES = {
    "NAS": ("nas-codelets", "nehalem", "12%"),
    "RAJAPerf": ("rajaperf", "quartz", "16%"),
    "DaCapo": ("dacapo", "zen4", "the baseline"),
    "Proxy apps": ("proxy-apps", "quartz", "the baseline"),
}
SECOND, STAND_IN = "eccr + second platform", "eccr + stand-in"
METHODS = ("eccr", "constant", "partial execution", "eccr + probe", SECOND, STAND_IN)


def percent(share: float) -> str:
    return f"{share:.1%}"


def markdown(header: str, rows: list[list[object]]) -> str:
    lines = [header.split("|"), ["---"] * (header.count("|") + 1), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def held_out(pairs: Pairs, recipe: Recipe | None = None, methods: tuple[str, ...] = METHODS[:2]) -> dict:
    found = evaluate(pairs, recipe or Recipe(), methods, [APPS_HELD_OUT])
    return found | {"summary": found["summary"].set_index("method")}


def headline(name: str, found: dict, target: str) -> list[object]:
    model, baseline = found["summary"].loc["eccr"], found["summary"].loc["constant"]
    figures = baseline["mean_error"], model["mean_error"], model["median_error"]
    intervals = (f"{model[key]:.0%}" for key in ("coverage", "width"))
    return [name, int(model["cases"]), *map(percent, figures), target, *intervals]


def vitro_error(pairs: Pairs, folder: Path) -> float:
    """The recommended region is timed for ten calls outside its app; on the reference too, if that was."""
    times = {
        name: pd.read_csv(folder / f"NAS-{name}.csv", index_col="CodeletName")["tar_vitro_CPInv"]
        / (CLOCKS_MHZ[name] * 1e6)
        for name in ("atom", "core2", "sandybridge")
    }
    here = times.get(pairs.reference, pairs.bursts.groupby("region")["call_seconds"].first())
    errors = []
    for case in pairs.cases.index[pairs.cases["role"] == "app"]:
        ratios, measured = pairs.ratios.copy(), pairs.measured.copy()
        ratios.loc[pairs.bursts["case"] == case], measured.loc[case] = np.nan, np.nan
        blind = replace(pairs, ratios=ratios, measured=measured)
        probes = recommend_probes(blind, case)
        for target, best in probes[probes["target"].isin(times)].groupby("target").first().iterrows():
            probed = ratios.copy()
            probed.at[best["row"], target] = times[target][best["region"]] / here[best["region"]]
            table = predict(replace(blind, ratios=probed), [case])["platforms"].set_index("platform")
            errors.append(abs(table.at[target, "seconds"] / pairs.measured.at[case, target] - 1))
    return float(np.mean(errors))


def single_burst_error(demo: Study) -> float:
    """A fifth of the demo's single bursts, held out at random. Its runs all have one order."""
    pairs = demo.pairs()
    links = demo.links().query("state == 'paired'")
    rows, ratios = [], []
    for case in pairs.cases[
        (pairs.cases["role"] == "app") & pairs.cases.index.isin(links["case"])
    ].itertuples():
        rows.append(demo.bursts(case.run_id, counters=True).drop(columns=["thread", "start", "group"]))
        there = [demo.bursts(demo.find_run(case.app, target))["seconds"] for target in pairs.ratios]
        ratios.append(np.log(np.column_stack(there) / rows[-1][["seconds"]].to_numpy()))
    X, unseen, y, truth = train_test_split(
        features(pd.concat(rows, ignore_index=True)), np.vstack(ratios), test_size=0.2, random_state=0
    )
    return float(np.abs(np.expm1(ECCRegressor().fit(X, y).predict(unseen) - truth)).mean())


def variations(studies: dict[str, Study]) -> list[list[object]]:
    """The same studies with fewer features, another seed, and the roles of two platforms swapped."""
    rows = []

    def add(name: str, pairs: Pairs, recipe: Recipe | None = None) -> None:
        summary = held_out(pairs, recipe)["summary"]
        errors = summary["mean_error"][["constant", "eccr"]]
        rows.append([name, *map(percent, errors), f"{summary.at['eccr', 'coverage']:.0%}"])

    nas, raja = studies["NAS"].pairs("nehalem"), studies["RAJAPerf"].pairs("quartz")
    for seed in (1, 2, 3):
        add(f"NAS, seed {seed}", nas, Recipe(seed=seed))
    usual = re.compile(r"Instructions|Cycles|L1 data|L2 misses|Last-level cache misses|Branches|Mispredict")
    add("NAS, seven common counters", nas, Recipe(features=tuple(filter(usual.match, nas.features))))
    top_level = tuple(name for name in raja.features if name.startswith("Share of slots"))
    add("RAJAPerf, four top-down shares", raja, Recipe(features=top_level))
    add("RAJAPerf, no counters", raja, Recipe(features=()))
    for name, reference in (("NAS", "sandybridge"), ("RAJAPerf", "ruby"), ("Proxy apps", "ruby")):
        own = studies[name].pairs(TABLES[name][1])
        add(f"{name}, times from {reference}", rebased(own, reference))
    return rows


def rebased(pairs: Pairs, reference: str) -> Pairs:
    """With a target as the reference. The features stay those of the platform that has counters."""
    factor, seconds = pairs.ratios[reference], pairs.measured[reference]
    return replace(
        pairs,
        reference=reference,
        cases=pairs.cases.assign(seconds=seconds),
        bursts=pairs.bursts.assign(seconds=pairs.bursts["seconds"] * factor),
        ratios=pairs.ratios.assign(**{pairs.reference: 1.0}).drop(columns=reference).div(factor, axis=0),
        measured=pairs.measured.assign(**{pairs.reference: pairs.cases["seconds"]}).drop(columns=reference),
    )


def tables(data: Path, quick: bool) -> dict[str, str]:
    studies = {name: Study(file) for name, (file, _, _) in TABLES.items()}
    found = {}
    for name, (file, reference, _) in TABLES.items():
        studies[name].import_files([data / "studies" / f"{file}.csv"])
        found[name] = held_out(studies[name].pairs(reference), methods=METHODS)
    main = [headline(name, found[name], TABLES[name][2]) for name in TABLES]
    cases = pd.concat(one["cases"].query("method == 'eccr'") for one in found.values())
    covered = cases["measured"].between(cases["low"], cases["high"]).mean()
    width = ((cases["high"] - cases["low"]) / cases["predicted"]).median()
    main.append(["All four", len(cases), "", "", "", "85 to 95% covered", f"{covered:.0%}", f"{width:.0%}"])

    def error(name: str, method: str) -> str:
        return percent(found[name]["summary"].at[method, "mean_error"])

    nas = studies["NAS"].pairs("nehalem")
    on_target, on_both = (
        vitro_error(one, data / "upstream/fgbs") for one in (nas, rebased(nas, "sandybridge"))
    )
    evidence = [
        ["NAS", "one recommended region, timed inside its app", error("NAS", "eccr + probe"), "5%"],
        ["NAS", "ten calls of it alone (`vitro`), on the target only", percent(on_target), ""],
        ["NAS", "those calls on both, from Sandy Bridge to Atom and Core 2", percent(on_both), ""],
        ["NAS", "the heaviest region's ratio, with no model", error("NAS", "partial execution"), ""],
        *(
            [name, "a run on a second platform (mean over each choice)", error(name, SECOND), target]
            for name, target in (("NAS", ""), ("DaCapo", ""), ("RAJAPerf", "12%"))
        ),
        ["RAJAPerf", "a run on the recommended second platform", error("RAJAPerf", STAND_IN), "12%"],
    ]
    ablation = (
        studies["NAS"].ablation("nehalem").pivot(index="training", columns="method", values="mean_error")
    )

    gpus = Study("pytorch")
    gpus.import_files(sorted((data / "traces" / "pytorch").glob("*/*.json.gz")))
    operators = []
    for reference in sorted(gpus.references()):
        for what, alone in (("GPU time", True), ("step time", False)):
            summary = gpus.evaluation(reference, computation_only=alone)["summary"]
            own = summary[summary["protocol"] == APPS_HELD_OUT].set_index("method")["mean_error"]
            operators.append([reference, what, *map(percent, own[["constant", "eccr"]])])

    demo = Study.demo()
    errors = demo.evaluation()["summary"].set_index(["protocol", "method"])["mean_error"]
    simulated = [
        ["single bursts, at random", "", percent(single_burst_error(demo)), "2%"],
        ["whole groups of like bursts", *map(percent, errors[BURSTS][["constant", "eccr"]]), ""],
        ["whole apps", *map(percent, errors[APPS_HELD_OUT][["constant", "eccr"]]), "6%"],
    ]
    made = {
        "studies": markdown("study|cases|baseline|mean error|median error|goal|covered|width", main),
        "evidence": markdown("study|also measured|mean error|goal", evidence),
        "kernels": markdown(
            "learned from|baseline|mean error",
            [[name, *map(percent, row[["constant", "eccr"]])] for name, row in ablation.iterrows()],
        ),
        "operators": markdown("reference|predicted|baseline|mean error", operators),
        "simulated": markdown("held out (simulated)|baseline|mean error|goal", simulated),
    }
    if not quick:
        made["variations"] = markdown("variation|baseline|mean error|covered", variations(studies))
    return made


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", default=os.environ.get("PERFCORE_PUBLIC_DATA"))
    parser.add_argument("--quick", action="store_true", help="leave the table of variations as it is")
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("name the folder of public data, or set PERFCORE_PUBLIC_DATA")
    with TemporaryDirectory() as home:
        os.environ["PERFCORE_HOME"] = home
        made = tables(arguments.data, arguments.quick)
    page = PAGE.read_text(encoding="utf-8")
    for name, table in made.items():
        before, start, rest = page.partition(f"<!-- {name} -->")
        page = f"{before}{start}\n{table}\n{rest[rest.index('<!-- end -->') :]}"
        print(table, end="\n\n")
    PAGE.write_text(page, encoding="utf-8")
