import numpy as np
import pytest

from perfcore.bursts.spmd import spmd_scores


def scores(*sequences):
    return spmd_scores([np.array(sequence, int) for sequence in sequences], 3).tolist()


def test_threads_in_step_score_one_however_long_and_many():
    assert scores(*[[0, 1, 2] * 2000] * 100) == [1, 1, 1]


def test_a_phase_scores_the_share_of_threads_in_its_columns():
    # Phase 1 is on three threads of four at first and on all later; phase 2 is on one.
    assert scores([0, 1, 0, 1], [0, 1, 0, 1], [0, 1, 2, 0, 1], [0, 0, 1]) == [1, (3 / 4 + 1) / 2, 1 / 4]


def test_a_master_and_its_workers():
    assert scores([0] * 5, [1] * 5, [1] * 5, [1] * 5) == pytest.approx([1 / 4, 3 / 4, np.nan], nan_ok=True)
