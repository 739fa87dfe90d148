import numpy as np
import pandas as pd
import pytest

from perfcore.charts import ratios
from perfcore.charts.style import platform_colours, ratio_axis


@pytest.fixture
def measured():
    """A long run and a short one. On b, 90% of the first halves; all the rest doubles."""
    rows = pd.DataFrame(
        {"case": [0, 0, 1], "app": ["<b>x", "<b>x", "y"], "seconds": [900, 100, 1.0], "cluster": [0, 1, 1]}
    ).assign(region="r", behaviour=["halves", "doubles", "doubles"])
    return ratios.measured_ratios(rows, pd.DataFrame({"b": [0.5, 2, 2], "c": [1, np.nan, np.nan]}))


def test_bursts_weigh_by_time_and_runs_alike(measured):
    on_b = measured[measured["target"] == "b"]
    assert ratios.spread(on_b, "app")["overall"].to_dict() == pytest.approx({"<b>x": 0.65, "y": 2})
    chart = ratios.histogram_chart(on_b, "b", "a")
    assert chart.finding == "45% of the time is in bursts that run faster on b"
    assert [sum(trace.y[:-1]) for trace in chart.figure.data] == pytest.approx([0.45, 0.55])


def test_names_in_a_chart_stay_text(measured):
    assert "<b>" not in str(ratios.by_app_chart(measured, "b", "a").figure.to_dict()["data"])
    assert "&lt;b&gt;x" in ratios.by_app_chart(measured, "b", "a").figure.layout.yaxis.ticktext


def test_the_ratio_axis_is_centred_on_one():
    low, high = ratio_axis(0.9, 10, "")["range"]
    assert low == -high and high > 1


def test_a_platform_s_colour_does_not_depend_on_order():
    assert platform_colours("bca") == platform_colours("abc")
    assert len(set(platform_colours("abcdefghij").values())) == 10
