"""Whom to call: the seeds, a few members at random, and a few readers of each space.

Members learn addresses from each other. Those are only hints, since whoever answers must still
prove its key. Now and then one link is traded for a new one, so that two halves of a fleet that
each found enough peers during a partition do meet again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf

from crdt_memory_integrity.names import CONTROL

from .addresses import as_seen_from_here
from .backoff import next_wait
from .link import PeerLink
from .messages import ADDRESSES_MAX, Contact, Peers
from .state import ROUTINE, Dial, State

_ENDPOINTS_PER_KEY_MAX = 3
_SPACES_CONSIDERED_MAX = 16
_FIRST_BACKOFF_SECONDS = 0.1
_PLAN_SECONDS = 0.25
_SHARE_SECONDS_MAX = 300


@dataclass(slots=True, eq=False)
class Endpoint:
    """An address at which a member may listen."""

    address: str
    key: bytes | None = None
    seed: bool = False  # The user named it, so it is never forgotten, whoever answers there.
    pinned: bool = False  # Called even when there are enough links.
    instance: bytes | None = None
    failures: int = 0  # Calls in a row that opened no link.
    wait: float = 0
    retry_at: float = -inf


class Overlay:
    def __init__(self, state: State, seeds: Iterable[str], known: Iterable[Contact]) -> None:
        self._state = state
        self._endpoints = {address: Endpoint(address, seed=True, pinned=True) for address in seeds}
        self._by_key: dict[bytes, list[Endpoint]] = {}
        self._rotate_at: float | None = None
        self.plan_at = -inf
        for key, address in known:
            self._learn(key, address)

    def plan(self) -> None:
        state, settings = self._state, self._state.settings
        if self._rotate_at is None:
            self._rotate_at = state.jitter(settings.rotate_seconds)
        free = self._unlinked()
        due = [endpoint for endpoint in free if endpoint.retry_at <= state.now]
        for endpoint in due:
            if endpoint.pinned:
                self._dial(endpoint)
        candidates = [endpoint for endpoint in due if not endpoint.pinned]
        state.random.shuffle(candidates)
        candidates.sort(key=lambda endpoint: endpoint.failures)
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

    def opened(self, link: PeerLink) -> None:
        assert link.hello is not None
        if link.address is not None:
            endpoint = self._learn(
                link.key, link.address, proven=link.dialled is not None, own=True
            )
            if endpoint is not None:
                endpoint.instance, endpoint.failures = link.hello.instance, 0
        self.share(link)
        self.replan()

    def ended(self, link: PeerLink) -> None:
        assert link.ending is not None
        self.replan()
        endpoint = self._endpoints.get(link.dialled or link.address or "")
        if endpoint is None or (
            link.dialled is None and not (link.open and endpoint.key == link.key)
        ):
            return  # What a caller claims about an address must not count against it.
        reason = link.ending.reason
        if reason == "wrong-key" and not endpoint.seed:
            self._forget(endpoint)
        elif reason == "self" and endpoint.address == self._state.address:
            endpoint.retry_at = inf
        else:  # Any other name that led here may be a load balancer's, and lead elsewhere next.
            self._back_off(endpoint, link, reason)

    def _back_off(self, endpoint: Endpoint, link: PeerLink, reason: str) -> None:
        state, settings = self._state, self._state.settings
        if reason == "duplicate" and link.hello is not None:
            endpoint.instance = link.hello.instance
        endpoint.failures += not link.open and reason not in ROUTINE
        # A link that ends as soon as it opens must not be redialled in a tight loop either.
        lasted = link.open and state.now - link.since > settings.compare_seconds
        last_wait = 0 if lasted else endpoint.wait
        # A seed is the user's own word that someone belongs there, so it is tried more often.
        eager = endpoint.pinned and reason != "self"
        longest = settings.compare_seconds if eager else settings.backoff_seconds_max
        endpoint.wait = next_wait(last_wait, _FIRST_BACKOFF_SECONDS, longest)
        if reason in ("revoked", "foreign-fleet", "newer-format"):
            endpoint.wait = settings.backoff_seconds_max
        elif reason == "busy":
            endpoint.pinned, endpoint.wait = False, max(endpoint.wait, settings.reply_seconds)
        endpoint.retry_at = state.jitter(endpoint.wait)
        self.plan_at = min(self.plan_at, endpoint.retry_at)

    def share(self, link: PeerLink) -> None:
        """Send a sample of addresses, first some that can serve each of the peer's spaces."""
        state = self._state
        # Often while a link is young, since one message may be lost; then ever more rarely.
        age = state.now - link.since + state.settings.reply_seconds
        link.share_at = state.jitter(min(2 * age, _SHARE_SECONDS_MAX))
        endpoints = [p for p in self._members() if not p.failures and p.key != link.key]
        state.random.shuffle(endpoints)
        if len(endpoints) > ADDRESSES_MAX:
            useful = [
                endpoint
                for space in self._spaces_of(link.key)
                for endpoint in self._readers(endpoints, space, most=3)
            ]
            endpoints = list(dict.fromkeys(useful + endpoints))[:ADDRESSES_MAX]
        if endpoints:
            state.send(link, Peers(tuple(Contact(p.key or b"", p.address) for p in endpoints)))

    def on_peers(self, link: PeerLink, peers: Peers) -> None:
        for key, given in peers.contacts:
            address = as_seen_from_here(given, link.host)
            new = address not in self._endpoints and key != self._state.key
            if address and new and self._state.is_member(key) and self._learn(key, address):
                self.replan()

    def _learn(
        self, key: bytes, address: str, *, own: bool = False, proven: bool = False
    ) -> Endpoint | None:
        """An address is second-hand, its owner's `own` word, or `proven` by an answered call."""
        endpoint = self._endpoints.get(address) or Endpoint(address)
        if endpoint.key == key:
            return endpoint
        taken = endpoint.key is not None and not (proven or (own and endpoint.failures))
        if taken or address == self._state.address:
            return None
        spare = [one for one in self._by_key.get(key, ()) if not one.seed]
        if len(spare) >= _ENDPOINTS_PER_KEY_MAX and not endpoint.seed:
            worst = max(spare, key=lambda one: one.failures)
            if not (own or worst.failures):
                return None
            self._forget(worst)
        if endpoint.key is not None:
            self._forget(endpoint)
        endpoint.key = key
        self._by_key.setdefault(key, []).append(endpoint)
        self._endpoints[address] = endpoint
        return endpoint

    def _forget(self, endpoint: Endpoint) -> None:
        assert endpoint.key is not None
        self._by_key[endpoint.key].remove(endpoint)
        del self._endpoints[endpoint.address]

    def _members(self) -> list[Endpoint]:
        members = self._state.control.members
        return [endpoint for endpoint in self._endpoints.values() if endpoint.key in members]

    def _unlinked(self) -> list[Endpoint]:
        links, members = self._state.links.values(), self._state.control.members
        addresses = {link.dialled or link.address for link in links}
        instances = {link.hello.instance for link in links if link.open and link.hello}
        keys = {link.key for link in links if link.open or link.dialled}
        return [
            endpoint
            for endpoint in self._endpoints.values()
            if endpoint.address not in addresses and endpoint.instance not in instances
            if endpoint.seed or (endpoint.key in members and endpoint.key not in keys)
        ]

    def _spaces_of(self, key: bytes) -> list[str]:
        """Some spaces that a member reads, then the control space, which stands for anyone."""
        state, readable = self._state, self._state.readable(key)
        if readable is None and key != state.key:
            return [CONTROL]
        spaces = [s for s in sorted(readable or state.heads.spaces()) if s != CONTROL]
        return [*state.random.sample(spaces, min(len(spaces), _SPACES_CONSIDERED_MAX)), CONTROL]

    def _readers(self, endpoints: Sequence[Endpoint], space: str, *, most: int) -> list[Endpoint]:
        found: list[Endpoint] = []
        for endpoint in endpoints:
            if len(found) >= most:
                break
            if endpoint.key is None or self._state.control.reads(endpoint.key, space):
                found.append(endpoint)
        return found

    def _calls(self) -> list[PeerLink]:
        return [link for link in self._state.links.values() if link.dialled is not None]

    def _fill(self, space: str, candidates: list[Endpoint]) -> bool:
        """Call readers of the space until there are enough. False if some are still needed."""
        settings, calls = self._state.settings, self._calls()
        wanted = settings.dials if space == CONTROL else settings.dials_per_space
        have = sum(self._state.control.reads(link.key, space) for link in calls)
        chosen = [link for link in calls if not self._is_pinned(link)]
        needed = min(min(wanted, settings.dials) - have, settings.dials_max - len(chosen))
        found = self._readers(candidates, space, most=needed)
        for endpoint in found:
            candidates.remove(endpoint)
            self._dial(endpoint)
        return len(found) >= needed

    def _rotate(self, space: str, candidates: list[Endpoint]) -> None:
        state = self._state
        state.random.shuffle(candidates)  # Here an address that has failed gets an equal chance.
        for endpoint in self._readers(candidates, space, most=min(1, state.settings.dials)):
            chosen = [link for link in self._calls() if link.open and not self._is_pinned(link)]
            idle = [link for link in chosen if not link.offers and not link.lacks]
            if len(chosen) > state.settings.dials and idle:
                state.close(idle[0], "done", "this agent is trying other peers")
            if len(chosen) <= state.settings.dials_max or idle:
                self._dial(endpoint)

    def _is_pinned(self, link: PeerLink) -> bool:
        endpoint = self._endpoints.get(link.dialled or "")
        return endpoint is not None and endpoint.pinned

    def _dial(self, endpoint: Endpoint) -> None:
        expected = b"" if endpoint.seed else endpoint.key or b""
        link = self._state.add_link(dialled=endpoint.address, key=expected)
        self._state.actions.append(Dial(link.number, endpoint.address))
