"""Open MPI's names and numbers for what can be tuned, and the two files that carry the choices.

Only what versions 4.1 and 5.0 both understand is here.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from perfcore.errors import InputError, PerfcoreError

DEFAULT = "default"
PARAMETERS_FILE, RULES_FILE = "mca-params.conf", "collective-rules.txt"
HEADING = "# Written by perfcore tune-mpi."
COMPUTE_BYTES = 2**20
"""The working set of the loop that shows what binding does to a program's computation."""


class Collective(NamedTuple):
    id: int
    algorithms: tuple[str, ...]
    """Numbered from 1; 0 is Open MPI's own choice."""
    reordering: tuple[str, ...]
    """Those that silently give a wrong result for a reduction operation that does not commute."""


def _collective(number: int, algorithms: str) -> Collective:
    """A star marks an algorithm that reorders."""
    names = algorithms.split()
    starred = tuple(name[:-1] for name in names if name.endswith("*"))
    return Collective(number, tuple(name.rstrip("*") for name in names), starred)


COLLECTIVES = {
    "allgather": _collective(0, "linear bruck recursive_doubling ring neighbor two_proc"),
    "allgatherv": _collective(1, "gatherv_bcast bruck ring neighbor two_proc"),
    "allreduce": _collective(
        2, "basic_linear nonoverlapping recursive_doubling ring* segmented_ring* rabenseifner"
    ),
    "alltoall": _collective(3, "linear pairwise modified_bruck linear_sync two_proc"),
    "alltoallv": _collective(4, "basic_linear pairwise"),
    "barrier": _collective(6, "linear double_ring recursive_doubling bruck two_proc tree"),
    "bcast": _collective(
        7,
        "basic_linear chain pipeline split_binary_tree binary_tree binomial knomial scatter_allgather "
        "scatter_allgather_ring",
    ),
    "gather": _collective(9, "basic_linear binomial linear_sync"),
    "reduce": _collective(11, "linear chain* pipeline* binary* binomial* in_order_binary rabenseifner"),
    "reduce_scatter": _collective(12, "non_overlapping recursive_halving* ring* butterfly"),
    "reduce_scatter_block": _collective(13, "basic_linear recursive_doubling* recursive_halving butterfly"),
    "scatter": _collective(15, "basic_linear binomial linear_nb"),
}
SIZELESS = ("barrier", "alltoallv")
"""Open MPI looks up their rules at size 0."""

_SPELLINGS = {
    "ring_segmented": "segmented_ring",
    "split_binary": "split_binary_tree",
    "binary": "binary_tree",
    "linear": "basic_linear",
    "basic_linear": "linear",
    "bruck": "modified_bruck",
    "neighbor_exchange": "neighbor",
}
_PARAMETERS = {
    "eager": ("btl_vader_eager_limit", "btl_sm_eager_limit"),  # version 4's name and version 5's
    "tcp_eager": ("btl_tcp_eager_limit",),
    "bind": ("hwloc_base_binding_policy",),
}
_JOB_SETTING = re.compile(r"(eager|tcp_eager)=[1-9]\d{2,7}|bind=(none|hwthread|core|numa|socket)")
_FAN_OUT = 4  # what a forced algorithm uses, and so what a sweep measured


class Rule(NamedTuple):
    collective: str
    ranks: int
    from_bytes: int
    algorithm: str


def is_job_setting(setting: str) -> bool:
    """Whether this is an eager limit or a binding, which hold for a whole job, rather than an algorithm."""
    return _JOB_SETTING.fullmatch(setting) is not None


def setting_name(collective: str, written: str) -> str:
    """Open MPI's name for an algorithm as a table writes it, by name or number; else the name as it is."""
    name = re.sub(r"[\s-]+", "_", written.strip().lower()).removesuffix("_ompi")
    if name in (DEFAULT, "ignore", "auto", "0"):
        return DEFAULT
    known = COLLECTIVES[collective].algorithms if collective in COLLECTIVES else ()
    numbered = {str(number): algorithm for number, algorithm in enumerate(known, start=1)}
    return (
        _SPELLINGS[name] if name not in known and _SPELLINGS.get(name) in known else numbered.get(name, name)
    )


def usable_algorithms(collective: str, ranks: int, commutative: bool = True) -> list[str]:
    """Those that a rule may name. A rule is obeyed blindly, and two_proc aborts on more than two ranks."""
    if collective not in COLLECTIVES:
        return []
    known = COLLECTIVES[collective]
    barred = {*(() if commutative else known.reordering), *(() if ranks == 2 else ["two_proc"])}
    if collective == "allgather" and ranks.bit_count() > 1:
        barred.add("recursive_doubling")  # Open MPI would run another in its place
    return [algorithm for algorithm in known.algorithms if algorithm not in barred]


def parameters(settings: Iterable[str], algorithms: bool = False) -> dict[str, str]:
    """The MCA parameters for job settings, with those that let a choice of algorithms take effect."""
    chosen = {name: s.split("=")[1] for s in settings for name in _PARAMETERS[s.split("=")[0]]}
    # In version 5, another component outranks `tuned` across nodes.
    return chosen | (
        {"coll_tuned_use_dynamic_rules": "1", "coll_tuned_priority": "100"} if algorithms else {}
    )


def binding_environment(chosen: Mapping[str, str]) -> dict[str, str]:
    """Version 5 leaves binding to its launcher, which reads none of Open MPI's parameters."""
    binding = chosen.get("hwloc_base_binding_policy")
    return {"PRTE_MCA_hwloc_default_binding_policy": binding.replace("socket", "package")} if binding else {}


def parameters_text(settings: Iterable[str], rules_path: str | None) -> str:
    chosen = parameters(settings, algorithms=rules_path is not None)
    if rules_path is not None:
        chosen["coll_tuned_dynamic_rules_filename"] = plain_path(rules_path)
    # Version 5's --tune refuses spaces around the equals sign.
    lines = [f"{name}={value}" for name, value in chosen.items()] or ["# The defaults are recommended."]
    return "\n".join([HEADING, *lines, ""])


def plain_path(path: str) -> str:
    if not re.fullmatch(r"[\w./+@-]+", path):
        raise PerfcoreError(f"Open MPI cannot load {path!r}: choose a folder with no spaces or punctuation.")
    return path


def read_parameters(path: Path) -> dict[str, str]:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    pairs = [line.partition("=") for line in lines if line.strip() and not line.lstrip().startswith("#")]
    if not all(equals for _, equals, _ in pairs):
        raise InputError(f"{path.name} is not a parameter file: each line must be name=value.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def rules_text(rules: Iterable[Rule]) -> str:
    """A rule holds for its own rank count alone: every other count keeps Open MPI's choice."""
    blocks: dict[str, dict[int, dict[int, str]]] = {}
    for collective, ranks, from_bytes, algorithm in sorted(rules):
        by_ranks = blocks.setdefault(collective, {1: {0: DEFAULT}})
        by_ranks.setdefault(ranks, {0: DEFAULT})[from_bytes] = algorithm
        by_ranks.setdefault(ranks + 1, {0: DEFAULT})
    lines = [HEADING, f"{len(blocks)} # collectives"]
    for collective in sorted(blocks, key=lambda name: COLLECTIVES[name].id):
        known = COLLECTIVES[collective]
        lines += [f"{known.id} # {collective}", f"{len(blocks[collective])} # rank counts"]
        for ranks, by_size in blocks[collective].items():
            lines += [f"{ranks} # ranks", f"{len(by_size)} # rules: from bytes, algorithm, fan-out, segment"]
            for from_bytes, algorithm in by_size.items():
                number = (DEFAULT, *known.algorithms).index(algorithm)
                lines.append(f"{from_bytes} {number} {_FAN_OUT if number else 0} 0 # {algorithm}")
    return "\n".join([*lines, ""])


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    """Replace only files that came from here: the folder may be the user's own ~/.openmpi."""
    for path in (folder / name for name in files):
        if path.exists() and not path.read_bytes().startswith(HEADING.encode()):
            raise PerfcoreError(f"{path} was not written by perfcore, so it is kept: choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def cause(errors: str) -> str:
    """Why a launch failed: the program's own error if it gave one, else the start of Open MPI's report."""
    lines = [line.strip() for line in errors.splitlines() if line.strip("- ")]
    own = [line for line in lines if re.search(r"(?i)error:|on signal|mpi4py uses", line)]
    return " ".join(own[:1] or lines[:2] or ["it gave no reason"])[:200].rstrip(".:")
