"""Commands that list and fetch public measurements."""

import argparse

from perfcore.cli.data import show_import
from perfcore.cli.shell import Commands, add_command, open_study, progress_bar, show, warn


def register(commands: Commands) -> None:
    group = add_command(commands, "datasets", "List public measurements, or fetch a set.", _list)
    actions = group.add_subparsers(metavar="ACTION")
    add_command(actions, "list", "List the public sets.", _list)
    fetch = add_command(actions, "fetch", "Download a set, check it and import it.", _fetch)
    fetch.add_argument("name", metavar="NAME", help="from `perfcore datasets list`")
    fetch.add_argument(
        "--from", dest="origin", metavar="DIR", help="a folder, or a mirror's address, with the same files"
    )


def _list(arguments: argparse.Namespace) -> None:
    from perfcore.datasets.catalogue import catalogue

    rows = [
        {"name": item.name, "megabytes": item.megabytes, "summary": item.summary, "credit": item.full_credit}
        for item in catalogue().values()
    ]
    show(arguments, rows, ("name", "megabytes", "summary"))


def _fetch(arguments: argparse.Namespace) -> None:
    from perfcore.datasets.catalogue import find

    dataset = find(arguments.name)
    with progress_bar() as progress:
        report = open_study(arguments, create=True).fetch_dataset(dataset.name, arguments.origin, progress)
    show_import(arguments, report)
    warn(f"Credit: {dataset.full_credit}")
