"""An OTF2 trace's definitions: threads, ranks, communicators, regions and counters.

The library's Python classes refuse definitions that repeat or come out of order, as EZTrace's do.
So all are gathered first, and references followed afterwards.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import _otf2

from perfcore import limits
from perfcore.errors import InputError
from perfcore.readers import otf2_scan as scan

_KINDS = """ClockProperties String Region CallingContext SystemTreeNode LocationGroup Location Group Comm
    MetricMember MetricClass MetricInstance"""
_RUNTIMES = "OPENMP PTHREAD CUDA HIP OPENCL OPENACC SHMEM GASPI OMPSS"
_BODIES = """PARALLEL LOOP SECTIONS SECTION WORKSHARE SINGLE_SBLOCK MASTER CRITICAL_SBLOCK ORDERED_SBLOCK TASK
    TASK_UNTIED"""
_TRIVIAL = "ATOMIC FLUSH"
# These may make calls of their own. Inside any other MPI call, a new one means that a Leave was lost.
_CALLS_WITH_CALLS = ("MPI_File_", "MPI_Init", "MPI_Finalize")
_EZTRACE_THREAD, _EZTRACE_END = "Working", "EZTrace finalize"
_EZTRACE_BODY = re.compile(
    r"OpenMP (parallel|for|loop|section|workshare|task|implicit task|(untied +)?task run)", re.IGNORECASE
)


@dataclass(frozen=True)
class Thread:
    location: int
    rank: int
    is_main: bool
    declared_events: int


@dataclass(frozen=True)
class Counter:
    name: str
    is_cumulative: bool
    is_hardware: bool


def _values(prefix: str, names: str) -> set[int]:
    return {getattr(_otf2, f"{prefix}_{name}").value for name in names.split()}


def _gather(reader: Any) -> dict[str, list[tuple]]:
    found: dict[str, list[tuple]] = defaultdict(list)

    def keeper(kind: str) -> Callable[..., None]:
        return lambda _, *fields: found[kind].append(tuple(getattr(item, "value", item) for item in fields))

    keepers = {kind: keeper(kind) for kind in _KINDS.split()}
    callbacks = _otf2.GlobalDefReaderCallbacks_New()
    for kind, keep in keepers.items():
        getattr(_otf2, f"GlobalDefReaderCallbacks_Set{kind}Callback")(callbacks, keep)
    definitions = _otf2.Reader_GetGlobalDefReader(reader)
    _otf2.Reader_RegisterGlobalDefCallbacks(reader, definitions, callbacks, None)
    _otf2.GlobalDefReaderCallbacks_Delete(callbacks)
    _otf2.Reader_ReadAllGlobalDefinitions(reader, definitions)
    _otf2.Reader_CloseGlobalDefReader(reader, definitions)
    return found


class Definitions:
    """Ids are the file's. Lists by region have the reserved names first, and then follow `region_ids`."""

    def __init__(self, reader: Any, name: str) -> None:
        found = _gather(reader)
        self._strings = defaultdict(str, found["String"])
        self.ticks_per_second = max((clock[0] for clock in found["ClockProperties"]), default=0)
        if not self.ticks_per_second:
            raise InputError(f"{name} does not say how fast its clock ticks.")
        self.is_score_p = (_otf2.Reader_GetCreator(reader) or "").startswith("Score-P")
        self._read_regions(found)
        limits.check(len(self.region_ids), scan.MAX_REGIONS - 1, name, "regions")
        self._read_threads(found)
        limits.check(len(self.threads), limits.MAX_THREADS, name, "threads")
        self._read_communicators(found)
        self._read_counters(found)
        limits.check(len(self.counters), limits.MAX_COUNTERS, name, "counters")

    def _read_regions(self, found: dict[str, list[tuple]]) -> None:
        regions = {region[0]: region for region in found["Region"]}
        self.region_ids = sorted(regions)
        self.context_regions = {context: region for context, region, *_ in found["CallingContext"]}
        self.is_eztrace = any(self._strings[region[1]] == _EZTRACE_END for region in regions.values())
        self.region_names = list(scan.RESERVED_NAMES)
        self.region_roles = [scan.TRANSPARENT] * scan.FIRST_REGION
        runtimes = _values("PARADIGM", _RUNTIMES)
        bodies, trivial = _values("REGION_ROLE", _BODIES), _values("REGION_ROLE", _TRIVIAL)
        for _, label, _, _, role, paradigm, *_ in map(regions.__getitem__, self.region_ids):
            # Score-P writes "!$omp for @solver.c:31"; the folder of the source differs between machines.
            name, _, place = self._strings[label].removeprefix("!$").partition(" @")
            name = f"{name} @ {place.rsplit('/')[-1]}" if place else name
            if name.lower().startswith("mpi_") and (self.is_eztrace or paradigm == _otf2.PARADIGM_MPI.value):
                name = f"MPI_{name[4:].rstrip('_').capitalize()}"  # Fortran's are mpi_send_
                meaning = scan.RUNTIME_CALL if name.startswith(_CALLS_WITH_CALLS) else scan.MPI_CALL
            elif self.is_eztrace:
                meaning = _eztrace_role(name)
            elif paradigm in runtimes and role not in trivial:
                meaning = scan.BODY if role in bodies else scan.RUNTIME_CALL
            elif name == "TRACE BUFFER FLUSH":
                name, meaning = "tracer flush", scan.RUNTIME_CALL
            else:
                meaning = scan.TRANSPARENT if role == _otf2.REGION_ROLE_ARTIFICIAL.value else scan.FUNCTION
            self.region_names.append(name)
            self.region_roles.append(meaning)

    def _read_threads(self, found: dict[str, list[tuple]]) -> None:
        locations = {
            location: (process, events)
            for location, _, kind, events, process in sorted(found["Location"])
            if kind == _otf2.LOCATION_TYPE_CPU_THREAD.value
        }
        self.other_locations = len({location[0] for location in found["Location"]}) - len(locations)
        world = (_otf2.GROUP_TYPE_COMM_LOCATIONS.value, _otf2.PARADIGM_MPI.value)
        mains = [location for group in found["Group"] if group[2:4] == world for location in group[5]]
        main_threads: dict[int, int] = {}
        for location in [*mains, *sorted(locations, key=lambda location: locations[location][0])]:
            if location in locations:
                main_threads.setdefault(locations[location][0], location)
        ranks = {process: rank for rank, process in enumerate(main_threads)}
        threads = [
            Thread(location, ranks[process], location == main_threads[process], events)
            for location, (process, events) in locations.items()
        ]
        self.threads = sorted(threads, key=lambda thread: (thread.rank, not thread.is_main))
        parents = {process[0]: process[3] for process in found["LocationGroup"]}
        nodes: dict[int | None, int] = {}
        self.rank_nodes = [nodes.setdefault(parents.get(process), len(nodes)) for process in ranks]

    def _read_communicators(self, found: dict[str, list[tuple]]) -> None:
        kinds = (_otf2.GROUP_TYPE_COMM_GROUP.value, _otf2.GROUP_TYPE_COMM_SELF.value)
        mpi = _otf2.PARADIGM_MPI.value
        groups = {group[0]: group for group in found["Group"] if group[2] in kinds and group[3] == mpi}
        self.communicators: dict[int, list[int]] = {}
        """The ranks in each; none in MPI_COMM_SELF and its like."""
        self.world_numbered: set[int] = set()
        """Communicators whose events name peers by their rank in the whole run."""
        for key, _, group, *_ in found["Comm"]:
            if group in groups and all(rank < len(self.rank_nodes) for rank in groups[group][5]):
                self.communicators[key] = groups[group][5]
                if groups[group][4] & _otf2.GROUP_FLAG_GLOBAL_MEMBERS.value:
                    self.world_numbered.add(key)

    def _read_counters(self, found: dict[str, list[tuple]]) -> None:
        """Levels, such as memory in use, are no counts and are left out."""
        cumulative = _otf2.METRIC_ACCUMULATED_START.value
        since_last = _values("METRIC", "ACCUMULATED_LAST RELATIVE_LAST")
        counters = {
            member: Counter(self._strings[name], mode == cumulative, kind == _otf2.METRIC_TYPE_PAPI.value)
            for member, name, _, kind, mode, *_ in found["MetricMember"]
            if mode == cumulative or mode in since_last
        }
        self.counters = list({counter.name: counter for counter in counters.values()}.values())
        numbers = {counter.name: number for number, counter in enumerate(self.counters)}
        self.metrics: dict[int, list[int]] = {
            metric: [numbers[counters[member].name] if member in counters else -1 for member in members]
            for metric, members, *_ in found["MetricClass"]
        }
        """For each kind of metric event, the index in `counters` of each of its values, or -1."""
        for instance, metric, *_ in found["MetricInstance"]:
            self.metrics[instance] = self.metrics.get(metric, [])


def _eztrace_role(name: str) -> int:
    """EZTrace calls every region a user's function, so only names tell."""
    if name == _EZTRACE_THREAD:
        return scan.TRANSPARENT
    if _EZTRACE_BODY.fullmatch(name):
        return scan.BODY
    if name == _EZTRACE_END or name.startswith(("OpenMP", "GOMP_", "omp_", "pthread_", "sem_")):
        return scan.RUNTIME_CALL
    return scan.FUNCTION
