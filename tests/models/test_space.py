import numpy as np
import pytest

from perfcore.models.space import decorrelation


def test_copies_of_one_counter_count_little_more_than_one():
    copied, other = np.random.default_rng(0).normal(size=(2, 500))
    points = np.column_stack([*[copied] * 16, other])
    matrix = decorrelation(points)
    along_copies, along_other = (
        np.linalg.norm(step @ matrix) for step in (1 - np.eye(17)[-1], np.eye(17)[-1])
    )
    assert along_copies / along_other == pytest.approx(4 * (1 + 0.4) / (4 + 0.4), rel=0.1)
    assert np.mean(np.sum((points @ matrix) ** 2, axis=1)) == pytest.approx(1)
