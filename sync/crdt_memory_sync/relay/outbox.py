"""Choosing which entries to put on the stream, and when.

An author sends its own entries at once. Anyone else who holds an unavailable entry first waits for
a random while, and suppresses its repair on seeing it sent, so that each is made about once.
At level 2, what has been on the stream before goes by `backfill`, after such a wait.
"""

from collections.abc import Callable, Iterable
from math import inf

from crdt_memory_integrity.authority import ControlState
from crdt_memory_integrity.names import CONTROL

from ..log import Chain, Head, Log
from ..messages import PAGE_ENTRIES_MAX, PROOF_PAGES_MAX, Proof, pages
from .backfill import Backfills
from .delivery import DeliveryTracker
from .keyring import Keyring
from .messages import MESSAGE_BYTES, Bodies, Content, Entries
from .topics import Frame

_PASS_BYTES = 2 * 1024 * 1024
_PROOF_END_ENTRIES = 2
_WAIT_SECONDS = 1.0
_SPREAD_SECONDS_PER_READER = 0.5
_SPREAD_SECONDS_MAX = 20.0
_BODIES = b""  # Stands for an author in the waits, for the bodies that a space's readers lack.
_BACKFILL = b"backfill"  # Likewise, for a space's backfill.


class Outbox:
    def __init__(
        self,
        log: Log,
        delivery: DeliveryTracker,
        keyring: Keyring,
        backfills: Backfills,
        random: Callable[[int], bytes],
    ) -> None:
        self.drained = False  # The last pass left nothing for a later one.
        self.asked: dict[str, set[bytes]] = {}  # By space: ids of bodies that some reader lacks.
        self._log = log
        self._delivery = delivery
        self._keyring = keyring
        self._backfills = backfills
        self._random = random
        self._due: dict[Chain, float] = {}
        self._proved_under: bytes | None = None
        self._own_control: tuple[Head, ...] | None = None  # As of the last pass.

    @property
    def wake_at(self) -> float:
        return min(self._due.values(), default=inf)

    def suppress_repair(self, chain: Chain) -> None:
        """Another agent is sending this chain, so the wait starts again."""
        self._due.pop(chain, None)

    def frames(self, fleet: ControlState, cursor: int, now: float, *, urgent: bool) -> list[Frame]:
        """The next frames. Call again once they have been read back.

        If it is `urgent`, nothing that is unavailable now waits for others to send it.
        """
        new = unavailable = self._delivery.unavailable()
        old: set[str] = set()
        if self._keyring.level > 1:
            new, old = self._backfills.split(unavailable, now)
        self._schedule(new, old, now, urgent=urgent)
        resent = {space for space in old if self._due[space, _BACKFILL] <= now}
        control = [head for head in new if head.space == CONTROL]
        data = [head for head in new if head.space != CONTROL]
        data = [head for head in data if head.space in resent or self._is_due(head, now)]
        # Readers drop what comes before its sender's grant, or their own.
        left_to_another = CONTROL in old - resent and now < self._backfills.held_until(CONTROL)
        needed = CONTROL in old and not left_to_another
        unknown = (
            (needed or bool(control)) and not left_to_another and self._grant_unavailable(fleet)
        )
        if not (data or resent or unknown):
            control = [head for head in control if self._is_due(head, now)]
        elif needed:
            resent.add(CONTROL)
        self.drained = len(control) + len(data) == len(new) and resent == old
        frames = self._seal_proof(fleet, backfilling=CONTROL in resent) if unknown else []
        for heads, spaces in ((control, resent & {CONTROL}), (data, resent - {CONTROL})):
            entry_frames, whole = self._entries(heads)
            frames += entry_frames
            for space in sorted(spaces):
                if whole:
                    room = _PASS_BYTES - sum(len(frame.data) for frame in frames)
                    proof = self._proof() if unknown and space == CONTROL else []
                    lacked = [head for head in unavailable if head.space == space]
                    more, whole = self._backfills.frames(space, lacked, proof, cursor, room, now)
                    frames += more
                    self._due[space, _BACKFILL] = (
                        self._wait((space, _BACKFILL), now) if whole else -inf
                    )
            if not whole:
                self.drained = False
                return frames
        return frames + self._bodies(now)

    def _schedule(self, new: list[Head], old: set[str], now: float, *, urgent: bool) -> None:
        chains = [head.chain for head in new] + [(space, _BACKFILL) for space in old]
        if urgent:
            self._due.update(dict.fromkeys(chains, -inf))
        chains += [(space, _BODIES) for space, ids in self.asked.items() if ids]
        self._due = {chain: self._due.get(chain) or self._wait(chain, now) for chain in chains}
        # Whoever brings a grant to the stream sends the new reader its past.
        granting = any(head.space == CONTROL and self._is_due(head, now) for head in new)
        before, self._own_control = (
            self._own_control,
            self._delivery.heads.of((CONTROL, self._log.key)),
        )
        granting |= before not in (None, self._own_control)
        for space in old:
            held_until, chain = self._backfills.held_until(space), (space, _BACKFILL)
            if granting:
                self._due[chain] = -inf
            elif -inf < self._due[chain] < held_until:
                self._due[chain] = self._wait(chain, held_until)

    def _is_due(self, head: Head, now: float) -> bool:
        return self._due[head.chain] <= now

    def _wait(self, chain: Chain, now: float) -> float:
        if chain[1] == self._log.key:
            return -inf
        readers = len(self._delivery.readers[chain[0]])
        spread = min(readers * _SPREAD_SECONDS_PER_READER, _SPREAD_SECONDS_MAX)
        return now + _WAIT_SECONDS + spread * int.from_bytes(self._random(2)) / 2**16

    def _grant_unavailable(self, fleet: ControlState) -> bool:
        return not self._has_grant(fleet, self._delivery.available)

    def _has_grant(self, fleet: ControlState, tips: Callable[[Chain], Iterable[bytes]]) -> bool:
        entry_hash = fleet.issued_in.get(fleet.members[self._log.key][0].id)
        authors = {head.author for head in self._delivery.heads.in_space(CONTROL).heads("")}
        have = [one for author in authors for one in tips((CONTROL, author))]
        return self._delivery.reaches(have, entry_hash)

    def _proof(self) -> list[Proof]:
        chain = list(pages(self._log.proof(), len, MESSAGE_BYTES))[:PROOF_PAGES_MAX]
        return [Proof(n, len(chain), one) for n, one in enumerate(chain)]

    def _seal_proof(self, fleet: ControlState, *, backfilling: bool) -> list[Frame]:
        if backfilling:  # That has the whole proof. Its end spares most readers from fetching it.
            if self._backfills.is_sending(CONTROL) or self._has_grant(
                fleet, self._delivery.circulated
            ):
                return []
            ends = [one.entries[-_PROOF_END_ENTRIES:] for one in self._proof()[-1:]]
            return self._seal(CONTROL, [Proof(0, 1, end) for end in ends])
        readers = self._delivery.readers[CONTROL]
        if self._proved_under and self._proved_under == self._keyring.current(CONTROL, readers):
            return []
        frames = self._seal(CONTROL, self._proof())
        self._proved_under = self._keyring.current(CONTROL, readers)
        return frames

    def _entries(self, heads: list[Head]) -> tuple[list[Frame], bool]:
        """A page toward each head, and whether those reach them all."""
        by_space: dict[str, list[bytes]] = {}
        room, whole = _PASS_BYTES, True
        for head in heads:
            if room <= 0:
                whole = False
                break
            have = self._delivery.available(head.chain)
            if self._keyring.level > 1:
                have += self._delivery.circulated(head.chain)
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

    def _bodies(self, now: float) -> list[Frame]:
        frames = []
        for space in [one for one in self.asked if self._due.get((one, _BODIES), inf) <= now]:
            del self._due[space, _BODIES]
            found = ((op_id, self._log.body(op_id)) for op_id in sorted(self.asked.pop(space)))
            bodies = ((op_id, body[1]) for op_id, body in found if body and body[0] == space)
            # The reader's next report asks for the rest.
            if page := next(pages(bodies, lambda pair: len(pair[1]), MESSAGE_BYTES), None):
                frames += self._seal(space, [Bodies(page)])
        return frames

    def _seal(self, space: str, contents: Iterable[Content]) -> list[Frame]:
        readers = self._delivery.readers[space]
        return [frame for one in contents for frame in self._keyring.seal(space, readers, one)]
