from perfcore import Study
from tests.tuning.making import mpi_trace, sweep_facts
from tests.ui.pages import run_page, words


def test_without_a_sweep_the_page_says_how_to_get_one(tmp_path):
    assert "perfcore tune-mpi sweep" in words(run_page("tune_mpi", Study(tmp_path / "empty.duckdb")))


def test_advice_comes_with_its_gain_and_files(tmp_path):
    study = Study(tmp_path / "study.duckdb")
    study.add([sweep_facts(), mpi_trace([("MPI_Sendrecv", 2**15, 1e-5)])], "test")
    shown = words(run_page("tune_mpi", study))
    assert "1.33× as fast" in shown and "btl_sm_eager_limit=65536" in shown
