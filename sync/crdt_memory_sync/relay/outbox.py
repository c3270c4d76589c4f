"""Choosing which entries to put on the stream, and when.

An author sends its own entries at once. Anyone else who holds an unavailable entry first waits for
a random while, and suppresses its repair on seeing it sent, so that each is made about once.
"""

from collections.abc import Callable, Iterable
from math import inf

from crdt_memory_integrity.authority import ControlState
from crdt_memory_integrity.names import CONTROL

from ..log import Chain, Head, Log
from ..messages import PAGE_ENTRIES_MAX, PROOF_PAGES_MAX, Proof, pages
from .delivery import DeliveryTracker
from .keyring import Keyring
from .messages import MESSAGE_BYTES, Bodies, Content, Entries

_PASS_BYTES = 2 * 1024 * 1024
_WAIT_SECONDS = 1.0
_SPREAD_SECONDS_PER_READER = 0.5
_SPREAD_SECONDS_MAX = 20.0
_BODIES = b""  # Stands for an author in the waits, for the bodies that a space's readers lack.


class Outbox:
    def __init__(
        self, log: Log, delivery: DeliveryTracker, keyring: Keyring, random: Callable[[int], bytes]
    ) -> None:
        self.drained = False  # The last pass left nothing for a later one.
        self.asked: dict[str, set[bytes]] = {}  # By space: ids of bodies that some reader lacks.
        self._log = log
        self._delivery = delivery
        self._keyring = keyring
        self._random = random
        self._due: dict[Chain, float] = {}
        self._proved_under: bytes | None = None

    @property
    def wake_at(self) -> float:
        return min(self._due.values(), default=inf)

    def suppress_repair(self, chain: Chain) -> None:
        """Another agent is sending this chain, so the wait starts again."""
        self._due.pop(chain, None)

    def make_all_due(self) -> None:
        """Send all that is unavailable now without waiting for others to."""
        self._due.update({head.chain: -inf for head in self._delivery.unavailable()})

    def frames(self, fleet: ControlState, now: float) -> list[bytes]:
        """The next frames. Call again once they have been read back."""
        unavailable = self._delivery.unavailable()
        chains = [head.chain for head in unavailable]
        chains += [(space, _BODIES) for space, ids in self.asked.items() if ids]
        self._due = {chain: self._due.get(chain) or self._wait(chain, now) for chain in chains}
        control = [head for head in unavailable if head.space == CONTROL]
        data = [head for head in unavailable if head.space != CONTROL and self._is_due(head, now)]
        unknown = bool(control) and self._grant_unavailable(fleet)
        # Readers drop what comes before its sender's grant, or their own.
        control = [head for head in control if data or unknown or self._is_due(head, now)]
        self.drained = len(control) + len(data) == len(unavailable)
        frames = self._proof() if unknown else []
        entry_frames, whole = self._entries(control)
        frames += entry_frames
        if whole:
            entry_frames, whole = self._entries(data)
            frames += entry_frames + self._bodies(now)
        self.drained &= whole
        return frames

    def _is_due(self, head: Head, now: float) -> bool:
        return self._due[head.chain] <= now

    def _wait(self, chain: Chain, now: float) -> float:
        if chain[1] == self._log.key:
            return -inf
        readers = len(self._delivery.readers[chain[0]])
        spread = min(readers * _SPREAD_SECONDS_PER_READER, _SPREAD_SECONDS_MAX)
        return now + _WAIT_SECONDS + spread * int.from_bytes(self._random(2)) / 2**16

    def _grant_unavailable(self, fleet: ControlState) -> bool:
        entry_hash = fleet.issued_in.get(fleet.members[self._log.key][0].id)
        authors = {head.author for head in self._delivery.heads.in_space(CONTROL).heads("")}
        have = [one for author in authors for one in self._delivery.available((CONTROL, author))]
        return not self._delivery.reaches(have, entry_hash)

    def _proof(self) -> list[bytes]:
        readers = self._delivery.readers[CONTROL]
        if self._proved_under and self._proved_under == self._keyring.current(CONTROL, readers):
            return []
        chain = list(pages(self._log.proof(), len, MESSAGE_BYTES))[:PROOF_PAGES_MAX]
        frames = self._seal(CONTROL, [Proof(n, len(chain), one) for n, one in enumerate(chain)])
        self._proved_under = self._keyring.current(CONTROL, readers)
        return frames

    def _entries(self, heads: list[Head]) -> tuple[list[bytes], bool]:
        """A page toward each head, and whether those reach them all."""
        by_space: dict[str, list[bytes]] = {}
        room, whole = _PASS_BYTES, True
        for head in heads:
            if room <= 0:
                whole = False
                break
            have = self._delivery.available(head.chain)
            page = self._log.page(head.hash, have, PAGE_ENTRIES_MAX, min(room, 4 * MESSAGE_BYTES))
            by_space.setdefault(head.space, []).extend(page.entries)
            room -= sum(map(len, page.entries))
            if page.resume is None:
                self.suppress_repair(head.chain)
            else:
                whole = False
        frames = []
        for space, entries in by_space.items():
            frames += self._seal(space, map(Entries, pages(entries, len, MESSAGE_BYTES)))
        return frames, whole

    def _bodies(self, now: float) -> list[bytes]:
        frames = []
        for space in [one for one in self.asked if self._due.get((one, _BODIES), inf) <= now]:
            del self._due[space, _BODIES]
            found = ((op_id, self._log.body(op_id)) for op_id in sorted(self.asked.pop(space)))
            bodies = ((op_id, body[1]) for op_id, body in found if body and body[0] == space)
            # The reader's next report asks for the rest.
            if page := next(pages(bodies, lambda pair: len(pair[1]), MESSAGE_BYTES), None):
                frames += self._seal(space, [Bodies(page)])
        return frames

    def _seal(self, space: str, contents: Iterable[Content]) -> list[bytes]:
        readers = self._delivery.readers[space]
        return [frame for one in contents for frame in self._keyring.seal(space, readers, one)]
