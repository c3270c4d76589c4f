"""A checkpoint that should not count drops nothing, and every replica goes on."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from crdt_memory import Invalid
from crdt_memory_integrity.checkpoint_ops import ChainLink, fingerprint, parts_of
from crdt_memory_integrity.entry import PERMANENT
from tests.forge import as_delta, entries_of, forge, payload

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


def test_a_head_that_is_named_with_a_false_parent_is_still_fetched(founder, writer):
    writer.believe("key 3", "is", 3)
    head = entries_of(writer)[-1]
    link = ChainLink(head.header.position, fingerprint(head.hash), b"untruth!")
    (body,) = parts_of("shared", {bytes.fromhex(writer.key): [link]}, {}, {})
    assert founder.apply(as_delta(checkpoint(founder, writer, entries=body["entries"])))
    founder.sync(writer)
    assert founder.get("key 3", "is").value == 3
