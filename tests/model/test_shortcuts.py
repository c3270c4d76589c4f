"""Reading a part of a slot gives what reading all of it gives, at no cost for the rest."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from crdt_memory._beliefs.lens import Lens
from crdt_memory._store.queries import ops as queries

START = datetime(2020, 1, 1, tzinfo=UTC)
ORIGINS = [None, "tool:a", "tool:b", "web:x"]


def act(choose, memory, view, written):
    roll = choose.random()
    if roll < 0.12 and written:
        op_id = choose.choice(written)
        if roll < 0.04:
            memory.guard.quarantine(claim=op_id)
        elif op_id in {claim.id for claim in view.history("s", "p")}:
            view.retract(op_id)
        return
    options = {"origin": choose.choice(ORIGINS)}
    if choose.random() < 0.85:
        options["valid_from"] = START + timedelta(days=300 * choose.randrange(14))
    if choose.random() < 0.2 and written:
        options["because"] = choose.choice(written)
    verb = choose.choices([view.believe, view.revise, view.deny], [6, 2, 1])[0]
    written.append(verb("s", "p", choose.randrange(3), **options).id)


@pytest.mark.parametrize("seed", range(25))
def test_a_window_and_a_single_status_agree_with_the_whole_history(founder, seed):
    choose, written, replica = random.Random(seed), [], founder._replica
    for _ in range(12):
        act(choose, founder, founder, written)
        with founder.batch() as batch:
            for _ in range(2):
                act(choose, founder, batch, written)
        with replica.db.read():
            lens = Lens(replica, "shared")
            name = lens.slots.name("s", "p")
            whole = lens.slots.read_history(name)
            assert {op.id: lens.status(op) for op in whole.ops} == whole.status
            assert lens.slot(name).current() == whole.current()


def dated_believe(view, n, last):
    return view.believe("s", "p", n, valid_from=START + timedelta(days=n))


def dated_backwards(view, n, last):
    return view.believe("s", "p", n, valid_from=START - timedelta(days=n))


def dated_revise(view, n, last):
    return view.revise("s", "p", n, valid_from=START + timedelta(days=n))


def because_of_the_last(view, n, last):
    return view.believe("s", "p", n, because=[last] if last else [])


@pytest.mark.parametrize(
    "write", [dated_believe, dated_backwards, dated_revise, because_of_the_last]
)
def test_a_write_and_a_read_load_no_more_after_a_long_history(founder, monkeypatch, write):
    loaded, read_op = [], queries.read_op
    monkeypatch.setattr(queries, "read_op", lambda row: loaded.append(row) or read_op(row))
    costs, last = [], None
    for n in range(60):
        loaded.clear()
        last = write(founder, n, last)
        assert founder.get("s", "p").value == (0 if write is dated_backwards else n)
        costs.append(len(loaded))
    assert 0 < costs[59] <= costs[9]
