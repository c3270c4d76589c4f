"""Entries are stored without what their chain repeats, and come back as they were signed."""

from crdt_memory._store.replica import World
from tests.forge import entries_of


def arrivals(memory):
    db = memory._replica.db
    with db.read():
        return db.rows("SELECT time, arrived FROM entries WHERE space = 'shared' ORDER BY n")


def test_a_chain_may_change_its_grant(founder, spawn, merge):
    billing = spawn("billing")
    billing.believe("acme", "plan", "pro")
    founder.fleet.revoke("billing")
    founder.fleet.admit(billing.key, name="billing")
    merge(founder, billing)
    billing.believe("acme", "seats", 12)
    merge(founder, billing)
    assert len({entry.header.grant for entry in entries_of(founder)}) == 2
    assert founder.verify() and founder.get("acme", "seats").value == 12


def test_the_time_of_arrival_outlives_a_rebuild(founder, spawn, merge):
    billing = spawn("billing")
    billing.believe("acme", "plan", "pro")
    [(written, arrived)] = arrivals(billing)
    assert arrived == written
    founder._replica.world = World(now=lambda: written + 5)
    merge(founder, billing)
    founder.rebuild()
    assert arrivals(founder) == [(written, written + 5)]


def test_an_entry_outlives_its_parents_row(founder):
    for seats in range(3):
        founder.believe("acme", "seats", seats)
    _, second, third = entries_of(founder)
    founder._replica.db.rows("DELETE FROM entry_rows WHERE hash = ?", second.hash)
    assert entries_of(founder)[1] == third
