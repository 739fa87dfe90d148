"""The study that pages, the command line and notebooks all call."""

from perfcore.study.importing import Importing


class Study(Importing):
    """Everything that a user has imported and decided, in one file."""
