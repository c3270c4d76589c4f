"""Extending a control state gives what settling it anew does, and `replaces` stays short."""

import random
from collections import Counter
from copy import deepcopy
from dataclasses import replace

import msgpack

from crdt_memory._fleet import policy_writer
from crdt_memory_integrity.authority import Authority
from crdt_memory_integrity.control_state import ROTATION_LABEL
from crdt_memory_integrity.derivation import derive
from crdt_memory_integrity.entry import PERMANENT, sign_entry
from crdt_memory_integrity.keys import SigningKey
from crdt_memory_integrity.names import CONTROL

KEYS = [SigningKey(bytes([number]) * 32) for number in range(6)]
FLEET = KEYS[0].public


def history(rng):
    """Control entries with forks, repeated ops, departures, and revocations of any grant."""
    grants, admins, policies, entries = [FLEET], [(KEYS[0], FLEET)], [], []
    invites, writers = [bytes(32)], []
    for _ in range(30):
        departs = bool(writers) and rng.random() < 0.2
        key, grant = rng.choice(admins[1:] + writers * 2 if departs else admins)
        own = [entry for entry in entries if entry.header.author == key.public]
        holder, heads = rng.choice(KEYS), rng.sample(entries, min(len(entries), 3))
        body = rng.choice(
            [
                {"kind": "grant", "key": holder.public, "name": str(rng.random()), "role": role}
                for role in ("admin", "writer")
            ]
            + [
                {"kind": "revoke", "grant": rng.choice(grants)}
                | {"heads": {CONTROL: [head.hash for head in heads]}},
                {"kind": "policy", "topic": "trust", "name": bytes([rng.randrange(2)]) * 32}
                | {"value": rng.randrange(9), "replaces": policies[-rng.randint(1, 3) :]},
            ]
        )
        if rng.random() < 0.1:
            body = {"kind": "invite", "hash": FLEET, "role": "admin", "uses": 1, "expires": 0}
        elif rng.random() < 0.05:
            body = {"kind": "withdraw", "hash": holder.public}
        elif body["kind"] == "grant" and rng.random() < 0.3:
            body["invite"] = rng.choice(invites[-2:])
        if departs:
            body = {"kind": "leave", "grant": grant, "heads": {"shared": [rng.randbytes(32)]}}
            if rng.random() < 0.4:
                proof = holder.sign(ROTATION_LABEL, FLEET + grant)
                body |= {"kind": "rotate", "key": holder.public, "proof": proof}
        elif body["kind"] == "revoke" and writers and rng.random() < 0.5:  # As a confirmation does.
            body["grant"] = rng.choice(writers)[1]
            theirs = [entry.hash for entry in entries if entry.header.grant == body["grant"]]
            body |= {"heads": {CONTROL: theirs[rng.randrange(2) :]}, "until": rng.randrange(99)}
        payloads = [PERMANENT + rng.randbytes(16) + msgpack.packb(body)]
        if own and not departs and rng.random() < 0.1:
            payloads += rng.choice(own).payloads
        parent = rng.choice(own[-2:]) if own else None
        entry = sign_entry(
            key,
            payloads,
            fleet=FLEET,
            space=CONTROL,
            grant=grant,
            position=parent.header.position + 1 if parent else 0,
            parent=parent and parent.hash,
            time=rng.randrange(99),
            format=2,
        )
        entries.append(entry)
        op_id = entry.op_ids()[0]
        {"grant": grants, "policy": policies, "invite": invites}.get(body["kind"], []).append(op_id)
        if body["kind"] == "grant":
            (admins if body["role"] == "admin" else writers).append((holder, op_id))
        elif body["kind"] == "rotate":
            grants.append(op_id)
            (admins if (key, grant) in admins else writers).append((holder, op_id))
    return entries


def comparable(state):
    unordered = {grant: sorted(map(repr, heads)) for grant, heads in state.revocations.items()}
    return replace(state, revocations=unordered)


def test_extending_agrees_with_settling_in_any_order():
    extended, kinds = 0, Counter()
    for seed in range(80):
        rng = random.Random(seed)
        waiting, authority = history(rng), Authority(FLEET)
        while waiting:
            before = authority.state()
            unchanged, authority = deepcopy(before.policy), authority.copy()
            for _ in range(min(len(waiting), rng.randint(1, 3))):
                ready = [entry for entry in waiting if authority.admits(entry)]
                entry = rng.choice(ready) if seed % 2 else ready[0]
                waiting.remove(entry)
                authority.add(entry)
            state = authority.state()
            assert comparable(state) == comparable(derive(authority._log)), seed
            assert before.policy == unchanged, seed
            assert (state.policy is before.policy) == (
                (state.policy, state.level) == (unchanged, before.level)
            ), seed
            extended += authority._derived.extended is before
            kinds.update(body["kind"] for body in authority.ops_since(before) or ())
    assert extended > 150 and kinds["leave"] > 10 and kinds["revoke"] > 10


def policy_ops(memory):
    with memory._replica.db.read():
        authority = memory._replica.authority()
        return authority.policy_ops("trust", *authority.policy_names("trust"))


def test_admins_taking_turns_name_only_what_came_since_their_last_op(founder, spawn, merge):
    admins = [spawn("first", role="admin"), spawn("second", role="admin")]
    for turn in range(12):
        admins[turn % 2].fleet.trust("web:x", "trusted")
        merge(*admins)
    admins[1].fleet.trust("web:x", "trusted")  # Its own word already, so nothing is written.
    assert [len(op.replaces) for op in policy_ops(admins[1])] == [0, 1] + [2] * 10


def test_more_ops_than_one_can_name_are_all_replaced(founder, spawn, merge, monkeypatch):
    monkeypatch.setattr(policy_writer, "_REPLACES_PER_OP", 2)
    admin = spawn("admin", role="admin")
    for level in ["trusted", "unverified"] * 3:
        admin.fleet.trust("web:x", level)
    merge(founder, admin)
    founder.fleet.trust("web:x", "trusted")
    *earlier, last = ops = policy_ops(founder)
    assert {old for op in ops[6:] for old in op.replaces} == {op.id for op in earlier}
    assert (len(ops), last.value) == (9, "trusted")
