"""Turns an OTF2 trace into a run, one thread after another."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import _otf2
import numpy as np

from perfcore.errors import InputError, TruncatedError
from perfcore.readers import otf2_events as events
from perfcore.readers import otf2_scan as scan
from perfcore.readers.otf2_collectives import Communicators
from perfcore.readers.otf2_definitions import Definitions, Thread
from perfcore.readers.otf2_events import COMMUNICATOR, KIND, PEER, SUBJECT, TIME, EventFiles
from perfcore.readers.otf2_messages import Traffic, match
from perfcore.readers.trace_names import NameList, between, call_at
from perfcore.readers.trace_quality import Coverage, drop_impossible
from perfcore.runs import Chunk, Run

_SYNCHRONISING = [
    getattr(_otf2, f"COLLECTIVE_OP_{name}").value
    for name in ("BARRIER", "ALLREDUCE", "ALLGATHER", "ALLTOALL")
]
_ROWS_FOR_CLOCKS = 2**14
_MESSAGES_A_CHUNK = 2**20


def _table(mapping: dict[int, int]) -> np.ndarray:
    """A row of sorted keys over a row of values. The last key stands for any that is absent."""
    return np.array([*sorted(mapping.items()), (2**62, -1)]).T.copy()


def _look_up(table: np.ndarray, wanted: np.ndarray, default: int) -> np.ndarray:
    places = np.searchsorted(table[0], wanted)
    return np.where(table[0, places] == wanted, table[1, places], default)


class Conversion:
    """Fills in `run` as its chunks are taken."""

    def __init__(self, anchor: Path, run: Run) -> None:
        self.run, self.name = run, f"{anchor.parent.name}/{anchor.name}"
        definitions_file = anchor.with_suffix(".def")
        if not events.is_whole(definitions_file):
            raise InputError(
                f"{self.name} needs {definitions_file.name}, which is missing or cut short; "
                "bring the trace's whole folder, from a run whose tracer finished."
            )
        try:
            reader = _otf2.Reader_Open(str(anchor))
            _otf2.Reader_SetSerialCollectiveCallbacks(reader)
            self.definitions = definitions = Definitions(reader, self.name)
            self.files = EventFiles(reader, anchor, [thread.location for thread in definitions.threads])
        except _otf2.Error as error:
            raise InputError(
                f"{self.name} is damaged: the OTF2 library cannot read its definitions."
            ) from error
        self.communicators = Communicators(definitions)
        self.roles = np.array(definitions.region_roles)
        self.is_wait = np.array(
            [name.startswith(("MPI_Wait", "MPI_Test")) for name in definitions.region_names]
        )
        self.is_cumulative = np.array([counter.is_cumulative for counter in definitions.counters], bool)
        self.region_numbers = _table(
            {id: number for number, id in enumerate(definitions.region_ids, scan.FIRST_REGION)}
        )
        self.contexts = _table(definitions.context_regions)
        places = {
            metric * 256 + place: counter
            for metric, counters in definitions.metrics.items()
            for place, counter in enumerate(counters)
        }
        self.metric_places = _table(places)
        self.recorded: list[int] = []
        """The index among the defined counters of each of the run's."""
        self.call_names = NameList(run.call_names, definitions.region_names.__getitem__)
        self.regions: dict[str, int] = {}
        self.coverage = Coverage(len(definitions.threads))
        self.traffic: list[Traffic] = []
        self.last_tick = self.unbalanced = 0
        self.switched_off = False
        self.faults: list[str] = []

    def chunks(self) -> Iterator[tuple[float, Chunk | None]]:
        """Each with the share done. None is only a sign of life."""
        threads = self.definitions.threads
        beginnings = []
        for thread in threads:
            beginnings.append(self._beginning(thread))
            yield 0.0, None
        for number, (thread, origin) in enumerate(zip(threads, self._origins(beginnings), strict=True)):
            for chunk in self._thread_chunks(number, thread, origin):
                yield 0.9 * number / len(threads), chunk
        if not self.coverage.bursts:
            raise InputError(f"{self.name} has no bursts: no processor thread records any work.")
        for chunk in self._messages():
            yield 0.95, chunk
        self._describe()

    def _beginning(self, thread: Thread) -> tuple[int | None, np.ndarray]:
        """A thread's first time, and when it left the first collectives that hold up every rank."""
        size = min(_ROWS_FOR_CLOCKS if self.definitions.is_eztrace else 16, events.BATCH_ROWS)
        with closing(self.files.batches(thread.location, size)) as batches:
            for rows in batches:
                ends = rows[(rows[:, KIND] == events.COLLECTIVE) & np.isin(rows[:, -1], _SYNCHRONISING)]
                everyone = self.communicators.sizes(ends[:, COMMUNICATOR]) == len(self.definitions.rank_nodes)
                return int(rows[0, TIME]), ends[everyone, TIME]
        return None, np.empty(0, np.int64)

    def _origins(self, beginnings: list[tuple[int | None, np.ndarray]]) -> list[int]:
        """The run's start on each thread's clock. EZTrace starts each rank's clock at a time of its own."""
        threads = self.definitions.threads
        meetings = [ends for thread, (_, ends) in zip(threads, beginnings, strict=True) if thread.is_main]
        shared = min(map(len, meetings), default=0) if self.definitions.is_eztrace else 0
        leads = [int(np.median(ends[:shared] - meetings[0][:shared])) if shared else 0 for ends in meetings]
        firsts = [
            first - leads[thread.rank]
            for thread, (first, _) in zip(threads, beginnings, strict=True)
            if first is not None
        ]
        start = min(firsts, default=0)
        return [start + leads[thread.rank] for thread in threads]

    def _thread_chunks(self, number: int, thread: Thread, origin: int) -> Iterator[Chunk | None]:
        sweep = scan.new_sweep(thread.is_main, self.roles, self.is_cumulative)
        traffic = [np.empty((0, 7), np.int64)]
        call_ends, waits = [np.empty(0, np.int64)], [np.empty((0, 2), np.int64)]

        def results(out: scan.Output) -> Iterator[Chunk]:
            bursts, calls = out.bursts[: sweep.thread[0]["bursts"]], out.calls[: sweep.thread[0]["calls"]]
            call_ends.append(calls[:, 1].copy())
            waits.append(calls[self.is_wait[calls[:, 2]], :2])
            if len(bursts):
                yield self.coverage.add(self._bursts(number, bursts, out.counters[: len(bursts)]))
            if len(calls):
                yield self.coverage.add(self._calls(number, thread, calls))

        for rows in self.files.batches(thread.location, events.BATCH_ROWS):
            values = self._translate(rows, origin)
            traffic.append(rows[rows[:, KIND] >= events.SEND])
            out = scan.new_output(sweep, len(rows))
            scan.scan(sweep, rows, values, out)
            yield None
            yield from results(out)
        state = sweep.thread[0]
        self._check_whole(thread, sweep)
        out = scan.new_output(sweep, 0)
        scan.finish(sweep, out)
        yield from results(out)
        self.last_tick = max(self.last_tick, int(state["now"]))
        self.unbalanced += int(state["unbalanced"])
        if state["empty"]:
            dropped = self.run.quality.dropped
            dropped["of no length"] = dropped.get("of no length", 0) + int(state["empty"])
        rows, ends = np.concatenate(traffic), np.concatenate([*call_ends, [state["now"]]])
        rows[:, PEER] = self.communicators.ranks(rows[:, COMMUNICATOR], rows[:, PEER], thread.rank)
        ends = ends[np.searchsorted(ends, rows[:, TIME])]
        self.traffic.append(Traffic(number, thread.rank, rows, ends, np.concatenate(waits)))

    def _check_whole(self, thread: Thread, sweep: scan.Sweep) -> None:
        file, state = self.files.file(thread.location), sweep.thread[0]
        when = f"{state['now'] / self.definitions.ticks_per_second:.6g} s into the run"
        is_eztrace, call = self.definitions.is_eztrace, state["call"] % scan.MAX_REGIONS
        if not file.is_file() and thread.declared_events:
            fault = "is missing"
        elif not file.is_file():
            return
        # EZTrace declares two events for every thread, and closes its files even when a signal stops it.
        elif not events.is_whole(file) or (
            self.files.events_read < thread.declared_events and not is_eztrace
        ):
            fault = f"breaks off {when}"
        elif is_eztrace and self.roles[call] == scan.MPI_CALL:
            fault = f"stops inside {self.definitions.region_names[call]}, {when}"
        else:
            return
        fault = f"{file.parent.name}/{file.name} of {self.name} {fault}"
        if not self.run.partial:
            raise TruncatedError(f"{fault}; import it as a partial run to use what is there.")
        self.faults.append(fault)

    def _translate(self, rows: np.ndarray, origin: int) -> np.ndarray:
        """In place, count times from the run's start and replace ids by indices. Returns metrics' values."""
        kinds, subjects = rows[:, KIND], rows[:, SUBJECT]
        rows[:, TIME] -= origin
        subjects[kinds == events.FLUSH] -= origin
        self.switched_off |= bool(((kinds == events.SWITCH) & (subjects == 0)).any())
        contexts = np.flatnonzero((kinds == events.ENTER_CONTEXT) | (kinds == events.LEAVE_CONTEXT))
        subjects[contexts] = _look_up(self.contexts, subjects[contexts], -1)
        kinds[contexts] -= events.ENTER_CONTEXT
        regions = np.flatnonzero(kinds <= events.LEAVE)
        subjects[regions] = _look_up(self.region_numbers, subjects[regions], 0)
        metrics = np.flatnonzero(kinds == events.METRIC)
        metric, place, value_type, bits = rows[metrics, SUBJECT : SUBJECT + 4].T.copy()
        subjects[metrics] = _look_up(self.metric_places, metric * 256 + place, -1)
        values = np.empty(len(rows))
        values[metrics] = np.where(value_type == _otf2.TYPE_DOUBLE.value, bits.view(np.float64), bits)
        return values

    def _label(self, label: int) -> str:
        names = self.definitions.region_names
        call, *sites = (names[label // scan.MAX_REGIONS**level % scan.MAX_REGIONS] for level in range(3))
        return call if " @ " in call else call_at(call, [site for site in sites if site])

    def _regions(self, sides: np.ndarray) -> np.ndarray:
        labels, indices = np.unique(sides, return_inverse=True)
        pairs, indices = np.unique(indices[:, 0] * len(labels) + indices[:, 1], return_inverse=True)
        names = [self._label(label) for label in labels.tolist()]
        regions = (between(names[pair // len(labels)], names[pair % len(labels)]) for pair in pairs.tolist())
        return np.array([self.regions.setdefault(name, len(self.regions)) for name in regions], np.int32)[
            indices
        ]

    def _bursts(self, number: int, bursts: np.ndarray, counters: np.ndarray) -> Chunk:
        rate, defined = self.definitions.ticks_per_second, self.definitions.counters
        seconds = (bursts[:, 1] - bursts[:, 0]) / rate
        for index in np.flatnonzero(~np.isnan(counters).all(axis=0)).tolist():
            if index not in self.recorded:
                self.recorded.append(index)
                self.run.counters.append(defined[index].name)
        counters = counters[:, self.recorded]
        is_hardware = np.array([defined[index].is_hardware for index in self.recorded], bool)
        self.run.quality.impossible_values += drop_impossible(counters, seconds, is_hardware)
        columns = {
            "thread": np.full(len(bursts), number, np.int32),
            "start": bursts[:, 0] / rate,
            "seconds": seconds,
            "calls": np.ones(len(bursts)),
            "region": self._regions(bursts[:, 2:]),
        }
        return Chunk("bursts", columns, counters)

    def _calls(self, number: int, thread: Thread, calls: np.ndarray) -> Chunk:
        columns = {
            "thread": np.full(len(calls), number, np.int32),
            "start": calls[:, 0] / self.definitions.ticks_per_second,
            "end": calls[:, 1] / self.definitions.ticks_per_second,
            "name": self.call_names.numbers(calls[:, 2]),
        }
        return Chunk("calls", columns | self.communicators.describe(calls, thread.rank))

    def _messages(self) -> Iterator[Chunk]:
        messages, unmatched, inferred = match(self.traffic)
        self.run.details |= {"unmatched_messages": unmatched, "inferred_messages": inferred}
        for start in range(0, len(messages["sender"]), _MESSAGES_A_CHUNK):
            columns = {name: column[start : start + _MESSAGES_A_CHUNK] for name, column in messages.items()}
            for name in ("send_time", "post_time", "receive_time"):
                columns[name] = columns[name] / self.definitions.ticks_per_second
            yield Chunk("messages", columns)

    def _describe(self) -> None:
        run, definitions = self.run, self.definitions
        run.regions, run.communicators = list(self.regions), self.communicators.members
        run.thread_ranks = [thread.rank for thread in definitions.threads]
        run.rank_nodes = [] if definitions.is_eztrace else definitions.rank_nodes
        run.wall_seconds = self.last_tick / definitions.ticks_per_second
        self.coverage.report(run)
        unmatched, inferred = run.details["unmatched_messages"], run.details["inferred_messages"]
        others = definitions.other_locations
        notes = {
            f"Locations for GPUs or metrics were left out ({others:,}).": others,
            f"{self.unbalanced:,} Enter or Leave events had no counterpart.": self.unbalanced,
            "Measurement was switched off for part of the run.": self.switched_off,
            f"{unmatched:,} sends or receives had no counterpart.": unmatched,
            f"The senders and completions of {inferred:,} receives were inferred from their order.": inferred,
        }
        if self.faults:
            run.quality.notes.append(f"{self.faults[0]}; {len(self.faults):,} of the threads end early.")
        run.quality.notes += [note for note, applies in notes.items() if applies]
