"""One simulated agent: its key, clock and replica, and what it has been promised."""

from random import Random

from crdt_memory._memory import Memory
from crdt_memory._store.queries import inspection
from crdt_memory._store.replica import Replica, World
from crdt_memory_integrity.authority import ControlState
from crdt_memory_integrity.keys import SigningKey
from crdt_memory_sync.simulated import Network

from ._replicas import blank, decode_once, query

START_MICROSECONDS = 1_767_225_600_000_000  # The start of 2026.


class Agent:
    def __init__(
        self, name: str, address: str, fleet: bytes | None, network: Network, random: Random
    ) -> None:
        """With no `fleet`, its own key names one."""
        self.name = name
        self.address = address
        key = SigningKey(random.randbytes(32))
        self._keys = {key.public: key}
        self.serving_key = key.public
        self.flushed = 0  # A rotation is flushed, so no power cut loses the entries up to it.
        self.fleet = fleet or key.public
        self.skew = 0.0
        self.leapt = 0.0  # Seconds that passed with no gossip, for all agents alike.
        self.world = World(now=self._now, random=random.randbytes, decode_entry=decode_once)
        self.memory = Memory(blank(key, self.fleet, self.world))
        self.acknowledged: dict[bytes, None] = {}
        """The entries that its writes made, but for those that its disk has since lost."""
        self.stored = 0  # Counts entries, over all its lives.
        self._network = network
        self._recent: list[ControlState] = []
        self._recent_at = network.now
        self._watch()

    @property
    def replica(self) -> Replica:
        return self.memory._replica

    @property
    def key(self) -> SigningKey:
        return self.replica.key

    def all_keys(self) -> dict[bytes, SigningKey]:
        """Those that it has had, the first first."""
        self._keys.setdefault(self.key.public, self.key)
        return self._keys

    def restart(self, replica: Replica) -> None:
        """Go on with another replica. The caller's `Memory` stays good; its old views do not."""
        self.all_keys()
        self.replica.close()
        Memory.__init__(self.memory, replica)
        held = query(self.memory, inspection.entry_hashes)
        self.acknowledged = {entry: None for entry in self.acknowledged if entry in held}
        self._watch()

    def may_send(self, key: bytes, space: str) -> bool:
        """By what it knows, or knew a moment ago, when it may have begun to send."""
        known = self._recent if self._recent_at == self._network.now else self._recent[-1:]
        return any(control.reads(key, space) for control in known)

    def _now(self) -> int:
        return START_MICROSECONDS + round((self._network.now + self.leapt + self.skew) * 1e6)

    def _watch(self) -> None:
        self._recent = [self.replica.control()]
        self._seen = max(query(self.memory, inspection.entry_numbers), default=0)
        self.flushed = min(self.flushed, self._seen)
        self.replica.listeners.append(self._committed)

    def _committed(self) -> None:
        self.all_keys()
        with self.replica.db.read():
            for n, entry_hash, author in inspection.entries_after(self.replica.db, self._seen):
                self._seen, self.stored = n, self.stored + 1
                if author == self.key.public:
                    self.acknowledged[entry_hash] = None
            if inspection.agent_key(self.replica.db) != self.key.public:
                self.flushed = self._seen
            control = self.replica.authority().state()
        if control is not self._recent[-1]:
            if self._recent_at != self._network.now:
                del self._recent[:-1]
            self._recent.append(control)
            self._recent_at = self._network.now
        self._network.wake(self.address)
