"""Following the log: its heads, the fleet's level, and who reads each space."""

from crdt_memory_integrity.authority import ControlState
from crdt_memory_integrity.names import CONTROL

from ..log import Log
from . import topics
from .delivery import DeliveryTracker
from .keyring import Keyring


class Membership:
    def __init__(self, log: Log, delivery: DeliveryTracker, keyring: Keyring) -> None:
        self.control = ControlState()
        self.followed: tuple[str, ...] = ()  # The topics that are this agent's at level 2.
        self.polls = 0  # That found a change.
        self._log = log
        self._delivery = delivery
        self._keyring = keyring
        self._spaces: set[str] = {CONTROL}

    def __contains__(self, key: bytes) -> bool:
        return key in self.control.members

    def poll(self) -> None:
        """Heads and readers come from one snapshot, so no entry outruns a revocation."""
        if (changes := self._log.poll()) is None:
            return
        self.polls += 1
        # A checkpoint may have dropped all that was held of a chain.
        before = self._delivery.heads.within(None).heads("") if changes.complete else []
        for chain, heads in ({head.chain: () for head in before} | changes.heads).items():
            self._delivery.set_heads(chain, heads)
        self._keyring.raise_level(changes.level)
        spaces = {space for space, _ in changes.heads} - self._spaces
        if changes.control is not self.control:
            self.control = changes.control
            self.followed = topics.read_by(self._log.fleet, self._log.key, self.control)
            spaces |= self._spaces | self._delivery.readers.keys()
        for space in spaces:
            self._list_readers(space)

    def may_read(self, space: str) -> bool:
        allowed = space == CONTROL or self.control.reads(self._log.key, space)
        if allowed and space not in self._spaces:
            self._list_readers(space)
        return allowed

    def _list_readers(self, space: str) -> None:
        self._spaces.add(space)
        control, me = self.control, self._log.key
        readers = [key for key in control.members if control.reads(key, space)]
        # A space that this agent may no longer read is one in which it has nobody to write to.
        self._delivery.set_readers(space, frozenset(readers if me in readers else [me]))
