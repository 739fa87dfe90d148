"""Each rule of replay on a case small enough to work out by hand. Times are in seconds and sizes in
bytes, on a link of latency 1 and bandwidth 10: 20 bytes take 3."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import replay_simgrid
from benchmarks.generated_traces import PATTERNS, as_run, pattern
from perfcore.network.parameters import IDEAL, Link, Network, ReplayError
from perfcore.network.replay import Stretch, replay
from perfcore.network.replay_script import write_script
from perfcore.runs import TABLES
from tests.conftest import require

EAGER = Link(1, 10, eager_limit=1000)
RENDEZVOUS = replace(EAGER, eager_limit=20)


def tables_of(run):
    tables = {
        name: pd.DataFrame({c: np.zeros(0, kind) for c, kind in TABLES[name].items()}) for name in TABLES
    }
    tables |= {chunk.table: pd.DataFrame(chunk.columns) for chunk in run.chunks}
    tables["bursts"]["group"] = tables["bursts"]["region"]
    return tables


def play(program, link=EAGER, ratios=1.0, within=None, per_node=1, change=None, cut=False, **labels):
    run = as_run(program, **labels)
    tables = tables_of(run)
    if change:
        change(run, tables)
    script = write_script(run, **tables, earlier=None if cut else pd.Series(dtype=int))
    return replay(
        run, [Stretch(script)], link if link is IDEAL else Network(within or link, link), ratios, per_node
    )


def near(value):
    return pytest.approx(value, abs=1e-6)


def compute(seconds, group=0):
    return ("compute", seconds, group)


def test_a_receiver_waits_for_the_sender_and_then_for_the_message():
    time = play([[compute(5), ("send", 1, 20)], [compute(1), ("recv", 0, 20)]])
    assert time.seconds == near(8)
    # The receiver waits 4 and transfers 3; the sender is idle for the last 3.
    assert (time.computation, time.waiting, time.transfer) == near((3, 3.5, 1.5))


@pytest.mark.parametrize(
    ("link", "call", "seconds"),
    [(EAGER, "send", 10), (RENDEZVOUS, "send", 10 + 3 + 4), (EAGER, "ssend", 10 + 3 + 4)],
)
def test_only_an_eager_message_moves_before_its_receive_is_posted(link, call, seconds):
    program = [[compute(1), (call, 1, 20), compute(4)], [compute(10), ("recv", 0, 20)]]
    assert play(program, link).seconds == near(seconds)


def test_non_blocking_messages_overlap_computation():
    def program(overlap):
        return [
            [("irecv", 1 - rank, 90), ("isend", 1 - rank, 90), compute(overlap), ("waitall",)]
            for rank in (0, 1)
        ]

    assert play(program(4), RENDEZVOUS).seconds == near(10)
    assert play(program(12), RENDEZVOUS).seconds == near(12)


def test_a_wait_holds_a_rendezvous_sender_until_its_message_has_left():
    program = [
        [("isend", 1, 20), compute(1), ("waitall",), compute(4)],
        [compute(10), ("irecv", 0, 20), ("waitall",)],
    ]
    assert play(program, RENDEZVOUS).seconds == near(10 + 3 + 4)
    assert play(program, EAGER).seconds == near(10)


@pytest.mark.parametrize(("concurrent", "seconds"), [(np.inf, 11), (4, 11), (2, 21), (1, 41)])
@pytest.mark.parametrize("inwards", [True, False])
def test_a_nodes_messages_queue_beyond_its_capacity(concurrent, seconds, inwards):
    own, theirs = ("irecv", "isend") if inwards else ("isend", "irecv")
    hub = [*((own, peer, 100) for peer in range(1, 5)), ("waitall",)]
    program = [hub, *[[compute(1e-9), (theirs, 0, 100), ("waitall",)]] * 4]
    assert play(program, replace(EAGER, concurrent=concurrent)).seconds == near(seconds)


def test_a_port_serves_messages_in_the_order_of_simulated_time():
    late, early = [compute(50), ("send", 2, 100)], [("send", 2, 100)]
    program = [late, early, [("recv", 1, 100), compute(45), ("recv", 0, 100)]]
    assert play(program, replace(EAGER, concurrent=1)).seconds == near(61)


def test_placement_chooses_the_link():
    program = [[compute(1), ("send", 1, 20)], [("recv", 0, 20), ("send", 2, 20)], [("recv", 1, 20)]]
    times = [play(program, within=Link(0.1, 100), per_node=count).seconds for count in (1, 2, 3)]
    assert times == near([1 + 3 + 3, 1 + 0.3 + 3, 1 + 0.3 + 0.3])
    assert play(program, within=Link(0.1, 100), per_node=None, nodes=[7, 2, 2]).seconds == near(4.3)


def test_copying_keeps_both_processors_busy_even_when_the_message_is_early():
    program = [[("send", 1, 20), compute(1)], [compute(10), ("recv", 0, 20)]]
    time = play(program, replace(EAGER, busy_share=1, copied=True))
    assert (time.seconds, time.transfer) == near((11.5, 1.5))


def test_ratios_by_group_move_the_critical_path():
    program = [[compute(10, 0), ("barrier", 0)], [compute(6, 1), ("barrier", 0)]]
    assert play(program, IDEAL, pd.Series({0: 0.5})).seconds == near(6)
    assert play(program, IDEAL, pd.Series({0: 0.5, 1: 0.5})).seconds == near(5)
    with pytest.raises(ReplayError, match="finite"):
        play(program, IDEAL, pd.Series({0: -1}))


@pytest.mark.parametrize(
    ("call", "cost"),
    [
        (("barrier", 0), 2 * 1),
        (("allreduce", 20), 2 * 3),
        (("allreduce", 800), 2 * (41 + 21)),  # scattered and gathered again, as that is faster than 2 * 81
        (("allgather", 80), 5 + 3),
        (("alltoall", 80), 3 * 3),
        (("alltoall", 4), 2 * 1.2),  # Bruck's
    ],
)
def test_a_collective_starts_when_its_last_rank_enters(call, cost):
    assert play([[compute(rank + 1), call] for rank in range(4)]).seconds == near(4 + cost)


def test_a_collective_takes_stages_within_nodes_and_then_between_them():
    program = [[compute(1), ("barrier", 0)]] * 8
    assert play(program, within=Link(0.1, 100), per_node=4).seconds == near(1 + 2 * 0.1 + 1)


def test_small_rooted_collectives_do_not_hold_those_that_only_send():
    early, late = [compute(1), compute(20)], [compute(10), compute(1)]

    def with_call(call):
        return [[first, call, second] for first, second in (early, late)]

    assert play(with_call(("bcast", 20, 0))).seconds == near(1 + 3 + 20)
    assert play(with_call(("reduce", 20, 1))).seconds == near(1 + 20)
    assert play(with_call(("reduce", 20, 0))).seconds == near(10 + 3 + 20)
    assert play(with_call(("bcast", 20, 0)), RENDEZVOUS).seconds == near(10 + 3 + 20)


def test_a_sub_communicator_waits_only_for_its_own_ranks():
    program = [
        [compute(first), ("barrier", 0, -1, 5 + rank // 2), compute(second)]
        for rank, (first, second) in enumerate([(1, 20), (2, 1), (10, 1), (15, 1)])
    ]
    assert play(program, communicators={5: [0, 1], 6: [2, 3]}).seconds == near(2 + 1 + 20)


def test_a_non_blocking_collective_overlaps_computation():
    def program(overlap):
        return [[compute(1), ("iallreduce", 20), compute(overlap), ("waitall",)]] * 2

    assert play(program(1)).seconds == near(4)
    assert play(program(5)).seconds == near(6)


def test_files_keep_their_time_and_polling_loses_it():
    program = [[compute(2), ("file_write", 3), ("test", 7), ("comm_rank", 1)]]
    time = play(program, ratios=0.5)
    assert (time.seconds, time.unchanged) == near((1 + 3 + 1, 4))
    assert play(program, IDEAL, 0.5).seconds == near(1 + 3)


def test_waiting_in_finalize_is_not_counted_twice():
    assert play([[compute(10), ("finalize", 1)], [compute(2), ("finalize", 9)]], ratios=0.5).seconds == near(
        6
    )


def test_a_hybrid_ranks_wait_for_its_own_threads_shrinks_with_them():
    def add_worker(run, tables):
        run.thread_ranks.append(0)
        tables["bursts"].loc[0, "seconds"] = 4  # then it waits 6 for the worker

    program = [[compute(10), ("barrier", 0)], [compute(1), ("barrier", 0)]]
    assert play(program, IDEAL, 0.5, change=add_worker).seconds == near(5)


def test_unmatched_calls_are_reported_and_nobody_hangs():
    time = play(
        [[compute(1), ("send", 1, 20)], [compute(2), ("recv", 0, 20), ("recv", 0, 20), ("barrier", 0)]],
        communicators={-1: [0, 1]},
    )
    assert time.seconds == near(4)
    assert "no message" in time.notes[0] and "lack some ranks" in time.notes[1]


def test_a_cut_that_takes_one_ranks_first_collective_leaves_the_rest_aligned():
    def cut_first(run, tables):
        tables["calls"] = tables["calls"].iloc[1:]

    work = [1, 2, 3, 4]
    program = [[action for seconds in work for action in (compute(seconds), ("barrier", 0))]] * 2
    assert play(program, IDEAL, change=cut_first, cut=True).seconds == near(10)


def test_sends_that_rely_on_buffering_are_buffered_and_reported():
    time = play([[compute(1), ("send", 1 - rank, 20), ("recv", 1 - rank, 20)] for rank in (0, 1)], RENDEZVOUS)
    assert time.seconds == near(4)
    assert "buffered instead: 2" in time.notes[0]


def test_a_true_deadlock_names_who_waits_for_whom():
    with pytest.raises(
        ReplayError, match="rank 0 waits for a message from rank 1 and rank 1 waits in a coll"
    ):
        play([[compute(1), ("recv", 1, 8), ("barrier", 0)], [("barrier", 0), ("send", 0, 8)]])


_actions = st.one_of(
    st.tuples(st.just("compute"), st.floats(0.1, 5)),
    st.tuples(
        st.sampled_from(["send", "ssend", "isend", "recv", "irecv"]), st.integers(0, 2), st.integers(0, 40)
    ),
    st.tuples(
        st.sampled_from(["bcast", "reduce", "barrier", "iallreduce"]), st.integers(0, 40), st.integers(0, 2)
    ),
    st.just(("waitall",)),
)


@given(st.lists(st.lists(_actions, max_size=12), min_size=3, max_size=3), st.booleans())
def test_any_program_ends_in_a_sound_time_or_a_report(program, cut):
    program = [[compute(1), *actions] for actions in program]
    work = [sum(action[1] for action in actions if action[0] == "compute") for actions in program]
    try:
        time = play(program, replace(RENDEZVOUS, concurrent=1), cut=cut)
    except ReplayError as error:
        assert "deadlocks" in str(error)
    else:
        assert time.seconds >= max(work) - 1e-6
        assert time.computation == near(np.mean(work))
        assert time.computation + time.waiting + time.transfer == near(time.seconds)


@given(st.sampled_from(list(PATTERNS)), st.integers(0, 99), st.floats(1, 50))
def test_a_slower_network_is_never_faster(name, seed, factor):
    program = pattern(name, ranks=6, steps=3, size=30, seconds=2, seed=seed)
    times = [
        play(program, link).seconds for link in (IDEAL, RENDEZVOUS, RENDEZVOUS.scaled(factor, 1 / factor))
    ]
    assert times[0] <= times[1] <= times[2] + 1e-9


@pytest.mark.parametrize("name", ["ping-pong", "pipeline", "halo", "workers", "halo and allreduce"])
@pytest.mark.parametrize("size", [16384, 262144])
def test_simgrid_agrees(name, size, tmp_path):
    require(shutil.which("smpirun"), "SimGrid")
    program = pattern(name, steps=100, size=size)
    theirs = replay_simgrid.simgrid_seconds(replay_simgrid.simgrid_command(program, tmp_path), tmp_path)
    assert play(program, replay_simgrid.LINK).seconds == pytest.approx(theirs, rel=0.05)
