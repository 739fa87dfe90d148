"""The study that pages, the command line and notebooks all call."""

from perfcore.study.demos import Demos
from perfcore.study.whatif import WhatIf


class Study(WhatIf, Demos):
    """Everything that a user has imported and decided, in one file."""
