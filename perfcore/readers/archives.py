"""Unpack zip, tar and compressed files into a folder that their members cannot leave or flood."""

import bz2
import gzip
import lzma
import shutil
import stat
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, Any

from perfcore import limits
from perfcore.errors import InputError, LimitError

_BLOCK = 1 << 20
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}


def opener_of(head: bytes) -> Callable[..., IO[bytes]] | None:
    """The function that opens a file with these first bytes, if it is compressed."""
    return next((opener for magic, opener in _OPENERS.items() if head.startswith(magic)), None)


def is_zip(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def is_tar(head: bytes) -> bool:
    return head[257:262] == b"ustar"


class Allowance:
    """What one of the user's files may still unpack to. Archives inside it draw on the same allowance."""

    def __init__(self, path: Path, most: int | None = None) -> None:
        self._name = path.name
        self._limit = min(limits.unpacked_limit(path.stat().st_size), most or limits.MAX_TRACE_BYTES)
        self._bytes = 0
        self._members = 0

    def check(self, size: int) -> None:
        if self._bytes + size > self._limit:
            raise LimitError(
                f"{self._name} unpacks to more than {self._limit // limits.MEGABYTE:,} MB, which is the "
                "limit for this archive; unpack it yourself and import the files."
            )

    def spend(self, size: int) -> None:
        self.check(size)
        self._bytes += size

    def count_member(self) -> None:
        self._members += 1
        limits.check(self._members, limits.MAX_FILES, self._name, "members")


def unpack_zip(path: Path, folder: Path, allowance: Allowance) -> list[str]:
    """Unpack the regular files, and return the names of other members, such as links."""
    try:
        return _unpack_zip(path, folder, allowance)
    except (NotImplementedError, ValueError) as error:  # How zipfile meets some damaged headers.
        raise zipfile.BadZipFile(error) from None


def _unpack_zip(path: Path, folder: Path, allowance: Allowance) -> list[str]:
    left_out = []
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        limits.check(len(members), limits.MAX_FILES, path, "members")
        allowance.check(sum(member.file_size for member in members))
        for member in members:
            allowance.count_member()
            target = place_within(folder, member.filename, path.name)
            if member.flag_bits & 1:
                raise InputError(f"{path.name} is protected by a password; unpack it and import the files.")
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                # zipfile decompresses the other methods without a bound on memory.
                raise InputError(
                    f"{path.name} is not compressed with Deflate; unpack it and import the files."
                )
            if stat.S_ISLNK(member.external_attr >> 16):
                left_out.append(member.filename)
            elif not member.filename.endswith(("/", "\\")):
                with archive.open(member) as stream:
                    _write(path, stream, target, member.file_size, allowance)
    return left_out


def unpack_tar(path: Path, opener: Callable[..., IO[bytes]], folder: Path, allowance: Allowance) -> list[str]:
    """Unpack the regular files, and return the names of other members, such as links."""
    left_out = []
    with opener(path, "rb") as stream:
        blocks: Any = _BoundedReads(stream, path)
        with tarfile.open(fileobj=blocks, mode="r:") as archive:
            for member in archive:
                allowance.count_member()
                target = place_within(folder, member.name, path.name)
                if member.isreg() and (content := archive.extractfile(member)):
                    _write(path, content, target, member.size, allowance)
                elif not member.isdir():
                    allowance.spend(max(member.size, 0))
                    left_out.append(member.name)
        # tarfile takes a cut or damaged header for the end, and stops short of the stream's checksum.
        ending = stream.read(limits.MAX_LINE_BYTES)
        if len(ending) < tarfile.BLOCKSIZE or ending.strip(b"\0"):
            raise InputError(f"{path.name} is cut short or damaged; copy it again.")
    return left_out


def decompress(path: Path, opener: Callable[..., IO[bytes]], target: Path, allowance: Allowance) -> None:
    with opener(path, "rb") as stream:
        _write(path, stream, target, 0, allowance)


class _BoundedReads:
    """tarfile reads an extended header in one piece, whatever size the header claims."""

    def __init__(self, stream: IO[bytes], path: Path) -> None:
        self._stream, self._path = stream, path
        self.seek, self.tell = stream.seek, stream.tell

    def read(self, size: int) -> bytes:
        limits.check(size, limits.MAX_LINE_BYTES, self._path, "bytes in a member's header")
        return self._stream.read(max(size, 0))


def place_within(folder: Path, member: str, archive: str) -> Path:
    """Where a member goes. A name that leads anywhere else is refused."""
    relative = PurePosixPath(member.replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts or PureWindowsPath(member).drive or "\0" in member:
        raise InputError(f"{archive} has a member that points outside its folder, {member[:80]!r}.")
    return folder.joinpath(*relative.parts)


def _write(archive: Path, stream: IO[bytes], target: Path, declared_size: int, allowance: Allowance) -> None:
    allowance.check(declared_size)
    if target.exists():
        raise InputError(f"{archive.name} holds two members named {target.name!r}.")
    target.parent.mkdir(parents=True, exist_ok=True)
    if declared_size > _BLOCK and declared_size > shutil.disk_usage(target.parent).free:
        raise LimitError(f"The temporary folder has no room to unpack {archive.name}.")
    with target.open("xb") as file:
        while block := stream.read(_BLOCK):
            allowance.spend(len(block))
            file.write(block)
