"""The routes that make, list and revoke tokens."""

import secrets
from dataclasses import dataclass

from fastapi import APIRouter

from crdt_memory import NotFound

from .access import Backend
from .bodies import NewToken
from .tokens import Token, Tokens

router = APIRouter(prefix="/v1", tags=["tokens"])


@dataclass(frozen=True, slots=True)
class IssuedToken:
    """The `secret` cannot be read again."""

    secret: str
    token: Token


@router.post("/tokens", status_code=201)
def create_token(caller: Backend, terms: NewToken) -> IssuedToken:
    """Make a token for the caller's space. It expires no later than the caller's.

    A backend can make a reader or a writer that is bound to a user or a tenant.
    """
    maker = caller.token
    secret, token = Tokens(caller.memory).create(
        terms.name or f"token-{secrets.token_hex(8)}",
        role=terms.role,
        space=maker.space,
        user=terms.user,
        tenant=terms.tenant or maker.tenant,
        ttl=terms.ttl,
        maker=maker,
    )
    return IssuedToken(secret, token)


@router.get("/tokens")
def tokens(caller: Backend) -> list[Token]:
    """The tokens that the caller could have made, without their secrets."""
    return list(filter(caller.token.manages, Tokens(caller.memory).list()))


@router.delete("/tokens/{name:path}", status_code=204)
def revoke_token(caller: Backend, name: str) -> None:
    """End one of those at once, and cut off its event streams."""
    if all(token.name != name for token in tokens(caller)):
        raise NotFound(f"There is no token named {name!r:.80}.\nhint: GET /v1/tokens lists them.")
    Tokens(caller.memory).revoke(name)
