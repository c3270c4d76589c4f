"""The console's routes that reach across users or the whole fleet."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from fastapi import APIRouter

from crdt_memory import Duplicate, Invitation, Member
from crdt_memory._internal.members import last_writes

from .access import Operator
from .bodies import Body, Name
from .console import Paged, Rows
from .users import Held

router = APIRouter(prefix="/v1/console", tags=["console"])

_SEARCHED = ("text", "subject", "predicate", "value", "kind", "status", "user", "tenant", "origin")


@dataclass(frozen=True, slots=True, kw_only=True)
class MemberRow:
    """`behind` and `ahead` count entries, and are null if the two replicas never compared."""

    member: Member
    here: bool
    connected: bool
    behind: int | None
    ahead: int | None
    last_write: datetime | None


class NewAlias(Body):
    """Two names to read as one, on every replica and in every space."""

    kind: Literal["subject", "predicate"]
    a: Name
    b: Name


@router.get("/records")
def page_of_records(held: Held, paging: Paged) -> Rows[dict[str, Any]]:
    """What is held of a user or a tenant, newest first."""
    records = sorted(held.records, key=lambda record: record["written_at"], reverse=True)
    return Rows(*paging.of(records, lambda record: (record.get(key, "") for key in _SEARCHED)))


@router.get("/members")
def page_of_members(caller: Operator, paging: Paged) -> Rows[MemberRow]:
    """Every member, with how far it lags and when it last wrote."""
    memory = caller.memory
    members, total = paging.of(
        list(memory.fleet.members()), lambda m: (m.name, m.role, m.voice or "", m.version or "")
    )
    peers, written = {peer.key: peer for peer in memory.drift()}, last_writes(memory)
    rows = []
    for member in members:
        peer = peers.get(member.key)
        rows.append(
            MemberRow(
                member=member,
                here=member.key == memory.key,
                connected=bool(peer and peer.connected),
                behind=peer.behind if peer else None,
                ahead=peer.ahead if peer else None,
                last_write=written.get(member.key),
            )
        )
    return Rows(rows, total)


@router.get("/invites")
def page_of_invites(caller: Operator, paging: Paged) -> Rows[Invitation]:
    """The invites, open ones first. None holds anything with which to join."""
    invites = sorted(caller.memory.fleet.invites(), key=lambda invite: invite.state != "open")
    return Rows(*paging.of(invites, lambda i: (i.name or "", i.role, i.voice or "", i.state)))


@router.get("/aliases")
def suggested_aliases(caller: Operator, paging: Paged) -> Rows[Duplicate]:
    """Subjects and predicates of the token's space that may be one."""
    found = caller.memory.fleet.duplicates(space=caller.token.space)
    return Rows(*paging.of(found, lambda each: (each.kind, *each.names)))


@router.post("/aliases", status_code=204)
def alias(caller: Operator, pair: NewAlias) -> None:
    """Read two subjects, or two predicates, as one."""
    fleet = caller.memory.fleet
    (fleet.alias if pair.kind == "subject" else fleet.alias_predicate)(pair.a, pair.b)
