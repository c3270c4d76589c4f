"""Who is sent what. These tests read the very bytes that cross."""

import itertools

import pytest

from crdt_memory_integrity.names import CONTROL
from crdt_memory_sync import handshake
from crdt_memory_sync import messages as m
from tests.forge import entries_of, forge, payload
from tests.sync.wire import Wire


def received(wire, name, since=0):
    return b"".join(one.frame for one in wire.sent[since:] if one.receiver == name)


def traces(memory, space):
    """Everything that would give away some part of a space."""
    found = [space.encode()]
    for entry in entries_of(memory, space):
        found += [entry.hash, entry.signature, *entry.commitments, *entry.op_ids(), *entry.payloads]
    return found


def test_an_agent_without_a_grant_for_a_space_never_receives_a_byte_of_it():
    wire = Wire(loss=0.1, jitter=0.05)
    founder, outsider = wire.founder, wire.spawn("outsider")
    # The insider is an admin, so that no grant has to name the space.
    insider = wire.spawn("insider", role="admin")
    founder.view(space="payroll").believe("dana", "salary", "ninety thousand")
    for name in wire.memories:
        wire.start(name, "founder")
    for step in range(10):
        for memory in (founder, insider):
            memory.view(space="payroll").believe("dana", "bonus", step)
            memory.view(space="private").believe("diary", "says", step)
            memory.believe("acme", "seats", step)
        wire.run(1)
    wire.run(20)
    assert wire.agree() and wire.agree("founder", "insider", space="payroll")
    assert outsider.get("acme", "seats").value == 9
    assert b"ninety thousand" in received(wire, "insider")
    assert not [one for one in traces(founder, "payroll") if one in received(wire, "outsider")]
    everything = b"".join(one.frame for one in wire.sent)
    private = traces(founder, "private") + traces(insider, "private")
    assert not [one for one in private if one in everything]


@pytest.mark.parametrize("space", ["payroll", "private"])
def test_asking_for_another_space_by_hash_gets_the_same_answer_as_asking_for_nothing(space):
    wire = Wire()
    wire.spawn("outsider")
    wire.founder.view(space=space).believe("dana", "salary", "ninety thousand")
    (secret,) = entries_of(wire.founder, space)
    questions = [
        m.Want(7, (m.WantedEntry(secret.hash, ()),)),
        m.WantBodies(8, tuple(secret.op_ids())),
        m.Compare(9, tuple(m.Range(digit, bytes(16)) for digit in m.DIGITS), bytes(16)),
    ]
    wire.start("founder")
    wire.start("outsider", "founder")
    wire.run(1)
    node = wire.nodes["outsider"]
    for question in questions:
        node.state.send(node.state.open_links()[0], question)
    wire.run(1)
    answers = [one.message for one in wire.sent if one.receiver == "outsider"]
    assert m.Entries(7, (), 1, None) in answers and m.Bodies(8, (), 1) in answers
    assert not [one for one in traces(wire.founder, space) if one in received(wire, "outsider")]


def test_two_readers_of_a_rare_space_find_each_other_in_a_crowd_that_cannot_carry_it():
    wire = Wire(dials=1)
    wire.start("founder")
    names = [f"a{number}" for number in range(16)]
    for name in names:
        wire.spawn(name, spaces=["shared", "legal"] if name in ("a3", "a11") else ["shared"])
        wire.start(name, "founder")
    wire.run(5)
    del wire.nodes["founder"]
    wire.memories["a3"].view(space="legal").believe("case", "state", "open")
    wire.run(40)
    assert wire.memories["a11"].view(space="legal").get("case", "state").value == "open"


def test_a_space_granted_during_a_connection_arrives_at_once():
    wire = Wire()
    other = wire.spawn("other")
    wire.founder.view(space="legal").believe("case", "state", "open")
    wire.start("founder")
    wire.start("other", "founder")
    wire.run(1)
    wire.founder.fleet.admit(other.key, spaces=["legal"])
    wire.run(0.5)
    assert other.view(space="legal").get("case", "state").value == "open"


def test_a_revoked_peer_is_cut_off_in_mid_connection_and_told_why():
    wire = Wire()
    wire.spawn("bystander")
    thief = wire.spawn("thief")
    for name in wire.memories:
        wire.start(name, "founder")
    wire.run(2)
    mark = len(wire.sent)
    wire.founder.fleet.revoke("thief")
    wire.founder.believe("door", "code", "swordfish")
    wire.run(120)
    assert wire.memories["bystander"].get("door", "code")
    told = {type(one.message) for one in wire.sent[mark:] if one.receiver == "thief"}
    assert told == {m.Bye, m.Hello}
    assert {(one.name, one.error.reason, one.connected) for one in thief.drift()} == {
        ("founder", "revoked", False),
        ("bystander", "revoked", False),
    }


def test_a_revoked_agent_that_is_admitted_again_gets_back_in():
    wire = Wire()
    stale, other = wire.spawn("stale"), wire.spawn("other")
    wire.founder.fleet.revoke("other")
    stale.apply(wire.founder.delta())
    wire.founder.fleet.admit(other.key)
    other.apply(wire.founder.delta())
    other.believe("acme", "plan", "pro")
    wire.start("stale")
    wire.start("other", "stale")
    wire.run(1)
    assert stale.get("acme", "plan")


@pytest.mark.parametrize("caller", ["old", "new"])
def test_a_link_opens_whichever_side_has_not_heard_of_the_other(caller):
    wire = Wire()
    wire.spawn("old")
    wire.spawn("new").believe("acme", "plan", "pro")
    (server,) = {"old", "new"} - {caller}
    wire.start(server)
    wire.start(caller, server)
    wire.run(0.5)
    assert wire.agree() and wire.memories["old"].get("acme", "plan")


def test_a_grant_chain_longer_than_a_frame_is_sent_in_pages(monkeypatch):
    monkeypatch.setattr(handshake, "PAGE_BYTES", 500)
    wire = Wire(jitter=0.1)
    wire.spawn("old")
    for number in range(10):
        wire.founder.fleet.alias("acme", f"acme {number}")
    wire.spawn("new").believe("acme", "plan", "pro")
    wire.start("old")
    wire.start("new", "old")
    wire.run(3)
    assert sum(isinstance(one.message, m.Proof) for one in wire.sent) > 3
    assert wire.agree()


@pytest.mark.parametrize("stranger_calls", [True, False])
@pytest.mark.parametrize("knows_the_fleet", [True, False])
def test_a_stranger_is_told_why_and_nothing_else(stranger_calls, knows_the_fleet):
    wire = Wire()
    member = wire.spawn("member")
    member.believe("acme", "plan", "pro")
    stranger = wire.agent("stranger", fleet=member._replica.fleet if knows_the_fleet else None)
    wire.start("member", *([] if stranger_calls else ["stranger"]))
    wire.start("stranger", *(["member"] if stranger_calls else []))
    wire.run(10)
    told = [one.message for one in wire.sent if one.receiver == "stranger"]
    # It could be a member not yet heard of, so the caller must show its grant chain first.
    shown_a_proof = knows_the_fleet and not stranger_calls
    assert {type(message) for message in told} - {m.Hello, m.Bye} == (
        {m.Proof} if shown_a_proof else set()
    )
    caller = stranger if stranger_calls else member
    assert caller.drift()[0].error.reason == ("stranger" if knows_the_fleet else "foreign-fleet")
    assert shown_a_proof or member._replica.fleet not in received(wire, "stranger")
    assert not stranger_calls or member.drift() == []


def test_a_proof_that_proves_nothing_leaves_nothing_behind():
    wire = Wire()
    admin = wire.spawn("admin", role="admin")
    wire.founder.fleet.revoke("admin")
    wire.spawn("puppet", by=admin)  # Granted by a key that no longer may.
    junk = forge(admin, [payload({"kind": "future"})], space=CONTROL, grant=bytes(32))
    wire.meddle = lambda _, __, message: (
        message._replace(entries=(*message.entries, junk.encode()))
        if isinstance(message, m.Proof)
        else message
    )
    before = wire.founder.version()
    wire.start("founder")
    wire.start("puppet", "founder")
    wire.run(5)
    assert "Proof" in wire.kinds_sent() and "Compare" not in wire.kinds_sent()
    assert wire.founder.version() == before
    with wire.founder._replica.db.read():
        assert wire.founder._replica.db.rows("SELECT * FROM pending") == []


@pytest.mark.parametrize("order", list(itertools.permutations(["founder", "senior", "junior"])))
def test_two_admins_who_revoke_each_other_leave_the_same_members_and_wedge_nothing(order):
    #   founder -> senior -> junior     Only the senior's revocation can count.
    wire = Wire()
    witness = wire.spawn("witness")
    senior = wire.spawn("senior", role="admin")
    junior = wire.spawn("junior", by=senior, role="admin")
    (grant,) = junior._replica.control().members[senior._replica.key.public]
    body = {"kind": "revoke", "grant": grant.id, "heads": {}}
    junior._replica.append(CONTROL, [junior._replica.draft(CONTROL, body)])
    senior.fleet.revoke("junior")
    wire.start("witness")
    for name in order:
        wire.start(name, "witness")
        wire.run(1)
    senior.believe("acme", "plan", "pro")
    wire.run(10)
    assert witness.get("acme", "plan") and wire.agree("founder", "senior", "witness")
    for memory in (wire.founder, senior, witness):
        assert [one.name for one in memory.fleet.members() if one.revoked] == ["junior"]
