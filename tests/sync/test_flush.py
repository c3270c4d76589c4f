"""`flush` remembers what it has checked. That must save work, and never change an answer."""

import sys

import pytest

from crdt_memory import Memory, Timeout
from crdt_memory._net import flushing
from crdt_memory._net.log import ReplicaLog
from crdt_memory_sync.log import PeerStatus
from tests.relay.simulated import SimulatedRelay
from tests.sync.wire import Wire


def flush(memory, peers=1):
    return memory.flush(peers=peers, timeout=0.001)


def with_spaces(spaces):
    wire = Wire()
    for number in range(spaces):
        wire.founder.view(space=f"team-{number}").believe("team", "number", number)
    return wire


def linked_pair(spaces):
    wire = with_spaces(spaces)
    wire.spawn("peer", role="admin")
    wire.spawn("absent", role="admin")
    wire.start("founder")
    wire.start("peer", "founder")
    wire.run(2)
    assert flush(wire.founder) == ["peer"]
    return wire


def over_gossip(spaces):
    """Between two periodic comparisons."""
    wire = linked_pair(spaces)
    return wire.founder, wire.memories["peer"], lambda: wire.run(0.5)


def over_a_relay(spaces):
    wire, relay = with_spaces(spaces), SimulatedRelay()
    relay.online(wire.founder, wire.spawn("peer", role="admin"))

    def deliver(seconds=0.5):
        relay.run(seconds)
        for protocol in relay.protocols.values():
            protocol._state.log.record(protocol.statuses())

    deliver(60)
    assert flush(wire.founder) == ["peer"]
    return wire.founder, wire.memories["peer"], deliver


def work_of_a_write_and_flush(writer, peer, deliver):
    """Lines of Python and steps of SQLite, on both agents."""
    work = {"python": 0, "sql": 0}

    def count_line(frame, event, argument):
        work["python"] += 1
        return count_line

    def count_step():
        work["sql"] += 1
        return False

    for memory in (writer, peer):
        memory._replica.db.sql.set_progress_handler(count_step, 1)
    tracer = sys.gettrace()
    sys.settrace(count_line)
    try:
        writer.believe("job", "state", "done")
        deliver()
        assert flush(writer) == ["peer"]
    finally:
        sys.settrace(tracer)
    return work


@pytest.mark.parametrize("way", [over_gossip, over_a_relay])
def test_a_write_and_flush_does_the_same_work_beside_ten_times_the_spaces(way):
    few, many = (work_of_a_write_and_flush(*way(spaces)) for spaces in (20, 200))
    assert 0 < many["python"] < 1.1 * few["python"]
    assert 0 < many["sql"] < 1.1 * few["sql"]


def test_a_confirmation_that_is_withdrawn_by_another_handle_no_longer_counts(founder, spawn):
    other = spawn("other")
    founder.believe("acme", "plan", "pro")
    founder.sync(other)
    assert flush(founder) == ["other"]
    with Memory.open(founder.path) as handle:
        restored = PeerStatus(bytes.fromhex(other.key), None, silence=0, ahead=0, behind=5)
        ReplicaLog(handle._replica).record([restored])
    with pytest.raises(Timeout, match="0 of 1 peer"):
        flush(founder)


def test_a_link_restores_the_confirmations_that_an_older_report_replaced():
    wire = linked_pair(3)
    key = bytes.fromhex(wire.memories["peer"].key)
    ReplicaLog(wire.founder._replica).record([PeerStatus(key, None, silence=9, ahead=0, behind=5)])
    wire.founder.believe("job", "state", "done")
    wire.run(0.5)
    assert flush(wire.founder) == ["peer"]


def test_late_confirmations_new_readers_revocations_and_rebuilds_all_count(founder, spawn):
    first, second = spawn("first"), spawn("second")
    founder.view(space="legal").believe("nobody", "reads", "this")
    founder.sync(first)
    assert flush(founder) == ["first"]
    founder.sync(second)
    assert flush(founder) == ["first", "second"]
    founder.rebuild()
    assert flush(founder, 2) == ["first", "second"]
    lawyer = spawn("lawyer", spaces=["legal"])
    founder.sync(first)
    with pytest.raises(Timeout, match=r"0 of 1 peer.* in 'legal'"):
        flush(founder)
    founder.fleet.revoke(lawyer.key)
    founder.sync(first)
    assert flush(founder) == ["first"]


def test_flush_does_not_wait_for_what_is_written_after_it_began(founder, spawn, monkeypatch):
    other = spawn("other", role="admin")
    founder.believe("before", "p", 1)

    def meanwhile(seconds):
        founder.sync(other)
        founder.believe("after", "p", 1)
        founder.view(space="new").believe("after", "p", 1)

    monkeypatch.setattr(flushing.time, "sleep", meanwhile)
    assert founder.flush(timeout=5) == ["other"]


def test_confirmations_stored_without_the_table_of_changes_still_count(founder, spawn):
    other, db = spawn("other"), founder._replica.db
    founder.sync(other)
    with db.write():
        db.rows(
            "DROP TRIGGER local_confirmed_inserted; DROP TRIGGER local_confirmed_deleted;"
            "DROP TABLE local_confirmed_changes"
        )
    assert flush(founder) == ["other"]
    founder.believe("acme", "plan", "pro")
    with pytest.raises(Timeout):
        flush(founder)
    founder.sync(other)
    assert flush(founder) == ["other"]
