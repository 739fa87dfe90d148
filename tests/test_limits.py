"""Past each stated limit, an import is refused before it can use much memory."""

import gzip
import subprocess
import sys
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet
import pytest

from perfcore import limits
from tests.conftest import require

MEMORY_CAP = 600 * 2**20
# The cap counts from what the loaded libraries have reserved.
CAPPED_READING = f"""
import resource, sys, tempfile, psutil, openpyxl, pyarrow.parquet
import perfcore.readers.table
from perfcore.errors import LimitError
from perfcore.readers.formats import find_sources
from perfcore.runs import ReadOptions
resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + {MEMORY_CAP},) * 2)
for path in sys.argv[1:]:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            for source in find_sources([path], scratch):
                print("read", len(list(source.read(ReadOptions()))))
        except LimitError as error:
            print(error)
"""
HEADER = b"app,platform,seconds"
ZEROS = gzip.compress(bytes(10**7))


def sparse_table(path):
    with path.open("wb") as file:
        file.write(HEADER + b"\n")
        file.truncate(limits.MAX_TABLE_BYTES + 1)


def expanding_zip(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, archive.open("a.xml", "w") as member:
        for _ in range(11):
            member.write(bytes(10**7))


def expanding_tar(kind):
    member = tarfile.TarInfo("a.csv")
    member.size, member.type = 2 * 10**9, kind
    return lambda path: path.write_bytes(gzip.compress(member.tobuf(tarfile.USTAR_FORMAT)) + ZEROS * 200)


def repetitive_parquet(path):
    labels = pa.DictionaryArray.from_arrays(pa.array([0] * 4000), ["a" * 10**6])
    pyarrow.parquet.write_table(pa.table({"app": labels}), path, store_schema=False)


def holding(make):
    return lambda path: path.write_bytes(make())


CASES = {
    "large.csv": (sparse_table, "500,000,000 bytes"),
    "line.csv": (holding(lambda: HEADER + b"\n" + b"a" * (limits.MAX_LINE_BYTES + 9)), "bytes in a line"),
    "wide.csv": (holding(lambda: HEADER + b",f" * 3000 + b"\na,x,1\n"), "2,000 columns"),
    "cells.csv": (holding(lambda: HEADER + b"," * 1000 + b"\na,x,1" * 60_000), "50,000,000 cells"),
    "label.csv": (holding(lambda: HEADER + b"\n" + b"a" * 20_000 + b",x,1\n"), "characters in a label"),
    "threads.csv": (holding(lambda: HEADER + b",threads\na,x,1,2000000000\n"), "1,000,000 threads"),
    "zeros.csv.gz": (holding(lambda: ZEROS * 30), "unpacks to more than 100 MB"),
    "zeros.zip": (expanding_zip, "unpacks to more than 100 MB"),
    "zeros.xlsx": (expanding_zip, "bytes once unpacked"),
    "zeros.tar.gz": (expanding_tar(tarfile.REGTYPE), "unpacks to more than"),
    "header.tar.gz": (expanding_tar(tarfile.XHDTYPE), "bytes in a member's header"),
    "labels.parquet": (repetitive_parquet, "bytes once unpacked"),
}


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    require(sys.platform == "linux", "Linux's memory cap")
    folder = tmp_path_factory.mktemp("limits")
    for name, (make, _) in CASES.items():
        make(folder / name)
    command = [sys.executable, "-c", CAPPED_READING, *CASES]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return dict(zip(CASES, done.stdout.splitlines(), strict=True))


@pytest.mark.parametrize("name", CASES)
def test_refused_under_a_memory_cap(name, messages):
    assert messages[name].startswith(name) and CASES[name][1] in messages[name]
