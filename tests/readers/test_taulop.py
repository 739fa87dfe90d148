from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.errors import InputError
from perfcore.progress import silent
from perfcore.readers.taulop import read
from perfcore.runs import ReadOptions

TABLE = (
    "#m\t3\n#tau\t2\n#m\to(m)\tL(m, 1)\tL(m, 2)\n1\t0.5\t0.25\t0.5\n64\t0.5\t1.5\t2.5\n1024\t0.75\t4.5\t8.5\n"
)
BODY = {
    "channel": "IB",
    "bytes": [1, 64, 1024],
    "overhead": [0.5, 0.5, 0.75],
    "transfer": [[0.25, 0.5], [1.5, 2.5], [4.5, 8.5]],
}


def read_bytes(folder, data, name="IB.txt"):
    (folder / name).write_bytes(data)
    (facts,) = read(folder / name, ReadOptions(), silent)
    return facts


@pytest.mark.parametrize(
    "text",
    [TABLE, "\ufeff" + TABLE.replace("\n", "\r\n"), TABLE.replace("\t", "  "), TABLE.replace(".", ",")],
)
def test_a_table_however_it_was_saved(tmp_path, text):
    facts = read_bytes(tmp_path, text.encode())
    assert (facts.kind, facts.platform, facts.body) == ("taulop", tmp_path.name, BODY)


def test_gamma_is_the_sum_of_reals(public_data):
    (facts,) = read(public_data / "machines/taulop/metropolis/gamma.txt", ReadOptions(), silent)
    assert (facts.kind, facts.body["bytes"][-1], facts.body["seconds"][-1]) == (
        "gamma",
        4194304,
        0.0009688841,
    )


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        (TABLE, "network.txt", "in its name"),
        (TABLE.rsplit("1024", 1)[0], "IB.txt", "has 2 sizes"),
        (TABLE.replace("\t2.5", ""), "IB.txt", "Line 5"),
        (TABLE.replace("2.5", "nan"), "IB.txt", "not finite"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, text, name, cause):
    with pytest.raises(InputError, match=cause):
        read_bytes(tmp_path, text.encode(), name)


@given(st.integers(0, len(TABLE) - 1), st.integers(0, 255), st.booleans(), st.randoms())
def test_damage_gives_a_refusal_or_a_whole_table(tmp_path, place, byte, cut, random):
    lines = TABLE.encode().splitlines(keepends=True)
    data = bytearray(b"".join(random.sample(lines, len(lines))))
    data[place] = byte
    with suppress(InputError):
        body = read_bytes(tmp_path, bytes(data[:place] if cut else data)).body
        assert np.shape(body["transfer"]) == (3, 2) and np.isfinite(body["transfer"]).all()
        assert body["bytes"] == sorted(body["bytes"])
