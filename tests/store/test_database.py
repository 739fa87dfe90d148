import resource
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest

from perfcore import Study
from perfcore.errors import StudyError
from tests.making import profile, two_speed_runs

ROOT = Path(__file__).parents[2]
PRELUDE = """
import os, sys
import numpy as np
from perfcore import Study
from perfcore.runs import Chunk, Run
from tests.making import profile
study = Study(sys.argv[1])

def big_run(after_chunk=lambda index: None):
    def chunks():
        for index in range(4):
            times = np.random.default_rng(index).random(300_000)
            zeros = np.zeros(len(times), int)
            yield Chunk("bursts", dict(thread=zeros, start=times, seconds=times, calls=times, region=zeros))
            after_chunk(index)
    return Run("test", "trace", "big", "p", regions=["r"], chunks=chunks())
"""


def start(study, code, **options):
    command = [sys.executable, "-c", PRELUDE + code, str(study.path)]
    return subprocess.Popen(command, cwd=ROOT, text=True, stdout=subprocess.PIPE, **options)


def burst_counts(study):
    """By the runs' own totals, and by the rows that are really there."""
    with study.store.reading() as connection:
        rows = connection.execute("SELECT count(*) FROM bursts").fetchall()[0][0]
    return int(study.runs()["bursts"].sum()), rows


def test_an_import_killed_half_way_leaves_nothing(study):
    study.add([profile("a", "p", 1.0)], "first")
    child = start(study, "study.add([big_run(lambda index: index == 2 and os.kill(os.getpid(), 9))], 'big')")
    assert child.wait() == -signal.SIGKILL
    assert burst_counts(study) == (1, 1)
    study.add([profile("b", "p", 1.0)], "second")
    assert burst_counts(study) == (2, 2)


@pytest.mark.parametrize("delay", [0, 0.01, 0.03, 0.08, 0.2])
def test_an_import_killed_around_its_commit_is_whole_or_absent(study, delay):
    child = start(study, "study.add([big_run(lambda index: index == 3 and print(flush=True))], 'big')")
    child.stdout.readline()
    threading.Event().wait(delay)
    child.kill()
    child.wait()
    assert burst_counts(study) in [(0, 0), (1_200_000, 1_200_000)]


def test_a_full_disk_is_reported_and_leaves_the_study_whole(study):
    study.add([profile("a", "p", 1.0)], "first")
    room = study.path.stat().st_size + 1_000_000
    code = """
from perfcore.errors import StudyError
try:
    study.add([big_run()], "big")
except StudyError as error:
    print(error)
"""
    child = start(study, code, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert "study.duckdb could not be used and is unchanged" in child.communicate()[0]
    assert burst_counts(study) == (1, 1)


def test_two_writers_and_a_reader_share_one_study(study):
    code = "for n in range(6): study.add([profile(f'{os.getpid()}-{n}', 'p', 1.0)], 'child')"
    children = [start(study, code) for _ in range(2)]
    seen = []
    while any(child.poll() is None for child in children):
        seen.append(len(study.run_records()))
        threading.Event().wait(0.05)
    assert [child.returncode for child in children] == [0, 0]
    assert seen == sorted(seen)
    assert burst_counts(study) == (12, 12)
    assert study.runs()["id"].is_unique


def test_threads_of_one_process_read_and_write_together(study):
    def work(number):
        own = Study(study.path)
        own.add([profile(f"app{number}", "p", 1.0)], "thread")
        return f"app{number}" in set(own.runs()["app"])

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))
    assert burst_counts(study) == (8, 8)


def altered(study, tmp_path, sql):
    path = study.export(tmp_path / "altered.duckdb")
    with duckdb.connect(path) as connection:
        connection.execute(sql)
    return path


def test_a_newer_format_is_refused_untouched(study, tmp_path):
    path = altered(study, tmp_path, "UPDATE meta SET format_version = 2; CREATE TABLE later (x INT)")
    before = path.read_bytes()
    with pytest.raises(StudyError, match="altered.duckdb has study format 2 .* upgrade"):
        Study(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "sql",
    [
        "ALTER TABLE runs RENAME TO old; CREATE VIEW runs AS SELECT * FROM old",
        "CREATE MACRO avg(x) AS 0",
        "CREATE MACRO duckdb_views() AS TABLE SELECT true AS internal",
        "ALTER TABLE documents ALTER body SET DEFAULT version()",
        "DROP TABLE documents; CREATE TABLE documents (kind TEXT, name TEXT, body TEXT AS (version()))",
        "DROP TABLE documents; CREATE TABLE documents (kind TEXT CHECK (kind > ''), name TEXT, body TEXT)",
        "DELETE FROM meta",
    ],
)
def test_a_study_with_sql_of_its_own_is_refused(study, tmp_path, sql):
    path = altered(study, tmp_path, sql)
    with pytest.raises(StudyError, match="altered.duckdb"):
        Study.open_copy(path, tmp_path / "copy.duckdb")
    assert not (tmp_path / "copy.duckdb").exists()


@pytest.mark.parametrize("sql", ["SELECT * FROM read_text('{file}')", "INSTALL '{file}'", "LOAD '{file}'"])
def test_a_connection_reaches_no_other_file(study, tmp_path, sql):
    other = tmp_path / "other.duckdb_extension"
    other.write_text("private")
    with pytest.raises(StudyError, match="Permission"), study.store.reading() as connection:
        connection.execute(sql.format(file=other))


@pytest.mark.parametrize("content", [b"", b"app,platform,seconds\n", b"12345678DUCK" + bytes(20_000)])
def test_another_kind_of_file_is_refused_untouched(tmp_path, content):
    path = tmp_path / "notes.duckdb"
    path.write_bytes(content)
    with pytest.raises(StudyError, match="notes.duckdb"):
        Study(path)
    assert path.read_bytes() == content


def test_an_exported_study_holds_nothing_that_was_deleted(study, tmp_path):
    study.add([profile("confidential", "p", 1.0), profile("public", "p", 2.0)], "both")
    study.delete_runs([1])
    copy = study.export(tmp_path / "sent.duckdb")
    assert b"confidential" not in copy.read_bytes()
    assert Study(copy).runs()["app"].tolist() == ["public"]
    with pytest.raises(StudyError, match="exists already"):
        study.export(copy)


@pytest.mark.parametrize(
    "moment", ["os.kill(os.getpid(), 9)", "Timer(0.3, os.kill, [os.getpid(), 9]).start()"]
)
def test_a_training_run_that_is_killed_leaves_the_study_whole(study, moment):
    study.add(two_speed_runs(), "test")
    code = f"""
from threading import Timer
from perfcore.models.recipe import Recipe
for clusters in range(1, 64):
    study.try_recipe(Recipe(clusters, 2), progress=lambda share, _: clusters == 2 and {moment})
"""
    assert start(study, code).wait() == -signal.SIGKILL
    assert burst_counts(study) == (34, 34)
    trials = study.trials()
    assert trials["mean_error"].notna().all() and trials["clusters"].tolist() == list(trials.index + 1)
    assert study.predict(app="new")["seconds"].min() == pytest.approx(7, rel=0.05)
