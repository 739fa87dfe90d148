import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.errors import InputError
from perfcore.network.parameters import fit_network
from perfcore.progress import silent
from perfcore.readers.mpi_benchmarks import read
from perfcore.runs import ReadOptions

LATENCY = """# OSU MPI Latency Test v7.3
# Datatype: MPI_CHAR.
# Size       Avg Latency(us)
1   2.50
1024   4.00
"""
PAIRS = """# OSU MPI Multiple Bandwidth / Message Rate Test v5.6.2
# [ pairs: 4 ] [ window size: 64 ]
# Size                  MB/s        Messages/s
1000                 2000.00        2000000.00
"""
IMB = """# Intel(R) MPI Benchmarks 2021, MPI-1 part
# Benchmarking Biband
# #processes = 2
# ( 2 additional processes waiting in MPI_Barrier)
   #bytes #repetitions   Mbytes/sec      Msg/sec
      100         1000       900.00      9000000
# Benchmarking Biband
# #processes = 4
   #bytes #repetitions   Mbytes/sec      Msg/sec
      100         1000       200.00      2000000
      200 time-out.
# Benchmarking Exchange
# #processes = 4
   #bytes #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]   Mbytes/sec
      100         1000         1.00         1.00         1.00         1.00
# Benchmarking Barrier
# #processes = 4
 #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]
         1000         3.00         5.00         4.00
"""


def bodies(folder, text, name="results.txt", **options):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return [facts.body for facts in read(folder / name, ReadOptions(**options), silent)]


@pytest.mark.parametrize(
    "text", [LATENCY, "\ufeff" + LATENCY.replace("\n", "\r\n"), "job 7 starts\n" + LATENCY[:-1]]
)
def test_a_ping_pong(tmp_path, text):
    times = pytest.approx([2.5e-6, 4e-6])
    assert bodies(tmp_path, text) == [
        {"benchmark": "pingpong", "scope": "inter", "pairs": 1, "bytes": [1, 1024], "seconds": times}
    ]


def test_rates_become_the_time_of_one_pairs_message(tmp_path):
    (body,) = bodies(tmp_path, PAIRS, "osu_mbw_mr_64.out")
    assert (body["benchmark"], body["pairs"], body["seconds"]) == ("uniband", 4, pytest.approx([2e-6]))


def test_imb_keeps_the_tables_of_all_processes(tmp_path):
    biband, barrier = bodies(tmp_path, IMB)
    assert (biband["pairs"], biband["bytes"], biband["seconds"]) == (2, [100], pytest.approx([2e-6]))
    assert (barrier["benchmark"], barrier["bytes"], barrier["seconds"]) == (
        "barrier",
        [0],
        pytest.approx([5e-6]),
    )


def test_the_label_or_else_the_latency_says_whether_ranks_shared_a_node(tmp_path):
    fast = LATENCY.replace("2.50", "0.20")
    assert bodies(tmp_path, LATENCY, "intra-node.txt")[0]["scope"] == "intra"
    assert bodies(tmp_path, fast)[0]["scope"] == "intra"
    assert bodies(tmp_path, fast, input="inter")[0]["scope"] == "inter"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LATENCY.replace("4.00\n", "4"), "ends inside"),
        (LATENCY.replace("2.50", "2,50"), "line 4"),
        (LATENCY.replace("MPI Latency", "MPI_Put Latency"), "no ping-pong"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        bodies(tmp_path, text)


@given(st.sampled_from([LATENCY, PAIRS, IMB]), st.data())
def test_damage_gives_an_error_or_sound_times(tmp_path, text, data):
    lines = data.draw(st.one_of(st.just(text.splitlines(True)), st.permutations(text.splitlines(True))))
    damaged = bytearray("".join(lines).encode())
    damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    try:
        found = bodies(tmp_path, bytes(damaged[: data.draw(st.integers(len(damaged) // 2, len(damaged)))]))
    except InputError:
        return
    for body in found:
        assert len(body["bytes"]) == len(body["seconds"]) and min(body["seconds"]) > 0
    fit_network(found)


def test_a_public_cluster_is_100_gigabit_infiniband(public_data):
    files = (public_data / "machines/osu-imb/ib-gcc9-openmpi4-ucx").rglob("*.out")
    link = fit_network(facts.body for file in files for facts in read(file, ReadOptions(), silent)).between
    assert (link.latency, link.bandwidth, link.concurrent) == pytest.approx((1.02e-6, 12e9, 1), rel=0.03)
