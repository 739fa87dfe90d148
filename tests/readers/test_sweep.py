from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.errors import InputError
from perfcore.progress import silent
from perfcore.readers.formats import naming_errors
from perfcore.readers.sweep import read
from perfcore.runs import ReadOptions

TABLE = """collective,nodes,ppn,bytes,algorithm,seconds
allreduce,4,2,64,default,0.5
allreduce,4,2,64,segmented_ring,0.25
"""
BODY = {
    "collective": ["allreduce"] * 2,
    "nodes": [4, 4],
    "ppn": [2, 2],
    "bytes": [64, 64],
    "algorithm": ["default", "segmented_ring"],
    "repeat": ["", ""],
    "seconds": [0.5, 0.25],
}


def read_bytes(folder, data):
    (folder / "sweep.csv").write_bytes(data)
    with naming_errors("sweep.csv"):
        return list(read(folder / "sweep.csv", ReadOptions(), silent))


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace("allreduce", "MPI_Allreduce").replace("segmented_ring", "Ring-Segmented"),
        TABLE.replace("default", "0").replace("segmented_ring", "5"),
        TABLE.replace("ppn", "ranks").replace(",2,", ",8,"),
        TABLE + "allreduce,4,2,64,ring,\nallreduce,4,2,64,rabenseifner,0\n",
    ],
)
def test_a_sweep_however_it_is_spelled(tmp_path, text):
    assert [facts.body for facts in read_bytes(tmp_path, text.encode())] == [BODY]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TABLE.replace("algorithm", "way"), "no column for algorithm"),
        (TABLE.replace("0.25", "-1"), "Row 3 .* seconds"),
        (TABLE.replace(",4,", ",,"), "Row 2 .* nodes"),
    ],
)
def test_a_bad_sweep_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_bytes(tmp_path, text.encode())


@given(st.integers(0, len(TABLE) - 1), st.integers(0, 255), st.booleans(), st.randoms())
def test_damage_gives_a_refusal_or_possible_rows(tmp_path, place, byte, cut, random):
    lines = TABLE.encode().splitlines(keepends=True)
    data = bytearray(b"".join(random.sample(lines, len(lines))))
    data[place] = byte
    with suppress(InputError):
        for facts in read_bytes(tmp_path, bytes(data[:place] if cut else data)):
            assert min(facts.body["seconds"]) > 0 and min(facts.body["nodes"]) >= 1
