"""Sending entries again, at level 2, at no cost to the readers who have them.

The entries go on a topic that nobody follows. A short `Backfill` notice then tells the space's
readers which heads they reach. Whoever holds those heads counts them as available, and downloads
nothing. Whoever does not fetches the frames.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from ..log import Head, Log
from ..messages import PAGE_ENTRIES_MAX, Proof, pages
from . import topics
from .delivery import DeliveryTracker
from .head_lists import HeadLists
from .keyring import Keyring, Opened
from .messages import MESSAGE_BYTES, REPORTED_HEADS_MAX, Backfill, Entries
from .runs import Run
from .topics import Frame

_NOTICE_SECONDS = 10  # A long backfill says this often that it is under way.
_HOLD_SECONDS = 25  # How long the others then leave it to its sender.


class Fetch(NamedTuple):
    """The frames of a topic between two places in the stream."""

    topic: str
    after: int
    before: int


@dataclass(slots=True)
class _UnderWay:
    readers: frozenset[bytes]
    after: int
    notice_at: float = -inf
    reached: dict[Head, bytes] = field(default_factory=dict)  # By target: the last entry sent.


class Backfills:
    def __init__(
        self, log: Log, delivery: DeliveryTracker, keyring: Keyring, lists: HeadLists
    ) -> None:
        self.fetched: dict[str, int] = {}  # By topic: how far an unfinished one has been read.
        self._log = log
        self._delivery = delivery
        self._keyring = keyring
        self._lists = lists
        self._sending: dict[str, _UnderWay] = {}
        self._held_until: dict[str, float] = {}

    def split(self, unavailable: list[Head], now: float) -> tuple[list[Head], set[str]]:
        """The heads that no reader has been sent yet, and the spaces that need a backfill."""
        delivery = self._delivery
        while delivery.gained_readers:  # Whoever admitted them goes first.
            self._held_until[delivery.gained_readers.pop()] = now + _HOLD_SECONDS
        new, spaces = [], set()
        for head in unavailable:
            sent = delivery.circulated(head.chain)
            if delivery.heads.count(head.space) > REPORTED_HEADS_MAX:  # No notice could list them.
                delivery.forget_circulated(head.chain)
                new.append(head)
            elif sent or head.author == self._log.key:
                if not delivery.reaches(sent, head.hash):
                    new.append(head)
                have = delivery.available(head.chain)
                if not all(delivery.reaches(have, tip) for tip in sent):
                    spaces.add(head.space)
            else:  # It may have been sent before this agent came.
                spaces.add(head.space)
        self._sending = {space: one for space, one in self._sending.items() if space in spaces}
        return new, spaces

    def is_sending(self, space: str) -> bool:
        return space in self._sending

    def held_until(self, space: str) -> float:
        """Until then, another agent is taken to be backfilling the space."""
        return -inf if space in self._sending else self._held_until.get(space, -inf)

    def start_again(self, spaces: Iterable[str]) -> None:
        """What was sent of these so far, or left out, cannot be counted on."""
        for space in spaces:
            self._sending.pop(space, None)

    def frames(
        self,
        space: str,
        heads: list[Head],
        proof: Sequence[Proof],
        cursor: int,
        room: int,
        now: float,
    ) -> tuple[list[Frame], bool]:
        """About `room` bytes more on the way to these heads, and whether that ends the backfill."""
        readers, seal = self._delivery.readers[space], self._keyring.seal
        contents: list[Proof | Entries] = []
        if space not in self._sending or self._sending[space].readers != readers:
            self._sending[space] = _UnderWay(readers, cursor)
            contents += proof
        under_way = self._sending[space]
        entries, done = self._entries(under_way, heads, room)
        contents += map(Entries, pages(entries, len, MESSAGE_BYTES))
        topic = topics.backfill(self._log.fleet, self._log.key, space)
        frames = [frame for one in contents for frame in seal(space, readers, one, topic)]
        frames = [frame._replace(wakes=False) for frame in frames]
        if done:
            del self._sending[space]
            frames += seal(space, readers, Backfill(under_way.after, self._lists.shorten(space)))
        elif now >= under_way.notice_at:
            under_way.notice_at = now + _NOTICE_SECONDS
            frames += seal(space, readers, Backfill(under_way.after, None))
        return frames, done

    def to_fetch(
        self, opened: Opened, notice: Backfill, sequence: int, *, joining: bool
    ) -> Fetch | None:
        """The frames behind a notice, if this agent needs them and has not read them."""
        sender, space = opened.message[:2]
        topic = topics.backfill(self._log.fleet, sender, space)
        after = max(notice.after, self.fetched.get(topic, 0))
        if sender == self._log.key or after >= sequence - 1:
            return None
        if notice.heads is None:
            needed = joining or not self._delivery.heads.count(space)
        else:
            listed = self._lists.expand(space, notice.heads, public=False)
            needed = listed is None or bool(
                self._delivery.lacking(Head(space, *one) for one in listed)
            )
        return Fetch(topic, after, sequence) if needed else None

    def on_notice(self, opened: Opened, notice: Backfill, sequence: int, now: float) -> bool:
        """False if this agent may still lack some of the entries."""
        delivery, (sender, space, audience, _) = self._delivery, opened.message
        believed = not delivery.doubts.is_doubted(space, sender, now)
        if notice.heads is None:
            if believed and sender != self._log.key:
                delivery.doubts.relied_on(space, sender)
                self._held_until[space] = now + _HOLD_SECONDS
            return True
        self.fetched.pop(topics.backfill(self._log.fleet, sender, space), None)
        if (listed := self._lists.expand(space, notice.heads)) is None:
            return False
        heads = [Head(space, *one) for one in listed]
        if believed:
            delivery.doubts.relied_on(space, sender)
            if audience == delivery.audience(space):
                delivery.gained_readers.discard(space)
                self._held_until.pop(space, None)
            for head in filter(delivery.holds, heads):
                whole_chain = Run(None, head.hash, head)
                delivery.seen_on_stream(audience, whole_chain, sequence, opened.key_sequence)
        return not delivery.lacking(heads)

    def _entries(
        self, under_way: _UnderWay, heads: list[Head], room: int
    ) -> tuple[list[bytes], bool]:
        entries: list[bytes] = []
        for head in heads:
            while under_way.reached.get(head) != head.hash:
                if room <= 0:
                    return entries, False
                sent = [one for to, one in under_way.reached.items() if to.chain == head.chain]
                have = [*self._delivery.available(head.chain), *sent]
                page = self._log.page(head.hash, have, PAGE_ENTRIES_MAX, room)
                entries += page.entries
                room -= sum(map(len, page.entries))
                under_way.reached[head] = page.resume or head.hash
        return entries, True
