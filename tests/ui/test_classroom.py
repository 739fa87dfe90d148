import gc
import os

import pytest

from perfcore import Study
from perfcore.errors import LimitError
from perfcore.ui import classroom
from tests.ui.pages import run_page, words


@pytest.fixture
def room(tmp_path, monkeypatch):
    monkeypatch.setenv("PERFCORE_CLASSROOM", str(tmp_path))
    return tmp_path


def test_each_visitor_has_a_copy_that_goes_with_the_session(room):
    visitors = [run_page("learn") for _ in range(2)]
    first, second = (Study(file) for file in room.glob("visitor-*/demo.duckdb"))
    first.set_platform("workstation", price_per_hour=77)
    assert 77 not in [
        study.platforms().at["workstation", "price_per_hour"] for study in (second, Study.demo())
    ]
    del visitors
    gc.collect()
    assert len(list(room.glob("visitor-*"))) < 2


def test_a_full_room_says_so(room, monkeypatch):
    monkeypatch.setattr(classroom, "MAX_VISITORS", 0)
    assert "The classroom is full" in words(run_page("home"))


def test_a_long_job_is_stopped_and_gives_its_turn_back(room, monkeypatch):
    monkeypatch.setattr(classroom, "MAX_JOB_SECONDS", -1)
    for _ in range(os.cpu_count() + 1):
        with pytest.raises(LimitError, match="classroom job"), classroom.turn() as check_time:
            check_time()
