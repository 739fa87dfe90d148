"""One vocabulary for hardware counters, whichever tool read them."""

import re
from functools import lru_cache

# Our name: (what it counts, in plain words; its names in PAPI, perf, LIKWID, Cachegrind and tables).
# Aliases are written as `_spelling` leaves them. Events that a user may well record side by side have
# names of their own, so that none hides another; features.py knows which can stand in for which.
_COUNTS: dict[str, tuple[str, str]] = {
    "instructions": (
        "instructions",
        "papi_tot_ins instr_retired_any inst_retired_any inst_retired_any_p instr_retired_any_p "
        "inst_retired instruction_retired instructions_retired retired_instructions "
        "perf_count_hw_instructions pm_inst_cmpl pm_run_inst_cmpl ex_ret_instr insts ir",
    ),
    "cycles": (
        "cycles",
        "papi_tot_cyc cpu_cycles cpu_clk_unhalted_core cpu_clk_unhalted_thread cpu_clk_unhalted_thread_p "
        "unhalted_core_cycles cpu_clocks_unhalted perf_count_hw_cpu_cycles pm_run_cyc pm_cyc "
        "ls_not_halted_cyc",
    ),
    "reference_cycles": (
        "cycles at the nominal clock",
        "papi_ref_cyc ref_cycles cpu_clk_unhalted_ref cpu_clk_unhalted_ref_tsc unhalted_reference_cycles "
        "max_cpu_clock",
    ),
    "loads": (
        "loads",
        "papi_ld_ins l1_dcache_loads mem_inst_retired_loads mem_inst_retired_all_loads "
        "mem_uops_retired_loads mem_uops_retired_all_loads mem_uops_retired_loads_all ls_dispatch_loads "
        "ld_spec ld_retired dr",
    ),
    "stores": (
        "stores",
        "papi_sr_ins l1_dcache_stores mem_inst_retired_stores mem_inst_retired_all_stores "
        "mem_uops_retired_stores mem_uops_retired_all_stores mem_uops_retired_stores_all "
        "ls_dispatch_stores st_spec st_retired dw",
    ),
    "memory_instructions": ("loads and stores", "papi_lst_ins mem_inst_retired_any mem_inst_retired_all"),
    "branches": (
        "branches",
        "papi_br_ins branch_instructions br_inst_retired_all_branches retired_branch_instr br_retired "
        "perf_count_hw_branch_instructions ex_ret_brn",
    ),
    "conditional_branches": ("conditional branches", "papi_br_cn br_inst_retired_conditional bc"),
    "indirect_branches": ("indirect branches", "bi"),
    "branch_misses": (
        "mispredicted branches",
        "papi_br_msp br_misp_retired_all_branches retired_misp_branch_instr br_mis_pred br_mis_pred_retired "
        "perf_count_hw_branch_misses ex_ret_brn_misp",
    ),
    "conditional_branch_misses": ("mispredicted conditional branches", "bcm"),
    "indirect_branch_misses": ("mispredicted indirect branches", "bim"),
    "l1_misses": (
        "L1 data misses",
        "papi_l1_dcm l1d_repl l1d_replacement l1d_cache_refill dc_miss data_cache_refills_all",
    ),
    "l1_total_misses": ("L1 misses", "papi_l1_tcm"),
    "l1_load_misses": ("L1 load misses", "papi_l1_ldm l1_dcache_load_misses mem_load_retired_l1_miss d1mr"),
    "l1_store_misses": ("L1 store misses", "papi_l1_stm l1_dcache_store_misses d1mw"),
    "l1_writebacks": ("L1 write-backs", "l1d_m_evict l1d_cache_wb l2_trans_l1d_wb"),
    "l1_instruction_misses": (
        "L1 instruction misses",
        "papi_l1_icm l1_icache_load_misses icache_misses l1i_cache_refill i1mr",
    ),
    "l2_accesses": ("L2 accesses", "papi_l2_dca l2_data_rqsts_demand_any l2_rqsts_references l2d_cache"),
    "l2_misses": ("L2 misses", "papi_l2_dcm l2_rqsts_miss l2d_cache_refill"),
    "l2_total_misses": ("L2 data and instruction misses", "papi_l2_tcm"),
    "l2_load_misses": ("L2 load misses", "papi_l2_ldm mem_load_retired_l2_miss"),
    "l2_store_misses": ("L2 store misses", "papi_l2_stm"),
    "l2_fills": ("lines brought into L2", "l2_lines_in_any l2_lines_in_all"),
    "l2_writebacks": ("L2 write-backs", "l2_lines_out_demand_dirty l2_trans_l2_wb l2d_cache_wb"),
    "l3_accesses": (
        "last-level cache accesses",
        "papi_l3_tca cache_references longest_lat_cache_reference perf_count_hw_cache_references",
    ),
    "l3_loads": ("last-level cache loads", "llc_loads papi_l3_dcr"),
    "l3_stores": ("last-level cache stores", "llc_stores papi_l3_dcw"),
    "l3_hits": ("last-level cache hits", "unc_l3_hits_any mem_load_retired_l3_hit"),
    "l3_misses": (
        "last-level cache misses",
        "papi_l3_tcm cache_misses llc_misses llc_miss longest_lat_cache_miss unc_l3_miss_any "
        "perf_count_hw_cache_misses l3d_cache_refill",
    ),
    "l3_data_misses": ("last-level data misses", "papi_l3_dcm"),
    "l3_load_misses": (
        "last-level load misses",
        "papi_l3_ldm llc_load_misses mem_load_retired_l3_miss ll_cache_miss_rd dlmr",
    ),
    "l3_store_misses": ("last-level store misses", "papi_l3_stm llc_store_misses dlmw"),
    "l3_instruction_misses": ("last-level instruction misses", "papi_l3_icm ilmr"),
    "memory_reads": ("lines read from memory", "cas_count_rd unc_m_cas_count_rd unc_qmc_normal_reads_any"),
    "memory_writes": ("lines written to memory", "cas_count_wr unc_m_cas_count_wr unc_qmc_writes_full_any"),
    "tlb_misses": ("data TLB misses", "papi_tlb_dm dtlb_misses_any dtlb_miss l1d_tlb_refill"),
    "tlb_load_misses": (
        "TLB load misses",
        "dtlb_load_misses dtlb_load_misses_causes_a_walk dtlb_load_misses_miss_causes_a_walk",
    ),
    "tlb_store_misses": (
        "TLB store misses",
        "dtlb_store_misses dtlb_store_misses_causes_a_walk dtlb_store_misses_miss_causes_a_walk",
    ),
    "flops": ("floating-point operations", "papi_fp_ops retired_sse_avx_flops_all fp_ret_sse_avx_ops_all"),
    "double_flops": ("double-precision operations", "papi_dp_ops fp_comp_ops_exe_sse_double_precision"),
    "single_flops": ("single-precision operations", "papi_sp_ops fp_comp_ops_exe_sse_single_precision"),
    "fp_instructions": ("floating-point instructions", "papi_fp_ins"),
    "scalar_instructions": (
        "scalar floating-point instructions",
        "fp_comp_ops_exe_sse_fp_scalar fp_arith_inst_retired_scalar",
    ),
    "scalar_double": (
        "scalar double-precision instructions",
        "fp_arith_scalar_double fp_arith_inst_retired_scalar_double",
    ),
    "scalar_single": (
        "scalar single-precision instructions",
        "fp_arith_scalar_single fp_arith_inst_retired_scalar_single",
    ),
    "vector_instructions": (
        "vector instructions",
        "papi_vec_ins fp_comp_ops_exe_sse_fp_packed fp_arith_inst_retired_vector ase_spec",
    ),
    "wide_vector_instructions": ("vector instructions wider than 128 bits", ""),
    "vector_double": ("double-precision vector operations", "papi_vec_dp"),
    "vector_single": ("single-precision vector operations", "papi_vec_sp"),
    **{
        f"vector_{bits}_{precision}": (
            f"{bits}-bit {precision}-precision instructions",
            f"fp_arith_{bits}b_packed_{precision} fp_arith_inst_retired_{bits}b_packed_{precision}",
        )
        for bits in (128, 256, 512)
        for precision in ("single", "double")
    },
    "divisions": ("divisions", "papi_fdv_ins arith_num_div"),
    "stall_cycles": ("stalled cycles", "papi_res_stl resource_stalls_any cycle_activity_stalls_total"),
    "frontend_stalls": (
        "front-end stalls",
        "stalled_cycles_frontend idle_cycles_frontend stall_frontend fe_stalls",
    ),
    "backend_stalls": (
        "back-end stalls",
        "stalled_cycles_backend idle_cycles_backend stall_backend be_stalls",
    ),
    "memory_stalls": ("cycles waiting for memory", "papi_mem_scy cycle_activity_stalls_mem_any"),
    "write_stalls": ("cycles waiting for writes", "papi_mem_wcy"),
    "store_buffer_stalls": ("store-buffer stalls", "resource_stalls_sb"),
    "reorder_buffer_stalls": ("reorder-buffer stalls", "resource_stalls_rob"),
    "bytes": ("bytes moved", ""),
    "page_faults": ("page faults", "faults"),
    "context_switches": ("context switches", "cs"),
}

# Top-down analysis: shares of the pipeline's slots, which do not grow with a burst's length.
_SHARES: dict[str, tuple[str, str]] = {
    "retiring": ("share of slots doing useful work", ""),
    "frontend_bound": ("share of slots waiting for instructions", "front_end"),
    "backend_bound": ("share of slots waiting for data or units", "back_end"),
    "bad_speculation": ("share of slots lost to wrong guesses", ""),
    "branch_mispredict": ("share lost to mispredicted branches", "branch_mispredicts"),
    "machine_clears": ("share lost to pipeline flushes", ""),
    "frontend_latency": ("share waiting on instruction latency", "fetch_latency"),
    "frontend_bandwidth": ("share waiting on instruction decoding", "fetch_bandwidth"),
    "memory_bound": ("share waiting on caches and memory", ""),
    "core_bound": ("share waiting on execution units", ""),
    "dram_bound": ("share waiting on main memory", "ext_mem_bound external_memory"),
    "l1_bound": ("share waiting on L1", ""),
    "l2_bound": ("share waiting on L2", ""),
    "l3_bound": ("share waiting on L3", ""),
}

COUNTS = {name: words for name, (words, _) in _COUNTS.items()}
"""Counters that add up over time, each with what it counts."""
SHARES = {name: words for name, (words, _) in _SHARES.items()}
"""Top-down fractions, each with what it means."""

_ALIASES = {
    alias: name for name, (_, aliases) in (_COUNTS | _SHARES).items() for alias in (name, *aliases.split())
} | {
    prefix + alias: name
    for name, (_, aliases) in _SHARES.items()
    for alias in (name, *aliases.split())
    for prefix in ("topdown_", "tma_")
}

# Caliper's aggregations and services, and PAPI's components.
_PREFIX = re.compile(r"^(?:(?:any|sum|avg|inclusive|scale)#)*(?:papi\.|perf::|[a-z0-9_]+:::)?")
_PMU = re.compile(r"^[a-z0-9_]+/([^/,=]+)/[a-z]*$")
# perf's privilege and precision letters, libpfm's `:u=1`, and LIKWID's register.
_MODIFIERS = re.compile(r"(?::(?:[ukhpgisdwe]{1,4}|[ukh]=[01]|(?:pmc|fixc)\d+))+$")


def _spelling(name: str) -> str:
    bare = _PREFIX.sub("", name.strip().lower())
    bare = _PMU.sub(r"\1", _MODIFIERS.sub("", bare))
    return re.sub(r"[^a-z0-9]+", "_", _MODIFIERS.sub("", bare)).strip("_")


@lru_cache(maxsize=4096)
def canonical(name: str) -> str:
    """Our name for a counter, such as "instructions" for PAPI_TOT_INS. Unknown names stay as they are."""
    spelling = _spelling(name)
    # perf's raw topdown-retiring counts slots, unlike Caliper's topdown.retiring, which is a share.
    if "topdown-" in name.lower() or not name.isascii():
        return name
    return _ALIASES.get(spelling, name)
