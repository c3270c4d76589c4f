"""Warning of a user whom 0.1 took for one person, and tenants now part in two.

In 0.1 `tenant` only pooled votes, so a program could pass it on some of a user's calls. Joining
those records again would show one tenant's user what a namesake said, so the host must move them.
"""

import logging

from crdt_memory._store.queries import levels
from crdt_memory._store.replica import Replica

from .viewpoint import Viewpoint

_LOG = logging.getLogger("crdt_memory")
_READERS_KEPT = 10_000


class SplitUserWarning:
    """It warns once, and names no user, since no erasure reaches a log."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._checked: set[bytes] = set()
        self._is_due: bool | None = None

    def check(self, view: Viewpoint) -> None:
        if self._is_due is False or view.reader in self._checked:
            return
        db = self._replica.db
        with db.read():
            if self._is_due is None:
                self._is_due = levels.began_at_level_1(db)
            is_split = self._is_due and levels.has_other_half(db, view.space, view.scope)
        if len(self._checked) >= _READERS_KEPT:
            self._checked.clear()
        self._checked.add(view.reader)
        if is_split:
            self._is_due = False
            _LOG.warning(
                "A view of a user %s does not read the records that the same name has %s, as it "
                "did in crdt-memory 0.1. If they are one person, pass the same `tenant` on every "
                "call, and move the records. `crdt-memory doctor` lists who has both in %s.",
                "in a tenant" if view.tenant else "with no tenant",
                "with no tenant" if view.tenant else "in a tenant",
                self._replica.path,
            )
