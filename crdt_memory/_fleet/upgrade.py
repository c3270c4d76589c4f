"""Raising a fleet's level, once its members can follow."""

import logging

from crdt_memory._errors import Denied
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.entry import FORMAT
from crdt_memory_integrity.names import CONTROL

from . import releases
from .upgrade_changes import changed_beliefs

_LOG = logging.getLogger("crdt_memory")
_NAMED_MAX = 50


def upgrade(replica: Replica, force: bool) -> list[str]:
    """Raise the level, and warn of the beliefs that change. A log gets no user's words."""
    check_ready(replica, force)
    changed = changed_beliefs(replica)  # It reads every belief, so no lock is held.
    unseen = raise_level(replica, force)
    if changed:
        shared = [one for one in changed if one.user is None]
        _LOG.warning(
            "Beliefs whose values or markers the upgrade changed: %s, of which users' own: %s.%s",
            f"{len(changed):,}",
            f"{len(changed) - len(shared):,}",
            "".join(f"\n{c.space}: {c.subject!r} {c.predicate!r}" for c in shared[:_NAMED_MAX]),
        )
    return unseen


def raise_level(replica: Replica, force: bool) -> list[str]:
    with replica.db.write():
        unseen = check_ready(replica, force)
        if replica.authority().level < FORMAT:
            replica.append(CONTROL, [replica.draft(CONTROL, {"kind": "upgrade"})], level=FORMAT)
        return unseen


def check_ready(replica: Replica, force: bool) -> list[str]:
    """The members that an upgrade would shut out. Without `force`, any raises `Denied`."""
    with replica.db.read():
        replica.grant_for(CONTROL)
        if replica.authority().level >= FORMAT:
            return []
        control = replica.control()
        seen = releases.seen(replica, control.members)
        behind = [key for key in control.members if key not in seen or seen[key].level < FORMAT]
        behind.sort(key=lambda key: (control.names[key], key))
        if behind and not force:
            raise _not_ready([f"{control.names[key]!r} ({key.hex()[:8]})" for key in behind])
        return [control.names[key] for key in behind]


def _not_ready(names: list[str]) -> Denied:
    more = f" and {len(names) - _NAMED_MAX:,} more" if len(names) > _NAMED_MAX else ""
    return Denied(
        "The fleet was not upgraded. Not yet seen to run crdt-memory 0.2 or later: "
        f"{', '.join(names[:_NAMED_MAX])}{more}.\n"
        "hint: upgrade each and let it sync or serve, or revoke it. With `force`, each is shut "
        "out until it is upgraded, and keeps its unsent writes."
    )
