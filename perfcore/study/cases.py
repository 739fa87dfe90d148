"""Which runs belong together: repeats, and each reference run's partners on the other platforms."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from perfcore.study.core import typical_run

Record = dict[str, Any]


@dataclass
class Case:
    """One app with one input and size, as it ran on the reference."""

    run: Record
    """The run that stands for the case."""
    repeats: list[Record]
    probes: list[Record]
    """Partial profiles on the reference, beside a whole one."""
    partners: dict[str, list[Record]] = field(default_factory=dict)
    unpaired: dict[str, str] = field(default_factory=dict)
    """Why a platform's runs of this app are no partners."""


def find_cases(records: Iterable[Record], reference: str, with_counters: set[int]) -> list[Case]:
    sizes: dict[tuple[str, str], dict[str, dict[int, list[Record]]]] = {}
    for run in records:
        by_platform = sizes.setdefault((run["app"], run["input"]), {})
        by_platform.setdefault(run["platform"], {}).setdefault(run["threads"], []).append(run)
    cases = []
    for by_platform in sizes.values():
        own_sizes = by_platform.pop(reference, {})
        for threads, runs in sorted(own_sizes.items()):
            case = _case(runs, with_counters)
            for platform, there in by_platform.items():
                if threads in there:
                    case.partners[platform] = there[threads]
                elif len(own_sizes) == len(there) == 1:  # each machine run at its own full size
                    (case.partners[platform],) = there.values()
                else:
                    case.unpaired[platform] = f"it has no run with {threads} threads"
            cases.append(case)
    return cases


def _case(runs: list[Record], with_counters: set[int]) -> Case:
    """Of runs recorded in several ways, the one that tells a model most."""

    def worth(run: Record) -> tuple[bool, bool, bool, int]:
        is_profile = run["kind"] == "regions"
        return run["id"] in with_counters, not run["partial"], not is_profile, run["bursts"] * is_profile

    most = max(map(worth, runs))
    chosen = typical_run([run for run in runs if worth(run) == most])
    probes = [run for run in runs if not chosen["partial"] and is_alike(run, chosen | {"partial": True})]
    return Case(chosen, [run for run in runs if is_alike(run, chosen)], probes)


def is_alike(run: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Whether two runs were recorded in the same way, so that their times can be combined."""
    return all(run[label] == other[label] for label in ("kind", "partial", "whole_run_only"))
