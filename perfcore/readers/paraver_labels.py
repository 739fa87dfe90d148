"""What a Paraver trace's numbers stand for: from its .pcf file, else from Extrae's fixed numbering."""

import re
from pathlib import Path

from perfcore.readers import paraver_scan as scan

# Extrae numbers MPI calls from 1, and PAPI its presets from 0, in these orders.
_MPI_CALLS = """Send Recv Isend Irecv Wait Waitall Bcast Barrier Reduce Allreduce Alltoall Alltoallv Gather
    Gatherv Scatter Scatterv Allgather Allgatherv Comm_rank Comm_size Comm_create Comm_dup Comm_split
    Comm_group Comm_free Comm_remote_group Comm_remote_size Comm_test_inter Comm_compare Scan Init Finalize
    Bsend Ssend Rsend Ibsend Issend Irsend Test Cancel Sendrecv Sendrecv_replace Cart_create Cart_shift
    Cart_coords Cart_get Cart_map Cart_rank Cart_sub Cartdim_get Dims_create Graph_get Graph_map Graph_create
    Graph_neighbors Graphdims_get Graph_neighbors_count Topo_test Waitany Waitsome Probe Iprobe Win_create
    Win_free Put Get Accumulate Win_fence Win_start Win_complete Win_post Win_wait Win_test Win_lock
    Win_unlock Pack Unpack Op_create Op_free Reduce_scatter"""
_PAPI_PRESETS = """L1_DCM L1_ICM L2_DCM L2_ICM L3_DCM L3_ICM L1_TCM L2_TCM L3_TCM CA_SNP CA_SHR CA_CLN CA_INV
    CA_ITV L3_LDM L3_STM BRU_IDL FXU_IDL FPU_IDL LSU_IDL TLB_DM TLB_IM TLB_TL L1_LDM L1_STM L2_LDM L2_STM
    BTAC_M PRF_DM L3_DCH TLB_SD CSR_FAL CSR_SUC CSR_TOT MEM_SCY MEM_RCY MEM_WCY STL_ICY FUL_ICY STL_CCY
    FUL_CCY HW_INT BR_UCN BR_CN BR_TKN BR_NTK BR_MSP BR_PRC FMA_INS TOT_IIS TOT_INS INT_INS FP_INS LD_INS
    SR_INS BR_INS VEC_INS RES_STL FP_STAL TOT_CYC LST_INS SYC_INS L1_DCH L2_DCH L1_DCA L2_DCA L3_DCA L1_DCR
    L2_DCR L3_DCR L1_DCW L2_DCW L3_DCW L1_ICH L2_ICH L3_ICH L1_ICA L2_ICA L3_ICA L1_ICR L2_ICR L3_ICR L1_ICW
    L2_ICW L3_ICW L1_TCH L2_TCH L3_TCH L1_TCA L2_TCA L3_TCA L1_TCR L2_TCR L3_TCR L1_TCW L2_TCW L3_TCW FML_INS
    FAD_INS FDV_INS FSQ_INS FNV_INS FP_OPS SP_OPS DP_OPS VEC_SP VEC_DP REF_CYC"""
_MPI_NAMES = {value: f"MPI_{name}" for value, name in enumerate(_MPI_CALLS.split(), 1)}
_PRESET_NAMES = {number: f"PAPI_{name}" for number, name in enumerate(_PAPI_PRESETS.split(), 42000000)}
_PRESETS_IN_PROSE = {
    r"instr\w* completed": "PAPI_TOT_INS",
    r"total cycles": "PAPI_TOT_CYC",
    r"(?:l|level )([123]) ?d(?:ata)? cache misses": r"PAPI_L\1_DCM",
    r"(?:l|level )([123]) ?i(?:nstruction)? cache misses": r"PAPI_L\1_ICM",
    r"(?:l|level )([123]) cache misses": r"PAPI_L\1_TCM",
    r"(?:fp|floating point) instructions": "PAPI_FP_INS",
    r"(?:fp|floating point) operations": "PAPI_FP_OPS",
    r"loads|load instructions": "PAPI_LD_INS",
    r"stores|store instructions": "PAPI_SR_INS",
    r"branches|branch instructions": "PAPI_BR_INS",
    r"cond\w* br.* mi?spredicte?d": "PAPI_BR_MSP",
    r"data (?:tlb|translation lookaside buffer) misses": "PAPI_TLB_DM",
}
_STATES = (
    "Idle, Running, Not created, Waiting a message, Blocking Send, Synchronization, Test/Probe, "
    "Scheduling and Fork/Join, Wait/WaitAll, Blocked, Immediate Send, Immediate Receive, I/O, Group "
    "Communication, Tracing Disabled, Others, Send Receive, Memory transfer"
)
_RUNTIME = {
    40000001: (scan.APPLICATION, "application"),
    40000002: (scan.RUNTIME_CALL, "tracer start-up"),
    40000003: (scan.RUNTIME_CALL, "tracer flush"),
    40000004: (scan.RUNTIME_CALL, "I/O"),
    40000005: (scan.RUNTIME_CALL, "I/O"),
    40000015: (scan.COMPUTATION, "runtime"),
    60000001: (scan.RUNTIME_CALL, "omp parallel"),
    60000002: (scan.CONSTRUCT, "omp worksharing"),
    60000005: (scan.RUNTIME_CALL, "omp barrier"),
    60000006: (scan.LOCK, "omp lock"),
    60000007: (scan.LOCK, "omp critical"),
    60000011: (scan.RUNTIME_CALL, "omp dispatch"),
    60000016: (scan.RUNTIME_CALL, "omp join"),
    60000018: (scan.FUNCTION, "omp body"),
    60000021: (scan.RUNTIME_CALL, "omp task"),
    60000022: (scan.RUNTIME_CALL, "omp taskwait"),
    60000023: (scan.TASK, "omp task body"),
    60000024: (scan.RUNTIME_CALL, "omp task"),
    60000025: (scan.RUNTIME_CALL, "omp taskgroup"),
    61000000: (scan.RUNTIME_CALL, "pthread call"),
    63000001: (scan.RUNTIME_CALL, "CUDA call"),
}
_CALLER, _CALLER_LINE, _CALLER_LEVELS = 70000000, 80000000, range(1, 101)
_ROLES = {
    41999999: scan.COUNTER_SET,
    **dict.fromkeys((50000001, 50000002, 50000003), scan.MPI_CALL),
    **dict(enumerate((scan.SENT, scan.RECEIVED, scan.ROOT, scan.COMMUNICATOR), 50100001)),
    **{event_type: role for event_type, (role, _) in _RUNTIME.items()},
}
_COUNTER_GRADIENT = 7
_UNLOCKING = (0, 5)
_UNRESOLVED = ("", "End", "Unresolved", "_NOT_Found")


class Labels:
    """Names that stay the same from run to run: never an id, an address or the name of a binary."""

    def __init__(self, pcf: Path | None) -> None:
        self._types: dict[int, str] = {}
        self._values: dict[int, dict[int, str]] = {}
        self._states = dict(enumerate(_STATES.split(", ")))
        self.roles = dict(_ROLES)
        if pcf:
            self._read(pcf)
        for event_type, values in self._values.items():
            if event_type // 100 == 500000 and any(name.startswith("MPI_") for name in values.values()):
                self.roles[event_type] = scan.MPI_CALL
            elif values and any(event_type - base in _CALLER_LEVELS for base in (_CALLER, _CALLER_LINE)):
                self.roles[event_type] = scan.SITE

    def _read(self, pcf: Path) -> None:
        section = ""
        values: dict[int, str] = {}
        with pcf.open(encoding="utf-8-sig", errors="replace") as lines:
            for line in lines:
                if heading := re.fullmatch(r"\s*([A-Z_]+)\s*", line):
                    section = heading[1]
                    values = {} if section == "EVENT_TYPE" else values
                elif section == "EVENT_TYPE":
                    if entry := re.match(r"\s*(\d{1,9})\s+(\d{1,18})\s+(.*)", line):
                        self._values[int(entry[2])] = values
                        self._add_type(int(entry[1]), int(entry[2]), entry[3].strip())
                elif section in ("VALUES", "STATES") and (entry := re.match(r"\s*(\d{1,19})\s+(.*)", line)):
                    (values if section == "VALUES" else self._states)[int(entry[1])] = entry[2].strip()

    def _add_type(self, gradient: int, event_type: int, label: str) -> None:
        self._types[event_type] = label
        if label.lower().startswith("absolute"):
            self.roles[event_type] = scan.IGNORED
        elif gradient == _COUNTER_GRADIENT and 43_000_000 <= event_type < 50_000_000:
            self.roles[event_type] = scan.COUNTER

    def counter(self, event_type: int) -> str:
        label = self._types.get(event_type)
        if not label:
            return _PRESET_NAMES.get(event_type, f"counter {event_type}")
        if named := re.search(r"(PAPI_\w+)", label) or re.match(r"\((\S+)\)|(\S+)(?:\s+\(?\[|$)", label):
            return named[named.lastindex or 0]
        prose = label.split(" (")[0]
        for pattern, name in _PRESETS_IN_PROSE.items():
            if match := re.fullmatch(pattern, prose, re.IGNORECASE):
                return match.expand(name)
        return prose

    def call(self, kind: int, value: int) -> str:
        """The name of an MPI call, a state or a point in another runtime."""
        if kind == scan.STATE_NODE:
            return self._states.get(value, f"state {value}")
        if kind in _RUNTIME:
            role, name = _RUNTIME[kind]
            return f"{name} release" if role == scan.LOCK and value in _UNLOCKING else name
        return self._value(kind, value) or _MPI_NAMES.get(value, f"MPI call {value}")

    def sites(self, callers: dict[int, int]) -> list[str]:
        """The call stack, innermost first: file and line where known, else the function."""
        found = []
        for level in sorted({event_type % 1000 for event_type in callers}):
            line = self._value(_CALLER_LINE + level, callers.get(_CALLER_LINE + level, 0))
            place = re.match(r"([1-9]\d*) \(([^,)]+)", line)
            function = self.function(_CALLER + level, callers.get(_CALLER + level, 0))
            found.append(f"{place[2].rsplit('/')[-1]}:{place[1]}" if place else function)
        return [site for site in found if site]

    def function(self, event_type: int, value: int) -> str:
        name = self._value(event_type, value)
        return "" if name in _UNRESOLVED or name.startswith("0x") else name

    def _value(self, event_type: int, value: int) -> str:
        label = self._values.get(event_type, {}).get(value, "")
        shortened = re.fullmatch(r"[^\[]*\.\.[^\[]* \[(.*)\]", label)
        return shortened[1] if shortened else label
