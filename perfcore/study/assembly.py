"""From a study's runs to the pairs that models learn from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from perfcore.bursts.features import features
from perfcore.bursts.profiles import combine_repeats, pair_by_name, sampled_factors, spread
from perfcore.errors import MappingError
from perfcore.progress import Progress
from perfcore.store import measurements
from perfcore.study.cases import Case, Record, is_alike
from perfcore.study.core import GROUP_COLUMNS, typical_run
from perfcore.study.tracing import Tracing

# A trace's longest groups stand for the rest, which keeps models of millions of bursts small.
_MOST_GROUPS = 2000
_KEPT_SHARE = 0.998
_MOST_MAPPED_REPEATS = 3
# A partial run is scored like a whole one when the two runs have this much of the reference in common.
_LEAST_SCORED_SHARE = 0.9
_SAMPLED = "functions"
# These count no calls, so nothing says how much of the work a part of such a run did.
_WITHOUT_CALLS = (_SAMPLED, "clock", "perf_stat")
LINK_COLUMNS = ["case", "platform", "state", "method", "pairs", "matched_share", "ratio", "measured", "noise"]


@dataclass
class Link:
    """How one case pairs with one platform."""

    state: str  # paired, probe or unpaired
    method: str
    pairs: int = 0
    matched_share: float = 0.0
    ratio: float = np.nan
    measured: float = np.nan
    noise: float = np.nan


class Assembly:
    def __init__(
        self, study: Tracing, cases: list[Case], with_counters: set[int], progress: Progress
    ) -> None:
        self._study, self._cases, self._with_counters, self._progress = study, cases, with_counters, progress
        self._links: dict[tuple[int, str], Link] = {}
        self._carried = np.zeros(len(cases))
        self._rows: list[pd.DataFrame] = []
        self._ratios: list[pd.DataFrame] = []

    def tables(self) -> dict[str, Any]:
        """cases, bursts, features, ratios (one row a pair) and links."""
        self._add_profiles()
        for index, case in enumerate(self._cases):
            if case.run["kind"] != "regions":
                self._progress(index / len(self._cases), f"Pairing the bursts of {case.run['app']}")
                self._add_trace(index, case)
        rows = pd.concat(self._rows).sort_values("case", kind="stable", ignore_index=True)
        seconds = rows.groupby("case")["wall_part"].sum().to_numpy() + self._carried
        self._add_the_rest(rows, seconds)
        labels = ["app", "input", "threads", "role", "simulated", "partial", "kind", "id"]
        cases = pd.DataFrame([case.run for case in self._cases])[labels].rename(columns={"id": "run_id"})
        bursts = rows[["case", "group", "region", "count", "call_seconds"]].assign(seconds=rows["wall_part"])
        links = [{"case": case, "platform": name} | vars(link) for (case, name), link in self._links.items()]
        ratios = [part[["case", "group", "platform", "ratio"]] for part in self._ratios]
        return {
            "cases": cases.assign(
                seconds=seconds, carried=self._carried, noise=[_noise(case.repeats) for case in self._cases]
            ),
            "bursts": bursts,
            "features": features(rows.drop(columns=["wall_part", "call_seconds"])),
            "ratios": pd.concat(ratios)
            if ratios
            else pd.DataFrame(columns=["case", "group", "platform", "ratio"]),
            "links": pd.DataFrame(links, columns=LINK_COLUMNS),
        }

    def _add_profiles(self) -> None:
        members: list[tuple[int, Record]] = []
        there: dict[tuple[int, str], list[Record]] = {}
        for index, case in enumerate(self._cases):
            if case.run["kind"] != "regions":
                continue
            members += [(index, run) for run in case.repeats]
            for platform, runs in case.partners.items():
                # Whole runs are enough; short probes of the same regions would only blur them.
                named = [
                    run
                    for run in runs
                    if is_alike(run, case.run | {"partial": run["partial"]}) and not _is_adrift(case.run, run)
                ]
                there[index, platform] = [run for run in named if not run["partial"]] or named
                members += [(index, run) for run in there[index, platform]]
        if not members:
            return
        regions, carried = self._regions_of(members)
        counters = [name for name in regions if name not in (*_MEMBER, "group", *GROUP_COLUMNS, "wall_part")]
        regions.loc[~regions["run_id"].isin(self._with_counters), counters] = np.nan
        regions = self._in_the_cases_regions(regions, members, counters)
        combined = combine_repeats(regions, counters)
        chosen = regions[regions["run_id"].isin([case.run["id"] for case in self._cases])]
        keys = chosen.drop_duplicates(["case", "region"])[["case", "platform", "region", "group"]]
        own = keys.merge(combined)
        reference = self._cases[0].run["platform"]
        probed = [key for key, runs in there.items() if runs and runs[0]["partial"]]
        targets = self._like_for_like(combined[combined["platform"] != reference], own, probed)
        ratios, summary = pair_by_name(own, targets)
        self._rows.append(own.drop(columns="platform"))
        self._ratios.append(ratios.merge(keys.drop(columns="platform")))
        for index in keys["case"].unique():
            self._carried[index] = carried[index, reference]
        wall_parts = own.groupby("case")["wall_part"].sum().to_dict()
        for (index, platform), found in zip(summary.index, summary.itertuples(), strict=True):
            run, runs = self._cases[index].run, there[index, platform]
            link = Link("paired", "regions by name", found.pairs, found.matched_share, found.ratio)
            same_work = self._carried[index] + wall_parts[index] * found.ratio
            # Only a table may leave regions out: a profiler sees the whole run, whatever it names.
            is_table = runs[0]["format"] == "table"
            if run["role"] == "kernel":  # run for a fixed time, so their call counts differ by machine
                link.measured = same_work
            elif runs[0]["partial"] or not found.all_calls or (is_table and not found.complete):
                link.state = "probe"
                link.measured = same_work if run["partial"] and found.complete else np.nan
            elif run["partial"]:
                link.measured = same_work
            elif is_table:
                link.measured = found.busy_seconds + carried[index, platform]
            else:
                link.measured = _median_wall(runs)
            link.noise = _noise(runs)
            self._links[index, platform] = link

    def _like_for_like(
        self, targets: pd.DataFrame, own: pd.DataFrame, probed: list[tuple[int, str]]
    ) -> pd.DataFrame:
        """A few calls may be unlike the mean call. The same probe on the reference says by how much."""
        cases = dict.fromkeys(index for index, _ in probed)
        members = [
            (index, run) for index in cases for run in self._cases[index].probes if not _is_adrift(run)
        ]
        if not members:
            return targets
        key = ["case", "region"]
        whole, part = (
            rows.set_index(key)["call_seconds"]
            for rows in (own, combine_repeats(self._regions_of(members)[0], []))
        )
        factors = (whole / part).reindex(pd.MultiIndex.from_frame(targets[key])).fillna(1).to_numpy()
        is_probe = pd.MultiIndex.from_frame(targets[["case", "platform"]]).isin(probed)
        return targets.assign(call_seconds=targets["call_seconds"] * np.where(is_probe, factors, 1))

    def _in_the_cases_regions(
        self, regions: pd.DataFrame, members: list[tuple[int, Record]], counters: list[str]
    ) -> pd.DataFrame:
        """Sampled profiles, each cut as the run that stands for its case is."""
        sampled = [
            (index, run)
            for index, run in members
            if run["format"] == self._cases[index].run["format"] == _SAMPLED and run != self._cases[index].run
        ]
        if not sampled:
            return regions
        rows, recut = regions.groupby(["case", "run_id"]).indices, []
        for index, run in sampled:
            own, other = (regions.iloc[rows[index, one["id"]]] for one in (self._cases[index].run, run))
            factors = sampled_factors(*(side.set_index("region")["wall_part"] for side in (own, other)))
            times = {name: own[name] * factors for name in ("seconds", "wall_part")}
            recut.append(
                own.drop(columns=counters).assign(**times, run_id=run["id"], platform=run["platform"])
            )
        replaced = np.concatenate([rows[index, run["id"]] for index, run in sampled])
        return pd.concat([regions.drop(regions.index[replaced]), *recut], ignore_index=True)

    def _regions_of(self, members: list[tuple[int, Record]]) -> tuple[pd.DataFrame, dict[Any, float]]:
        """Each member's regions with their parts of its wall time, and the time outside any region."""
        runs = pd.DataFrame([run | {"case": index} for index, run in members]).rename(
            columns={"id": "run_id"}
        )
        ids = runs["run_id"].unique().tolist()
        by_thread = measurements.thread_totals(self._study.store, ids).groupby(["run_id", "thread"])[
            "seconds"
        ]
        slowest = runs["run_id"].map(by_thread.sum().groupby("run_id").max())
        busy = np.minimum(slowest, runs["wall_seconds"])
        runs["scale"], runs["carried"] = busy / runs["compute_seconds"], runs["wall_seconds"] - busy
        runs["carried"] = runs["carried"].where(runs["carried"] > 1e-9 * busy, 0)  # rounding
        groups = self._study.groups_of(ids)
        regions = runs[list(_MEMBER)].merge(groups)
        scale = regions["run_id"].map(runs.drop_duplicates("run_id").set_index("run_id")["scale"])
        regions["wall_part"] = regions["seconds"] * regions["count"] * scale
        return regions, runs.groupby(["case", "platform"])["carried"].median().to_dict()

    def _add_trace(self, index: int, case: Case) -> None:
        run = case.run
        groups = self._study.groups(run["id"])
        if run["id"] not in self._with_counters:
            groups = groups[list(GROUP_COLUMNS)]
        critical = self._study.critical_seconds(run["id"]).reindex(groups.index, fill_value=0)
        parts = critical.nlargest(_MOST_GROUPS)
        parts = parts[parts.cumsum() - parts <= _KEPT_SHARE * critical.sum()].sort_index()
        parts *= critical.sum() / parts.sum()
        rows = groups.loc[parts.index].assign(case=index, wall_part=parts)
        self._rows.append(
            rows.assign(call_seconds=rows["seconds"] / rows["calls"]).reset_index(names="group")
        )
        self._carried[index] = max(run["wall_seconds"] - critical.sum(), 0)
        for platform, runs in case.partners.items():
            if alike := [other for other in runs if other["kind"] == run["kind"]]:
                try:
                    self._links[index, platform] = self._map(index, parts, alike)
                except MappingError as error:
                    self._links[index, platform] = Link("unpaired", str(error))

    def _map(self, index: int, parts: pd.Series, runs: list[Record]) -> Link:
        run, typical = self._cases[index].run, typical_run(runs)
        repeats = [other for other in runs if is_alike(other, typical)]
        repeats.sort(key=lambda other: abs(other["wall_seconds"] - typical["wall_seconds"]))
        mappings = [self._study.map_runs(run["id"], other["id"]) for other in repeats[:_MOST_MAPPED_REPEATS]]
        each = [found.groups["target_seconds"] / found.groups["reference_seconds"] for found in mappings]
        ratios = (each[0] if len(each) == 1 else pd.concat(each, axis=1).median(axis=1)).reindex(parts.index)
        # A mapping compares time summed over threads; a runtime follows the time of each.
        per_thread = run["threads"] / typical["threads"] if run["kind"] == "trace" else 1
        ratios = ratios[ratios.between(0, np.inf, inclusive="neither")] * per_thread
        self._ratios.append(
            pd.DataFrame(
                {
                    "case": index,
                    "group": ratios.index,
                    "platform": typical["platform"],
                    "ratio": ratios.to_numpy(),
                }
            )
        )
        found = mappings[0]
        link = Link(
            "probe" if typical["partial"] else "paired", found.method, found.pairs, found.matched_share
        )
        link.ratio, link.noise = found.ratio, _noise(repeats)
        if not run["partial"] and not typical["partial"]:
            link.measured = _median_wall(repeats)
        elif run["partial"] and found.matched_share >= _LEAST_SCORED_SHARE:
            link.measured = self._carried[index] + parts.sum() * found.ratio * per_thread
        return link

    def _add_the_rest(self, rows: pd.DataFrame, seconds: np.ndarray) -> None:
        """Partners that did not pair burst by burst may still have been timed as a whole."""
        for index, case in enumerate(self._cases):
            for platform, reason in case.unpaired.items():
                self._links[index, platform] = Link("unpaired", f"On {platform} {reason}.")
            for platform, runs in case.partners.items():
                link = self._links.get((index, platform))
                whole = [
                    run
                    for run in runs
                    if not (run["partial"] or case.run["partial"])
                    and (run["whole_run_only"] or case.run["whole_run_only"])
                ]
                if link is None and whole:
                    measured = _median_wall(whole)
                    ratio = measured / seconds[index]
                    link = Link("paired", "whole-run times alone", 1, 1.0, ratio, measured, _noise(whole))
                    groups = rows.loc[rows["case"] == index, ["case", "group"]]
                    self._ratios.append(groups.assign(platform=platform, ratio=ratio))
                self._links[index, platform] = link or Link("unpaired", _why_unpaired(case.run, runs[0]))


_MEMBER = ("case", "platform", "run_id")


def _median_wall(repeats: list[Record]) -> float:
    return float(np.median([run["wall_seconds"] for run in repeats]))


def _noise(repeats: list[Record]) -> float:
    return spread([run["wall_seconds"] for run in repeats])


def _is_adrift(*runs: Record) -> bool:
    return any(
        run["partial"] and run["kind"] == "regions" and run["format"] in _WITHOUT_CALLS for run in runs
    )


def _why_unpaired(run: Record, other: Record) -> str:
    both = f"The runs of {run['app']} on {run['platform']} and {other['platform']}"
    if _is_adrift(run, other):
        return f"{both} cannot be compared, as nothing says how far the stopped one got: let both finish."
    if run["kind"] == other["kind"] and not (run["whole_run_only"] or other["whole_run_only"]):
        return f"{both} have no region in common, so they are not the same computation."
    return f"{both} were recorded in different ways ({run['format']}, {other['format']}): record both alike."
