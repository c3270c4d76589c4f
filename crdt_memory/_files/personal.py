"""All that a replica holds of one user or tenant: what an erasure of them would destroy."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any

from crdt_memory._beliefs.lens import Lens
from crdt_memory._errors import Invalid
from crdt_memory._model.op import STATEMENT_KINDS, Op, Party, users_credited
from crdt_memory._store.arguments import optional_name, to_datetime
from crdt_memory._store.erasure import with_dependents
from crdt_memory._store.queries.erasure import unjudged_erasable_of
from crdt_memory._store.queries.files import unjudged_outside_control
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.ops import SCHEMAS

# What an op may say that a `Claim` has no field for.
_FURTHER = ("request", "response", "failed", "credit", "credit_tenant")
COLUMNS = ("space", "board", *_FURTHER, "targets")


def party_named(replica: Replica, user: object, tenant: object) -> Party:
    party = Party.named(replica.fleet, optional_name("tenant", tenant), optional_name("user", user))
    if not any(party):
        raise Invalid("Say whose records.\nhint: name a user, a tenant, or both.")
    return party


def ops_of(replica: Replica, party: Party) -> list[Op]:
    """What was written for them or on their word, in every space, whatever became of it."""
    with replica.db.read():
        held = unjudged_erasable_of(replica.db, replica.fleet, party)
        return with_dependents(replica, held, replica.world.now())


def fields_of(replica: Replica, op: Op) -> dict[str, Any]:
    """One op in full. Call it in a transaction."""
    body, lens = op.body, Lens(replica, op.space, op.scope)
    further = {name: body.get(name) for name in _FURTHER}
    if op.kind in STATEMENT_KINDS:
        return vars(lens.claim(op)) | further
    return {
        **further,
        **{name: body.get(name) for name in ("subject", "predicate", "text", "user", "tenant")},
        "kind": "board" if op.kind == "text" else op.kind,
        "text" if op.kind == "lease" else "board": op.name or None,
        "targets": tuple(target.hex() for target in op.targets),
        "origin": lens.rules.origin(op),
        "space": op.space,
        "written_at": to_datetime(op.time),
        "author": lens.rules.name(op.author),
        "author_key": op.author.hex(),
        "id": op.id.hex(),
    }


def unknown_user(replica: Replica, user: str | None, tenant: str | None) -> str:
    """Words for a name that matched nothing. They may name another user: show only an operator."""
    if user is None or tenant is not None:
        whose = "" if user is None else f"a user {user!r} in "
        return f"This replica holds nothing of {whose}a tenant {tenant!r}."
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
