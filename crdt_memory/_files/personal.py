"""All that a replica holds of one user: what an erasure of that user would destroy."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any

from crdt_memory._beliefs.lens import Lens
from crdt_memory._model.op import STATEMENT_KINDS, Op, name_hash, users_credited
from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.erasure import with_dependents
from crdt_memory._store.queries.erasure import unjudged_of_user
from crdt_memory._store.queries.files import unjudged_outside_control
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.ops import SCHEMAS

# What an op may say that a `Claim` has no field for.
_FURTHER = ("request", "response", "failed", "tenant", "credit")
COLUMNS = ("space", "board", *_FURTHER, "targets")


def ops_of(replica: Replica, user: str) -> list[Op]:
    """What was written for a user or on their word, in every space, whatever became of it."""
    scope = name_hash(replica.fleet, user)
    with replica.db.read():
        return with_dependents(replica, unjudged_of_user(replica.db, scope), replica.world.now())


def fields_of(replica: Replica, op: Op) -> dict[str, Any]:
    """One op in full. Call it in a transaction."""
    body, lens = op.body, Lens(replica, op.space, op.scope)
    further = {name: body.get(name) for name in _FURTHER}
    if op.kind in STATEMENT_KINDS:
        return vars(lens.claim(op)) | further
    return {
        **further,
        **{name: body.get(name) for name in ("subject", "predicate", "text", "user")},
        "kind": "board" if op.kind == "text" else op.kind,
        "board": op.name or None,
        "targets": tuple(target.hex() for target in op.targets),
        "origin": lens.rules.origin(op),
        "space": op.space,
        "written_at": to_datetime(op.time),
        "author": lens.rules.name(op.author),
        "author_key": op.author.hex(),
        "id": op.id.hex(),
    }


def unknown_user(replica: Replica, user: str) -> str:
    """Words for a name that matched nothing. They may name another user: show only an operator."""
    names = set()
    with replica.db.read():
        for op in _erasable(unjudged_outside_control(replica.db)):
            names |= {op.user, *users_credited(op)}
    folded = {name.casefold(): name for name in sorted(filter(None, names))}
    guess = "".join(
        f" Did you mean {folded[near]!r}?"
        for near in get_close_matches(user.casefold(), folded, n=1, cutoff=0.8)
    )
    return f"This replica holds nothing of a user {user!r}.{guess}"


def _erasable(ops: Iterable[Op]) -> Iterator[Op]:
    for op in ops:
        if op.kind and not SCHEMAS[op.kind].permanent:
            yield op
