from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.errors import PerfcoreError
from perfcore.measure.function_profile import Simulation, lanes, region_bursts, region_rates, totals
from perfcore.measure.sampling import Thread, parse_samples, place

SAMPLES = """\
     my solver  10  5.000:   500000 cpu-clock:u:  7f01 ns::Pair::compute (/usr/lib/libmd.so.0)
     my solver  10  5.001:   500000 cpu-clock:u:  7f02 [unknown] (/usr/lib/libmd.so.0)
     my solver  10  5.002:     9000 instructions:u:  7f01 ns::Pair::compute (/usr/lib/libmd.so.0)
     my solver  10  5.003:   500000 cpu-clock:u:  7f03 opal_progress (/usr/lib/libopen-pal.so.40.30.2)
         orted  11  5.004:   500000 cpu-clock:u:  7f04 malloc (/usr/lib/libc.so.6)
"""


def thread(seconds, first=0.0, last=1.0, rank=0):
    return Thread(rank, first, last, {where: Counter(seconds=time) for where, time in seconds.items()})


def test_samples_add_up_by_function_without_the_parallel_runtime():
    (found,) = parse_samples(SAMPLES.splitlines(), rank=3)
    assert (found.rank, found.first, found.last) == (3, 5.0, 5.003)
    assert found.amounts == {
        ("libmd", "ns::Pair::compute"): {"seconds": 0.0005, "instructions": 9000},
        ("libmd", "other code"): {"seconds": 0.0005},
    }


def test_perf_and_valgrind_name_a_place_alike():
    assert place("/a/libmd.so.0", "ns::f<int>") == place("/b/libmd-2.1.so", "ns::f<int>(int, char const*)")
    assert place("/a/solver", "[unknown]") == place("/b/solver", "0x0000000000002b8d")
    assert place("/lib/libm.so.6", "exp@@GLIBC_2.29") == ("libm", "exp")


def test_threads_that_follow_one_another_share_a_lane():
    work = {("app", "f"): 1.0}
    steps = [thread(work, 0, 1), thread(work, 1, 2), thread({("sh", "main"): 0.01}, 0, 2)]
    assert [lane.seconds for lane in lanes(steps)] == [2.01]
    assert [lane.rank for lane in lanes([thread(work), thread(work), thread(work, rank=1)])] == [0, 0, 1]


def test_a_function_that_only_one_tool_names_joins_its_library():
    native = [thread({("app", "f"): 0.6, ("libc", "memcpy_evex"): 0.39, ("libz", "crc"): 0.01})]
    counts = {("app", "f"): {"Ir": 6e9}, ("libc", "memcpy_avx"): {"Ir": 1e9}, ("ld", "start"): {"Ir": 1e6}}
    bursts = region_bursts(native, *region_rates(totals(native), Simulation(counts, False), same_work=True))
    assert {burst.region: (burst.seconds, round(burst.counters["Ir"])) for burst in bursts} == {
        "f (app)": (0.6, 6e9),
        "other code (libc)": (0.39, 1e9),
        "small functions": (0.01, 1e6),
    }


def test_a_stopped_simulation_keeps_its_rates_per_instruction_and_leaves_unreached_code_missing():
    native = [thread({("app", "solve"): 50.0, ("app", "write"): 10.0})]
    simulation = Simulation({("app", "solve"): {"Ir": 1e9, "D1mr": 2e7}}, stopped=True)
    solve, write = region_bursts(native, *region_rates(totals(native), simulation, same_work=False))
    assert solve.counters["D1mr"] / solve.counters["Ir"] == pytest.approx(0.02)
    assert 1e9 < solve.counters["Ir"] / solve.seconds < 1e10
    assert write.counters == {}


def test_a_simulation_of_other_work_is_refused():
    with pytest.raises(PerfcoreError, match="other work under Valgrind"):
        region_rates(
            totals([thread({("app", "f"): 9.0})]), Simulation({("app", "f"): {"Ir": 1e5}}, False), True
        )


PLACES = st.tuples(st.sampled_from("abc"), st.sampled_from(["f", "g", "h", "other code"]))


@given(st.lists(st.dictionaries(PLACES, st.floats(0.001, 5), min_size=1), min_size=1, max_size=3))
def test_regions_keep_all_the_time_and_all_the_counts(times):
    native = [thread(seconds) for seconds in times]
    summed = totals(native)
    counts = {where: {"Ir": 1e9 * amounts["seconds"] * len(where[1])} for where, amounts in summed.items()}
    bursts = region_bursts(native, *region_rates(summed, Simulation(counts, False), same_work=True))
    assert sum(burst.seconds for burst in bursts) == pytest.approx(sum(sum(each.values()) for each in times))
    assert sum(burst.counters["Ir"] for burst in bursts) == pytest.approx(
        sum(c["Ir"] for c in counts.values())
    )
