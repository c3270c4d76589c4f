"""A checkpoint that should not count drops nothing, and every replica goes on."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from crdt_memory import Invalid
from crdt_memory_integrity.checkpoint_ops import ChainLink, fingerprint, parts_of
from crdt_memory_integrity.entry import PERMANENT
from tests.forge import as_delta, entries_of, forge, payload
from tests.relay.simulated import SimulatedRelay

YEAR_3000 = int(datetime(3000, 1, 1, tzinfo=UTC).timestamp()) * 10**6


@pytest.fixture
def writer(founder, spawn):
    writer = spawn("writer")
    for n in range(3):
        writer.believe(f"key {n}", "is", n)
    founder.sync(writer)
    return writer


def checkpoint(signer, victim, **changes):
    """It names the victim's first two entries, which are live."""
    links = [
        ChainLink(each.header.position, fingerprint(each.hash), fingerprint(each.header.parent))
        for each in entries_of(victim)[:2]
    ]
    (body,) = parts_of("shared", {bytes.fromhex(victim.key): links}, {}, {})
    return forge(signer, [payload(body | {"before": 0} | changes, PERMANENT)], space="@control")


def forged(founder, writer, spawn):
    return replace(checkpoint(founder, writer), signature=bytes(64))


def from_a_writer(founder, writer, spawn):
    return checkpoint(writer, writer)


def from_a_revoked_admin(founder, writer, spawn):
    revoked = spawn("revoked", role="admin")
    founder.fleet.revoke("revoked")
    return checkpoint(revoked, writer, before=YEAR_3000)


def malformed(founder, writer, spawn):
    runs = {bytes.fromhex(writer.key): [[0, 2**61], bytes(24)]}
    return checkpoint(spawn("buggy", role="admin"), writer, entries=runs)


def of_the_control_space(founder, writer, spawn):
    return checkpoint(spawn("buggy", role="admin"), writer, space="@control")


@pytest.mark.parametrize(
    "make", [forged, from_a_writer, from_a_revoked_admin, malformed, of_the_control_space]
)
def test_it_drops_nothing_and_stops_nothing(founder, writer, spawn, make):
    report = founder.apply(as_delta(make(founder, writer, spawn)))
    assert bool(report.refused) == (make in (forged, from_a_writer))
    writer.believe("key 3", "is", 3)
    assert writer.sync(founder)
    for member in (founder, writer, spawn("newcomer")):
        assert [belief.value for belief in member.beliefs()] == [0, 1, 2, 3]
        assert member.get("key 0", "is", known_at=datetime.now(UTC)).value == 0
        assert {problem.reason for problem in member.verify().problems} <= {"unreadable"}


def test_the_same_from_an_admin_drops_until_that_is_rolled_back(founder, writer, spawn):
    rogue, before = spawn("rogue", role="admin"), founder.version()
    early = datetime.now(UTC)
    assert founder.apply(as_delta(checkpoint(rogue, writer, before=YEAR_3000)))
    assert [belief.value for belief in founder.beliefs()] == [2]
    founder.fleet.revoke("rogue", after=before)
    with pytest.raises(Invalid, match="behind a checkpoint"):
        founder.get("key 2", "is", known_at=early)
    # Nobody may be able to send those back, and its date must not close the future too.
    assert founder.get("key 2", "is", known_at=datetime.now(UTC)).value == 2
    founder.sync(writer)
    assert founder.get("key 0", "is", known_at=early).value == 0


def naming(signer, victim, entry, parent):
    """A delta with a checkpoint of one link."""
    link = ChainLink(entry.header.position, fingerprint(entry.hash), fingerprint(parent))
    (body,) = parts_of("shared", {bytes.fromhex(victim.key): [link]}, {}, {})
    return as_delta(checkpoint(signer, victim, entries=body["entries"]))


def test_a_head_that_is_named_with_a_false_parent_is_still_fetched(founder, writer):
    writer.believe("key 3", "is", 3)
    assert founder.apply(naming(founder, writer, entries_of(writer)[-1], b"untruth!"))
    founder.sync(writer)
    assert founder.get("key 3", "is").value == 3


@pytest.mark.parametrize("purged", [False, True])
def test_the_relay_brings_such_a_head_too(founder, writer, purged):
    relay = SimulatedRelay()
    writer.believe("key 3", "is", 3)
    assert founder.apply(naming(founder, writer, entries_of(writer)[-1], b"untruth!"))
    relay.visit(writer)
    if purged:
        relay.purge()
    relay.online(founder, writer)
    relay.run(120)
    assert founder.get("key 3", "is").value == 3


@pytest.mark.parametrize("position", [0, 1])
def test_a_false_link_does_not_stand_in_for_its_entry(founder, spawn, position):
    writer = spawn("writer")
    for n in range(3):
        writer.believe(f"key {n}", "is", n)
    entries = entries_of(writer)
    assert founder.apply(naming(founder, writer, entries[position], b"untruth!"))
    assert founder.apply(as_delta(*entries[:position], entries[position + 1])).pending == 1
    founder.apply(as_delta(entries[position]))
    assert [belief.value for belief in founder.beliefs()] == list(range(position + 2))


@pytest.mark.parametrize("position", [0, 1])
def test_a_false_link_does_not_hide_what_a_void_checkpoint_dropped(
    founder, writer, spawn, position
):
    rogue, entry = spawn("rogue", role="admin"), entries_of(writer)[position]
    assert founder.apply(naming(founder, writer, entry, b"untruth!"))
    before = founder.version()
    assert founder.apply(naming(rogue, writer, entry, entry.header.parent))
    founder.fleet.revoke("rogue", after=before)
    assert [problem.reason for problem in founder.verify().problems] == ["void-checkpoint"]
    assert len(spawn("newcomer").beliefs()) == 2
    founder.sync(writer)
    assert len(founder.beliefs()) == 3 and founder.verify().ok


def test_a_void_false_link_is_not_followed_beside_a_true_one(founder, writer, spawn):
    rogue, entry = spawn("rogue", role="admin"), entries_of(writer)[1]
    founder.fleet.revoke("rogue")
    assert founder.apply(naming(founder, writer, entry, entry.header.parent))
    assert founder.apply(naming(rogue, writer, entry, b"untruth!"))
    assert len(founder.beliefs()) == 2 and founder.verify().ok
