"""Peers' word that this agent is no member. A revoked agent is cut off, so it gets no proof."""

from crdt_memory._store.replica import Replica

from . import peers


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
