"""What a study knows about how its platforms differ, seen from one of them."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

from perfcore.errors import MappingError, NotEnoughDataError, PerfcoreError
from perfcore.progress import Progress, silent
from perfcore.runs import WHOLE_RUN
from perfcore.store import measurements
from perfcore.study.cases import Record, find_cases
from perfcore.study.replaying import Replaying
from perfcore.study.tracing import Tracing
from perfcore.text import listed

if TYPE_CHECKING:
    import pandas as pd

    from perfcore.models.pairs import Pairs


class Pairing(Tracing, Replaying):
    def references(self) -> list[str]:
        """The platforms with runs, first the one with counters for the most apps."""
        apps: dict[str, list[set[str]]] = {}
        for run in self._described_runs():
            counted, ran, kernels = apps.setdefault(run["platform"], [set(), set(), set()])
            (ran if run["role"] == "app" else kernels).add(run["app"])
            if run["has_counters"]:
                counted.add(run["app"])
        return sorted(apps, key=lambda name: [-bool(apps[name][1]), *(-len(names) for names in apps[name])])

    def pairs(
        self, reference: str | None = None, counter_source: str | None = None, progress: Progress = silent
    ) -> Pairs:
        """Every run on the reference, with its ratios on each target.

        Features come from hardware counters or from simulated ones, never both: by default, from
        whichever more of the apps have.
        """
        reference = self._reference(reference)
        source = counter_source or self._counter_source(reference)
        return self.keep(("pairs", reference, source), lambda: self._as_pairs(reference, source, progress))

    def links(self, reference: str | None = None, progress: Progress = silent) -> pd.DataFrame:
        """How each run on the reference pairs with each other platform: state, method and share matched."""
        reference = self._reference(reference)
        tables = self._assembled(reference, self._counter_source(reference), progress)
        return tables["cases"][["app", "input", "threads"]].merge(
            tables["links"], left_index=True, right_on="case"
        )

    def map(
        self,
        app: str,
        reference: str | None,
        target: str,
        input: str | None = None,
        threads: int | None = None,
        progress: Progress = silent,
    ) -> dict[str, Any]:
        """Pair one app's bursts on two platforms: pairs, matched_share, ratio and the method used."""
        from perfcore.study.assembly import Assembly

        reference = self._reference(reference)
        own = self.run_records()[self.find_run(app, reference, input, threads)]
        wanted = {
            run["id"]
            for platform in (reference, target)
            for run in self.find_runs(app, platform, own["input"])
        }
        if target == reference:
            raise PerfcoreError(f"The target must be another platform than the reference, {reference!r}.")
        cases = find_cases((run for run in self._described_runs() if run["id"] in wanted), reference, set())
        case = next(case for case in cases if case.run["threads"] == own["threads"])
        link = Assembly(self, [case], set(), progress).tables()["links"].to_dict("records")[0]
        if link["state"] == "unpaired":
            raise MappingError(link["method"])
        return {name: link[name] for name in ("pairs", "matched_share", "ratio", "method")}

    def coverage(self, reference: str | None = None, progress: Progress = silent) -> pd.DataFrame:
        """One row an app, input and platform; state is reference, paired, probe, unpaired or missing."""
        import pandas as pd

        counts = Counter((run["app"], run["input"], run["platform"]) for run in self.run_records().values())
        states: dict[tuple[Any, ...], tuple[str, str]] = {}
        if counts:
            reference = self._reference(reference)
            for link in self.links(reference, progress).itertuples():
                key = (link.app, link.input, link.platform)
                note = f"{link.matched_share:.0%} of the time is paired: {link.method}"
                if link.state != "unpaired" or key not in states:
                    states[key] = (link.state, link.method if link.state == "unpaired" else note)
        platforms = list(dict.fromkeys([reference, *(platform for _, _, platform in counts)]))
        rows = []
        for app, problem in dict.fromkeys(key[:2] for key in counts):
            for platform in platforms:
                runs = counts[app, problem, platform]
                fallback = ("unpaired", f"It has no run on the reference, {reference}.")
                state = (
                    ("missing", "") if not runs else ("reference", "") if platform == reference else fallback
                )
                rows.append((app, problem, platform, runs, *states.get((app, problem, platform), state)))
        return pd.DataFrame(rows, columns=["app", "input", "platform", "runs", "state", "note"])

    def _reference(self, reference: str | None) -> str:
        names = self.references()
        if not names:
            raise NotEnoughDataError(f"The study '{self.name}' has no runs yet: import a trace or a table.")
        if reference is not None and reference not in names:
            raise PerfcoreError(f"The study has no run on {reference!r}; it has {listed(map(repr, names))}.")
        return reference or names[0]

    def _counter_source(self, reference: str, app: str | None = None) -> str:
        """Whether this app's counters, or else most on the reference, are hardware or simulated."""

        def voted() -> dict[str | None, str]:
            runs = [
                run for run in self._described_runs() if run["platform"] == reference and run["has_counters"]
            ]
            votes = Counter((run["role"], run["counter_source"]) for run in runs)
            usual = max(
                ("hardware", "simulated"), key=lambda name: (votes["app", name], votes["kernel", name])
            )
            # An app with both kinds of count keeps the usual one.
            runs.sort(key=lambda run: run["counter_source"] == usual)
            return {None: usual} | {run["app"]: run["counter_source"] for run in runs}

        sources = self.keep(("counter sources", reference), voted)
        return sources.get(app, sources[None])

    def _described_runs(self) -> list[Record]:
        def described() -> list[Record]:
            records = self.run_records()
            return [
                records[run_id] | {"has_counters": counters > 0, "whole_run_only": only_region == WHOLE_RUN}
                for run_id, counters, only_region in measurements.layouts(self.store)
                if run_id in records
            ]

        return self.keep("described runs", described)

    def _assembled(self, reference: str, source: str, progress: Progress) -> dict[str, Any]:
        def assemble() -> dict[str, Any]:
            from perfcore.study.assembly import Assembly

            runs = self._described_runs()
            counted = {
                run["id"]
                for run in runs
                if run["has_counters"] and (run["platform"], run["counter_source"]) == (reference, source)
            }
            with self.store.reading():  # one connection for the many small reads
                tables = Assembly(self, find_cases(runs, reference, counted), counted, progress).tables()
                return tables | {"convolved": self._convolved(reference, tables)}

        return self.remember("pairs", [reference, source], assemble)

    def _convolved(self, reference: str, tables: dict[str, Any]) -> pd.DataFrame:
        import pandas as pd

        cases, bursts = tables["cases"], tables["bursts"]
        signed = {item.platform for item in self.facts("signature")}
        convolved = pd.DataFrame(index=bursts.index)
        if targets := [name for name in tables["links"]["platform"].unique() if name in signed]:
            rows = bursts[["group"]].assign(run_id=bursts["case"].map(cases["run_id"]))
            groups = rows.merge(self.groups_of(cases["run_id"].tolist()), how="left").drop(columns=list(rows))
            sizes = list(groups.groupby(bursts["case"].map(cases["threads"])))
            for target in targets:
                parts = [self.convolved_ratios(part, reference, target, threads) for threads, part in sizes]
                if found := [part for part in parts if part is not None]:
                    convolved[target] = pd.concat(found)
        return convolved

    def _as_pairs(self, reference: str, source: str, progress: Progress) -> Pairs:
        from perfcore.models.pairs import Pairs

        tables = self._assembled(reference, source, progress)
        cases, bursts, links = tables["cases"], tables["bursts"], tables["links"]
        paired = set(links.loc[links["state"] != "unpaired", "platform"])
        platforms = self.platforms()
        targets = [name for name in platforms.index if name in paired]

        def by_target(table: pd.DataFrame, row: str, value: str, index: pd.Index) -> pd.DataFrame:
            wide = table.pivot(index=row, columns="platform", values=value)
            return (
                wide.reindex(index=index, columns=targets).rename_axis(index=None, columns=None).astype(float)
            )

        ratios = bursts[["case", "group"]].reset_index(names="row").merge(tables["ratios"])
        clocks = platforms["clock_ghz"].dropna().to_dict()
        for name in platforms.index.difference(list(clocks)):
            if (signature := self.signature(name)) and signature.clock_ghz:
                clocks[name] = signature.clock_ghz
        convolved = tables["convolved"].reindex(index=bursts.index, columns=targets)
        return Pairs(
            reference=reference,
            cases=cases,
            bursts=bursts,
            features=tables["features"].reindex(bursts.index),
            ratios=by_target(ratios, "row", "ratio", bursts.index),
            measured=by_target(links, "case", "measured", cases.index),
            noise=by_target(links, "case", "noise", cases.index).assign(**{reference: cases["noise"]}),
            convolved=convolved if convolved.notna().any(axis=None) else None,
            clocks=clocks,
        )
