"""Find what can be imported among files, folders and archives, and hand each to its reader."""

import csv
import importlib
import lzma
import os
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from perfcore import limits
from perfcore.errors import InputError, LimitError
from perfcore.progress import Progress, silent
from perfcore.readers import archives, signatures
from perfcore.runs import Chunk, Facts, ReadOptions, Run
from perfcore.text import one_line

_SAMPLE_BYTES = 1 << 18
_READS_GZIP = ("paraver", "pytorch")
_SIZE_LIMITS = {
    "paraver": limits.MAX_TRACE_BYTES,
    "otf2": limits.MAX_TRACE_BYTES,
    "pytorch": limits.MAX_JSON_BYTES,
    "table": limits.MAX_TABLE_BYTES,
    "sweep": limits.MAX_TABLE_BYTES,
}
_REPEAT_FOLDER = re.compile(r"(?i)(run|rep|repeat|trial|try)[-_ ]?\d+")
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, csv.Error)


@dataclass(frozen=True)
class Source:
    """One thing to import: a file, with any companions."""

    path: Path
    name: str
    """As the user knows it, such as `runs.zip/laptop/epoch.prv`."""
    format: str
    files: tuple[Path, ...]
    has_namesake: bool = False
    """Another folder of the import has a file of this name, so the folders tell the runs apart."""

    def read(self, options: ReadOptions, progress: Progress = silent) -> Iterator[Run | Facts]:
        reader = importlib.import_module(f"perfcore.readers.{self.format}")
        with naming_errors(self.name):
            for item in reader.read(self.path, options, progress):
                if isinstance(item, Run) and isinstance(item.chunks, Iterator):
                    item.chunks = self._guarded(item.chunks)
                if isinstance(item, Run) and self.has_namesake and not options.platform:
                    self._name_platform(item)
                yield item

    def _name_platform(self, run: Run) -> None:
        """Under one default name, the runs of two machines would pass for repeats."""
        folder = self.path.parent.name
        if not run.platform and run.app != folder and not _REPEAT_FOLDER.fullmatch(folder):
            run.platform = folder
            run.quality.notes.append("The platform is named after the file's folder.")

    def _guarded(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        with naming_errors(self.name):
            yield from chunks


@contextmanager
def naming_errors(name: str) -> Iterator[None]:
    """Turn the low-level errors of reading a file into ones that a user can act on."""
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text; save it as UTF-8 and import it again.") from None
    except _DAMAGE as error:
        raise InputError(f"{name} is cut short or damaged ({one_line(error)}).") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read ({error.strerror or error}).") from None
    except MemoryError:
        raise LimitError(f"{name} does not fit in this machine's memory.") from None


def find_sources(
    paths: Iterable[Path | str],
    scratch: Path,
    passed_over: list[str] | None = None,
    most_unpacked: int | None = None,
) -> list[Source]:
    """Everything to import from `paths`. Archives are unpacked into `scratch`, to be read from there.

    A file of no known format is refused if it is named directly. Inside a folder or an archive, its name
    is added to `passed_over`. `most_unpacked` lowers the limit on the bytes that an archive unpacks to.
    """
    search = _Search(scratch, most_unpacked)
    named = list(dict.fromkeys(Path(os.path.abspath(Path(path).expanduser())) for path in paths))  # noqa: PTH100
    for path in named:
        if path.is_dir():
            search.add_folder(path, path.name)
        elif path.is_file():
            search.add_file(path, path.name)
        else:
            raise InputError(f"{path} {'is not a regular file' if path.exists() else 'does not exist'}.")
    sources, unknown = search.conclude(named)
    if not sources:
        listed = ", ".join(path.name for path in named[:3]) or "the list of files"
        raise InputError(f"Nothing in {listed} is in a format that perfcore reads.")
    if passed_over is not None:
        passed_over.extend(unknown)
    return sources


class _Search:
    def __init__(self, scratch: Path, most_unpacked: int | None) -> None:
        self._scratch, self._most_unpacked = scratch, most_unpacked
        self._seen: set[Path] = set()
        self._sources: list[Source] = []
        self._doubtful_tables: list[Source] = []
        self._unknown: dict[Path, str] = {}

    def add_folder(
        self, folder: Path, name: str, allowance: archives.Allowance | None = None, depth: int = 0
    ) -> None:
        with naming_errors(name):
            for root, folders, files in os.walk(folder, onerror=_raise):
                folders[:] = sorted(entry for entry in folders if not _is_hidden(entry))
                for path in (Path(root, file) for file in sorted(files) if not _is_hidden(file)):
                    self.add_file(path, f"{name}/{path.relative_to(folder).as_posix()}", allowance, depth)
                    limits.check(len(self._seen), limits.MAX_FILES, name, "files")

    def add_file(
        self, path: Path, name: str, allowance: archives.Allowance | None = None, depth: int = 0
    ) -> None:
        if path in self._seen:
            return
        self._seen.add(path)
        if path.suffix in (".pcf", ".row", ".evt", ".def") or not path.is_file():
            self._unknown[path] = name
            return
        with naming_errors(name):
            self._examine(path, name, allowance, depth)

    def _examine(self, path: Path, name: str, allowance: archives.Allowance | None, depth: int) -> None:
        head, tail = _sample(path)
        opener = archives.opener_of(head)
        if opener:
            with opener(path, "rb") as stream:
                head, tail = _first_bytes(stream), b""
        is_zip = archives.is_zip(head) and not opener and signatures.format_by_name(path) != "table"
        is_tar = archives.is_tar(head)
        found = None if is_zip or is_tar else signatures.recognise(path, head, tail)
        stays_packed = found in _READS_GZIP and path.suffix == ".gz"
        if is_zip or is_tar or (opener and not stays_packed):
            limits.check(depth + 1, limits.MAX_ARCHIVE_DEPTH, path, "levels of archives around its files")
            allowance = allowance or archives.Allowance(path, self._most_unpacked)
            folder = Path(tempfile.mkdtemp(dir=self._scratch))
            # Readers take labels from the names of files and folders, so these are kept.
            stem = re.sub(r"(?i)(?<=[^.])(\.tar)?\.(zip|tar|t?gz|t?bz2|t?xz)$", "", path.name)
            if is_zip or is_tar:
                (folder := folder / stem).mkdir()
                if is_zip:
                    left_out = archives.unpack_zip(path, folder, allowance)
                else:
                    left_out = archives.unpack_tar(path, opener or open, folder, allowance)
                self._unknown |= {folder / member: f"{name}/{member}" for member in left_out}
                self.add_folder(folder, name, allowance, depth + 1)
            elif opener:
                target = folder / path.parent.name / stem
                archives.decompress(path, opener, target, allowance)
                self.add_file(target, name, allowance, depth + 1)
        else:
            self._add_source(path, name, found, is_empty=not head.strip())

    def _add_source(self, path: Path, name: str, found: str | None, is_empty: bool) -> None:
        claimed = signatures.format_by_name(path)
        if not (kind := found or claimed) or (is_empty and kind == "table"):
            self._unknown[path] = name
            return
        limits.check(path.stat().st_size, _SIZE_LIMITS.get(kind, limits.MAX_PROFILE_BYTES), path, "bytes")
        if kind == "table" and path.suffix.lower() in signatures.BINARY_TABLE_SUFFIXES:
            from perfcore.readers.table_files import header_of

            found = kind = "sweep" if signatures.is_sweep(header_of(path)) else "table"
        source = Source(path, name, kind, (path, *_companions(path, kind)))
        (self._doubtful_tables if kind == "table" and not found else self._sources).append(source)

    def conclude(self, named: list[Path]) -> tuple[list[Source], list[str]]:
        sources, direct = self._sources, set(named)
        # A CSV with none of the format's columns, in a folder of traces, is the application's own output.
        is_alone = not sources
        for table in self._doubtful_tables:
            if is_alone or table.path in direct:
                sources.append(table)
            else:
                self._unknown[table.path] = table.name
        traces = {source.path for source in sources if source.format in _READS_GZIP}
        twins = {
            s.path: s.name for s in sources if s.path.suffix == ".gz" and s.path.with_suffix("") in traces
        }
        names = Counter(source.path.name for source in sources)
        sources = [
            replace(source, has_namesake=names[source.path.name] > 1)
            for source in sources
            if source.path not in twins
        ]
        used = {file for source in sources for file in source.files}
        unknown = {path: name for path, name in self._unknown.items() if path not in used}
        for path in named:
            if path in unknown:
                raise InputError(_why_unknown(path))
        return sources, [*unknown.values(), *(f"{name} (a packed copy)" for name in twins.values())]


def _first_bytes(stream: IO[bytes]) -> bytes:
    head = b""
    # A cut file is for its reader to report, since a trace can still be imported as partial.
    with suppress(EOFError):
        while len(head) < _SAMPLE_BYTES and (block := stream.read(4096)):
            head += block
    return head


def _sample(path: Path) -> tuple[bytes, bytes]:
    with path.open("rb") as file:
        head = file.read(_SAMPLE_BYTES)
        file.seek(max(len(head), path.stat().st_size - _SAMPLE_BYTES))
        return head, file.read(_SAMPLE_BYTES)


def _companions(path: Path, kind: str) -> list[Path]:
    stem = Path(path.name.removesuffix(".gz")).stem
    if kind == "paraver":
        beside = [path.with_name(stem + suffix) for suffix in (".pcf", ".row")]
    elif kind == "otf2":
        beside = [path.with_name(stem + ".def"), *sorted(path.with_name(stem).glob("*"))]
    else:
        beside = []
    return [file for file in beside if file.is_file()]


def _why_unknown(path: Path) -> str:
    if main := {".pcf": ".prv", ".row": ".prv", ".def": ".otf2", ".evt": ".otf2"}.get(path.suffix):
        return f"{path.name} is only a part of a trace; import it together with its {main} file."
    if not path.stat().st_size:
        return f"{path.name} is empty."
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        return f"{path.name} is a kind of spreadsheet that perfcore does not read; save it as xlsx or CSV."
    return (
        f"{path.name} is not in a format that perfcore reads: a table with app, platform and seconds, "
        "a Paraver, OTF2 or PyTorch trace, or the output of a known profiler or benchmark."
    )


def _is_hidden(name: str) -> bool:
    """Version control, macOS's resource forks and Excel's lock files."""
    return name.startswith((".", "~$")) or name == "__MACOSX"


def _raise(error: OSError) -> None:
    raise error
