"""Getting the entries that peers have offered, and serving theirs.

Each chain is reserved for one peer at a time, so entries arrive once. The reservation lasts only
while that peer delivers: if it is slow, or offers and withholds, another is soon asked too.
"""

from collections.abc import Sequence
from math import inf

from crdt_memory_integrity.names import CONTROL

from .backoff import next_wait
from .frames import sendable
from .link import Offer, PeerLink, Request
from .log import Chain, Problem
from .messages import (
    LOCATOR_HASHES_MAX,
    PAGE_BYTES,
    PAGE_ENTRIES_MAX,
    WANTS_MAX,
    Entries,
    Unmet,
    Want,
    WantedEntry,
)
from .state import State

_RESERVE_SECONDS = 0.5
_DELIVERING_RESERVE_SECONDS = 3
_FIRST_RETRY_SECONDS = 0.25
_BRANCHES_MAX = 16
_TRIES_BEFORE_UNMET = 3
_PAGE_TIMEOUT_FACTOR = 4  # A full page may take this many times longer than a short reply.
# About ten times what checking costs, so that useless entries get a tenth of a node's time.
_THROTTLE_SECONDS_PER_ENTRY = 0.002
_THROTTLE_SECONDS_PER_BYTE = 2e-7
_THROTTLE_ALLOWANCE_SECONDS = 1
_WITHHELD = Problem("withheld", "entries were offered, and not delivered in a usable form")


def plan(state: State) -> None:
    """Give up on overdue requests, and make new ones."""
    for link in state.links.values():
        if link.request and state.now >= link.request.deadline:
            _end_request(state, link, met=False)
    ready = [one for one in state.links.values() if not one.request and one.fetch_at <= state.now]
    if not ready:
        return
    reserved = {
        offer.head.chain: link.request.reserved_until
        for link in state.links.values()
        if link.request and link.request.reserved_until > state.now
        for offer in link.request.offers
    }
    for link in sorted(ready, key=lambda one: one.failures):
        if offers := _choose(state, link, reserved):
            _request(state, link, offers)
            reserved.update((offer.head.chain, state.now + _RESERVE_SECONDS) for offer in offers)


def on_want(state: State, link: PeerLink, want: Want) -> None:
    entries: list[bytes] = []
    size = done = 0
    resume = None
    for target, have in want.wanted:
        if size >= PAGE_BYTES or len(entries) >= PAGE_ENTRIES_MAX:
            break
        space = state.log.space_of(target)
        if space is not None and link.shares(space):
            room = (PAGE_ENTRIES_MAX - len(entries), PAGE_BYTES - size)
            found, resume = state.log.page(target, have, *room)
            entries += found
            size += sum(map(len, found))
            if resume is not None:
                break
        done += 1
    link.sent += len(entries)
    link.asked_at = state.now
    state.send(link, Entries(want.request, tuple(entries), done, resume))


def ask_for_more(state: State, link: PeerLink, page: Entries) -> bool:
    """If this is a full page and more follow, ask for the next before storing it."""
    request = link.request
    if request is None or request.number != page.request or page.done >= len(request.wanted):
        return False
    if len(page.entries) < PAGE_ENTRIES_MAX and sum(map(len, page.entries)) < PAGE_BYTES:
        return False  # A trickle must not keep a request alive.
    if not request.delivering and _another_is_delivering(state, link, request):
        link.request, link.fetch_at = None, state.now
        return False
    request.wanted = request.wanted[page.done :]
    if page.resume is not None:
        target, have = request.wanted[0]
        request.wanted[0] = WantedEntry(target, (page.resume, *have[: LOCATOR_HASHES_MAX - 1]))
    request.number = state.serial()
    await_page(state, link, request)
    state.send(link, Want(request.number, tuple(request.wanted)))
    return True


def await_page(state: State, link: PeerLink, request: Request) -> None:
    """Allow time for a full page. The reservation of its chains is not extended."""
    request.deadline = state.now + _timeout(state, link) * _PAGE_TIMEOUT_FACTOR


def store(state: State, link: PeerLink, entries: Sequence[bytes]) -> int:
    """Hand entries to the log, whether or not they were asked for. Returns how many were new."""
    taken, problems = state.log.ingest(entries) if entries else (0, [])
    link.taken += taken
    link.refused += len(problems)
    if taken < len(entries):
        cost = (
            len(entries) * _THROTTLE_SECONDS_PER_ENTRY
            + sum(map(len, entries)) * _THROTTLE_SECONDS_PER_BYTE
        )
        owed = max(
            state.throttled_until.get(link.key, -inf), state.now - _THROTTLE_ALLOWANCE_SECONDS
        )
        state.throttled_until[link.key] = owed + cost * (1 - taken / len(entries))
    if problems:
        state.note(link, sendable(problems[0]))
        if link.request:
            link.request.problem = link.problem
    return taken


def after_page(state: State, link: PeerLink, page: Entries, taken: int) -> None:
    """Judge the link's request, now that this page is in the log and its heads are known."""
    request, link.asked_at = link.request, state.now
    if request is None:
        return
    if request.number != page.request:
        if page.entries:
            request.delivering = 2 * taken > len(page.entries)
        if page.entries and request.delivering:
            request.reserved_until = state.now + _DELIVERING_RESERVE_SECONDS
        return
    unmet = list(filter(link.awaits, request.offers))
    _end_request(state, link, met=not unmet)
    failed = [o for o in unmet if request.problem or o.tries >= _TRIES_BEFORE_UNMET]
    problem = request.problem or _WITHHELD
    for offer in failed:
        offer.problem = problem
    if failed:
        state.note(link, problem)
        state.send(link, Unmet(tuple(offer.head for offer in failed), problem))


def on_unmet(state: State, link: PeerLink, unmet: Unmet) -> None:
    reason, detail = unmet.problem
    problem = sendable(Problem(reason, f"the peer did not take this agent's entries: {detail}"))
    state.note(link, problem)
    for head in unmet.heads:
        if state.heads.of(head.chain) and link.shares(head.space):
            link.rejected[head.chain] = problem


def wake_others(state: State) -> None:
    """Some chains are no longer reserved."""
    for link in state.links.values():
        if link.offers:
            link.fetch_at = state.now


def _choose(state: State, link: PeerLink, reserved: dict[Chain, float]) -> list[Offer]:
    """The highest offers of each free chain: an entry brings all that came before it."""
    chosen: list[Offer] = []
    link.fetch_at = inf
    # Grants go first, or the entries that rest on them would have to wait.
    for chain in sorted(link.offers, key=lambda chain: chain[0] != CONTROL):
        if chain in reserved:
            link.fetch_at = min(link.fetch_at, reserved[chain])
            continue
        offers = sorted(link.offers[chain].values(), key=lambda offer: -offer.head.position)
        link.fetch_at = min(link.fetch_at, *(offer.retry_at for offer in offers))
        due = [offer for offer in offers if offer.retry_at <= state.now]
        chosen += due[: _BRANCHES_MAX if len(state.heads.of(chain)) > 1 else 1]
        if len(chosen) >= WANTS_MAX:
            break
    return chosen[:WANTS_MAX]


def _request(state: State, link: PeerLink, offers: list[Offer]) -> None:
    wanted: list[WantedEntry] = []
    have: dict[Chain, list[bytes]] = {}
    entries = 0
    for head in (offer.head for offer in offers):
        if head.chain not in have:
            held = state.heads.of(head.chain)
            have[head.chain] = state.log.locator(head.chain) if held else []
        wanted.append(WantedEntry(head.hash, tuple(have[head.chain][:LOCATOR_HASHES_MAX])))
        have[head.chain].insert(0, head.hash)  # A later branch need not repeat this one's trunk.
        entries += max(1, head.position - state.heads.top(head.chain))
    timeout = _timeout(state, link) * min(1 + entries / 100, _PAGE_TIMEOUT_FACTOR)
    reserved_until = state.now + _RESERVE_SECONDS
    link.request = Request(state.serial(), offers, wanted, state.now + timeout, reserved_until)
    state.send(link, Want(link.request.number, tuple(wanted)))


def _another_is_delivering(state: State, link: PeerLink, request: Request) -> bool:
    """Whether another peer, asked for some of the same chains, is already delivering."""
    chains = {offer.head.chain for offer in request.offers}
    others = [one.request for one in state.links.values() if one is not link and one.request]
    return any(
        offer.head.chain in chains
        for other in others
        if other.delivering and other.reserved_until > state.now
        for offer in other.offers
    )


def _timeout(state: State, link: PeerLink) -> float:
    """A peer that was late gets longer next time: its line may just be slow."""
    return state.settings.reply_seconds * max(1, min(link.failures, 5))


def _end_request(state: State, link: PeerLink, *, met: bool) -> None:
    assert link.request is not None
    for offer in filter(link.awaits, link.request.offers):
        offer.wait = next_wait(offer.wait, _FIRST_RETRY_SECONDS, state.settings.backoff_seconds_max)
        offer.tries += 1
        offer.retry_at = state.jitter(offer.wait)
    link.failures = 0 if met else link.failures + 1
    link.request = None
    wake_others(state)
