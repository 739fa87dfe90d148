from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from perfcore.network.taulop_patterns import Compute, Send, TauLop
from tests.network.clusters import CHANNELS, across, inside

MODEL = TauLop(CHANNELS, [0, 0, 1, 1, 2, 2])
sizes = st.integers(1, 10**7)
sends = st.builds(Send, st.integers(0, 5), st.integers(0, 5), sizes)
sequences = st.lists(sends | st.builds(Compute, st.floats(0, 0.01)), max_size=4)


@given(sizes, st.integers(1, 40))
def test_equal_messages_cost_one_at_their_concurrency(size, count):
    assert MODEL.concurrent([[Send(0, 2, size)]] * count) == approx(across(size, count))
    assert MODEL.concurrent([[Send(0, 1, size)]] * count) == approx(inside(size, count))


@given(st.integers(1, 10**6), st.integers(1, 10**6))
def test_the_longer_of_two_messages_finishes_alone(size, more):
    cost = MODEL.concurrent([[Send(0, 2, size)], [Send(4, 3, size + more)]])
    assert cost == approx(across(size, 2) + across(more))


@given(sizes, sizes, sizes, st.floats(0, 0.01))
def test_what_does_not_contend_costs_its_maximum(a, b, c, seconds):
    cost = MODEL.concurrent([[Send(0, 2, a)], [Send(3, 2, b)], [Send(0, 4, c)], [Compute(seconds)]])
    assert cost == approx(max(across(a), inside(b), across(c), seconds))


@given(sequences)
def test_a_sequence_costs_its_sum(sequence):
    assert MODEL.concurrent([sequence]) == approx(sum(MODEL.concurrent([[step]]) for step in sequence))


@given(st.lists(sequences, max_size=6), st.randoms())
def test_the_operator_commutes_and_has_an_identity(pattern, random):
    assert MODEL.concurrent([*random.sample(pattern, len(pattern)), []]) == approx(MODEL.concurrent(pattern))


@given(st.lists(sequences, min_size=1, max_size=6))
def test_company_never_speeds_a_sequence_up(pattern):
    assert MODEL.concurrent(pattern) >= max(MODEL.concurrent([one]) for one in pattern) * (1 - 1e-6)


def test_a_late_message_shares_only_what_is_left():
    # After 405 µs the first has 600 kB left, which both then move together.
    cost = MODEL.concurrent([[Send(0, 2, 1e6)], [Compute(405e-6), Send(4, 2, 6e5)]])
    assert cost == approx(405e-6 + across(6e5, 2))


def test_a_message_past_the_table_goes_in_pieces():
    assert MODEL.point_to_point(0, 2, 2.5e7) == approx(2 * across(1e7) + across(5e6))


def test_collectives_on_two_nodes_of_two():
    model, m = TauLop(replace(CHANNELS, reduction=([0, 1e6], [0, 1e-3])), [0, 0, 1, 1]), 4e5
    assert model.binomial_broadcast(m) == approx(across(m) + inside(m))
    assert model.ring_allgather(m) == approx(3 * across(m))
    assert model.recursive_doubling_allreduce(m) == approx(inside(m, 2) + across(m, 2) + 2 * 4e-4)
    assert model.ring_allreduce(m) == approx(6 * across(m / 4) + 3 * 1e-4)
    assert model.pairwise_alltoall(m) == approx(2 * across(m) + across(m, 2))


def test_collectives_on_a_count_that_is_no_power_of_two():
    model = TauLop(CHANNELS, [0, 0, 0])
    assert model.binomial_broadcast(1e5) == approx(2 * inside(1e5))
    assert model.recursive_doubling_allreduce(1e5) == approx(2 * inside(1e5) + inside(1e5, 2))
