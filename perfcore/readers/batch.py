"""Reading many sources in order, on as many workers as joblib has been given."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence

from xxhash import xxh3_128

from perfcore.progress import Progress, part_of
from perfcore.readers.formats import Source, naming_errors
from perfcore.runs import Facts, ReadOptions, Run

# A worker returns a whole run at once, so larger sources are streamed here instead.
_LARGEST_SHARED_BYTES = 64 * 2**20


def read_sources(
    sources: Sequence[Source], options: ReadOptions, progress: Progress
) -> Iterator[tuple[Source, str, Iterable[Run | Facts]]]:
    """Each source with its digest and its contents, which must be used before the next is asked for."""
    shared = {
        source: None for source in sources if len(sources) > 1 and _size(source) <= _LARGEST_SHARED_BYTES
    }
    if shared:
        from joblib import Parallel, delayed

        whole = Parallel(return_as="generator")(delayed(_read_whole)(source, options) for source in shared)
    for index, source in enumerate(sources):
        step = part_of(progress, index, len(sources))
        step(0, f"Reading {source.name}")
        digest, items = (
            next(whole) if source in shared else (_digest(source, options), source.read(options, step))
        )
        yield source, digest, items


def _read_whole(source: Source, options: ReadOptions) -> tuple[str, list[Run | Facts]]:
    items = []
    for item in source.read(options):
        if isinstance(item, Run):
            item.chunks = list(item.chunks)
        items.append(item)
    return _digest(source, options), items


def _size(source: Source) -> int:
    """About how much there is to read: traces shrink some eightfold under gzip."""
    return sum(file.stat().st_size * (8 if file.suffix == ".gz" else 1) for file in source.files)


def _digest(source: Source, options: ReadOptions) -> str:
    """Of the bytes and of which columns are read from them; names do not count."""
    parts = []
    for path in source.files:
        with naming_errors(source.name), path.open("rb") as file:
            parts.append(hashlib.file_digest(file, xxh3_128).hexdigest())  # far quicker than SHA
    return hashlib.sha256(json.dumps([sorted(parts), sorted(options.columns.items())]).encode()).hexdigest()
