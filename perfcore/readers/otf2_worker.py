"""The process that reads an OTF2 trace, and sends its chunks down standard output."""

import pickle
import sys
from pathlib import Path

from perfcore.errors import InputError, PerfcoreError
from perfcore.readers.otf2_run import Conversion
from perfcore.runs import Run

_LABELS = ("format", "kind", "app", "platform", "input", "role", "repeat")
_NOT_READ = (*_LABELS, "partial", "counter_source", "chunks")
"""The fields of a run that stay as the caller has them."""


def _send(message: object) -> None:
    pickle.dump(message, sys.stdout.buffer, protocol=5)
    sys.stdout.buffer.flush()


def main(anchor: Path, partial: bool) -> None:
    """Messages are (share done, chunk or None, fields of the run), or an error. The last has share 1."""
    run = Run(format="otf2", kind="trace", app="", platform="", partial=partial)
    try:
        for share, chunk in Conversion(anchor, run).chunks():
            _send((share, chunk, {"counters": run.counters}))
        _send((1.0, None, {name: value for name, value in vars(run).items() if name not in _NOT_READ}))
    except PerfcoreError as error:
        _send(error)
    except Exception as error:  # nobody sees this process's traceback
        _send(InputError(f"{anchor.parent.name}/{anchor.name} could not be read ({error!r})."))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2] == "1")
