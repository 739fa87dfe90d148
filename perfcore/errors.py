"""The one family of errors that a user can cause and mend. Each message is a single sentence."""


class PerfcoreError(Exception):
    """A user's mistake: the command line exits 2 with the message, and pages show it."""


class InputError(PerfcoreError):
    """A file that cannot be read. The message names the file and the cause."""


class TruncatedError(InputError):
    """A trace that ends early. It can be imported on request, as a partial run."""


class LimitError(InputError):
    """Input past a stated limit."""


class StudyError(PerfcoreError):
    """A study file that cannot be opened or written."""


class MappingError(PerfcoreError):
    """Two runs that are not the same computation."""


class NotEnoughDataError(PerfcoreError):
    """The study cannot answer yet. The message says what to measure."""
