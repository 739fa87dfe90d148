"""The study that pages, the command line and notebooks all call."""

from perfcore.study.demos import Demos
from perfcore.study.pairing import Pairing


class Study(Pairing, Demos):
    """Everything that a user has imported and decided, in one file."""
