"""Whom to call: the seeds, a few members at random, and a few readers of each space.

Members learn addresses from each other. Hearsay is only a hint, since whoever answers must still
prove its key. Now and then one link is traded for a new one, so that two halves of a fleet that
each found enough peers during a partition do meet again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf

from crdt_memory_integrity.names import CONTROL

from .addresses import as_seen_from_here
from .link import Link
from .messages import ADDRESSES_MAX, Contact, Peers
from .state import Dial, State

_PLACES_PER_KEY_MAX = 3
_SPACES_CONSIDERED_MAX = 16
_FIRST_BACKOFF_SECONDS = 0.1
_PLAN_SECONDS = 0.25


@dataclass(slots=True, eq=False)
class Place:
    """An address at which a member may listen."""

    address: str
    key: bytes | None = None
    seed: bool = False  # The user named it, so it is never forgotten, whoever answers there.
    pinned: bool = False  # Called even when there are enough links.
    instance: bytes | None = None
    failures: int = 0
    retry_at: float = -inf


class Overlay:
    def __init__(self, state: State, seeds: Iterable[str], known: Iterable[Contact]) -> None:
        self._state = state
        self._places = {address: Place(address, seed=True, pinned=True) for address in seeds}
        self._by_key: dict[bytes, list[Place]] = {}
        self._rotate_at: float | None = None
        self.plan_at = -inf
        for key, address in known:
            self._learn(key, address, first_hand=False)

    def plan(self) -> None:
        state, settings = self._state, self._state.settings
        if self._rotate_at is None:
            self._rotate_at = state.jitter(settings.rotate_seconds)
        free = self._unlinked()
        due = [place for place in free if place.retry_at <= state.now]
        for place in due:
            if place.pinned:
                self._dial(place)
        candidates = [place for place in due if not place.pinned]
        state.random.shuffle(candidates)
        candidates.sort(key=lambda place: place.failures)
        spaces = self._spaces_of(state.key)
        short = [not self._fill(space, candidates) for space in spaces]
        if state.now >= self._rotate_at:
            self._rotate_at = state.jitter(settings.rotate_seconds)
            self._rotate(state.random.choice(spaces), candidates)
        waits = [p.retry_at for p in free if p.retry_at > state.now and (p.pinned or any(short))]
        self.plan_at = min([self._rotate_at, *waits])

    def replan(self) -> None:
        """Something changed. A short wait lets one plan serve many changes."""
        self.plan_at = min(self.plan_at, self._state.now + _PLAN_SECONDS)

    def opened(self, link: Link) -> None:
        assert link.hello is not None
        if link.address is not None:
            place = self._learn(link.key, link.address, first_hand=True)
            if place is not None:
                place.instance, place.failures = link.hello.instance, 0
        self.share(link)
        self.replan()

    def ended(self, link: Link) -> None:
        assert link.ending is not None
        reason = link.ending.reason
        state, place = self._state, self._places.get(link.dialled or link.address or "")
        self.plan_at = state.now if link.open else min(self.plan_at, state.now + _PLAN_SECONDS)
        if place is None:
            return
        if reason == "duplicate" and link.hello is not None:
            place.instance = link.hello.instance
        # A link that fails as soon as it opens must not be redialled in a tight loop either.
        lasted = link.open and state.now - link.since > state.settings.compare_seconds
        place.failures = 0 if lasted else place.failures + 1
        wait = _FIRST_BACKOFF_SECONDS * 2 ** min(place.failures, 16)
        if reason in ("self", "revoked", "foreign-fleet", "wrong-key"):
            wait = inf
        elif reason == "busy":
            place.pinned, wait = False, max(wait, state.settings.reply_seconds)
        # A seed is the user's own word that someone belongs there, so it is tried more often.
        longest = state.settings.backoff_seconds_max / (6 if place.pinned and wait < inf else 1)
        place.retry_at = inf if reason == "self" else state.jitter(min(wait, longest))
        self.plan_at = min(self.plan_at, place.retry_at)

    def share(self, link: Link) -> None:
        """Send a sample of addresses, first some that can serve each of the peer's spaces."""
        state = self._state
        link.share_at = state.jitter(state.settings.rotate_seconds)
        places = [p for p in self._members() if not p.failures and p.key != link.key]
        state.random.shuffle(places)
        if len(places) > ADDRESSES_MAX:
            useful = [
                place
                for space in self._spaces_of(link.key)
                for place in self._readers(places, space, most=3)
            ]
            places = list(dict.fromkeys(useful + places))[:ADDRESSES_MAX]
        if places:
            state.send(link, Peers(tuple(Contact(p.key or b"", p.address) for p in places)))

    def on_peers(self, link: Link, peers: Peers) -> None:
        for key, given in peers.contacts:
            address = as_seen_from_here(given, link.host)
            known = address is None or address in self._places
            if address and not known and key != self._state.key and self._state.is_member(key):
                self._learn(key, address, first_hand=False)
                self.replan()

    def _learn(self, key: bytes, address: str, *, first_hand: bool) -> Place | None:
        place = self._places.get(address) or Place(address)
        if place.key == key:
            return place
        if address == self._state.address or (place.key is not None and not first_hand):
            return None
        theirs = self._by_key.setdefault(key, [])
        spare = [one for one in theirs if not one.seed]
        if len(spare) >= _PLACES_PER_KEY_MAX and not place.seed:
            worst = max(spare, key=lambda one: one.failures)
            if not (first_hand or worst.failures):
                return None
            theirs.remove(worst)
            del self._places[worst.address]
        if place.key is not None:
            self._by_key[place.key].remove(place)
        place.key = key
        theirs.append(place)
        self._places[address] = place
        return place

    def _members(self) -> list[Place]:
        members = self._state.settlement.members
        return [place for place in self._places.values() if place.key in members]

    def _unlinked(self) -> list[Place]:
        links, members = self._state.links.values(), self._state.settlement.members
        addresses = {link.dialled or link.address for link in links}
        instances = {link.hello.instance for link in links if link.open and link.hello}
        keys = {link.key for link in links if link.open or link.dialled}
        return [
            place
            for place in self._places.values()
            if place.address not in addresses and place.instance not in instances
            if place.seed or (place.key in members and place.key not in keys)
        ]

    def _spaces_of(self, key: bytes) -> list[str]:
        """Some spaces that a member reads, then the control space, which stands for anyone."""
        state, readable = self._state, self._state.readable(key)
        if readable is None and key != state.key:
            return [CONTROL]
        spaces = [s for s in sorted(readable or state.heads.spaces()) if s != CONTROL]
        return [*state.random.sample(spaces, min(len(spaces), _SPACES_CONSIDERED_MAX)), CONTROL]

    def _readers(self, places: Sequence[Place], space: str, *, most: int) -> list[Place]:
        found: list[Place] = []
        for place in places:
            if len(found) >= most:
                break
            if place.key is None or self._state.settlement.reads(place.key, space):
                found.append(place)
        return found

    def _calls(self) -> list[Link]:
        return [link for link in self._state.links.values() if link.dialled is not None]

    def _fill(self, space: str, candidates: list[Place]) -> bool:
        """Call readers of the space until there are enough. False if some are still needed."""
        settings, calls = self._state.settings, self._calls()
        wanted = settings.dials if space == CONTROL else settings.dials_per_space
        have = sum(self._state.settlement.reads(link.key, space) for link in calls)
        chosen = [link for link in calls if not self._is_pinned(link)]
        needed = min(min(wanted, settings.dials) - have, settings.dials_max - len(chosen))
        found = self._readers(candidates, space, most=needed)
        for place in found:
            candidates.remove(place)
            self._dial(place)
        return len(found) >= needed

    def _rotate(self, space: str, candidates: list[Place]) -> None:
        state = self._state
        state.random.shuffle(candidates)  # Here an address that has failed gets an equal chance.
        for place in self._readers(candidates, space, most=min(1, state.settings.dials)):
            chosen = [link for link in self._calls() if link.open and not self._is_pinned(link)]
            idle = [link for link in chosen if not link.offers and not link.lacks]
            if len(chosen) > state.settings.dials and idle:
                state.close(idle[0], "done", "this agent is trying other peers")
            if len(chosen) <= state.settings.dials_max or idle:
                self._dial(place)

    def _is_pinned(self, link: Link) -> bool:
        place = self._places.get(link.dialled or "")
        return place is not None and place.pinned

    def _dial(self, place: Place) -> None:
        expected = b"" if place.seed else place.key or b""
        link = self._state.add_link(dialled=place.address, key=expected)
        self._state.actions.append(Dial(link.number, place.address))
