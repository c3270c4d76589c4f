"""The routes for a "manage my memories" page, and for all that is held of a user or a tenant."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query

from crdt_memory import Claim, Denied, EraseReport, Invalid
from crdt_memory._internal import users

from .access import Backend, Caller, Eraser, Named, Names, Reader, Writer
from .bodies import HowMany, IdInPath, NewErasure, NewVersion
from .tokens import Tokens

router = APIRouter(prefix="/v1", tags=["users"])


@dataclass(frozen=True, slots=True)
class Memories:
    """Newest first. Send `cursor` for the next page; it is null at the end."""

    items: tuple[Claim, ...]
    cursor: str | None


@router.get("/memories")
def memories(
    caller: Reader, own: bool = True, cursor: str | None = None, limit: HowMany = 50
) -> Memories:
    """What is kept for the user, or else the tenant. Without `own`, all that the view reads."""
    page = caller.view.memories(own=own, cursor=cursor, limit=limit)
    return Memories(page.items, page.cursor)


@router.patch("/claims/{id}")
def update(caller: Writer, id: IdInPath, version: NewVersion) -> Claim:
    """Put a new version, with a new id, in place of one of the view's own claims or notes."""
    return caller.view.update(id, **version.model_dump(exclude_unset=True))


@router.post("/erasures")
def erase(caller: Eraser, erasure: NewErasure) -> EraseReport:
    """Destroy some of the view's own records on every replica, with their earlier versions."""
    return caller.view.erase(claim=erasure.claims, derived=erasure.derived, dry_run=erasure.dry_run)


@dataclass(frozen=True, slots=True)
class _Held:
    caller: Caller
    names: Names
    all_tenants: bool
    records: list[dict[str, Any]]


def _held(
    caller: Backend,
    names: Named,
    all_tenants: Annotated[bool, Query(description="The user's name in every tenant.")] = False,
) -> _Held:
    """Erasure covers every space and, with no tenant, every tenant. Check that both are meant."""
    if all_tenants and names.tenant:
        raise Invalid("The request is in one tenant.\nhint: leave out `all_tenants`.")
    records = users.records_of(caller.memory, names.user, names.tenant)
    if not (names.tenant or all_tenants) and any(
        record.get("tenant") or record.get("credit_tenant") for record in records
    ):
        raise Invalid(
            "A user of this name is in a tenant.\n"
            "hint: give `tenant`; or for the name wherever it is, `all_tenants=true`."
        )
    token = caller.token
    if token.role != "operator" and any(record["space"] != token.space for record in records):
        raise Denied(
            "Some of their records are outside this token's space.\nhint: use an operator's token."
        )
    return _Held(caller, names, all_tenants, records)


Held = Annotated[_Held, Depends(_held)]


@router.get("/records")
def export_user(held: Held) -> list[dict[str, Any]]:
    """All that erasing a user or a tenant would destroy, whatever became of it."""
    return held.records


@router.delete("/records")
def erase_user(held: Held, derived: bool = False, dry_run: bool = False) -> EraseReport:
    """Destroy all of a user or a tenant on every replica, and revoke their tokens here."""
    memory, token, names = held.caller.memory, held.caller.token, held.names
    erase = partial(memory.erase, user=names.user, tenant=names.tenant, derived=derived)
    report = erase(dry_run=True)
    if not dry_run:  # The tokens go first: they hold the names, and could write meanwhile.
        tokens = Tokens(memory)
        for each in filter(token.manages, tokens.list()):
            if names.user in (None, each.user) and (
                held.all_tenants or names.tenant == each.tenant
            ):
                tokens.revoke(each.name)
        report = erase()
    if token.role == "operator":
        return report
    seen = (
        claim
        for claim in report.mentions
        if claim.space == token.space
        if token.tenant in (None, claim.tenant) or not (claim.user or claim.tenant)
    )
    return replace(report, mentions=tuple(seen))
