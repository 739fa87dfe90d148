import json
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from perfcore import Study
from perfcore.cli.main import main
from perfcore.errors import InputError


@contextmanager
def mirror(folder):
    """The address of a loopback server of the folder's files."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setenv("PERFCORE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return Study(tmp_path / "study.duckdb")


def test_nas_codelets_equals_the_published_table(study, public_data, tmp_path):
    with mirror(public_data / "upstream/fgbs") as address:
        study.fetch_dataset("nas-codelets", address)
    table = Study(tmp_path / "table.duckdb")
    table.import_files(public_data / "studies/nas-codelets.csv")

    def values(study):
        rows = study.groups_of(list(study.run_records()))
        rows = rows.join(study.runs().set_index("id")[["app", "platform", "role"]], on="run_id")
        return rows.drop(columns=["run_id", "group"]).set_index(["app", "platform", "region"]).sort_index()

    assert len(values(study)) == 352 and values(study).equals(values(table))
    assert study.platforms()["clock_ghz"].to_dict() == {
        "nehalem": 1.86,
        "atom": 1.662,
        "core2": 2.933,
        "sandybridge": 3.33,
    }
    assert "Castro" in study.documents("credit")["nas-codelets"]["text"]
    # The server is gone, but the files are kept.
    assert study.fetch_dataset("nas-codelets", address).runs == []


def test_a_changed_or_missing_file_stores_nothing(study, public_data, tmp_path):
    folder = shutil.copytree(public_data / "upstream/fgbs", tmp_path / "fgbs", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    with mirror(folder) as address:
        (folder / "NR-atom.csv").write_text("changed")
        for origin in (folder, address):
            with pytest.raises(InputError, match="NR-atom.csv is not the published file"):
                study.fetch_dataset("nas-codelets", origin)
        (folder / "NR-atom.csv").unlink()
        for origin, cause in ((folder, "No such file"), (address, "status 404")):
            with pytest.raises(InputError, match=f"NR-atom.csv.*{cause}"):
                study.fetch_dataset("nas-codelets", origin)
    assert study.runs().empty and study.documents("credit") == {}


def test_epoch(study, public_data):
    study.fetch_dataset("epoch", public_data / "traces/epoch")
    runs = study.runs().set_index("threads")
    assert set(runs["app"]) == {"epoch"} and sorted(runs.index) == [1, 2, 4, 8, 16]
    assert runs.at[16, "instructions"] == 93158874793


def test_pytorch_gpus(study, public_data):
    study.fetch_dataset("pytorch-gpus", public_data / "traces/pytorch")
    assert study.runs().groupby("app")["platform"].agg(sorted).tolist() == [["h100", "mi300x"]] * 5


def test_the_commands(study, public_data, capsys):
    assert main(["datasets", "list", "--json"]) == 0
    assert [row["name"] for row in json.loads(capsys.readouterr().out)] == [
        "nas-codelets",
        "epoch",
        "pytorch-gpus",
    ]
    fetch = ["--from", str(public_data / "upstream"), "--study", str(study.path), "--json"]
    assert main(["datasets", "fetch", "nas-codelets", *fetch]) == 0
    output = capsys.readouterr()
    assert len(json.loads(output.out)["runs"]) == 112 and "CGO 2014" in output.err
    assert main(["datasets", "fetch", "nas", *fetch]) == 2
    assert "choose nas-codelets, epoch or pytorch-gpus" in capsys.readouterr().err
