import shutil
import subprocess

import pytest
from hypothesis import given

from perfcore.errors import InputError
from perfcore.readers.cachegrind import parse
from tests.conftest import require
from tests.measure.making import compiled
from tests.readers.reading import mangled, read_runs, sound_or_refused, write

CACHEGRIND = """\
desc: D1 cache:         32768 B, 64 B, 8-way associative
desc: LL cache:         1048576 B, 64 B, 16-way associative
cmd: ./bin/solver --steps 3
events: Ir Dr D1mr
fl=a.c
fn=main
3 100 40 .
fn=sweep
7 800 300 20
fl=b.h
fn=sweep
9 100 10
summary: 1000 350 20
"""
CALLGRIND = """\
# callgrind format
cmd: solver
positions: instr line
events: Ir Dr
summary: 1003 350
ob=(1) /bin/solver
fn=(1) main
0x100 3 60 40
cfn=(2) sweep
calls=2 0x200 7
+4 * 900 310
+5 +1 40
fn=(2)
0x200 7 500 300
jcnd=3/9 -16 *
* *
fn=(3) sweep'2
-0x10 * 400 10
totals: 1000 350
"""


@pytest.mark.parametrize("text", [CACHEGRIND, CALLGRIND])
def test_each_function_has_its_own_counts_and_the_run_is_marked_as_simulated(tmp_path, text):
    (found,) = read_runs(write(tmp_path / "profile.out.7", text))
    assert (found.run.app, found.run.simulated, found.run.counter_source) == ("solver", True, "simulated")
    assert found.bursts[["region", "Ir", "Dr"]].to_numpy().tolist() == [
        ["main", 100, 40],
        ["sweep", 900, 310],
    ]


def test_relative_addresses_are_followed(tmp_path):
    functions = parse(write(tmp_path / "out", CALLGRIND)).functions
    assert functions["/bin/solver", "main"].executed == {0x100: 60, 0x109: 40}
    assert functions["/bin/solver", "sweep"].executed == {0x200: 500, 0x1F0: 400}


@pytest.mark.parametrize("text", [CACHEGRIND.partition("summary")[0], CALLGRIND.partition("fn=(3)")[0]])
def test_a_cut_file_is_refused(tmp_path, text):
    with pytest.raises(InputError, match="cut short"):
        read_runs(write(tmp_path / "out", text))


@given(content=mangled(CACHEGRIND) | mangled(CALLGRIND))
def test_damage_never_gives_a_total_that_the_file_does_not_state(tmp_path, content):
    for found in sound_or_refused(write(tmp_path / "out", content)):
        assert found.bursts["Ir"].sum() % 1000 == 0


@pytest.mark.parametrize("tool", ["cachegrind", "callgrind"])
def test_valgrinds_own_output(tmp_path, tool):
    require(shutil.which("valgrind"), "valgrind")
    source = (
        "volatile int x; void poke(void) { for (int i = 0; i < 5000; i++) x = i; } int main() { poke(); }"
    )
    options = [f"--tool={tool}", "--cache-sim=yes", f"--{tool}-out-file={tmp_path}/out"]
    subprocess.run(
        ["valgrind", *options, compiled(tmp_path, "poking", source)], check=True, capture_output=True
    )
    (found,) = read_runs(tmp_path / "out")
    assert found.bursts.set_index("region").loc["poke", "Dw"] == 5000
