"""Signing entries without the API's checks, as a member that misbehaves does."""

from typing import Any

from crdt_memory._errors import NotFound
from crdt_memory._memory import Memory
from crdt_memory._store.draft import set_voice
from crdt_memory_integrity.entry import SALT_BYTES, Entry, sign_entry
from crdt_memory_integrity.keys import SigningKey
from crdt_memory_integrity.ops import Body, encode_payload

from ._agreement import names_of
from ._step_context import StepContext


def provenance(step: StepContext) -> Body:
    fields = {"origin": step.one(step.vocabulary.origins)}
    fields["tenant"], fields["user"] = names_of(step.one(step.vocabulary.users))
    return {field: value for field, value in fields.items() if value}


def claim(step: StepContext) -> Body:
    subject, predicate = step.slot()
    said = {"subject": subject, "predicate": predicate, "value": step.one(step.vocabulary.values)}
    return {"kind": "claim", **said, **provenance(step)}


def encode(step: StepContext, body: Body) -> bytes:
    """With the agent's voice, without which it would be void."""
    set_voice(body, step.agent._replica.voice())
    return raw_payload(step, body)


def raw_payload(step: StepContext, body: Body) -> bytes:
    return encode_payload(body, step.random.randbytes(SALT_BYTES))


def sign(
    step: StepContext,
    space: str,
    payloads: list[bytes],
    key: SigningKey | None = None,
    **changes: Any,
) -> Entry:
    """The agent's next entry, under any grant that it ever had."""
    replica = step.agent._replica
    with replica.db.read():
        level = replica.authority().level
        heads = replica.log.heads(space, replica.key.public)
        grants = [g.id for g in replica.authority().grants.values() if g.key == replica.key.public]
    if not grants:
        raise NotFound("The agent has lost its grant.")
    head = step.one(heads) if heads else None
    fields: dict[str, Any] = {
        "format": level,
        "fleet": replica.fleet,
        "space": space,
        "grant": step.one(grants),
        "position": head.position + 1 if head else 0,
        "parent": head.hash if head else None,
        "time": replica.world.now(),
    }
    entry = sign_entry(key or replica.key, payloads, **{**fields, **changes})
    for op_id in entry.op_ids():
        step.settings_seen.setdefault(op_id, set())
    step.dishonest.update(entry.op_ids())
    return entry


def hand(peer: Memory, entry: Entry) -> None:
    peer._replica.ingest([entry.encode()])
