"""The control space as of each transaction, without decoding it again for each.

A writer needs the whole `Authority`, which is kept by version and extended by what is new. A reader
needs only the `Rules`, and makes do with the stored summary until the process has an authority.
"""

import threading

from crdt_memory._model.policy import Rules
from crdt_memory_integrity.authority import Authority, ControlState
from crdt_memory_integrity.control_state import ControlSummary
from crdt_memory_integrity.names import CONTROL
from crdt_memory_sync.lru import Lru

from . import control_summary, opening
from .database import Database
from .log import Log

_AUTHORITIES_KEPT = 4  # For readers whose snapshots are a little behind.

_Version = tuple[int, int]
"""The store's generation, and the number of its last control entry."""


class ControlCache:
    """Call it inside a transaction, from any thread."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._lock = threading.RLock()  # Held only to look in the authorities.
        self._authorities: Lru[_Version, Authority] = Lru(_AUTHORITIES_KEPT)
        self._summary: tuple[_Version | None, ControlSummary] = (None, ControlSummary())
        self._rules = Rules(b"", ControlState())

    def authority(self, fleet: bytes) -> Authority:
        memo = self._db.current.memo
        found: Authority | None = memo.get(Authority)
        if found is None:
            found = memo[Authority] = self._load(fleet)
        return found

    def rules(self, fleet: bytes) -> Rules:
        memo = self._db.current.memo
        if authority := memo.get(Authority):
            control = authority.state()
        else:
            control = memo.get(ControlSummary) or self._summarise(fleet)
        rules = self._rules
        if rules.control is not control:
            rules = self._rules = Rules(fleet, control)
        return rules

    def replace(self, authority: Authority) -> None:
        """This transaction has folded control entries, which gave this."""
        self._db.current.memo[Authority] = authority
        self._keep(self._version(), authority)

    def _version(self) -> _Version:
        version: _Version = self._db.row("SELECT generation, control FROM state")
        return version

    def _summarise(self, fleet: bytes) -> ControlState | ControlSummary:
        db = self._db
        if self._authorities or db.current.writing:
            return self.authority(fleet).state()
        version, (held, summary) = self._version(), self._summary
        if held != version:
            opening.check_format(db)  # An upgrade rebuilds, perhaps in another process.
            summary = control_summary.read(db)
            self._keep_policy(summary)
            self._summary = (version, summary)
        db.current.memo[ControlSummary] = summary
        return summary

    def _keep_policy(self, loaded: ControlState | ControlSummary) -> None:
        """Caches take a new object for a change of policy."""
        held = self._rules.control
        if (loaded.policy, loaded.level) == (held.policy, held.level):
            loaded.policy = held.policy

    def _load(self, fleet: bytes) -> Authority:
        db = self._db
        generation, control = version = self._version()
        with self._lock:
            if found := self._authorities.get(version):
                return found
            earlier = [
                (held, authority)
                for (of, held), authority in self._authorities.items()
                if of == generation and held < control
            ]
        if not earlier:
            opening.check_format(db)  # An upgrade rebuilds, perhaps in another process.
        held, base = max(earlier, key=lambda pair: pair[0], default=(0, Authority(fleet)))
        authority, log = base.copy(), Log(db)
        query = "SELECT n FROM entries WHERE space = ? AND +n > ? ORDER BY n"
        for (n,) in db.rows(query, CONTROL, held):
            authority.add(log.entry(n))
        if not earlier:
            self._keep_policy(authority.state())
        self._keep(version, authority)
        return authority

    def _keep(self, version: _Version, authority: Authority) -> None:
        """Share an authority with later transactions, once its entries are sure to stay."""

        def share(committed: bool) -> None:
            if committed:
                with self._lock:
                    self._authorities.put(version, authority)

        if self._db.current.writing:
            self._db.current.on_end.append(share)
        else:
            share(True)
