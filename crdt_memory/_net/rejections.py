"""Peers' word that this agent is no member. A revoked agent is cut off, so it gets no proof."""

import logging
import threading

from crdt_memory._errors import Denied
from crdt_memory._store.replica import Replica
from crdt_memory._store.rights import not_a_member

from . import peers

_LOG = logging.getLogger("crdt_memory")
_REVOKED = (
    "Its peers say that this agent has been revoked, so nothing that it writes reaches them, and "
    "no write or erasure of theirs reaches it.\n"
    "hint: join in a new directory, and delete this one. Or have an admin `admit` its key."
)


def rejected_by(replica: Replica) -> list[bytes]:
    """The members whose last word was that this key has been revoked, or has left."""
    db, query = replica.db, "SELECT peer FROM local_peers WHERE reason = 'revoked'"
    with db.read():
        if not db.has_table("local_peers"):
            return []
        rows = db.rows(f"{query} AND instr(detail, ?)", replica.key.public.hex()[:12])
        return [peer for (peer,) in rows if peer in replica.control().members]


def seems_revoked(replica: Replica) -> bool:
    """An admin's word is taken. Another member's is, unless some admin still talks to this one."""
    control, told = replica.control(), rejected_by(replica)
    grants = control.members.get(replica.key.public, ())
    if not told or any(control.depths[grant.id] == 0 for grant in grants):
        return False  # None can revoke the founder.
    linked = [bytes.fromhex(one.key) for one in peers.drift(replica) if one.key and one.connected]
    return any(map(control.is_admin, told)) or not any(map(control.is_admin, linked))


def require_member(replica: Replica) -> None:
    """Raise `Denied` if this agent has left, has expired, or an admin says that it is revoked."""
    with replica.db.read():
        control = replica.control()
        if replica.key.public not in control.members:
            raise not_a_member(replica.authority(), replica.key.public)
        replica.own_rights().require_unexpired(replica.world.now())
        if any(map(control.is_admin, rejected_by(replica))) and seems_revoked(replica):
            raise Denied(_REVOKED)


def warn_if_revoked(replica: Replica) -> None:
    """Once for each opening. Its writes are not refused, since a peer's word is no proof."""
    warned = replica.service(_warned)
    if warned.is_set() or not seems_revoked(replica):
        return
    if replica.key.public in replica.control().members:  # One that has left knows why.
        warned.set()
        _LOG.warning("%s is cut off. %s", replica.path, _REVOKED)


def _warned(_: Replica) -> threading.Event:
    return threading.Event()
