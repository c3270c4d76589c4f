"""Writing erasures: those that an agent is asked for, and those that arriving entries call for."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from crdt_memory._errors import Denied
from crdt_memory._model.op import Op
from crdt_memory._model.policy import Rules
from crdt_memory._model.replacement.tombstones import Eraser, Erasure
from crdt_memory_integrity.authority import Grant
from crdt_memory_integrity.control_state import Voice
from crdt_memory_integrity.keys import SigningKey

from .database import Database
from .draft import Draft
from .feed import Cursor
from .queries import erasure as queries


class Author(Protocol):
    """What this module needs of a `Replica`."""

    db: Database
    key: SigningKey

    def rules(self) -> Rules: ...
    def signer(self) -> Voice: ...
    def grant_for(self, space: str) -> Grant: ...
    def draft(self, space: str, body: dict[str, Any]) -> Draft: ...
    def append(self, space: str, drafts: Sequence[Draft]) -> None: ...


def eraser_for(author: Author, space: str, now: int) -> Eraser:
    source = queries.UnjudgedErasureOps(author.db)
    rules = author.rules()
    return Eraser(source, rules, space, author.signer(), rules.is_admin(author.key.public), now)


def write_erasure(author: Author, space: str, erasure: Erasure) -> None:
    author.append(space, [author.draft(space, body) for body in erasure.bodies()])


def by_space(ops: Iterable[Op]) -> dict[str, list[Op]]:
    found = defaultdict(list)
    for op in ops:
        found[op.space].append(op)
    return found


def with_dependents(author: Author, chosen: Sequence[Op], now: int) -> list[Op]:
    """All that erasing these destroys: they, then what only they keep private to a user."""
    going = {op.id: op for op in chosen}
    for space, ops in by_space(going.values()).items():
        going |= {op.id: op for op in eraser_for(author, space, now).with_dependents(ops)}
    return list(going.values())


def honour_user_erasures(author: Author, last: int, now: int) -> None:
    """Erase this agent's writes for each newly erased user or tenant, which the eraser may lack.

    Ops numbered after `last` came with the order, as to a restored backup, and may be newer.
    """
    rules = author.rules()
    for party, orders in rules.erasure_orders():
        if not queries.mark_honoured(author.db, [order.id for order in orders]):
            continue
        held, me = queries.unjudged_erasable_of(author.db, rules.fleet, party), author.signer()
        own = (op for op in held if op.signer == me and op.n <= last)
        for space, ops in by_space(own).items():
            if _may_write(author, space):
                eraser = eraser_for(author, space, now)
                write_erasure(author, space, eraser.plan(eraser.with_dependents(ops)))


def finish_erasures(author: Author, since: Cursor, now: int) -> None:
    """Deal with the ops that have met the erasure of their premise since the cursor."""
    for space, erased in by_space(queries.unjudged_erased_premises(author.db, since)).items():
        if _may_write(author, space):
            seen_private = queries.held_as_private(author.db, erased)
            write_erasure(author, space, eraser_for(author, space, now).late(erased, seen_private))


def _may_write(author: Author, space: str) -> bool:
    try:
        author.grant_for(space)
    except Denied:  # A reader, or revoked since. An admin who erases again will reach its ops.
        return False
    return True
