"""Passing work to another agent.

A token carries no memories. It names the sender's heads, and the recipient reads its own replica
once that holds them, so a handoff obeys scope, quarantine and erasure like any other read.
"""

import base64
import re
import time
from dataclasses import astuple, dataclass
from itertools import chain, zip_longest
from typing import Any

import msgpack

from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._errors import Denied, Invalid, Timeout
from crdt_memory._fleet.membership import find_agent
from crdt_memory._store.horizon import is_accounted_for
from crdt_memory._store.queries.recall import gaps_up_to
from crdt_memory._store.replica import Replica
from crdt_memory._store.text import estimate_tokens
from crdt_memory_integrity import keys, shapes
from crdt_memory_integrity.names import CONTROL

from . import briefing, notes, packing
from .grounds import fit_with_grounds
from .indexing import read_indexed
from .passage_index import PassageIndex
from .reading import deliver, query_vector
from .records import Handoff, Hit, Recall, handoff_heading
from .request import filling
from .resolver import Resolver
from .search import Search
from .signals import mentions

_PREFIX = "handoff1."
_ANY_VERSION = re.compile(r"handoff\d+\.")
_LABEL = b"crdt-memory/handoff"
_POLL_SECONDS = 0.02
_TOKEN_BYTES_MAX = 1 << 20


@dataclass(frozen=True, slots=True)
class _Ticket:
    """What a token says."""

    sender: bytes
    recipient: bytes
    space: str
    scope: bytes
    about: list[str]
    note: bytes | None  # The id of the sender's note.
    heads: list[bytes]  # Of the space and of the control space.
    gaps: int  # How many bodies the sender itself lacked.


_SHAPES: tuple[shapes.Check, ...] = (
    shapes.digest,
    shapes.digest,
    shapes.name,
    lambda scope: type(scope) is bytes,
    shapes.list_of(shapes.name, notes.ABOUT_MAX),
    lambda note: note is None or shapes.digest(note),
    shapes.list_of(shapes.digest, _TOKEN_BYTES_MAX),
    lambda gaps: type(gaps) is int,
)


def hand_off(viewpoint: Viewpoint, to: Any, about: tuple[str, ...], note: str | None) -> str:
    replica, space = viewpoint.replica, viewpoint.space
    if viewpoint.batch is not None:
        raise Invalid("A batch's writes are not stored yet.\nhint: hand off after its block.")
    if not 1 <= len(about) <= notes.ABOUT_MAX:
        raise Invalid(
            f"A handoff is about 1 to {notes.ABOUT_MAX} things, not {len(about):,}.\n"
            "hint: name the subjects, or the questions, that the next agent needs."
        )
    recipient = find_agent(replica, to)
    if recipient != replica.key.public and not replica.control().reads(recipient, space):
        raise Denied(
            f"{replica.control().names[recipient]!r} may not read the space {space!r}.\n"
            "hint: an admin can admit it with that space."
        )
    viewpoint.screened({"about": about})  # The token carries them.
    note_id = None
    if note is not None:
        with viewpoint.write() as writer:
            note_id = bytes.fromhex(notes.write_note(writer, note, {"about": about}).id)
    with replica.db.read():
        heads = [head.hash for each in (CONTROL, space) for head in replica.log.heads(each)]
        gaps = len(replica.log.gaps(space))
    sender, scope = replica.key.public, viewpoint.stated_scope
    ticket = _Ticket(sender, recipient, space, scope, list(about), note_id, heads, gaps)
    packed = msgpack.packb(astuple(ticket))
    signed = replica.key.sign(_LABEL, replica.fleet + packed) + packed
    return _PREFIX + base64.urlsafe_b64encode(signed).decode().rstrip("=")


def resume(viewpoint: Viewpoint, token: object, timeout: float, budget: int) -> Handoff:
    replica = viewpoint.replica
    ticket = _decode(token, replica.fleet)
    _check_binding(ticket, viewpoint)
    _wait(replica, ticket, timeout)
    control = replica.control()
    if ticket.sender not in control.members:
        if any(ticket.sender in earlier for earlier in control.predecessors.values()):
            raise Denied(
                "The sender has rotated the key that signed this handoff, so it proves nothing.\n"
                "hint: ask the sender for a new one."
            )
        raise Denied(
            "The sender of this handoff is not a member of the fleet, or was revoked.\n"
            "hint: `brief` gives what still stands on a subject."
        )
    return _assemble(viewpoint, ticket, control.names[ticket.sender], budget)


def _decode(token: object, fleet: bytes) -> _Ticket:
    try:
        if not isinstance(token, str) or len(token) > _TOKEN_BYTES_MAX:
            raise ValueError
        text = "".join(token.split())  # A token survives being wrapped or indented.
        if not text.startswith(_PREFIX):
            if _ANY_VERSION.match(text):
                raise Invalid(
                    "This handoff token comes from a later release.\nhint: upgrade crdt-memory."
                )
            raise ValueError
        signed = base64.urlsafe_b64decode(text.removeprefix(_PREFIX) + "==")
        signature, packed = signed[: keys.SIGNATURE_BYTES], signed[keys.SIGNATURE_BYTES :]
        fields = msgpack.unpackb(packed, max_ext_len=0)
        if not all(check(field) for check, field in zip(_SHAPES, fields, strict=True)):
            raise ValueError
    except (ValueError, TypeError, msgpack.UnpackException):
        raise Invalid(
            "That is not a handoff token.\nhint: pass the whole line that `handoff` returned."
        ) from None
    ticket = _Ticket(*fields)
    if not keys.verify(ticket.sender, _LABEL, fleet + packed, signature):
        raise Invalid(
            "This handoff token was altered, or comes from another fleet.\n"
            "hint: ask the sender for a new one."
        )
    return ticket


def _check_binding(ticket: _Ticket, viewpoint: Viewpoint) -> None:
    control = viewpoint.replica.control()
    if ticket.recipient not in control.keys_of(viewpoint.replica.key.public):
        meant = control.names.get(ticket.recipient) or ticket.recipient.hex()[:8]
        raise Denied(f"This handoff is for {meant!r}.\nhint: resume it on that agent's replica.")
    if ticket.space != viewpoint.space:
        raise Denied(
            f"This handoff is for the space {ticket.space!r}, not {viewpoint.space!r}.\n"
            "hint: resume it in a view of that space."
        )
    if ticket.scope != viewpoint.stated_scope:
        made = "for another user or tenant" if ticket.scope else "for no user"
        raise Denied(f"This handoff was made {made}.\nhint: resume it in a view like the sender's.")


def _wait(replica: Replica, ticket: _Ticket, timeout: float) -> None:
    # Polling also sees what another process, such as `crdt-memory serve`, takes in.
    deadline = time.monotonic() + timeout
    while not _caught_up(replica, ticket):
        if time.monotonic() >= deadline:
            raise Timeout(
                f"After {timeout:g} s, this replica still lacks some of what the sender had.\n"
                "hint: resume again once it has synced with the sender, or with a peer that has."
            )
        time.sleep(_POLL_SECONDS)


def _caught_up(replica: Replica, ticket: _Ticket) -> bool:
    with replica.db.read():
        numbers = [replica.log.number(head) for head in ticket.heads]
        if not all(is_accounted_for(replica, head) for head in ticket.heads):
            return False
        # An entry arrives after its parents, so later arrivals' gaps are none of the sender's.
        gaps = gaps_up_to(replica.db, ticket.space, max(filter(None, numbers), default=0))
    return gaps <= ticket.gaps


def _assemble(viewpoint: Viewpoint, ticket: _Ticket, sender: str, budget: int) -> Handoff:
    room = max(budget - estimate_tokens(handoff_heading(sender)), 0)
    vectors = {topic: query_vector(viewpoint, topic) for topic in ticket.about}
    with read_indexed(viewpoint) as (lens, indexes):
        resolver = Resolver(lens, viewpoint)
        op = lens.unjudged.by_id(ticket.note) if ticket.note else None
        note = [found.hit for found in resolver.parts(op)] if op and op.kind == "note" else []
        beliefs, known = briefing.known_about(resolver, ticket.about)
        known = [hit for hit in known if not note or hit.text != note[0].text]
        related = [
            _related(resolver, indexes, viewpoint, topic, vector, known, room)
            for topic, vector in vectors.items()
        ]
        turns = (hit for hit in chain.from_iterable(zip_longest(*related)) if hit is not None)
        distinct: dict[str, Hit] = {}
        for hit in (*note, *briefing.for_role(known, viewpoint), *turns):
            distinct.setdefault(hit.ref, hit)
        hits = list(distinct.values())
        constraints = [hit for hit in hits if packing.binds(hit, resolver.is_unverified)]
        hits.sort(key=lambda hit: not packing.binds(hit, resolver.is_unverified))
        hits = fit_with_grounds(resolver, hits, room, " ".join(ticket.about))
    return Handoff(
        sender=sender,
        about=tuple(ticket.about),
        note=op.text if op and note else None,
        beliefs=tuple(belief for belief in beliefs if belief.support),
        constraints=Recall(constraints),
        disputes=tuple(belief for belief in beliefs if "disputed" in belief.markers),
        questions=tuple(belief for belief in beliefs if "open" in belief.markers),
        context=deliver(viewpoint, resolver, hits),
    )


def _related(
    resolver: Resolver,
    indexes: list[PassageIndex],
    viewpoint: Viewpoint,
    topic: str,
    vector: Any,
    known: list[Hit],
    room: int,
) -> list[Hit]:
    """What a recall finds on a topic. For a subject, only what names it or is linked to it."""
    request = filling(topic, room, viewpoint.profile)
    if not any(hit.subject == topic or (topic in hit.about and " " not in topic) for hit in known):
        return Search(resolver, indexes, request, vector).hits()
    hits = Search(resolver, indexes, request, None).hits()
    return [hit for hit in hits if "graph" in hit.why or mentions(hit.text.casefold(), topic)]
