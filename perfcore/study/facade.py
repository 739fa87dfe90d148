"""The study that pages, the command line and notebooks all call."""

from perfcore.study.advising import Advising
from perfcore.study.datasets import Datasets
from perfcore.study.deciding import Deciding
from perfcore.study.demos import Demos
from perfcore.study.whatif import WhatIf


class Study(WhatIf, Advising, Deciding, Demos, Datasets):
    """Everything that a user has imported and decided, in one file."""
