"""A real Dask scheduler with worker processes, on loopback."""

import os
import signal
import time

import distributed
import pandas as pd
import pytest
from joblib import Parallel, delayed

from perfcore import Study, on_scheduler
from perfcore.errors import InputError
from tests.making import run_json, two_speed_runs


@pytest.fixture(scope="module")
def cluster():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=50,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def tasks_run(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


def two_studies(tmp_path):
    studies = [Study(tmp_path / f"{name}.duckdb") for name in ("here", "there")]
    for study in studies:
        study.add(two_speed_runs(), "test")
    return studies


def test_many_files_import_alike_on_workers(cluster, capsys, tmp_path):
    folder = tmp_path / "files"
    folder.mkdir()
    for number in range(1, 13):
        (folder / f"{number}.csv").write_text(f"app,platform,seconds,cycles\na{number},p,{number},1e9\n")
    before = tasks_run(cluster)
    run_json(capsys, "import", folder, "--study", tmp_path / "here.duckdb")
    run_json(
        capsys,
        "import",
        folder,
        "--study",
        tmp_path / "there.duckdb",
        "--scheduler",
        cluster.scheduler.address,
    )
    assert tasks_run(cluster) > before
    pd.testing.assert_frame_equal(
        Study(tmp_path / "here.duckdb").runs(), Study(tmp_path / "there.duckdb").runs()
    )

    (folder / "bad.csv").write_text("app,platform,seconds\na,p,soon\n")
    study = Study(tmp_path / "refused.duckdb")
    with pytest.raises(InputError, match="bad.csv"), on_scheduler(cluster.scheduler.address):
        study.import_files(folder)
    assert study.runs().empty


def test_the_search_gives_the_same_result_on_workers(cluster, tmp_path):
    here, there = two_studies(tmp_path)
    before = tasks_run(cluster)
    with on_scheduler(cluster.scheduler.address):
        found = there.search(trials=3)
    assert tasks_run(cluster) > before
    expected = here.search(trials=3)
    assert (found["best"], found["nested_error"]) == (expected["best"], expected["nested_error"])


def test_evaluation_gives_the_same_result_when_a_worker_dies(cluster, tmp_path):
    here, there = two_studies(tmp_path)
    victims = list(cluster.run(os.getpid).values())[:1]

    def kill_once_under_way(share, activity):
        if share > 0 and victims and "Pairing" not in activity:
            os.kill(victims.pop(), signal.SIGKILL)

    with on_scheduler(cluster.scheduler.address):
        scores = there.evaluate(progress=kill_once_under_way)
    assert not victims
    pd.testing.assert_frame_equal(scores, here.evaluate())


def test_a_task_runs_again_when_its_worker_dies_under_it(cluster, tmp_path):
    def square(number, marker):
        if number == 3 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.05)
        return number**2

    with on_scheduler(cluster.scheduler.address):
        squares = Parallel()(delayed(square)(number, tmp_path / "died") for number in range(8))
    assert (tmp_path / "died").exists()
    assert squares == [0, 1, 4, 9, 16, 25, 36, 49]
