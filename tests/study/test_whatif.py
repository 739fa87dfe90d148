import numpy as np
import pandas as pd
import pytest

from benchmarks.generated_traces import as_run
from perfcore import Study
from perfcore.errors import NotEnoughDataError, PerfcoreError
from perfcore.measure.signature import Signature
from perfcore.network.parameters import Link
from perfcore.runs import Facts
from perfcore.study.whatif_machine import WhatIfMachine
from tests.making import profile, two_speed_runs

EXCHANGE = [[("compute", 4), ("send", 1, 8)], [("compute", 4), ("recv", 0, 8)]]


def ping_pong(platform, latency, scope="intra"):
    body = {
        "benchmark": "pingpong",
        "scope": scope,
        "pairs": 1,
        "bytes": [8, 2**30],
        "seconds": [latency, 2 * latency],
    }
    return Facts("osu", "messages", platform, body)


def sheet(platform, ghz, bandwidth=1e11):
    signature = Signature.from_data_sheet(cores=8, clock_ghz=ghz, memory_bandwidth=bandwidth)
    return Facts("sheet", "signature", platform, signature.to_body())


def test_a_run_is_replayed_only_where_the_network_that_it_needs_is_known(study):
    study.add([as_run(EXCHANGE), ping_pong("slow", 1.0), ping_pong("far", 3.0, "inter")], "test")
    run_id = study.find_run("generated", "here")
    halved = pd.Series(0.5, study.groups(run_id).index)
    assert study.replay_run(run_id, "slow", halved).seconds == pytest.approx(2 + 1)
    assert study.replay_run(run_id, "here", halved) is None
    assert study.replay_run(run_id, "far", halved) is None
    study.set_platform("far", cores=1)
    assert study.replay_run(run_id, "far", halved).seconds == pytest.approx(2 + 3)


def test_time_that_replay_does_not_explain_stays(study):
    run = as_run(EXCHANGE)
    run.wall_seconds = 7.0
    study.add([run, ping_pong("here", 1.0)], "test")
    run_id = study.find_run("generated", "here")
    assert study.replay(run_id).time.seconds == pytest.approx(7)
    changed = study.replay(run_id, WhatIfMachine(cpu_speed=2, latency=3)).time
    assert changed.seconds == pytest.approx(2 + 3 + 2) and "does not explain 2 s" in changed.notes[-1]


def test_without_a_ping_pong_the_traces_own_messages_show_the_network(study):
    # The receiver waits 1 s for the sender and then 3 s for each message.
    steps = np.arange(6) * 4.0
    run = as_run([[("compute", 1), ("send", 1, 8)] * 6, [("recv", 0, 8)] * 6])
    bursts, calls, messages = (chunk.columns for chunk in run.chunks)
    bursts["start"], bursts["seconds"] = np.maximum(steps - 3, 0), np.diff(steps + 1, prepend=0)
    calls["start"], calls["end"] = np.append(steps + 1, steps), np.append(steps + 1, steps + 4)
    messages |= {"send_time": steps + 1, "post_time": steps, "receive_time": steps + 4}
    run.wall_seconds, run.rank_nodes = 24.0, [0, 1]
    study.add([run], "test")
    time = study.replay(
        study.find_run("generated", "here"), WhatIfMachine(latency=2, network_bandwidth=0.5)
    ).time
    assert time.seconds == pytest.approx(21 + 6) and "own messages" in time.notes[-1]


def test_a_profile_scales_but_has_no_network_to_change(study):
    study.add([profile("solver", "here", {"a": 6, "b": 2}, wall_seconds=10)], "test")
    run_id = study.find_run("solver", "here")
    assert study.replay(run_id, WhatIfMachine(cpu_speed=2)).time.seconds == pytest.approx(4 + 2)
    with pytest.raises(PerfcoreError, match="not a trace"):
        study.replay(run_id, WhatIfMachine(ideal_network=True))


def test_a_data_sheet_is_ranked_as_weaker_evidence(study):
    counters = {"instructions": [4e10], "cycles": [2e10], "l1_misses": [0], "l3_misses": [0]}
    study.add([profile("solver", "here", 10, counters=counters), sheet("here", 2), sheet("paper", 4)], "test")
    paper = study.predict("here", "solver").set_index("platform").loc["paper"]
    assert paper["seconds"] == pytest.approx(5) and paper["low"] < 4 and paper["weaker_evidence"]
    groups = study.groups(study.find_run("solver", "here"))
    assert study.convolved_ratios(groups, "here", "paper").tolist() == pytest.approx([0.5])
    assert study.convolved_ratios(groups[["seconds"]], "here", "paper") is None
    assert study.convolved_ratios(groups, "here", "unknown") is None


def test_a_saved_machine_builds_on_the_learned_ratios(study):
    study.add(two_speed_runs(), "test")
    study.save_what_if_machine("faster", WhatIfMachine("fast", cpu_speed=2), base="base")
    table = study.predict("base", "new").set_index("platform")
    assert table.at["faster", "seconds"] == pytest.approx(3.5, rel=0.03)
    assert table.at["faster", "basis"].startswith("what-if: fast with 2× CPU speed")
    study.delete_what_if_machine("faster")
    assert "faster" not in set(study.predict("base", "new")["platform"])


def test_a_saved_machine_comes_back_whole_and_cannot_hide_a_platform(study):
    study.add([profile("solver", "here", 1)], "test")
    machine = WhatIfMachine("here", "here", latency=0.5, ranks_per_node=4, between_nodes=Link(1e-6, 1e9))
    study.save_what_if_machine("mine", machine, "here")
    assert Study(study.path).what_if_machines() == {"mine": machine}
    with pytest.raises(PerfcoreError, match="is a platform already"):
        study.save_what_if_machine("here", machine, "here")


def test_scaling_takes_medians_of_whole_runs(study):
    runs = [profile("solver", "here", 1 + 16 / count, threads=count) for count in (1, 2, 4, 8)]
    runs += [profile("solver", "here", time, threads=8, repeat=str(time)) for time in (2.9, 30)]
    study.add([*runs, profile("solver", "here", 0.1, threads=16, partial=True)], "test")
    table = study.scale("solver", "here", [8, 32]).table
    assert table["seconds"].tolist() == pytest.approx([3, 1.5], rel=0.02)
    assert table["efficiency"].tolist() == pytest.approx([17 / 24, 17 / 48], rel=0.02)


def test_scaling_says_what_is_missing(study):
    runs = [
        profile("solver", "here", 9 / count, threads=count, input=size) for count in (1, 2) for size in "ab"
    ]
    study.add([*runs, profile("lone", "here", 1)], "test")
    with pytest.raises(PerfcoreError, match="--input among 'a' and 'b'"):
        study.scale("solver", "here", [4])
    with pytest.raises(NotEnoughDataError, match="two or more"):
        study.scale("lone", "here", [4])


def test_of_several_repeats_the_one_with_counters_is_replayed(study, tmp_path):
    table = tmp_path / "times.csv"
    table.write_text("app,platform,repeat,seconds,instructions\na,p,1,9,\na,p,2,10,\na,p,3,11,2e10\n")
    study.import_files(table)
    assert study.run(study.find_run("a", "p")).repeat == "3"
