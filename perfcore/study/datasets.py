"""Bringing public measurements into a study, with their credit."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from perfcore.datasets import catalogue
from perfcore.datasets.catalogue import Dataset
from perfcore.progress import Progress, part_of, silent
from perfcore.study.importing import Importing, ImportReport

_EPOCH_PLATFORM = "epoch-cluster"
_GPU_FOLDERS = {"h100": "h100", "mi300": "mi300x"}


class Datasets(Importing):
    @staticmethod
    def datasets() -> list[Dataset]:
        """The public sets that `fetch_dataset` knows."""
        return list(catalogue.catalogue().values())

    def fetch_dataset(
        self, name: str, origin: str | os.PathLike[str] | None = None, progress: Progress = silent
    ) -> ImportReport:
        """Download a public set and import it. `origin` is a folder or a mirror with the same files."""
        dataset = catalogue.find(name)
        folder = catalogue.obtain(dataset, None if origin is None else str(origin), part_of(progress, 0, 2))
        files, importing = [folder / file for file in dataset.files], part_of(progress, 1, 2)
        with self.store.writing("data"):
            if name == "nas-codelets":
                report = self._import_nas_codelets(folder, importing)
            elif name == "epoch":
                report = self.import_files(files, app="epoch", platform=_EPOCH_PLATFORM, progress=importing)
            else:
                report = self._import_by_gpu(files, importing)
            self.save_document("credit", name, {"text": dataset.full_credit})
        return report

    def _import_nas_codelets(self, folder: Path, progress: Progress) -> ImportReport:
        from perfcore.datasets import nas_codelets

        with TemporaryDirectory(prefix="perfcore-") as scratch:
            table = Path(scratch) / "nas-codelets.csv"
            nas_codelets.as_table(folder).to_csv(table, index=False)
            report = self.import_files(table, progress=progress)
        for platform in {run["platform"] for run in report.runs}:
            self.set_platform(platform, clock_ghz=nas_codelets.CLOCKS_MHZ[platform] / 1000)
        return report

    def _import_by_gpu(self, files: list[Path], progress: Progress) -> ImportReport:
        report = ImportReport()
        for index, (folder, platform) in enumerate(_GPU_FOLDERS.items()):
            own = [file for file in files if file.parent.name == folder]
            part = self.import_files(
                own, platform=platform, progress=part_of(progress, index, len(_GPU_FOLDERS))
            )
            report.runs += part.runs
            report.already_stored += part.already_stored
        return report
