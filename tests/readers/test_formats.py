import gzip
import os
import pickle
import subprocess
import sys
from collections import Counter

import pandas as pd
import pytest

from perfcore.errors import InputError
from perfcore.readers.formats import find_sources
from perfcore.runs import ReadOptions
from tests.readers.reading import read_runs, write

TABLE = "app,platform,seconds\na,x,1\n"
PERF = " Performance counter stats for 'a':\n 5 instructions\n 1.5 seconds time elapsed\n"
TRACE = "#Paraver (01/01/2020 at 10:00):100_ns:1(1):1:1(1:1)\n1:1:1:1:1:0:100:1\n"


@pytest.mark.parametrize(
    ("content", "format"),
    [
        (TABLE, "table"),
        ("Collective;Algorithm;Bytes;Time (us)\n", "sweep"),
        (TRACE, "paraver"),
        ('{"schemaVersion": 1, "traceEvents": []}', "pytorch"),
        ('[{"name": "aten::add", "ph": "X"}]', "pytorch"),
        ("the program's output\n" * 50_000 + PERF, "perf_stat"),
        ("region,time\nloop,1\n" + PERF, "perf_stat"),
        ('{"perfcore_calibration": 1}', "calibration"),
        ("desc: I1 cache\ncmd: a\nevents: Ir I1mr\n", "cachegrind"),
        ("-----\nSTREAM version $Revision: 5.10 $\n", "stream"),
        ("# OSU MPI Latency Test v7\n", "mpi_benchmarks"),
    ],
    ids=lambda value: value[:12],
)
def test_the_content_decides_whatever_the_name(content, format, tmp_path):
    (source,) = find_sources([write(tmp_path / "output.txt", content)], tmp_path)
    assert (source.format, source.name) == (format, "output.txt")


def test_a_sweep_is_told_from_a_table_in_a_workbook_too(tmp_path):
    pd.DataFrame({"collective": ["bcast"], "algorithm": ["a"], "seconds": [1]}).to_excel(tmp_path / "a.xlsx")
    assert find_sources([tmp_path / "a.xlsx"], tmp_path)[0].format == "sweep"


def test_all_public_files_are_recognised(public_data, tmp_path):
    passed_over = []
    folders = [public_data / name for name in ("studies", "traces", "profiles", "machines", "tuning")]
    found = Counter(source.format for source in find_sources(folders, tmp_path, passed_over))
    assert found == {
        **{"table": 6, "sweep": 1, "paraver": 13, "otf2": 3, "pytorch": 10, "caliper": 10, "likwid": 8},
        **{"extrap": 1, "hpcc": 2, "kerncraft": 4, "mpi_benchmarks": 176, "taulop": 12},
    }
    names = {os.path.basename(name) for name in passed_over}  # noqa: PTH119
    assert names == {"LICENSE", "LICENSE.md", "COPYING", "scorep.cfg", "qsort_beo3.prv.gz (a packed copy)"}


def test_a_folder_gives_its_trace_and_reports_the_rest(tmp_path):
    files = {"a.prv.gz": gzip.compress(TRACE.encode()), "a.pcf": "", "a.row": "", "LICENSE": "MIT"}
    files |= {"energy.csv": "step,joules\n1,2\n", ".git/config": TABLE, "README.md": PERF}
    for name, content in files.items():
        write(tmp_path / "run" / name, content)
    os.mkfifo(tmp_path / "run" / "pipe")
    passed_over = []
    (source,) = find_sources([tmp_path / "run"], tmp_path, passed_over)
    assert source.name == "run/a.prv.gz"
    assert [file.name for file in source.files] == ["a.prv.gz", "a.pcf", "a.row"]
    assert sorted(passed_over) == ["run/LICENSE", "run/README.md", "run/energy.csv", "run/pipe"]
    assert pickle.loads(pickle.dumps(source)) == source
    named = [tmp_path / "run" / name for name in ("a.pcf", "a.prv.gz", "a.prv.gz")]
    assert len(find_sources(named, tmp_path)) == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes.txt", "hello", "notes.txt is not in a format"),
        ("a.pcf", "EVENT_TYPE", "together with its .prv"),
        ("a.csv", "", "a.csv is empty"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "save it as xlsx or CSV"),
        ("a.csv.gz", gzip.compress(TABLE.encode())[:-9], "a.csv.gz is cut short or damaged"),
    ],
)
def test_a_file_named_directly_is_refused(name, content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        find_sources([write(tmp_path / "good.csv", TABLE), write(tmp_path / name, content)], tmp_path)


def test_missing_files_and_empty_folders(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        find_sources([tmp_path / "a.csv"], tmp_path)
    with pytest.raises(InputError, match="Nothing in"):
        find_sources([tmp_path], tmp_path)
    (source,) = find_sources([write(tmp_path / "a.csv", TABLE)], tmp_path)
    source.path.unlink()
    with pytest.raises(InputError, match="a.csv cannot be read"):
        list(source.read(ReadOptions()))


@pytest.mark.parametrize(
    ("folders", "platforms"), [(["arm", "zen"], ["arm", "zen"]), (["run1", "run2"], ["", ""])]
)
def test_namesakes_in_two_folders_are_not_taken_for_repeats(folders, platforms, tmp_path):
    for folder in folders:
        write(tmp_path / folder / "solver.txt", PERF)
    assert [found.run.platform for found in read_runs(tmp_path)] == platforms


def test_finding_sources_loads_no_pandas():
    check = "import sys, perfcore.readers.formats; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
