"""What an erasure leaves to do: records that mention its target, and agents that lack it."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.records import Claim
from crdt_memory._model.op import STATEMENT_KINDS, Op, name_hash
from crdt_memory._model.policy import FORGET
from crdt_memory._net.confirmations import holders, readers
from crdt_memory._store.replica import Replica
from crdt_memory._store.text import holds_name
from crdt_memory_integrity.names import CONTROL, loose

_MENTION_LENGTH_MIN = 4  # A claim's shorter value, such as "yes", identifies nothing.
_UNSEARCHED = frozenset(("kind", "layer", "markers"))


def mentions(replica: Replica, targets: Sequence[Op], named: str | None) -> Iterator[Claim]:
    """What rests on the targets, or holds the name. With no name, what the targets say."""
    erased = {op.id for op in targets}
    needles = {loose(text) for text in ([named] if named else _contents(targets))}
    for op in replica.log.scan("space != ?", CONTROL):
        if op.id in erased or op.kind not in (*STATEMENT_KINDS, "open", "text"):
            continue
        fields = [value for field, value in op.body.items() if field not in _UNSEARCHED]
        if not erased.isdisjoint(op.body.get("because", ())) or any(
            holds_name(text, needle) for text in map(loose, _texts(fields)) for needle in needles
        ):
            yield Lens(replica, op.space, op.scope).claim(op)


def ever_sent(replica: Replica, spaces: Collection[str]) -> tuple[str, ...]:
    """The other agents that were ever granted one of these spaces."""
    grants = replica.authority().grants.values()
    return _names(replica, {grant.key for grant in grants if any(map(grant.reads, spaces))})


def still_lacking(replica: Replica, user: str | None) -> tuple[str, ...]:
    """The members not known to hold this agent's erasures, unless it never erased the user."""
    control, me = replica.control(), replica.key.public
    orders = control.policy.get(FORGET, {}).get(name_hash(replica.fleet, user), []) if user else []
    if user and not orders and replica.rules().is_admin(me):
        return ()
    entries = "SELECT ops.space, hash, max(entry) FROM ops CROSS JOIN entries ON entries.n = entry"
    rows = replica.db.rows(f"{entries} WHERE kind = 'erase' AND ops.author = ? GROUP BY 1", me)
    for order in (order for order in orders if order.author == me):
        rows += replica.db.rows(f"{entries} WHERE id = ?", order.id)
    keys: set[bytes] = set()
    for space, entry_hash, _ in rows:
        keys.update(set(readers(replica, space)) - set(holders(replica, space, entry_hash)))
    return _names(replica, keys)


def _names(replica: Replica, keys: set[bytes]) -> tuple[str, ...]:
    names = replica.control().names
    return tuple(sorted(names[key] for key in keys - {replica.key.public}))


def _contents(ops: Sequence[Op]) -> list[str]:
    said = (op.body.get("text", op.body.get("value")) for op in ops)
    return [text for text in said if type(text) is str and len(loose(text)) >= _MENTION_LENGTH_MIN]


def _texts(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) in (list, dict):
        for item in [*value, *value.values()] if type(value) is dict else value:
            yield from _texts(item)
