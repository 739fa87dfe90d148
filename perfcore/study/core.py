"""Opening a study, and what is in it."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from perfcore.bursts.counters import canonical
from perfcore.errors import PerfcoreError, StudyError
from perfcore.runs import TABLES, Facts, Quality, Run
from perfcore.store import copying, decisions, measurements, results
from perfcore.store.database import Store
from perfcore.store.writer import to_json
from perfcore.study.location import locate
from perfcore.study.memory import code_version, kept, stored
from perfcore.text import listed

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")
GROUP_COLUMNS = ("region", "count", "calls", "seconds")
_OWN_COLUMNS = {*TABLES["bursts"], *GROUP_COLUMNS, "group", "run_id", "case"}
_RUN_LABELS = ("format", "kind", "app", "platform", "input", "role", "repeat", "threads", "wall_seconds")


class Core:
    def __init__(self, study: str | os.PathLike[str] | None = None, create: bool = True) -> None:
        """Open a study by name or file; the default is PERFCORE_STUDY, or else "my-study"."""
        self.store = Store(locate(study))
        self.path = self.store.path
        if not self.path.exists():
            if not create:
                raise StudyError(
                    f"There is no study '{study or self.name}' yet: `perfcore import` makes one, "
                    "and `--study demo` opens an example."
                )
            with self.store.creating():
                pass
        self.store.revisions()

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r})"

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def revision(self) -> str:
        """Changes whenever anything in the study does."""
        return self.store.revisions()[0]

    @property
    def data_revision(self) -> str:
        """Changes with the measurements, but not with prices or documents."""
        return self.store.revisions()[1]

    @property
    def simulated(self) -> bool:
        """Whether any run is simulated rather than measured."""
        return any(run["simulated"] for run in self.run_records().values())

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write a copy to send to someone. It holds no trace of deleted runs."""
        copying.copy(self.store, _new_store(Path(path)), with_results=True)
        return Path(path)

    @classmethod
    def open_copy(cls, file: str | os.PathLike[str], study: str | os.PathLike[str]) -> Self:
        """Take someone else's study file in as a new study. Its results are computed afresh."""
        target = _new_store(locate(study))
        copying.copy(Store(Path(file)), target, with_results=False)
        return cls(target.path)

    # Runs

    def run_records(self) -> dict[int, dict[str, Any]]:
        """The rows of `runs` by id, without pandas."""
        return self.keep("records", lambda: {run["id"]: run for run in measurements.runs(self.store)})

    def runs(self) -> pd.DataFrame:
        """One row a run, with its labels and totals."""
        import pandas as pd

        def frame() -> pd.DataFrame:
            table = pd.DataFrame(list(self.run_records().values()), columns=measurements.RUN_COLUMNS)
            return table.astype({"instructions": float, "partial": bool, "simulated": bool})

        return self.keep("runs", frame).copy()

    def run(self, run_id: int) -> Run:
        """Everything about a run but its rows."""
        record = self._record(run_id)

        def described() -> Run:
            fields = measurements.descriptions(self.store, [run_id])[run_id]
            fields["quality"] = Quality(**fields["quality"])
            fields["communicators"] = {int(key): ranks for key, ranks in fields["communicators"].items()}
            labels = (*_RUN_LABELS, "partial", "simulated", "counter_source")
            return Run(**{name: record[name] for name in labels}, **fields)

        return self.keep(("run", int(run_id)), described)

    def find_runs(
        self, app: str | None, platform: str | None, input: str | None = None, threads: int | None = None
    ) -> list[dict[str, Any]]:
        """The runs with these labels, where None is any. Finding none is an error that names the choices."""
        found = list(self.run_records().values())
        if not found:
            raise PerfcoreError(f"The study '{self.name}' has no runs yet: import some first.")
        subject = "The study"
        for label, value in {"app": app, "platform": platform, "input": input, "threads": threads}.items():
            choices = list(dict.fromkeys(run[label] for run in found))
            if value is not None and value not in choices:
                raise PerfcoreError(
                    f"{subject} has no run with {label} {value!r}; it has {listed(map(repr, choices))}."
                )
            found = [run for run in found if value in (None, run[label])]
            subject = subject if app is None else f"The app {app!r}"
        return found

    def find_run(
        self, app: str | None, platform: str | None, input: str | None = None, threads: int | None = None
    ) -> int:
        """The run that stands for these labels: of several repeats, the typical one with counters."""
        found = self.find_runs(app, platform, input, threads)
        several = f"{app!r} has several runs on {platform!r}" if app and platform else "Several runs fit"
        for label in ("app", "platform", "input", "threads"):
            if len(choices := sorted({run[label] for run in found})) > 1:
                raise PerfcoreError(f"{several}: choose with --{label} among {listed(map(repr, choices))}.")
        return typical_run(found, counted=True)["id"]

    def relabel(self, run_ids: Iterable[int], **labels: str | bool) -> None:
        """Change app, input, platform, repeat, role or partial."""
        ids = [self._record(run_id)["id"] for run_id in run_ids]
        labels = {name: value.strip() if isinstance(value, str) else value for name, value in labels.items()}
        for name, value in labels.items():
            if name not in ("app", "input", "platform", "repeat", "role", "partial"):
                raise PerfcoreError(f"A run has no label {name!r} to change.")
            if name in ("app", "platform") and not value:
                raise PerfcoreError(f"A run's {name} cannot be empty.")
            if name == "role" and value not in ("app", "kernel"):
                raise PerfcoreError(f"A run's role is 'app' or 'kernel', not {value!r}.")
        if ids and labels:
            measurements.relabel(self.store, ids, labels)

    def delete_runs(self, run_ids: Iterable[int]) -> None:
        measurements.delete_runs(self.store, [self._record(run_id)["id"] for run_id in run_ids])

    def _record(self, run_id: int) -> dict[str, Any]:
        if run_id not in (records := self.run_records()):
            raise PerfcoreError(f"The study has no run {run_id}; `perfcore runs` lists the ids.")
        return records[run_id]

    # Rows of a run

    def bursts(
        self,
        run_id: int,
        counters: bool | Sequence[str] = False,
        columns: Sequence[str] = (*TABLES["bursts"], "group"),
        threads: Sequence[int] | None = None,
    ) -> pd.DataFrame:
        """Bursts by thread, then time, with all counters or the named ones. Ask only for what you need."""
        slots = counter_slots(self.run(run_id).counters) if counters else {}
        if not isinstance(counters, bool):
            slots = {name: slots[name] for name in counters if name in slots}
        return self._rows("bursts", run_id, columns, slots, threads)

    def calls(
        self, run_id: int, columns: Sequence[str] = (*TABLES["calls"],), threads: Sequence[int] | None = None
    ) -> pd.DataFrame:
        """Calls into the parallel runtime, by thread, then time."""
        return self._rows("calls", run_id, columns, {}, threads)

    def messages(self, run_id: int, columns: Sequence[str] = (*TABLES["messages"],)) -> pd.DataFrame:
        return self._rows("messages", run_id, columns, {}, None)

    def _rows(
        self,
        table: str,
        run_id: int,
        columns: Sequence[str],
        slots: dict[str, int],
        threads: Sequence[int] | None,
    ) -> pd.DataFrame:
        import pandas as pd

        by_thread = ["thread"] if "thread" in TABLES[table] else []
        wanted = list(dict.fromkeys([*by_thread, *columns]))
        found = measurements.rows(self.store, table, run_id, wanted, list(slots.values()), threads)
        if by_thread and (np.diff(thread := found["thread"]) < 0).any():
            # NumPy sorts 16-bit keys by radix, several times faster.
            order = np.argsort(thread.astype(np.min_scalar_type(thread.max())), kind="stable")
            for name in found:
                found[name] = found[name][order]
        named = {name: found[name] for name in columns} | {
            name: found[str(slot)] for name, slot in slots.items()
        }
        return pd.DataFrame(named, copy=False)

    def groups(self, run_id: int) -> pd.DataFrame:
        """The mean burst of each group of like bursts: region, count, calls, seconds and counters."""

        def means() -> dict[str, Any]:
            return {"groups": self.groups_of([run_id]).drop(columns="run_id").set_index("group")}

        return self.remember("groups", None, means, runs=[self._record(run_id)["id"]])["groups"].copy()

    def groups_of(self, run_ids: Sequence[int]) -> pd.DataFrame:
        """`groups` of many runs in one table, with run_id and group as columns."""
        import pandas as pd

        described = measurements.descriptions(self.store, run_ids)
        width = max((len(run["counters"]) for run in described.values()), default=0)
        means = measurements.group_means(self.store, run_ids, width)
        codes = zip(means["run_id"].tolist(), means["region"].tolist(), strict=True)
        means["region"] = pd.array([described[run]["regions"][code] for run, code in codes], dtype="str")
        alike: dict[tuple[str, ...], list[int]] = {}
        for run_id, run in described.items():
            alike.setdefault(tuple(run["counters"]), []).append(run_id)
        own = ["run_id", "group", *GROUP_COLUMNS]
        parts = []
        for names, ids in alike.items():
            slots = {str(slot): name for name, slot in counter_slots(names).items()}
            parts.append(means.loc[means["run_id"].isin(ids), [*own, *slots]].rename(columns=slots))
        return pd.concat(parts).sort_index() if parts else means

    # Machines

    def platforms(self) -> pd.DataFrame:
        """Every platform that the study names, with the figures that are known."""
        import pandas as pd

        rows = kept((self.revision, "platforms"), lambda: decisions.platforms(self.store))
        return (
            pd.DataFrame(rows, columns=["name", *decisions.PLATFORM_FIGURES]).set_index("name").astype(float)
        )

    def set_platform(self, name: str, **figures: float | None) -> None:
        """Set price_per_hour, cores, watts or clock_ghz. None or NaN makes a figure unknown."""
        known: dict[str, float | None] = {}
        for figure, value in figures.items():
            if figure not in decisions.PLATFORM_FIGURES:
                raise PerfcoreError(f"A platform has {listed(decisions.PLATFORM_FIGURES)}, not {figure!r}.")
            known[figure] = number = None if value is None or math.isnan(value) else float(value)
            if number is not None and not (
                0 < number < math.inf or (number, figure) == (0, "price_per_hour")
            ):
                raise PerfcoreError(f"The {figure} of {name!r} must be a positive number, not {value}.")
        decisions.set_platform(self.store, name, known)

    def facts(self, kind: str, platform: str | None = None) -> list[Facts]:
        """Measurements of machines, oldest first."""
        return [
            item for _, _, item in self._facts() if item.kind == kind and platform in (None, item.platform)
        ]

    def fact_sources(self) -> pd.DataFrame:
        """One row for each set of machine measurements: id, platform, kind, format and source."""
        import pandas as pd

        rows = [
            (number, item.platform, item.kind, item.format, source) for number, source, item in self._facts()
        ]
        return pd.DataFrame(rows, columns=["id", "platform", "kind", "format", "source"])

    def relabel_facts(self, ids: Iterable[int], platform: str) -> None:
        if not platform.strip():
            raise PerfcoreError("A platform's name cannot be empty.")
        measurements.relabel_facts(self.store, list(ids), platform.strip())

    def delete_facts(self, ids: Iterable[int]) -> None:
        measurements.delete_facts(self.store, list(ids))

    def _facts(self) -> list[tuple[int, str, Facts]]:
        return self.keep("facts", lambda: measurements.facts(self.store))

    # Decisions and results

    def documents(self, kind: str) -> dict[str, Any]:
        return dict(kept((self.revision, "documents", kind), lambda: decisions.documents(self.store, kind)))

    def save_document(self, kind: str, name: str, body: Any) -> None:
        decisions.set_document(self.store, kind, name, body)

    def delete_document(self, kind: str, name: str) -> None:
        decisions.set_document(self.store, kind, name, None)

    def keep(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Keep any small value in this process until the measurements change."""
        return kept((self.data_revision, key), compute)

    def remember(
        self, kind: str, key: Any, compute: Callable[[], dict[str, Any]], runs: Sequence[int] | None = None
    ) -> dict[str, Any]:
        """Keep a dict of DataFrames and JSON values in the study until `runs`, or any data, change."""
        run_ids = None if runs is None else [int(run_id) for run_id in runs]
        full_key = to_json([kind, key, run_ids])
        basis = code_version() + (self.data_revision if runs is None else "")
        return self.keep(full_key, lambda: stored(self.store, full_key, basis, run_ids, compute))

    def is_remembered(self, kind: str, key: Any) -> bool:
        """Whether `remember`, without `runs`, would answer at once."""
        return results.exists(self.store, to_json([kind, key, None]), code_version() + self.data_revision)


def counter_slots(names: Sequence[str]) -> dict[str, int]:
    """The position of each counter, by its canonical name. A second of one meaning keeps its own name."""
    slots: dict[str, int] = {}
    for slot, raw in enumerate(names):
        name = raw if canonical(raw) in slots else canonical(raw)
        slots.setdefault(f"{name} (measured)" if name in _OWN_COLUMNS else name, slot)
    return slots


def typical_run(repeats: Sequence[dict[str, Any]], counted: bool = False) -> dict[str, Any]:
    """The repeat of median wall time, taking whole runs over partial ones and traces over profiles.

    With `counted`, those that counted instructions come next: often only one repeat did.
    """

    def detail(run: dict[str, Any]) -> tuple[bool, bool, bool]:
        return not run["partial"], run["kind"] == "trace", counted and bool(run["instructions"])

    most = max(map(detail, repeats))
    best = sorted((run for run in repeats if detail(run) == most), key=lambda run: run["wall_seconds"])
    return best[(len(best) - 1) // 2] if most[0] else best[-1]


def _new_store(path: Path) -> Store:
    if path.exists():
        raise StudyError(f"{path.name} exists already: choose another name.")
    return Store(path)
