"""Writing a policy op so that it stays the last word, whoever is rolled back later.

A policy op stops counting only while a valid op names it in `replaces`. Naming just the winner is
not enough::

    founder   trusted <------------------------------.
    admin        ^-- unverified <-- trusted <--- founder: unverified

Roll the admin back, and nothing valid names the first op unless the last one does. So a new op
names every op held on its name, but for those that a *dependable* op names already: one that is
valid whenever the new op is. Those are the founder's, and the writer's own earlier ones under the
same grant. An admin therefore names each op once, however often it writes.
"""

from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

from crdt_memory._store.draft import Draft
from crdt_memory._store.queries.fleet import own_head
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.control_state import PolicyOp
from crdt_memory_integrity.names import CONTROL

_REPLACES_PER_OP = 1000


def set_policy(replica: Replica, topic: str, values: Mapping[bytes, Any]) -> None:
    """Set values under their 32-byte names, replacing those held. None withdraws one.

    Needs an admin. What is written here can never be erased.
    """
    with replica.db.write():
        is_dependable, drafts = _dependable_test(replica), []
        for name, value in values.items():
            held = replica.authority().policy_ops(topic, name)
            dependable = {op.id: op for op in held if is_dependable(op)}
            named = {old for op in dependable.values() for old in op.replaces}
            unnamed = sorted({op.id for op in held} - named)
            only = dependable.get(unnamed[0]) if len(unnamed) == 1 else None
            if only is None or repr(only.value) != repr(value):  # To `==`, 1 is True.
                body = {"kind": "policy", "topic": topic, "name": name, "value": value}
                drafts += _drafts(replica, body, unnamed)
        replica.append(CONTROL, drafts)


def _dependable_test(replica: Replica) -> Callable[[PolicyOp], bool]:
    grant, me = replica.grant_for(CONTROL).id, replica.key.public
    if len(replica.log.heads(CONTROL, me)) < 2:
        return lambda op: op.grant in (replica.fleet, grant)
    # A revocation can keep one branch of a forked chain and void the other.
    branch = replica.authority().ancestors([own_head(replica.db, CONTROL, me)[0] or b""])
    return lambda op: op.grant == replica.fleet or (op.grant == grant and op.entry in branch)


def _drafts(replica: Replica, body: dict[str, Any], replaced: list[bytes]) -> list[Draft]:
    """One op or, if it cannot name them all, a run in which each also names the one before."""
    rest = iter(replaced)
    drafts = [replica.draft(CONTROL, {**body, "replaces": list(islice(rest, _REPLACES_PER_OP))})]
    while some := list(islice(rest, _REPLACES_PER_OP)):
        drafts.append(replica.draft(CONTROL, {**body, "replaces": [drafts[-1].id, *some]}))
    return drafts
