"""An agent ending its own grants: to leave, or to go on under a new key."""

from collections.abc import Callable

from crdt_memory._errors import Denied
from crdt_memory._store import directory
from crdt_memory._store.replica import Replica
from crdt_memory._store.rights import not_a_member
from crdt_memory_integrity.authority import Grant
from crdt_memory_integrity.control_state import ROTATION_LABEL
from crdt_memory_integrity.keys import KEY_BYTES, SigningKey
from crdt_memory_integrity.names import CONTROL
from crdt_memory_integrity.ops import Body

from .revocation import current_heads


def leave(replica: Replica) -> None:
    """Leaving again changes nothing."""
    with replica.db.write():
        check_may_leave(replica)
        depart(replica, lambda grant: {"kind": "leave"})


def has_departed(replica: Replica) -> bool:
    """Whether this key ended its own membership."""
    with replica.db.read():
        control, me = replica.control(), replica.key.public
        grants = replica.authority().grants_of(me)
        return me not in control.members and any(g.id in control.departures for g in grants)


def check_may_leave(replica: Replica) -> None:
    replica.require_level(2, "Leaving")
    control, me = replica.control(), replica.key.public
    if any(control.depths[grant.id] == 0 for grant in control.members.get(me, ())):
        raise Denied(
            "The founder cannot leave: no other key can replace the admins that it made.\n"
            "hint: move its key to a recovery file first, with `crdt-memory move-root`."
        )


def rotate(replica: Replica) -> bytes:
    new = SigningKey(replica.world.random(KEY_BYTES))

    def rotation(grant: Grant) -> Body:
        proof = new.sign(ROTATION_LABEL, replica.fleet + grant.id)
        return {"kind": "rotate", "key": new.public, "proof": proof}

    def hand_over() -> None:
        replica.require_level(2, "Rotating a key")
        if replica.key.public not in replica.control().members:
            raise not_a_member(replica.authority(), replica.key.public)
        depart(replica, rotation)

    change_key(replica, new, hand_over)
    return new.public


def depart(replica: Replica, body_for: Callable[[Grant], Body]) -> None:
    """End each of the agent's grants, accepting all that it has written. Call it in a write."""
    me = replica.key.public
    heads = {space: ends for space, ends in current_heads(replica, me).items() if space != CONTROL}
    for grant in replica.control().members.get(me, ()):
        body = {**body_for(grant), "grant": grant.id, "heads": heads}
        replica.append(CONTROL, [replica.draft(CONTROL, body)], grant=grant)


def change_key(replica: Replica, new: SigningKey, hand_over: Callable[[], None]) -> None:
    """Make a replica another key's, in one transaction with the old key's last writes.

    The new key is on disk before the store names it, and the store is flushed before the old key
    goes, so a crash at any point leaves a directory that opens.
    """
    with replica.db.flushing():
        with replica.db.write():
            hand_over()
            if replica.path is not None:
                directory.begin_rotation(replica.path, new)
            replica.record_key(new.public)
        replica.key = new
        if replica.path is not None:
            directory.finish_rotation(replica.path, new.public)
