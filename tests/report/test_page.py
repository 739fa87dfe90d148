import re

import pytest

from tests.making import profile, run_json, run_mistake, two_speed_runs


def body(file):
    return file.read_text(encoding="utf-8").split("<body>")[-1]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "report.html"


def test_a_report_holds_what_a_manager_needs(study, out, capsys):
    study.add(two_speed_runs(), "runs.csv")
    study.set_platform("base", price_per_hour=360)
    study.save_document("credit", "set", {"text": "Measured by Ada."})
    said = run_json(
        capsys, "report", "--study", study.path, "--reference", "base", "--app", "new", "--out", out
    )
    assert said["recommendation"].startswith("Run new on fast") and said["recommendation"] in body(out)
    for words in ("Each of 8 apps was predicted", "360 an hour for base", "Measured by Ada.", "runs.csv"):
        assert words in body(out)
    assert "Simulated" not in body(out) and str(study.path.parent) not in body(out)


def test_a_simulated_report_says_so_under_every_chart(out, capsys):
    run_json(capsys, "report", "--study", "demo", "--app", "weather", "--best", "cost", "--out", out)
    captions = re.findall("<figcaption>(.*?)</figcaption>", body(out))
    assert len(captions) == 6 and all(caption.endswith("Simulated data.") for caption in captions)


def test_names_stay_text(study, out, capsys):
    app, platform = "<script>alert(1)</script>", "<img src=x onerror=alert(2)>"
    study.add([profile(app, "a", 2.0), profile(app, platform, 1.0)], "runs")
    run_json(capsys, "report", "--study", study.path, "--app", app, "--out", out)
    assert app not in body(out) and "<img" not in body(out)
    assert "&lt;script&gt;alert(1)" in body(out)


def test_the_study_is_never_overwritten(study, capsys):
    study.add([profile("x", "a", 2.0), profile("x", "b", 1.0)], "runs")
    assert "left alone" in run_mistake(
        capsys, "report", "--study", study.path, "--app", "x", "--out", study.path
    )
    assert len(study.runs()) == 2


def test_no_price_no_report_on_cost(study, out, capsys):
    study.add([profile("x", "a", 2.0), profile("x", "b", 1.0)], "runs")
    words = ["report", "--study", study.path, "--app", "x", "--best", "cost", "--out", out]
    assert "No platform has a price" in run_mistake(capsys, *words)
    assert not out.exists()
