"""What an erasure leaves to do: records that mention its target, and agents that lack it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import Any

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.records import Claim
from crdt_memory._model.definitions import written_forms
from crdt_memory._model.op import STATEMENT_KINDS, Op, Party, is_summary
from crdt_memory._model.policy import Rules
from crdt_memory._model.subjects import subjects_of
from crdt_memory._model.values import spelling
from crdt_memory._net.confirmations import holders, readers
from crdt_memory._store import text_index
from crdt_memory._store.queries import erasure as queries
from crdt_memory._store.replica import Replica
from crdt_memory._store.text import holds_name
from crdt_memory_integrity.names import loose

_MENTION_LENGTH_MIN = 4  # A claim's shorter value, such as "yes", identifies nothing.
_UNSEARCHED = frozenset(("kind", "layer", "markers"))


def mentions(
    replica: Replica,
    targets: Collection[Op],
    names: Collection[str] | None,
    among: Callable[[Op], bool],
    related: Collection[Op] = (),
) -> Iterator[Claim]:
    """What is `related`, rests on the targets, or holds a name: by default, what they say."""
    erased = {op.id for op in targets}
    linked = _resting_on(replica, erased) | {op.n for op in related}
    needles = defaultdict(list)  # By the number of an op that may hold them.
    for needle in {loose(text) for text in names or _contents(targets)}:
        for n in text_index.ops_mentioning(replica.db.sql, needle):
            needles[n].append(needle)
    lens_for = cache(lambda space, scope: Lens(replica, space, scope))
    for op in sorted(replica.unjudged.numbered(list({*linked, *needles})), key=lambda op: op.n):
        if op.id in erased or op.kind not in (*STATEMENT_KINDS, "open", "text") or not among(op):
            continue
        fields = [value for field, value in op.body.items() if field not in _UNSEARCHED]
        if op.n in linked or any(
            holds_name(text, needle)
            for text in map(loose, _texts(fields))
            for needle in needles[op.n]
        ):
            yield lens_for(op.space, op.scope).claim(op)


def spellings(rules: Rules, subject: str, ops: Collection[Op]) -> set[str]:
    """The ways to write a subject. Policy has only its aliases' hashes, so the ops supply those."""
    hashes = rules.aliases(subject)
    used = {name for op in ops for name in subjects_of(op)}
    names = {subject, *(name for name in used if rules.subject_hash(name) in hashes)}
    if rules.loose_subjects:
        names |= {form for name in names for form in written_forms(spelling(name))}
    return names


def ever_sent(replica: Replica, spaces: Collection[str]) -> tuple[str, ...]:
    """The other agents that were ever granted one of these spaces, and have not left or expired."""
    control = replica.control()
    expired = {g for g, ends in control.revocations.items() if any(end.until for end in ends)}
    gone = expired | control.departures.keys()
    grants = [grant for grant in replica.authority().grants.values() if grant.id not in gone]
    return _names(replica, {grant.key for grant in grants if any(map(grant.reads, spaces))})


def still_lacking(replica: Replica, party: Party) -> tuple[str, ...]:
    """The members not known to hold this agent's erasures, or the party's, whoever ordered those.

    On an admin there are none for a party that was never erased.
    """
    me, control, rules = replica.key.public, replica.control(), replica.rules()
    orders = [o for named, its in rules.erasure_orders() if _overlap(named, party) for o in its]
    if any(party) and not orders and rules.is_admin(me):
        return ()
    keys: set[bytes] = set()
    own_keys = control.keys_of(me)
    for author in {*own_keys, *(order.author for order in orders)}:
        ids = [order.id for order in orders if order.author == author]
        erasures = queries.last_erasures(replica.db, author)
        for space, entry_hash in erasures + queries.entries_holding(replica.db, ids):
            lacking = set(readers(replica, space))
            if author in own_keys:  # Peers confirm only this agent's entries.
                lacking -= set(holders(replica, space, entry_hash))
            keys.update(key for key in lacking if author not in control.keys_of(key))
    return _names(replica, keys)


def _overlap(a: Party, b: Party) -> bool:
    """Whether they are the same, or one is a part of the other, as a tenant's user is."""
    shared = [x == y for x, y in zip(a, b, strict=True) if x and y]
    return bool(shared) and all(shared)


def _resting_on(replica: Replica, ids: Collection[bytes]) -> set[int]:
    """By number. A long summary rests on its parts through the summaries of their groups."""
    found: set[int] = set()
    while new := queries.numbers_resting_on(replica.db, ids) - found:
        found |= new
        ids = [op.id for op in replica.unjudged.numbered(list(new)) if is_summary(op)]
    return found


def _names(replica: Replica, keys: set[bytes]) -> tuple[str, ...]:
    control = replica.control()
    others = keys - {replica.key.public}
    return tuple(sorted(control.names[key] for key in others if not control.is_offline(key)))


def _contents(ops: Collection[Op]) -> list[str]:
    said = (op.text or op.value for op in ops)
    return [text for text in said if type(text) is str and len(loose(text)) >= _MENTION_LENGTH_MIN]


def _texts(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) in (list, dict):
        for item in [*value, *value.values()] if type(value) is dict else value:
            yield from _texts(item)
