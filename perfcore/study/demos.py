"""The two studies that are there from the start."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, Self

from perfcore.store.database import publish
from perfcore.study.location import locate, named_study, study_names
from perfcore.study.machines import Machines

DEMO_NAMES = {"simulated": "demo", "measured": "measured-demo"}


class Demos(Machines):
    def __init__(self, study: str | os.PathLike[str] | None = None, create: bool = True) -> None:
        """Open a study by name or file; the default is PERFCORE_STUDY, or else "my-study".

        The names "demo" and "measured-demo" open the demos, which are built on first use.
        """
        path = locate(study)
        if not path.exists() and path in map(named_study, DEMO_NAMES.values()):
            path.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=path.parent, prefix=".perfcore-") as folder:
                draft = Demos(Path(folder) / path.name)
                if path.stem == DEMO_NAMES["simulated"]:
                    draft._simulate()
                else:
                    draft.load_measured_demo()
                publish(draft.path, path)
        super().__init__(study, create)

    @classmethod
    def demo(cls, kind: Literal["simulated", "measured"] = "simulated") -> Self:
        return cls(DEMO_NAMES[kind])

    @staticmethod
    def names() -> list[str]:
        """The user's own named studies."""
        return [name for name in study_names() if name not in DEMO_NAMES.values()]

    def _simulate(self) -> None:
        from perfcore.simulation import description, simulated_runs

        demo = description()
        with self.store.writing("data"):
            self.add(simulated_runs(demo), "simulation")
            for name, machine in demo["machines"].items():
                figures = ("price_per_hour", "cores", "watts", "clock_ghz")
                self.set_platform(name, **{figure: machine[figure] for figure in figures})
