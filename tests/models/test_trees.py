import numpy as np
import pytest

from perfcore.models.trees import MiddleTrees


def test_a_few_freak_rows_do_not_move_the_usual_answer():
    random = np.random.default_rng(0)
    features, freak = random.random((200, 4)), np.arange(200) % 10 == 0
    answers = MiddleTrees(n_estimators=64).fit(features, 5.0 * freak).predict(random.random((200, 4)))
    assert np.mean(answers < 1e-9) > 0.8


def test_held_out_answers_never_saw_their_own_group():
    groups = np.arange(40) // 5
    own = groups == 3
    features = np.random.default_rng(0).random((40, 3))
    assert MiddleTrees().fit(features, 1.0 * own, groups=groups).held_out_[own] == pytest.approx(0)
