"""Bringing files into a study: all of them or none, and each only once."""

from __future__ import annotations

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np

from perfcore.bursts.groups import group_keys
from perfcore.errors import InputError
from perfcore.progress import Progress, silent
from perfcore.runs import Chunk, Facts, ReadOptions, Run
from perfcore.store.writer import Writer, to_json
from perfcore.study.core import Core, counter_slots

DEFAULT_PLATFORM = "my-machine"
_LABELS = ("app", "input", "platform", "role", "repeat", "kind", "format", "partial", "simulated")
_DESCRIPTION = ("thread_ranks", "rank_nodes", "counters", "regions", "call_names", "communicators", "details")


@dataclass
class ImportReport:
    runs: list[dict[str, Any]] = field(default_factory=list)
    """The new runs, as in `Study.runs`, each with its `counters` and `quality`."""
    facts: list[dict[str, Any]] = field(default_factory=list)
    """The new measurements of machines: id, platform, kind, format and source."""
    already_stored: list[str] = field(default_factory=list)
    """Files of which the study had some or all."""
    passed_over: list[str] = field(default_factory=list)
    """Files in a folder or an archive that are not measurements."""
    notes: list[str] = field(default_factory=list)
    """What readers said of runs that were stored already, such as a table's bad rows."""


class Importing(Core):
    def import_files(
        self,
        paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        app: str | None = None,
        platform: str | None = None,
        input: str | None = None,
        partial: bool = False,
        columns: Mapping[str, str] | None = None,
        decimal: Literal[".", ","] | None = None,
        progress: Progress = silent,
    ) -> ImportReport:
        """Import files, folders and archives in one transaction. Labels given here replace the files' own."""
        from perfcore.readers.batch import read_sources
        from perfcore.readers.formats import find_sources

        app, platform, input = ((label or "").strip() or None for label in (app, platform, input))
        options = ReadOptions(app, platform, input, partial, dict(columns or {}), decimal)
        files = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        with TemporaryDirectory(prefix="perfcore-") as scratch:
            passed_over: list[str] = []
            sources = find_sources(files, Path(scratch), passed_over)
            with self.store.writing("data") as connection:
                intake = _Intake(Writer(connection), options)
                for source, digest, items in read_sources(sources, options, progress):
                    intake.add(items, source.name, digest)
                intake.writer.finish()
        intake.report.passed_over = passed_over
        return intake.report

    def add(self, items: Iterable[Run | Facts], source: str) -> ImportReport:
        """Store runs and facts that were made in memory, in one transaction."""
        with self.store.writing("data") as connection:
            intake = _Intake(Writer(connection), ReadOptions())
            intake.add(items, source, None)
            intake.writer.finish()
        return intake.report


class _Intake:
    """One import's way from readers to the writer: labels, repeats of what is stored, and totals."""

    def __init__(self, writer: Writer, options: ReadOptions) -> None:
        self.writer, self.options, self.report = writer, options, ImportReport()
        self._labels_by_origin: dict[str, list[tuple[str | None, ...]]] = defaultdict(list)
        self._contents: set[str | None] = set()
        self._spellings: dict[tuple[str, str], str] = {}
        for origin, content, *labels in writer.stored():
            self._labels_by_origin[origin].append(tuple(labels))
            self._contents.add(content)
            for label, name in (("app", labels[0]), ("platform", labels[2])):
                self._spelling(label, name or "")

    def _spelling(self, label: str, name: str) -> str:
        """Names that differ only in letter case are one name, spelled as it was first."""
        return self._spellings.setdefault((label, name.casefold()), name)

    def add(self, items: Iterable[Run | Facts], source: str, digest: str | None) -> None:
        for index, item in enumerate(items):
            # A machine's file is often labelled by its folder, and two machines may share one table.
            named = self.options.platform or (item.platform if isinstance(item, Facts) else None)
            item.platform = self._spelling(
                "platform", self.options.platform or item.platform or DEFAULT_PLATFORM
            )
            content = None
            if isinstance(item, Run):
                # A calibration's own labels keep it among the kernels, and the suite's versions apart.
                asked = ReadOptions() if item.format == "calibration" else self.options
                item.app = self._spelling("app", asked.app or item.app)
                item.input = asked.input or item.input
                item.partial |= asked.partial
                content = _content(item) if item.kind == "regions" else None
            origin = f"{digest}:{index}" if digest else None
            if self._is_stored(origin, content, named):
                if source not in self.report.already_stored[-1:]:
                    self.report.already_stored.append(source)
                if isinstance(item, Run) and item.kind == "regions":
                    self.report.notes += [f"{source}: {note}" for note in item.quality.notes]
                continue
            record: dict[str, Any] = {"id": self.writer.new_id(), "source": source, "origin": origin}
            if isinstance(item, Run):
                record["content"] = content
                self._add_run(item, record)
            else:
                record |= {"platform": item.platform, "kind": item.kind, "format": item.format}
                self.writer.add_record("facts", record | {"body": to_json(item.body)})
                self.report.facts.append(record)
            self._contents.add(content)
            if origin:
                self._labels_by_origin[origin].append((record.get("app"), record.get("input"), item.platform))

    def _is_stored(self, origin: str | None, content: str | None, platform: str | None) -> bool:
        """The same file counts as new only when the user gives it labels that it does not have yet."""
        asked = (self.options.app, self.options.input, platform)
        return (content is not None and content in self._contents) or any(
            all(
                not (new and old is not None) or new.casefold() == old.casefold()
                for new, old in zip(asked, labels, strict=True)
            )
            for labels in self._labels_by_origin.get(origin or "", ())
        )

    def _add_run(self, run: Run, record: dict[str, Any]) -> None:
        totals = _Totals()
        for chunk in run.chunks:
            groups = totals.add(run, chunk) if chunk.table == "bursts" else None
            self.writer.add_chunk(record["id"], chunk, groups)
        if not totals.bursts:
            raise InputError(f"{record['source']} holds no computation to learn from: it has no bursts.")
        record |= {name: getattr(run, name) for name in _LABELS} | {
            "counter_source": run.counter_source,
            "threads": run.threads or int(np.count_nonzero(totals.thread_bursts)),
            "ranks": len(set(run.thread_ranks)),
            "bursts": totals.bursts,
            "compute_seconds": float(totals.thread_seconds.sum()),
            "wall_seconds": run.wall_seconds or float(totals.thread_seconds.max()),
            "instructions": totals.instructions,
        }
        description = {name: getattr(run, name) for name in _DESCRIPTION} | {"quality": asdict(run.quality)}
        self.writer.add_record("runs", record | {"description": to_json(description)})
        self.report.runs.append(record | {name: description[name] for name in ("counters", "quality")})


class _Totals:
    def __init__(self) -> None:
        self.bursts = 0
        self.instructions: float | None = None
        self.thread_seconds = np.zeros(0)
        self.thread_bursts = np.zeros(0)

    def add(self, run: Run, chunk: Chunk) -> np.ndarray:
        """Count a chunk of bursts in, and give each its group."""
        thread, seconds = np.asarray(chunk.columns["thread"]), np.asarray(chunk.columns["seconds"])
        self.bursts += len(seconds)
        self.thread_seconds = _sum_padded(self.thread_seconds, np.bincount(thread, seconds))
        self.thread_bursts = _sum_padded(self.thread_bursts, np.bincount(thread))
        ipc = None
        if chunk.counters is not None:
            slots = counter_slots(run.counters[: chunk.counters.shape[1]])
            if "instructions" in slots:
                instructions = chunk.counters[:, slots["instructions"]]
                if (known := np.isfinite(instructions)).any():
                    self.instructions = (self.instructions or 0) + float(instructions.sum(where=known))
                if "cycles" in slots:
                    ipc = instructions / np.maximum(chunk.counters[:, slots["cycles"]], 1)
        return group_keys(run.kind, np.asarray(chunk.columns["region"]), seconds, ipc)


def _sum_padded(total: np.ndarray, more: np.ndarray) -> np.ndarray:
    summed = np.zeros(max(len(total), len(more)))
    summed[: len(total)] = total
    summed[: len(more)] += more
    return summed


def _content(run: Run) -> str:
    """Of a profile's labels and values, so that a table that has grown adds only its new runs."""
    run.chunks = list(run.chunks)
    labels = [run.app, run.input, run.platform, run.role, run.repeat, run.threads, run.regions, run.counters]
    digest = hashlib.sha256(to_json(labels).encode())
    for values in _arrays(run.chunks):
        digest.update(np.ascontiguousarray(values, np.float64).tobytes())
    return digest.hexdigest()


def _arrays(chunks: Iterable[Chunk]) -> Iterator[np.ndarray]:
    for chunk in chunks:
        yield from chunk.columns.values()
        if chunk.counters is not None:
            yield chunk.counters
