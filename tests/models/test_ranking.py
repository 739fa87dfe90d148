import numpy as np
import pandas as pd
import pytest

from perfcore.models.ranking import chances, error_draws


def test_errors_that_go_together_leave_the_ranking_sure():
    def ranked(correlation):
        errors = error_draws(np.array([[1, correlation], [correlation, 1]]), 0)
        assert (np.abs(errors) <= 1).mean() == pytest.approx(0.9, abs=0.005)
        return chances(pd.DataFrame([10, 11] * np.exp(0.3 * errors), columns=["a", "b"]))

    apart, together = ranked(0.0), ranked(0.99)
    assert apart.at["a", "fastest_probability"] < 0.75 < 0.95 < together.at["a", "fastest_probability"]
    assert apart["tied"].all() and not together["tied"].any()


def test_a_negligible_lead_is_a_tie():
    found = chances(pd.DataFrame({"a": [100.0] * 4, "b": 100.5, "c": 130.0}))
    assert found["tied"].tolist() == [True, True, False]
