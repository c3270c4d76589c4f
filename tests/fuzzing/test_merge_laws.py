"""Merging through `delta` and `apply` is commutative, associative and idempotent.

The three states come from the fuzzer's workload, run with hardly any gossip: they hold forks,
revocations, erasures and malformed ops that the others have not seen.
"""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crdt_memory import Memory
from crdt_memory._store.replica import World
from crdt_memory.testing._agreement import spaces_of
from crdt_memory.testing._builtin import BuiltIn
from crdt_memory.testing._oracles import answers, tables
from crdt_memory.testing._replicas import blank, decode_once, entries_of
from crdt_memory_integrity.keys import SigningKey
from tests.forge import as_delta

SPACES = ["shared", "team"]
SEEDS = range(10)


@cache
def history(seed):
    """An observer's key, its grant, and three agents' states as deltas."""
    scenario, key = BuiltIn(seed, agents=3, steps=30), SigningKey(bytes(32))
    with scenario.start() as simulation:
        # It is a reader, so it writes nothing in answer to what it merges.
        simulation[0].fleet.admit(key.public.hex(), role="reader", spaces=SPACES)
        grant = simulation[0].delta(spaces=[])
        for step in scenario.steps:
            scenario.play(simulation, step)
            simulation.advance(0.004)
        states = [agent.delta(spaces=SPACES) for agent in simulation]
        return key, simulation[0]._replica.fleet, grant, states


def merged(seed, *deltas):
    key, fleet, grant, _ = history(seed)
    world = World(now=lambda: 1_767_225_700_000_000, decode_entry=decode_once)
    memory = Memory(blank(key, fleet, world))
    for delta in (grant, *deltas):
        assert memory.apply(delta).ok
    return memory


def join(seed, *deltas):
    return merged(seed, *deltas).delta(spaces=SPACES)


def state(memory):
    folds = {space: tables(memory, space) for space in spaces_of(memory)}
    return memory.digest(), folds, answers(memory), answers(memory.view(user="mallory"))


@pytest.mark.parametrize("seed", SEEDS)
def test_commutative_associative_and_idempotent(seed):
    a, b, c = history(seed)[-1]
    assert len({a, b, c}) > 1
    assert state(merged(seed, a, b)) == state(merged(seed, b, a))
    assert state(merged(seed, join(seed, a, b), c)) == state(merged(seed, a, join(seed, b, c)))
    assert state(merged(seed, a, a)) == state(merged(seed, a))


@settings(max_examples=12)
@given(seed=st.sampled_from(SEEDS), random=st.randoms(use_true_random=True))
def test_any_order_of_single_entries_with_repeats_gives_the_same_state(seed, random):
    whole = merged(seed, *history(seed)[-1])
    entries = entries_of(whole) * 2
    random.shuffle(entries)
    assert state(merged(seed, *map(as_delta, entries))) == state(whole)
