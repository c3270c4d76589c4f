"""Members that misbehave: they sign what the API would never write, and hand it to any peer."""

from dataclasses import replace
from typing import Any

import msgpack

from crdt_memory._errors import NotFound
from crdt_memory._memory import Memory
from crdt_memory_integrity.entry import (
    ERASABLE,
    PERMANENT,
    SALT_BYTES,
    Entry,
    commit,
    op_ids,
    sign_entry,
)
from crdt_memory_integrity.keys import SigningKey
from crdt_memory_integrity.names import CONTROL, PRIVATE, SHARED, name_hash
from crdt_memory_integrity.ops import SCHEMAS, Body, encode_payload

from ._replicas import entries_of
from ._turn import BOARD, TEAM, Turn

_JUNK: tuple[Any, ...] = (None, -1, 2**63, 1e308, float("nan"), "", b"\0", [], [[b""]], {"a": 1})


def equivocate(turn: Turn) -> None:
    """Two entries at one position, each for a different peer."""
    for entry in [_sign(turn, SHARED, [_payload(turn, _claim(turn))]) for _ in range(2)]:
        _hand(turn.anyone(), entry)


def withhold(turn: Turn) -> None:
    """An entry without its body, which the author may or may not give up later."""
    entry = _sign(turn, SHARED, [_payload(turn, _claim(turn)) for _ in range(2)])
    _hand(turn.another(), replace(entry, payloads=[entry.payloads[0], None]))
    turn.simulation._excused.add(entry.op_ids()[1])
    if turn.chance(0.7):
        _hand(turn.agent, entry)


def stonewall(turn: Turn) -> None:
    """For a while it goes on announcing entries, and sends none."""
    network, address = turn.simulation._network, turn.simulation._find(turn.agent).address
    until = network.now + 10
    network.drops = lambda sender, message: (
        sender == address and network.now < until and bool(getattr(message, "entries", ()))
    )
    turn.simulation._note(f"{turn.simulation._find(turn.agent).name} withholds entries for 10 s")


def backdate(turn: Turn) -> None:
    """An entry dated long ago, on an old link of the chain. It may repeat an op that is held."""
    own = [e for e in entries_of(turn.agent) if e.header.author == turn.agent._replica.key.public]
    if not (own := [entry for entry in own if entry.header.space != PRIVATE]):
        raise NotFound("There is nothing to backdate yet.")
    old = turn.one(own)
    repeated = [payload for payload in old.payloads if payload and turn.chance(0.6)]
    place: dict[str, Any] = (
        {"position": old.header.position + 1, "parent": old.hash} if turn.chance(0.5) else {}
    )
    payloads = repeated or [_payload(turn, _claim(turn))]
    _hand(turn.anyone(), _sign(turn, old.header.space, payloads, time=1, **place))


def overreach(turn: Turn) -> None:
    """A well-formed op that names whatever it likes, with no regard for rights or scope."""
    ids = [bytes.fromhex(turn.target(*SCHEMAS if turn.chance(0.3) else ())) for _ in range(2)]
    field = turn.one(["replaces", "supersedes", "because"])
    bodies: list[Body] = [
        {**_claim(turn), field: ids},
        {**_claim(turn), field: ids, "revision": True},
        {"kind": "note", "text": "acme", "key": "billing", field: ids, **_provenance(turn)},
        {"kind": turn.one(["retract", "archive", "restore"]), "targets": ids, **_provenance(turn)},
    ]
    space = turn.one([SHARED, SHARED, SHARED, TEAM])
    _hand(turn.anyone(), _sign(turn, space, [_payload(turn, turn.one(bodies))]))


def vandalise(turn: Turn) -> None:
    """An erasure of anyone's op, even a permanent one, which also says that another is dead."""
    kinds = SCHEMAS if turn.chance(0.3) else ()
    target, dead = (bytes.fromhex(turn.target(*kinds)) for _ in range(2))
    erasure = _payload(turn, {"kind": "erase", "targets": [target], "dead": [dead]})
    _hand(turn.anyone(), _sign(turn, turn.one([SHARED, SHARED, SHARED, TEAM]), [erasure]))


def scribble(turn: Turn) -> None:
    """A board edit that hangs on, and deletes from, any place, whether or not that exists."""
    others = [bytes.fromhex(turn.target("edit")) for _ in range(3)]
    board, offset = name_hash(turn.agent._replica.fleet, BOARD), turn.random.randrange(3)
    places = {
        "after": [others[0], offset],
        "before": others[1],
        "deletes": [[others[2], offset, 2]],
    }
    edit = {"kind": "edit", "board": board, "length": turn.one([2, 2, 2, 0, 3])}
    edit.update((field, place) for field, place in places.items() if turn.chance(0.6))
    payload = _payload(turn, edit)
    (edit_id,) = op_ids(turn.agent._replica.key.public, SHARED, [commit(payload)])
    text = {"kind": "text", "board": board, "name": BOARD, "edit": edit_id, "text": "𝒳z"}
    payloads = [payload, _payload(turn, {**text, **_provenance(turn)})]
    _hand(turn.anyone(), _sign(turn, SHARED, payloads))


def usurp(turn: Turn) -> None:
    """A control op against any grant or setting, the founder's included."""
    replica = turn.agent._replica
    with replica.db.read():
        grants = list(replica.authority().grants)
        settings = replica.log.ops("kind = 'policy'")
    bodies: list[Body] = [
        {"kind": "revoke", "grant": turn.one(grants), "heads": {}},
        {"kind": "grant", "key": replica.key.public, "name": "usurper", "role": "admin"},
        {"kind": "found", "name": "a usurper"},
    ]
    for old in settings[-2:]:
        value: Any = turn.one([old.body.get("value"), None, 7, "x", [], {"a": 1}])
        bodies.append({**old.body, "value": value, "replaces": turn.one([[], [old.id]])})
    _hand(turn.anyone(), _sign(turn, CONTROL, [_payload(turn, turn.one(bodies))]))


def mangle(turn: Turn) -> None:
    """A signed op that is a real one with a field gone wrong, or is not an op at all."""
    op_id = bytes.fromhex(turn.target(*SCHEMAS))
    with turn.agent._replica.db.read():
        op = turn.agent._replica.unjudged.by_id(op_id)
    assert op is not None
    broken = {**op.body, turn.one([*op.body, "unknown"]): turn.one(_JUNK)}
    packed = turn.one([msgpack.packb(broken)] * 3 + [turn.random.randbytes(9), b"\x91" * 999])
    permanent = SCHEMAS[op.body["kind"]].permanent != turn.chance(0.1)
    payload = (PERMANENT if permanent else ERASABLE) + turn.random.randbytes(SALT_BYTES) + packed
    if op.space != PRIVATE:
        _hand(turn.anyone(), _sign(turn, op.space, [payload]))


def forge(turn: Turn) -> None:
    """An entry that no replica may take: altered, in another's name, or off its chain."""
    victim, payloads = turn.another(), [_payload(turn, _claim(turn))]
    theirs = _sign(replace(turn, agent=victim), SHARED, payloads)
    ours = _sign(turn, SHARED, payloads)
    stranger = SigningKey(turn.random.randbytes(32))
    forgeries = [
        lambda: replace(theirs, signature=ours.signature),
        lambda: replace(theirs, payloads=[_payload(turn, _claim(turn))]),
        lambda: _sign(turn, SHARED, payloads, grant=theirs.header.grant),
        lambda: _sign(turn, SHARED, payloads, key=stranger),
        lambda: _sign(turn, SHARED, payloads, fleet=stranger.public),
        lambda: _sign(turn, SHARED, payloads, position=99, parent=ours.header.parent or ours.hash),
    ]
    forged, peer = turn.one(forgeries)(), turn.anyone()
    _hand(peer, forged)
    with peer._replica.db.read():
        if peer._replica.log.number(forged.hash) is not None:
            raise AssertionError(f"{peer.name} took a forged entry.")


def _provenance(turn: Turn) -> Body:
    fields = {"origin": turn.one(turn.palette.origins), "user": turn.one(turn.palette.users)}
    return {field: value for field, value in fields.items() if value}


def _claim(turn: Turn) -> Body:
    subject, predicate = turn.slot()
    said = {"subject": subject, "predicate": predicate, "value": turn.one(turn.palette.values)}
    return {"kind": "claim", **said, **_provenance(turn)}


def _payload(turn: Turn, body: Body) -> bytes:
    return encode_payload(body, turn.random.randbytes(SALT_BYTES))


def _sign(
    turn: Turn, space: str, payloads: list[bytes], key: SigningKey | None = None, **changes: Any
) -> Entry:
    """The agent's next entry, under any grant that it ever had."""
    replica = turn.agent._replica
    with replica.db.read():
        heads = replica.log.heads(space, replica.key.public)
        grants = [g.id for g in replica.authority().grants.values() if g.key == replica.key.public]
    if not grants:
        raise NotFound("The agent has lost its grant.")
    head = turn.one(heads) if heads else None
    fields: dict[str, Any] = {
        "fleet": replica.fleet,
        "space": space,
        "grant": turn.one(grants),
        "position": head.position + 1 if head else 0,
        "parent": head.hash if head else None,
        "time": replica.world.now(),
    }
    return sign_entry(key or replica.key, payloads, **{**fields, **changes})


def _hand(peer: Memory, entry: Entry) -> None:
    peer._replica.ingest([entry.encode()])
