import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.bursts.counters import COUNTS, SHARES, canonical


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("instructions", "PAPI_TOT_INS instructions:u cpu_core/instructions/u INSTR_RETIRED_ANY:FIXC0 Ir"),
        ("instructions", "inst_retired.any sum#papi.PAPI_TOT_INS perf::INSTRUCTIONS papi_tot_ins"),
        ("cycles", "PAPI_TOT_CYC cpu-cycles cycles:ppp cpu_core/cycles:u/ CPU_CLK_UNHALTED_CORE"),
        ("l3_misses", "PAPI_L3_TCM cache-misses UNC_L3_MISS_ANY"),
        ("l3_load_misses", "LLC-load-misses DLmr"),
        ("branch_misses", "PAPI_BR_MSP branch-misses BR_MISP_RETIRED_ALL_BRANCHES"),
        ("store_buffer_stalls", "RESOURCE_STALLS:SB resource_stalls.sb"),
        ("retiring", "topdown.retiring any#any#topdown.retiring tma_retiring"),
    ],
)
def test_each_tools_name_for_an_event_gives_ours(ours, theirs):
    assert {canonical(name) for name in theirs.split()} == {ours}


@pytest.mark.parametrize("name", ["My Counter:u", "topdown-retiring", "cpu/event=0x3c/", "", "命令"])
def test_unknown_names_are_left_alone(name):
    assert canonical(name) == name


def test_our_own_names_stand_for_themselves():
    assert [name for name in COUNTS | SHARES if canonical(name) != name] == []


@given(st.lists(st.sampled_from(["cpu/", "cycles", "Ir", "x", ":u", "/", "#", " ", "é"])).map("".join))
def test_naming_twice_changes_nothing(name):
    assert canonical(canonical(name)) == canonical(name)
