"""Telling peers of new heads, and keeping track of who holds what.

An author sends its new entries to its neighbours, who cannot have them yet. Everyone else only
announces heads and lets peers ask, so that each agent is sent an entry about once.

Most announcements tell of entries that the peer already has from someone nearer their author. So,
as in Plumtree, a link on which nobody asks for entries is lazy: there they gather for a while.
"""

from collections.abc import Sequence
from math import inf

from crdt_memory_integrity.names import CONTROL

from .link import Offer, PeerLink
from .log import Chain, Changes, Confirmed, Head
from .messages import HEADS_MAX, PUSH_BYTES_MAX, PUSH_ENTRIES_MAX, Have, Message
from .state import State

OFFERS_MAX = 4096
OFFERS_PER_CHAIN_MAX = 64
_ANNOUNCE_SECONDS = 0.01
_BURST = 8
_UNASKED_SECONDS = 0.25  # Between two announcements on a lazy link.
_ASKED_SECONDS = 5  # How long a request keeps its link from being lazy.


def on_changes(state: State, changes: Changes) -> None:
    """Take in the heads that moved, and announce them."""
    links = state.open_links()
    unannounced: list[Head] = []
    for chain, heads in changes.heads.items():
        before = state.heads.of(chain)
        fresh = [head for head in heads if head not in state.heads]
        state.heads.replace(chain, heads)
        unannounced += fresh
        followed = [head for head in before if head not in state.heads]
        offered = [entry_hash for link in links for entry_hash in link.offers.get(chain, ())]
        held = {head.hash for head in heads}
        if unsure := [entry_hash for entry_hash in offered if entry_hash not in held]:
            held |= state.log.held(unsure)
        for link in links:
            if link.shares(chain[0]):
                _advance(link, followed, fresh)
                _resolve_offers(state, link, chain, held)
    for link in links:
        _queue(state, link, unannounced, changes.own)
        if due(link) <= state.now:
            send_announcement(state, link)


def due(link: PeerLink) -> float:
    """When the link's next announcement is to leave."""
    if not link.unannounced:
        return inf
    if link.urgent or link.announced_at < link.asked_at + _ASKED_SECONDS:
        return link.announce_at
    return link.announced_at + _UNASKED_SECONDS


def send_announcement(state: State, link: PeerLink) -> None:
    """The first few announcements leave at once. In a flood they gather, and leave in batches."""
    heads = [head for head in link.unannounced if head in state.heads and link.shares(head.space)]
    send_heads(state, link, heads, link.pushes)
    link.sent += len(link.pushes)
    link.unannounced, link.pushes, link.urgent, link.announced_at = [], [], False, state.now
    link.announce_at = (
        max(link.announce_at, state.now - _BURST * _ANNOUNCE_SECONDS) + _ANNOUNCE_SECONDS
    )


def send_heads(
    state: State, link: PeerLink, heads: Sequence[Head], entries: Sequence[bytes] = ()
) -> None:
    for at in range(0, len(heads), HEADS_MAX):
        state.send(link, Have(tuple(heads[at : at + HEADS_MAX]), () if at else tuple(entries)))
        state.status_changed = True


def merged(messages: Sequence[Message]) -> list[Message]:
    """The same messages, with announcements in a row made one."""
    found: list[Message] = []
    for message in messages:
        if found and isinstance(last := found[-1], Have) and isinstance(message, Have):
            found[-1] = Have(last.heads + message.heads, last.entries + message.entries)
        else:
            found.append(message)
    return found


def on_heads(state: State, link: PeerLink, heads: Sequence[Head]) -> None:
    """The peer holds these. Ask for any that this replica does not."""
    heads = [head for head in heads if link.shares(head.space)]
    unsure = [head.hash for head in heads if head not in state.heads]
    lacking = set(unsure) - state.log.held(unsure) if unsure else set()
    if lacking:
        lacking -= state.log.bridged_over([head for head in heads if head.hash in lacking])
    for head in heads:
        if head.hash in lacking:
            _note_offer(state, link, head)
        else:
            confirm(state, link, head)
    state.status_changed = True


def confirm(state: State, link: PeerLink, head: Head) -> None:
    """Both sides hold this entry."""
    mine = state.heads.of(head.chain)
    if head in link.lacks:
        del link.lacks[head]
    elif len(mine) == 1 and mine[0] in link.lacks:
        link.lacks[mine[0]] = max(1, mine[0].position - head.position)
    else:
        return
    state.status_changed = True
    whole = not any(one in link.lacks for one in reversed(mine))
    if whole:
        link.rejected.pop(head.chain, None)
    if head.author in (own_keys := state.control.keys_of(state.key)):
        _confirm_own(state, link, head, own_keys)


def _confirm_own(state: State, link: PeerLink, head: Head, keys: list[bytes]) -> None:
    """A key's entries count once the peer holds all those of the keys that it was rotated from."""
    held: tuple[Head, ...] = ()
    for key in keys:
        mine = tuple(state.heads.of((head.space, key)))
        if any(one in link.lacks for one in reversed(mine)):
            # On a forked chain no one entry stands for the rest, so it counts only as a whole.
            held = (head,) if key == head.author and len(mine) == 1 else held
            break
        held = mine or held
    if held:
        link.confirmed.put(head.space, tuple(one.hash for one in held))


def reset_link(state: State, link: PeerLink) -> None:
    """Start afresh with the spaces that the two sides may now share."""
    link.spaces = state.shared_with(link.key)
    link.lacks = {head: head.position + 1 for head in state.heads.within(link.spaces).heads("")}
    link.offers, link.offer_count, link.confirmed, link.rejected = {}, 0, Confirmed(), {}
    link.pushes = []


def entries_offered(state: State, link: PeerLink) -> int:
    """About how many entries the peer has that this replica lacks."""
    return sum(
        max(1, max(offer.head.position for offer in offers.values()) - state.heads.top(chain))
        for chain, offers in link.offers.items()
    )


def withdraw_offers(link: PeerLink, chain: Chain, hashes: Sequence[bytes]) -> None:
    offers = link.offers.get(chain, {})
    for entry_hash in hashes:
        link.offer_count -= offers.pop(entry_hash, None) is not None
    if not offers:
        link.offers.pop(chain, None)


def _queue(
    state: State, link: PeerLink, unannounced: list[Head], own: dict[str, tuple[bytes, ...]]
) -> None:
    waiting = [head for head in link.unannounced if head in state.heads]
    fresh = [head for head in unannounced if link.shares(head.space)]
    link.unannounced = waiting + fresh
    ends = (state.key, *state.control.keys_of(link.key))
    link.urgent |= any(head.author in ends or head.space == CONTROL for head in fresh)
    for space, entries in own.items():
        # A peer that is falling behind is left to ask, at its own pace.
        behind = sum(link.lacks.get(head, 0) for head in state.heads.of((space, state.key)))
        if link.shares(space) and behind <= PUSH_ENTRIES_MAX:
            link.pushes += entries
    if len(link.pushes) > PUSH_ENTRIES_MAX or sum(map(len, link.pushes)) > PUSH_BYTES_MAX:
        link.pushes = []


def _advance(link: PeerLink, followed: list[Head], fresh: list[Head]) -> None:
    """Carry what the peer lacked over from the old heads to the new."""
    reached = max((head.position - link.lacks.pop(head, 0) for head in followed), default=-1)
    for head in fresh:
        link.lacks[head] = max(1, head.position - reached)


def _resolve_offers(state: State, link: PeerLink, chain: Chain, held: set[bytes]) -> None:
    offers = list(link.offers.get(chain, {}).values())
    met = [offer.head for offer in offers if offer.head.hash in held]
    withdraw_offers(link, chain, [head.hash for head in met])
    for head in sorted(met):
        confirm(state, link, head)
    for offer in offers:
        if offer.head.hash not in held:
            _estimate(state, link, offer.head)


def _estimate(state: State, link: PeerLink, theirs: Head) -> None:
    """A peer that is further along a chain probably holds this replica's head, but may not."""
    mine = state.heads.of(theirs.chain)
    if len(mine) == 1 and mine[0] in link.lacks and mine[0].position < theirs.position:
        link.lacks[mine[0]] = 0


def _note_offer(state: State, link: PeerLink, head: Head) -> None:
    _estimate(state, link, head)
    offers = link.offers.get(head.chain, {})
    if head.hash in offers:
        return
    # What does not fit is found again by a later comparison.
    if len(offers) >= OFFERS_PER_CHAIN_MAX:
        least = min(offers.values(), key=lambda offer: (-offer.tries, offer.head.position))
        withdraw_offers(link, head.chain, [least.head.hash])
        link.unfinished |= (
            least.head.position >= head.position or len(state.heads.of(head.chain)) > 1
        )
    if link.offer_count >= OFFERS_MAX:
        link.unfinished = True
        return
    link.offers.setdefault(head.chain, {})[head.hash] = Offer(head)
    link.offer_count += 1
    link.fetch_at = state.now
