"""Revoking admins with the root's key, from a replica that may lack much of what they wrote.

A revocation voids every entry that it does not accept, for good, and an admin writes to every
space. So what this replica lacks matters:

    the key was   its writes that are not here           its grants and policy that are not here
    lost          stay, by date: the op has `until`      are void
    stolen        are void, unless a version names them  are void

A thief can backdate, so a stolen key gets no `until`. The report says what is known to be missing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from crdt_memory._errors import Invalid
from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.delta import decode_version
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.names import CONTROL, SHARED

from . import revocation
from .membership import find_agent


@dataclass(frozen=True, slots=True, kw_only=True)
class Revoked:
    """One agent that a recovery removes."""

    name: str
    key: str
    stolen: bool
    last_control_entry: datetime | None  # Its latest grant, revocation or policy held here.
    removed: tuple[str, ...]  # With any whose grants are rolled back.
    voided: tuple[str, ...]  # Of the ops held here.


def revoke_all(
    replica: Replica, lost: Sequence[bytes], stolen: Sequence[bytes], after: bytes | str | None
) -> list[Revoked]:
    """Call it in a write, signing as the root."""
    # The stolen go first: a rollback can restore a lost admin that the thief had revoked.
    return [_revoke(replica, key, key in stolen, after) for key in [*stolen, *lost]]


def find_keys(replica: Replica, agents: Sequence[str]) -> list[bytes]:
    with replica.db.read():
        keys = list(dict.fromkeys(find_agent(replica, agent) for agent in agents))
    if any(replica.control().is_offline(key) for key in keys):
        raise Invalid(
            "That is the founder's key, which nothing can revoke.\n"
            "hint: `crdt-memory members` lists the admins."
        )
    return keys


def unseen_spaces(replica: Replica, after: bytes | str | None) -> list[str]:
    """The granted spaces of which neither this replica nor the version has any entry."""
    with replica.db.read():
        named = {space for grant in replica.authority().grants.values() for space in grant.spaces}
        seen = set(replica.log.spaces())
    if isinstance(after, bytes):
        seen |= decode_version(replica, after).held.keys()
    return sorted((named | {SHARED}) - seen)


def _revoke(replica: Replica, key: bytes, stolen: bool, after: bytes | str | None) -> Revoked:
    log = replica.log
    times = [header.time for _, header in log.ancestry(CONTROL, key).entries.values()]
    point, until = (after, None) if stolen else (None, replica.world.now())
    report = revocation.revoke(replica, key.hex(), point, dry_run=False, until=until)
    return Revoked(
        name=replica.control().names[key],
        key=key.hex(),
        stolen=stolen,
        last_control_entry=to_datetime(max(times)) if times else None,
        removed=report.removed,
        voided=report.voided,
    )
