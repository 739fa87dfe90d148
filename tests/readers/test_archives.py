import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore import limits
from perfcore.errors import InputError, LimitError
from perfcore.readers.formats import find_sources
from tests.readers.reading import read_rows, sound_or_refused, write
from tests.readers.trace_tables import damaged

MEMBERS = {
    f"runs/{name}.csv": f"app,platform,seconds\n{name},x,{time}\n".encode() for name, time in ("a1", "b2")
}


def as_zip(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def as_tar(members):
    """A member given as text is a link to that path."""
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(data, str):
                member.type, member.linkname, data = tarfile.SYMTYPE, data, b""
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


ARCHIVES = {
    "a.zip": as_zip(MEMBERS),
    "a.tar": as_tar(MEMBERS),
    "a.tar.gz": gzip.compress(as_tar(MEMBERS), mtime=0),
    "a.tar.bz2": bz2.compress(as_tar(MEMBERS)),
    "a.tar.xz": lzma.compress(as_tar(MEMBERS)),
    "nested.zip": as_zip({"inner.tar": as_tar(MEMBERS), "__MACOSX/._inner.tar": b"fork"}),
    "windows.zip": as_zip({name.replace("/", "\\"): data for name, data in MEMBERS.items()}),
}


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.mark.parametrize("name", ARCHIVES)
def test_every_kind_is_unpacked(name, tmp_path, scratch):
    path = write(tmp_path / name, ARCHIVES[name])
    assert read_rows(path)[["app", "seconds"]].values.tolist() == [["a", 1], ["b", 2]]
    assert find_sources([path], scratch)[0].name.replace("/inner.tar", "") == f"{name}/runs/a.csv"


@pytest.mark.parametrize("pack", [as_zip, as_tar])
@pytest.mark.parametrize(
    "member", ["../../../out.csv", "a/../../../../out.csv", "..\\..\\..\\out.csv", "{}/out.csv"]
)
def test_members_cannot_leave_their_folder(pack, member, tmp_path, scratch):
    path = write(tmp_path / "archive", pack({member.format(tmp_path): b"x"}))
    with pytest.raises(InputError, match="outside its folder"):
        find_sources([path], scratch)
    assert not list(tmp_path.rglob("out.csv"))


def test_links_are_not_followed(tmp_path, scratch):
    private = write(tmp_path / "private" / "secret.csv", MEMBERS["runs/a.csv"])
    members = {
        "link.csv": str(private),
        "door": str(private.parent),
        "door/planted.csv": MEMBERS["runs/b.csv"],
    }
    passed_over = []
    sources = find_sources([write(tmp_path / "a.tar", as_tar(members))], scratch, passed_over)
    assert [source.name for source in sources] == ["a.tar/door/planted.csv"]
    assert passed_over == ["a.tar/link.csv", "a.tar/door"]
    assert list(private.parent.iterdir()) == [private]


def test_archives_inside_one_share_its_allowance(tmp_path, scratch):
    inner = gzip.compress(b"0" * 600_000)
    path = write(tmp_path / "a.zip", as_zip({"one.gz": inner, "two.gz": inner}))
    with pytest.raises(LimitError, match="a.zip unpacks to more than 1 MB"):
        find_sources([path], scratch, most_unpacked=limits.MEGABYTE)


def test_depth_and_members_are_limited(tmp_path, scratch, monkeypatch):
    content = ARCHIVES["a.zip"]
    for _ in range(limits.MAX_ARCHIVE_DEPTH):
        content = as_zip({"inner.zip": content})
    with pytest.raises(LimitError, match="levels of archives"):
        find_sources([write(tmp_path / "deep.zip", content)], scratch)
    monkeypatch.setattr(limits, "MAX_FILES", 1)
    for name in ("a.zip", "a.tar"):
        with pytest.raises(LimitError, match="members"):
            find_sources([write(tmp_path / name, ARCHIVES[name])], scratch)


def test_a_tar_cut_between_members_is_refused(tmp_path, scratch):
    with pytest.raises(InputError, match="cut short"):
        find_sources([write(tmp_path / "a.tar", ARCHIVES["a.tar"][:1024])], scratch)


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz", "a.tar.xz"])
@given(data=st.data())
def test_a_damaged_archive_gives_everything_or_nothing(name, data, tmp_path):
    whole = ARCHIVES[name]
    content = data.draw(damaged(whole) | st.integers(0, len(whole)).map(lambda length: whole[:length]))
    runs = sound_or_refused(write(tmp_path / name, content))
    assert [found.bursts["seconds"].item() for found in runs] in ([], [1, 2])
