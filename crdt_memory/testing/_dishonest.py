"""Members that misbehave: they sign what the API would never write, and hand it to any peer."""

from dataclasses import replace
from typing import Any

import msgpack

from crdt_memory._errors import NotFound
from crdt_memory._store.queries import inspection
from crdt_memory_integrity.entry import (
    ERASABLE,
    PERMANENT,
    SALT_BYTES,
    commit,
    op_ids,
)
from crdt_memory_integrity.names import CONTROL, PRIVATE, SHARED, name_hash
from crdt_memory_integrity.ops import SCHEMAS, Body

from ._replicas import entries_of
from ._signing import claim, encode, hand, provenance, sign
from ._step_context import BOARD, TEAM, StepContext

_JUNK: tuple[Any, ...] = (None, -1, 2**63, 1e308, float("nan"), "", b"\0", [], [[b""]], {"a": 1})


def equivocate(step: StepContext) -> None:
    """Two entries at one position, each for a different peer."""
    for entry in [sign(step, SHARED, [encode(step, claim(step))]) for _ in range(2)]:
        hand(step.anyone(), entry)


def withhold_body(step: StepContext) -> None:
    """An entry without its body, which the author may or may not give up later."""
    entry = sign(step, SHARED, [encode(step, claim(step)) for _ in range(2)])
    hand(step.another(), replace(entry, payloads=[entry.payloads[0], None]))
    step.simulation._excused.add(entry.op_ids()[1])
    if step.chance(0.7):
        hand(step.agent, entry)


def withhold_entries(step: StepContext) -> None:
    """For a while it goes on announcing entries, and sends none."""
    network, address = step.simulation._network, step.simulation._find(step.agent).address
    until = network.now + 10
    network.drops = lambda sender, message: (
        sender == address and network.now < until and bool(getattr(message, "entries", ()))
    )
    step.simulation._note(f"{step.simulation._find(step.agent).name} withholds entries for 10 s")


def backdate(step: StepContext) -> None:
    """An entry dated long ago, on an old link of the chain. It may repeat an op that is held."""
    own = [e for e in entries_of(step.agent) if e.header.author == step.agent._replica.key.public]
    if not (own := [entry for entry in own if entry.header.space != PRIVATE]):
        raise NotFound("There is nothing to backdate yet.")
    old = step.one(own)
    repeated = [payload for payload in old.payloads if payload and step.chance(0.6)]
    place: dict[str, Any] = (
        {"position": old.header.position + 1, "parent": old.hash} if step.chance(0.5) else {}
    )
    payloads = repeated or [encode(step, claim(step))]
    hand(step.anyone(), sign(step, old.header.space, payloads, time=1, **place))


def name_without_right(step: StepContext) -> None:
    """A well-formed op that names whatever it likes, with no regard for rights or scope."""
    ids = [bytes.fromhex(step.target(*SCHEMAS if step.chance(0.3) else ())) for _ in range(2)]
    field = step.one(["replaces", "supersedes", "because"])
    bodies: list[Body] = [
        {**claim(step), field: ids},
        {**claim(step), field: ids, "revision": True},
        {"kind": "note", "text": "acme", "key": "billing", field: ids, **provenance(step)},
        {"kind": step.one(["retract", "archive", "restore"]), "targets": ids, **provenance(step)},
    ]
    space = step.one([SHARED, SHARED, SHARED, TEAM])
    hand(step.anyone(), sign(step, space, [encode(step, step.one(bodies))]))


def erase_without_right(step: StepContext) -> None:
    """An erasure of anyone's op, even a permanent one, which also says that another is dead."""
    kinds = SCHEMAS if step.chance(0.3) else ()
    target, dead = (bytes.fromhex(step.target(*kinds)) for _ in range(2))
    erasure = encode(step, {"kind": "erase", "targets": [target], "dead": [dead]})
    hand(step.anyone(), sign(step, step.one([SHARED, SHARED, SHARED, TEAM]), [erasure]))


def edit_anywhere(step: StepContext) -> None:
    """A board edit that hangs on, and deletes from, any place, whether or not that exists."""
    others = [bytes.fromhex(step.target("edit")) for _ in range(3)]
    board, offset = name_hash(step.agent._replica.fleet, BOARD), step.random.randrange(3)
    places = {
        "after": [others[0], offset],
        "before": others[1],
        "deletes": [[others[2], offset, 2]],
    }
    edit = {"kind": "edit", "board": board, "length": step.one([2, 2, 2, 0, 3])}
    edit.update((field, place) for field, place in places.items() if step.chance(0.6))
    payload = encode(step, edit)
    (edit_id,) = op_ids(step.agent._replica.key.public, SHARED, [commit(payload)])
    text = {"kind": "text", "board": board, "name": BOARD, "edit": edit_id, "text": "𝒳z"}
    payloads = [payload, encode(step, {**text, **provenance(step)})]
    hand(step.anyone(), sign(step, SHARED, payloads))


def govern_without_right(step: StepContext) -> None:
    """A control op against any grant or setting, the founder's included."""
    replica = step.agent._replica
    with replica.db.read():
        grants = list(replica.authority().grants)
        settings = inspection.unjudged_of_kinds(replica.db, ("policy",))
    bodies: list[Body] = [
        {"kind": "revoke", "grant": step.one(grants), "heads": {}},
        {"kind": "grant", "key": replica.key.public, "name": "usurper", "role": "admin"},
        {"kind": "found", "name": "a usurper"},
    ]
    for old in settings[-2:]:
        value: Any = step.one([old.value, None, 7, "x", [], {"a": 1}])
        bodies.append({**old.body, "value": value, "replaces": step.one([[], [old.id]])})
    hand(step.anyone(), sign(step, CONTROL, [encode(step, step.one(bodies))]))


def sign_malformed(step: StepContext) -> None:
    """A signed op that is a real one with a field gone wrong, or is not an op at all."""
    op_id = bytes.fromhex(step.target(*SCHEMAS))
    with step.agent._replica.db.read():
        op = step.agent._replica.unjudged.by_id(op_id)
    assert op is not None and op.kind is not None
    broken = {**op.body, step.one([*op.body, "unknown"]): step.one(_JUNK)}
    packed = step.one([msgpack.packb(broken)] * 3 + [step.random.randbytes(9), b"\x91" * 999])
    permanent = SCHEMAS[op.kind].permanent != step.chance(0.1)
    payload = (PERMANENT if permanent else ERASABLE) + step.random.randbytes(SALT_BYTES) + packed
    if op.space != PRIVATE:
        hand(step.anyone(), sign(step, op.space, [payload]))


def forge(step: StepContext) -> None:
    """An entry that no replica may take: altered, in another's name, or off its chain."""
    victim, payloads = step.another(), [encode(step, claim(step))]
    theirs = sign(replace(step, agent=victim), SHARED, payloads)
    ours = sign(step, SHARED, payloads)
    stranger = step.new_key()
    forgeries = [
        lambda: replace(theirs, signature=ours.signature),
        lambda: replace(theirs, payloads=[encode(step, claim(step))]),
        lambda: sign(step, SHARED, payloads, grant=theirs.header.grant),
        lambda: sign(step, SHARED, payloads, key=stranger),
        lambda: sign(step, SHARED, payloads, fleet=stranger.public),
        lambda: sign(step, SHARED, payloads, position=99, parent=ours.header.parent or ours.hash),
    ]
    forged, peer = step.one(forgeries)(), step.anyone()
    hand(peer, forged)
    with peer._replica.db.read():
        if peer._replica.log.number(forged.hash) is not None:
            raise AssertionError(f"{peer.name} took a forged entry.")
