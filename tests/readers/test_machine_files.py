"""HPCC, STREAM and Kerncraft files."""

from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.errors import InputError, PerfcoreError
from perfcore.measure.signature import Curve, Signature
from perfcore.readers.formats import find_sources
from perfcore.runs import ReadOptions
from tests.readers.reading import mangled, write

HPCC = """\
This is the DARPA/DOE HPC Challenge Benchmark version 1.5.0 October 2012
Hostname: 'node7'
Begin of Summary section.
Success=1
CommWorldProcs=8
StarDGEMM_Gflops=20
SingleDGEMM_Gflops=25
RandomAccess_N=1048576
StarRandomAccess_GUPs=-1
SingleRandomAccess_GUPs=0.05
STREAM_VectorSize=1000000
STREAM_Threads=1
StarSTREAM_Triad=5
SingleSTREAM_Triad=12
MinPingPongLatency_usec=0.3
AvgPingPongLatency_usec=1.2
MaxPingPongLatency_usec=2
MinPingPongBandwidth_GBytes=4
AvgPingPongBandwidth_GBytes=6
MaxPingPongBandwidth_GBytes=10
End of Summary section.
"""
STREAM = """\
STREAM version $Revision: 5.10 $
This system uses 8 bytes per array element.
Array size = 50000000 (elements), Offset = 0 (elements)
Number of Threads requested = 8
Number of Threads counted = 4
Function    Best Rate MB/s  Avg time     Min time     Max time
Copy:           32000.0     0.026000     0.025000     0.027000
Triad:          30000.0     0.041000     0.040000     0.042000
"""
KERNCRAFT = """\
kerncraft version: 0.8
model name: Made-up 4
clock: 2.0 GHz
sockets: 2
cores per socket: 2
FLOPs per cycle: {DP: {total: 8}}
memory hierarchy:
- {level: L1, size per group: 32.00 kB, cores per group: 1}
- {level: L2, cache per group: {sets: 1024, ways: 16, cl_size: 64}, cores per group: 2}
- {level: MEM, size per group: null}
benchmarks:
  measurements:
    L1:
      1: {cores: [1, 2], size per core: [20 kB, 20 kB], results: {triad: [100 GB/s, 200 GB/s]}}
    MEM:
      1: {cores: [1, 2], size per core: [200 MB, 100 MB], results: {triad: [10 GB/s, 15000 MB/s]}}
"""


def facts(path):
    with TemporaryDirectory() as scratch:
        return [item for source in find_sources([path], scratch) for item in source.read(ReadOptions())]


def signature(path):
    return Signature.from_body(facts(path)[0].body)


def test_hpcc_gives_rates_alone_and_together_and_both_kinds_of_link(tmp_path):
    path = write(tmp_path / "hpccoutf.txt", HPCC)
    assert signature(path) == Signature(
        cores=8,
        core_flops=25e9,
        peak_flops=160e9,
        curves=(
            Curve("random", 1, (2**23,), (4e8,)),
            Curve("unit", 1, (24e6,), (12e9,)),
            Curve("unit", 8, (24e6,), (40e9,)),
        ),
    )
    links = {item.body["scope"]: item.body["seconds"] for item in facts(path)[1:]}
    assert links == {"intra": pytest.approx([0.3e-6, 2e-4]), "inter": pytest.approx([2e-6, 5e-4])}


def test_runs_appended_to_one_hpcc_file_keep_their_own_hosts(tmp_path):
    found = facts(write(tmp_path / "hpccoutf.txt", HPCC + HPCC.replace("node7", "node9")))
    assert [item.platform for item in found if item.kind == "signature"] == ["node7", "node9"]


def test_a_stream_sweep_gives_a_curve_for_each_thread_count(tmp_path):
    alone = STREAM.replace("counted = 4", "counted = 1").replace(
        "30000.0     0.041000     0.04", "10000.0  0.13  0.12"
    )
    found = signature(write(tmp_path / "out.txt", alone + STREAM))
    assert found.curves == (Curve("unit", 1, (1.2e9,), (1e10,)), Curve("unit", 4, (3e8,), (3e10,)))


def test_kerncraft_gives_caches_peaks_and_both_sockets(tmp_path):
    found = signature(write(tmp_path / "made-up.yml", KERNCRAFT))
    assert (found.cores, found.caches, found.cache_sharing) == (4, (2**15, 2**20), (1, 2))
    assert (found.core_flops, found.peak_flops) == (16e9, 64e9)
    assert [found.memory_bandwidth(cores=cores) for cores in (1, 2, 4)] == [10e9, 15e9, 30e9]


@pytest.mark.parametrize("text", [HPCC, STREAM, KERNCRAFT])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, text):
    saved = write(tmp_path / "saved.txt", "\ufeff" + text.replace("\n", "\r\n"))
    assert signature(saved) == signature(write(tmp_path / "clean.txt", text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HPCC.partition("Begin")[0], "did not finish"),
        (HPCC.partition("End of")[0], "cut short"),
        (HPCC.replace("Success=1", "Success=0"), "failed its own checks"),
        (STREAM.partition("Triad")[0], "lacks its Triad"),
        (STREAM.replace("30000.0", "3000.0"), "does not fit"),
        (STREAM + "Failed Validation on array a[]\n", "failed its own validation"),
        (KERNCRAFT.partition("    MEM:")[0], "MEM"),
        (KERNCRAFT.replace("sockets: 2", "sockets: ["), "not valid YAML"),
        (KERNCRAFT + "deep: " + "[" * 200 + "]" * 200, "nesting"),
    ],
)
def test_an_unsound_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"machine.txt.*{cause}"):
        facts(write(tmp_path / "machine.txt", text))


@pytest.mark.parametrize("text", [HPCC, STREAM, KERNCRAFT], ids=["hpcc", "stream", "kerncraft"])
@given(data=st.data())
def test_damage_gives_an_error_or_a_sound_signature(tmp_path, text, data):
    try:
        found = signature(write(tmp_path / "machine.txt", data.draw(mangled(text))))
    except PerfcoreError as error:
        assert "\n" not in str(error)
    else:
        assert all(value is None or 0 < value < float("inf") for value in found.headlines().values())


@pytest.mark.parametrize(
    ("file", "cores", "one_core_bandwidth"),
    [
        ("hpcc/201803021019_stream.txt", 36, 10.7778e9),
        ("hpcc/201803021502_hpccoutf.txt", 24, 11.5826e9),
        ("kerncraft/A64FX_qpace4.yml", 48, 45.75e9),
        ("kerncraft/Zen2_EPYC-7452.yml", 32, 22.06e9),
        ("kerncraft/SkylakeSP_Gold-6148.yml", 40, 13.91e9),
        ("kerncraft/BroadwellEP_E5-2697v4_CoD.yml", 36, 10.06e9),
    ],
)
def test_public_files(public_data, file, cores, one_core_bandwidth):
    found = signature(public_data / "machines" / file)
    assert (found.cores, found.memory_bandwidth(cores=1)) == (cores, pytest.approx(one_core_bandwidth))
