"""Extrae's Paraver traces (.prv, .prv.gz), with the .pcf file beside them if there is one."""

import re
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np

from perfcore import limits
from perfcore.errors import InputError, TruncatedError
from perfcore.progress import Progress
from perfcore.readers import paraver_scan as scan
from perfcore.readers.paraver_labels import Labels
from perfcore.readers.paraver_lines import BODY, STATE, Records, TraceText
from perfcore.readers.paraver_order import in_time_order
from perfcore.readers.trace_ahead import read_ahead
from perfcore.readers.trace_names import NameList, between, call_at
from perfcore.readers.trace_quality import Coverage, drop_impossible
from perfcore.runs import Chunk, ReadOptions, Run

_DROPPED = {
    "repeated": "repeats of another record",
    "overlapping": "inside another burst",
    "empty": "of no length",
    "reversed": "ending before they begin",
}
_BLOCKS_READY = 16
_OPENING_RECORDS = 100_000
"""These tell when the trace starts, and whether it has states."""
_APPLICATION_STRIDE = 2**32
"""Each application numbers its own communicators, so their keys are this far apart."""


def read(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
    """One run, whose chunks are read from the file as they are asked for."""
    stem = re.sub(r"(\.prv)?(\.gz)?$", "", path.name, flags=re.IGNORECASE)
    run = Run(format="paraver", kind="trace", app=stem, platform="", partial=options.partial)
    pcf = next(
        (file for suffix in ("pcf", "PCF") if (file := path.parent / f"{stem}.{suffix}").is_file()), None
    )
    if not pcf:
        run.quality.notes.append(
            f"With no {stem}.pcf, calls and counters have Extrae's usual names, and call sites none."
        )
    run.chunks = _chunks(path, Labels(pcf), run, progress)
    yield run


def _chunks(path: Path, labels: Labels, run: Run, progress: Progress) -> Iterator[Chunk]:
    size = max(path.stat().st_size, 1)
    with path.open("rb") as file:
        text = TraceText(file, path.name, size)
        ordered = in_time_order(text.blocks(), len(text.header.thread_ranks), path.name)
        with closing(read_ahead(ordered, _BLOCKS_READY)) as blocks:
            opening: list[Records] = []
            while sum(len(records.times) for records in opening) < _OPENING_RECORDS and (
                more := next(blocks, None)
            ):
                opening.append(more)
            conversion = _Conversion(text, labels, run, opening)
            for records in chain(opening, blocks):
                yield from conversion.add(records)
                progress(text.bytes_read / size, f"Reading {path.name}")
        yield from conversion.finish()


class _Conversion:
    """Feeds records to the sweep, and gives its results names and units."""

    def __init__(self, text: TraceText, labels: Labels, run: Run, opening: list[Records]) -> None:
        opening = [records for records in opening if len(records.times)]
        if not opening:
            raise InputError(f"{text.name} has a header but no states or events.")
        self.text, self.header, self.labels, self.run = text, text.header, labels, run
        self.thread_ranks = self.header.thread_ranks
        self.thread_applications = np.searchsorted(self.header.first_ranks, self.thread_ranks, "right") - 1
        has_states = any(
            ((fields[bounds[:-1]] == STATE) & (fields[bounds[:-1] + BODY + 1] == scan.RUNNING)).any()
            for fields, bounds, *_ in opening
        )
        if not has_states:
            run.quality.notes.append("The trace has no Running states, so bursts are the gaps between calls.")
        self.sweep = scan.new_sweep(len(self.thread_ranks), labels.roles, from_events=not has_states)
        self.totals = self.sweep.totals[0]
        self.origin = min(int(records.times.min()) for records in opening)
        self.last_record = self.last_end = 0
        self.regions = NameList(run.regions, self._region_name)
        self.call_names = NameList(run.call_names, self._label)
        self.coverage = Coverage(len(self.thread_ranks))
        run.thread_ranks, run.rank_nodes = self.thread_ranks.tolist(), self.header.rank_nodes

    def add(self, records: Records) -> Iterator[Chunk]:
        out = scan.new_output(self.sweep, len(records.times), len(records.fields))
        scan.scan(self.sweep, records, out)
        self.last_record = max(self.last_record, int(records.times.max(initial=0)))
        yield from self._bursts_and_calls(out)
        if len(records.messages):
            yield self._messages(records.messages)

    def finish(self) -> Iterator[Chunk]:
        run, ending, duration = self.run, self._ending(), self.header.duration
        last_line = self.text.ending.line - 1
        if ending == "truncated" and not run.partial:
            raise TruncatedError(
                f"{self.text.name} breaks off at line {last_line:,}, before the run's end; "
                "import it as a partial run to use what is there."
            )
        out = scan.new_output(self.sweep, 0, 0)
        run.partial |= ending == "shortened"
        last_times = {"whole": scan.OPEN, "shortened": max(duration, self.last_record)}
        scan.finish(self.sweep, out, last_times.get(ending, self.last_record))
        yield from self._bursts_and_calls(out)
        if not self.coverage.bursts:
            raise InputError(f"{self.text.name} has no bursts: no Running states, and no gaps between calls.")
        if self.last_record <= duration < self.last_end // 2 and not (self.text.is_cut or run.partial):
            raise InputError(
                f"{self.text.name} is damaged: a state ends at {self.last_end}, but the trace at {duration}."
            )
        end = max(self.last_record, self.last_end)
        run.wall_seconds = (end - self.origin) / self.header.ticks_per_second
        dropped = {reason: int(self.totals[field]) for field, reason in _DROPPED.items()}
        dropped["unfinished where the trace breaks off"] = int(self.sweep.threads["in_burst"].sum())
        run.quality.dropped = {reason: count for reason, count in dropped.items() if count}
        self.coverage.report(run)
        self._describe_ranks()
        # Dimemas writes every Running record twice, and no tracer does.
        run.simulated = bool(self.totals["repeated"] >= self.coverage.bursts)
        run.details["cut"] = self.text.is_cut
        is_stale = abs(end - duration) > duration / 100 and ending == "whole"
        notes = {
            f"The trace breaks off at line {last_line:,}.": ending == "truncated",
            "The trace ends before the application does, so this is a partial run.": ending == "shortened",
            f"The records end at {end}, though the header says {duration}.": is_stale,
            "The trace was cut out of a longer run, and its times are those of the cut.": self.text.is_cut,
            "A simulator wrote this trace: it repeats every Running record.": run.simulated,
            f"Only the first {scan.MAX_COUNTERS} counters were kept.": self.totals["too_many_counters"],
        }
        run.quality.notes += [note for note, applies in notes.items() if applies]

    def _ending(self) -> Literal["whole", "shortened", "truncated"]:
        """The header's duration alone proves nothing: tools that rewrite traces leave it stale."""
        threads, ending = self.sweep.threads, self.text.ending
        burst_ends = np.maximum(threads["running_end"], threads["end"] * (threads["end"] != scan.OPEN))
        reach = max(self.last_record, burst_ends.max(), threads["state_end"].max())
        fills_header = reach >= self.header.duration
        if ending.broken:
            return "truncated"
        if threads["in_application"].any() and not self.text.is_cut:
            on_purpose = fills_header and not (ending.unterminated or self.totals["applications_ended"])
            return "shortened" if on_purpose else "truncated"
        in_call = ((threads["depth"] > 0) & (threads["running_end"] == 0)).any()
        unread = self.totals["counters"] and burst_ends.max() > self.last_record
        return "truncated" if not fills_header and (ending.unterminated or in_call or unread) else "whole"

    def _describe_ranks(self) -> None:
        """Leave out last applications that never compute, such as those that only sample counters."""
        first_ranks, run = self.header.first_ranks, self.run
        applications = int(self.thread_applications[self.coverage.seconds > 0].max()) + 1
        ranks = int(first_ranks[applications])
        if ranks < len(run.rank_nodes):
            run.quality.notes.append(
                f"{len(run.rank_nodes) - ranks} tasks with no bursts or calls were left out."
            )
        run.rank_nodes = run.rank_nodes[:ranks]
        run.thread_ranks = run.thread_ranks[: self.header.first_threads[ranks]]
        for application, key, _, *tasks in (line for line in self.text.communicators if len(line) > 3):
            if 1 <= application <= applications and 0 <= key < _APPLICATION_STRIDE:
                first, end = first_ranks[application - 1 : application + 1].tolist()
                if members := [first + task - 1 for task in tasks if 1 <= task <= end - first]:
                    run.communicators[(application - 1) * _APPLICATION_STRIDE + key] = members

    def _seconds(self, ticks: np.ndarray) -> np.ndarray:
        return (ticks - self.origin) / self.header.ticks_per_second

    def _bursts_and_calls(self, out: scan.Output) -> Iterator[Chunk]:
        limits.check(self.totals["nodes"], scan.MAX_NODES - 1, self.text.name, "event types and call paths")
        if self.totals["bursts"]:
            yield self.coverage.add(self._bursts(out, self.totals["bursts"]))
        if self.totals["calls"]:
            yield self.coverage.add(self._calls(out, self.totals["calls"]))

    def _bursts(self, out: scan.Output, count: int) -> Chunk:
        thread, begin, end, region = out.bursts[:, :count]
        seconds = (end - begin) / self.header.ticks_per_second
        self.last_end = max(self.last_end, int(end.max()))
        nodes = self.sweep.nodes[: self.totals["nodes"]]
        for column in range(len(self.run.counters), self.totals["counters"]):
            event_type = nodes[1:][nodes[1:, scan.COLUMN] == column][0, scan.VALUE]
            name = self.labels.counter(int(event_type))
            self.run.counters.append(f"{name} ({event_type})" if name in self.run.counters else name)
        counters = out.counters[: len(self.run.counters), :count].copy().T
        self.run.quality.impossible_values += drop_impossible(counters, seconds)
        if self.text.is_cut:  # the cutter writes zeros for what it did not measure
            counters[np.nansum(counters, axis=1) == 0] = np.nan
        columns = {
            "thread": thread.astype(np.int32),
            "start": self._seconds(begin),
            "seconds": seconds,
            "calls": np.ones(count),
            "region": self.regions.numbers(region),
        }
        return Chunk("bursts", columns, counters)

    def _calls(self, out: scan.Output, count: int) -> Chunk:
        thread, start, end, name, sent, received, is_root, key = out.calls[:, :count]
        self.last_end = max(self.last_end, int(end.max()))
        columns = {
            "thread": thread.astype(np.int32),
            "start": self._seconds(start),
            "end": self._seconds(end),
            "name": self.call_names.numbers(name),
            "sent_bytes": np.maximum(sent, 0),
            "received_bytes": np.maximum(received, 0),
            "root": np.where(is_root > 0, self.thread_ranks[thread], -1).astype(np.int32),
            "communicator": np.where(
                key < 0, -1, key + self.thread_applications[thread] * _APPLICATION_STRIDE
            ),
        }
        return Chunk("calls", columns)

    def _messages(self, rows: np.ndarray) -> Chunk:
        sender, sent, receiver, posted, received, size, tag = rows.T
        columns = {
            "sender": sender.astype(np.int32),
            "receiver": receiver.astype(np.int32),
            "send_time": self._seconds(sent),
            "post_time": self._seconds(posted),
            "receive_time": self._seconds(received),
            "bytes": np.maximum(size, 0),
            "tag": tag,
        }
        return Chunk("messages", columns)

    def _label(self, node: int) -> str:
        """A call with its sites, which hang below it in the tree of names."""
        if not node:
            return ""
        callers = {}
        parent, kind, value = self.sweep.nodes[node, :3].tolist()
        while parent:
            callers[kind] = value
            parent, kind, value = self.sweep.nodes[parent, :3].tolist()
        return call_at(self.labels.call(kind, value), self.labels.sites(callers))

    def _region_name(self, node: int) -> str:
        parent, kind, value = self.sweep.nodes[node, :3].tolist()
        if kind == scan.REGION_NODE:
            return between(self._label(parent), self._label(value))
        function = self.labels.function(*self.sweep.nodes[value, scan.KIND : scan.VALUE + 1].tolist())
        return f"{self._region_name(parent)} in {function}" if function else self._region_name(parent)
