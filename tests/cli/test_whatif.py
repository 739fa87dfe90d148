import pandas as pd
import pytest

from benchmarks.generated_traces import as_run
from perfcore import Study
from tests.making import run_json, run_mistake


@pytest.fixture(scope="module")
def epoch(public_data, tmp_path_factory):
    """EPOCH on 1 to 8 ranks as "small", and on 16 as "large"."""
    study = Study(tmp_path_factory.mktemp("epoch") / "study.duckdb")
    for app, counts in {"small": (1, 2, 4, 8), "large": (16,)}.items():
        files = [public_data / f"traces/epoch/epoch_{count}proc.prv.gz" for count in counts]
        study.import_files(files, app=app, platform="p")
    return ["--study", study.path, "--platform", "p", "--app"]


@pytest.fixture
def exchange(study):
    study.add([as_run([[("compute", 4), ("send", 1, 10**9)], [("compute", 4), ("recv", 0, 10**9)]])], "test")
    return ["replay", "--study", study.path, "--app", "generated", "--platform", "here"]


@pytest.mark.parametrize(("speed", "dimemas"), [(1, 2.310), (2, 1.155)])
def test_epoch_on_an_ideal_network_agrees_with_dimemas(capsys, epoch, speed, dimemas):
    result = run_json(capsys, "replay", *epoch, "large", "--ideal-network", "--cpu-speed", speed)
    assert result["seconds"] == pytest.approx(dimemas, rel=0.01)


def test_epoch_on_16_ranks_follows_from_fewer(capsys, epoch):
    result = run_json(capsys, "scale", *epoch, "small", "--ranks", 16)
    assert result["seconds"] == pytest.approx(2.340, rel=0.1) and result["low"] < 2.340 < result["high"]
    assert sum(phase["seconds"] for phase in result["laws"]) == pytest.approx(result["seconds"])
    assert len(result["laws"]) > 2


def test_phases_gain_from_memory_as_they_use_it(capsys, epoch, tmp_path):
    result = run_json(
        capsys, "replay", *epoch, "large", "--memory-bandwidth", 2, "--dimemas", tmp_path / "r.csv"
    )
    phases = pd.read_csv(tmp_path / "r.csv")
    assert 1 < result["speedup"] < 2 and phases["share"].sum() == pytest.approx(1)
    assert phases["speed_ratio"].between(1, 2.2).all() and phases["speed_ratio"].std() > 0.01


def test_a_machine_given_by_its_figures_is_saved_and_used_again(capsys, exchange, study):
    link = ["--ranks-per-node", 1, "--between-nodes", "500000,0.5"]
    assert run_json(capsys, *exchange, *link, "--save", "far")["seconds"] == pytest.approx(4 + 0.5 + 2)
    result = run_json(capsys, *exchange, "--machine", "far", "--cpu-speed", 8, "--upgrades")
    assert result["seconds"] == pytest.approx(0.5 + 0.5 + 2)
    assert result["upgrades"][0] == {
        "figure": "network bandwidth",
        "better": pytest.approx(2),
        "worse": pytest.approx(5),
    }
    assert [row["name"] for row in run_json(capsys, "what-if-machines", "--study", study.path)] == ["far"]
    assert run_json(capsys, "what-if-machines", "--study", study.path, "--delete", "far") == []


def test_a_data_sheet_becomes_a_processor_and_can_be_corrected(capsys, exchange, study):
    def add(name, ghz):
        return [
            "data-sheet",
            "--study",
            study.path,
            "--platform",
            name,
            "--cores",
            2,
            "--clock-ghz",
            ghz,
            "--memory-gbs",
            400,
        ]

    times = []
    for ghz in (1, 4, 1):
        run_json(capsys, *add("paper", ghz))
        times.append(run_json(capsys, *exchange, "--processor", "paper"))
    assert times[0]["seconds"] == times[2]["seconds"] > 2 * times[1]["seconds"]
    assert "weaker evidence" in times[0]["notes"][0]
    assert "above zero" in run_mistake(capsys, *add("paper", 0))


def test_the_dimemas_export_holds_speeds_and_overwrites_nothing(capsys, exchange, tmp_path):
    export = ["--cpu-speed", 4, "--dimemas", tmp_path / "ratios.cfg"]
    run_json(capsys, *exchange, *export)
    assert "speed ratio is 4." in (tmp_path / "ratios.cfg").read_text()
    assert "exists" in run_mistake(capsys, *exchange, *export)


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--cpu-speed", 0, "CPU speed"),
        ("--latency", "nan", "network latency"),
        ("--ranks-per-node", 0, "at least 1 rank"),
        ("--between-nodes", "fast", "such as 1.5,12"),
        ("--between-nodes", "1,2,3,4,5", "such as 1.5,12"),
        ("--processor", "nowhere", "no platform 'nowhere'"),
        ("--machine", "none", "no what-if machine"),
    ],
)
def test_mistakes_take_one_sentence(capsys, exchange, option, value, cause):
    assert cause in run_mistake(capsys, *exchange, option, value)
