"""Opening a link: each side learns that the other's key, already proven, is a member's.

A grant chain is part of the control space, so it is shown only to a known member. When neither
side has heard of the other the caller goes first, once the server has shown that it knows which
fleet is meant.
"""

from hashlib import sha256
from math import inf

from .addresses import as_seen_from_here
from .link import PeerLink
from .log import Problem, outdated
from .messages import FINGERPRINT_BYTES, PAGE_BYTES, PROOF_PAGES_MAX, Hello, Proof, pages
from .state import INSTANCE_MARK, State

PROOF_BYTES_MAX = 16 * 1024 * 1024
PROOFS_BYTES_MAX = 2 * PROOF_BYTES_MAX


def say_hello(state: State, link: PeerLink) -> None:
    tag = _fleet_tag(state, state.key, link.key, calling=link.dialled is not None)
    known = state.is_member(link.key)
    state.send(link, Hello(tag, known, state.instance, link.number, state.address, link.invite))
    if link.dialled is not None:
        link.hello_at = state.now + state.settings.reply_seconds


def may_have_rotated(state: State, link: PeerLink, key: bytes) -> bool:
    """Whether another key, at a member's address, may be that member's next.

    One that is not known yet must still prove its grant, as any stranger must.
    """
    control = state.control
    if link.invite or link.connected or control.level < 2:
        return False
    return key not in control.names or key in control.predecessors


def check_hello(state: State, link: PeerLink, hello: Hello) -> bool:
    """Whether this is another agent of this fleet, with a good invite if it needs one."""
    link.outdated = not hello.instance.startswith(INSTANCE_MARK)
    if hello.fleet_tag != _fleet_tag(state, link.key, state.key, calling=link.dialled is None):
        state.close(link, "foreign-fleet", "the two agents belong to different fleets")
    elif hello.instance == state.instance and link.key == state.key:
        state.close(link, "self", "the address is this agent's own")
    elif link.outdated and state.level > 1:
        reject_outdated(state, link)
    elif hello.invite and link.dialled is None and not state.is_member(link.key):
        problem = state.log.redeem(hello.invite.secret, link.key, hello.invite.name)
        if problem is not None:
            state.close(link, *problem)
    return not link.closed


def on_hello(state: State, link: PeerLink, hello: Hello) -> None:
    if link.hello is None or hello.knows_you:  # An overtaken hello takes nothing back.
        link.hello = hello
    link.address = link.dialled or (hello.address and as_seen_from_here(hello.address, link.host))
    revoked = link.key in state.control.names and not state.is_member(link.key)
    if link.dialled is None:
        answer(state, link)
    elif not link.hello.knows_you:
        if revoked:
            reject(state, link)
        else:
            _send_proof(state, link)


def answer(state: State, link: PeerLink) -> None:
    """Tell the peer that it is known now, or is not, and as the server give any proof it needs."""
    say_hello(state, link)
    if link.hello and not link.hello.knows_you and state.is_member(link.key):
        _send_proof(state, link)


def on_proof(state: State, link: PeerLink, proof: Proof) -> bool:
    """Collect a page. True once all of them have been judged."""
    if link.hello is None or state.is_member(link.key) or proof.page in link.proof:
        return False
    link.proof[proof.page] = proof.entries
    link.proof_bytes += sum(map(len, proof.entries))
    if link.proof_bytes > PROOF_BYTES_MAX or not proof.page < proof.pages <= PROOF_PAGES_MAX:
        state.close(link, "too-large", "a grant chain is over the limit of 16 MiB")
    elif sum(other.proof_bytes for other in state.links.values()) > PROOFS_BYTES_MAX:
        largest = max(state.links.values(), key=lambda other: other.proof_bytes)
        state.close(largest, "busy", "too many strangers are sending grant chains")
    if link.closed or len(link.proof) < proof.pages:
        return False
    entries = [entry for page in sorted(link.proof) for entry in link.proof[page]]
    link.proof, link.proof_bytes = {}, 0
    state.log.accept_proof(link.key, entries)
    return True


def reject(state: State, link: PeerLink) -> None:
    state.close(link, *_rejection(state, link.key))


def reject_outdated(state: State, link: PeerLink) -> None:
    state.close(link, *outdated(state.control.names.get(link.key), state.level))


def close_duplicate(state: State, link: PeerLink) -> None:
    """If two links join the same two processes, close the one that both ends will choose."""
    assert link.hello is not None
    for other in state.open_links():
        if other is link or other.hello is None:
            continue
        if (other.key, other.hello.instance) == (link.key, link.hello.instance):
            stale = state.now - other.heard > 2 * state.settings.compare_seconds
            loser = other if stale else min(other, link, key=lambda one: _rank(state, one))
            state.close(loser, "duplicate", "the two agents are already connected")
            return


def enforce_link_limits(state: State, link: PeerLink) -> None:
    """Keep within the caps by closing older links: a newcomer must never be locked out."""
    settings, others = state.settings, [one for one in state.links.values() if one is not link]
    same_key = [one for one in others if one.connected and one.key == link.key]
    if len(same_key) >= settings.links_per_key_max:
        state.close(min(same_key, key=lambda one: one.heard), "busy", "one key has too many links")
    member = state.is_member(link.key)
    alike = [
        one
        for one in others
        if one.dialled is None and not one.closed and state.is_member(one.key) == member
    ]
    if len(alike) >= (settings.callers_max if member else settings.strangers_max):
        state.close(alike[0], "busy", "this agent has too many callers")


def _rank(state: State, link: PeerLink) -> tuple[bytes, int]:
    assert link.hello is not None
    if link.dialled is not None:
        return state.instance, link.number
    return link.hello.instance, link.hello.serial


def _rejection(state: State, key: bytes) -> Problem:
    if key in state.control.names:
        return Problem("revoked", f"the agent {key.hex()[:12]} has been revoked")
    return Problem("stranger", f"the agent {key.hex()[:12]} has no grant in this fleet")


def _send_proof(state: State, link: PeerLink) -> None:
    if state.now < link.proved_at + state.settings.reply_seconds:
        return
    chain = list(pages(state.log.proof(), len, PAGE_BYTES)) or [()]
    # Checkpoints can make it too long. Its end is enough for a peer that holds the start.
    while len(chain) > PROOF_PAGES_MAX or sum(len(e) for p in chain for e in p) > PROOF_BYTES_MAX:
        del chain[0]
    for number, page in enumerate(chain):
        state.send(link, Proof(number, len(chain), page))
    # A long chain is not repeated on one link: a slow line would only fall further behind.
    link.proved_at = state.now if len(chain) == 1 else inf


def _fleet_tag(state: State, sender: bytes, receiver: bytes, *, calling: bool) -> bytes:
    """Shows knowledge of the fleet's id without giving it away, and cannot be echoed."""
    named = bytes([calling]) + state.log.fleet + sender + receiver
    return sha256(b"crdt-memory/hello\0" + named).digest()[:FINGERPRINT_BYTES]
