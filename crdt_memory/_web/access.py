"""Who is calling. A route gets its view from here, and so from the token alone."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from crdt_memory import Denied, Invalid, Memory, View

from .errors import Unauthorized
from .tokens import Token, Tokens, view_for

_BEARER = HTTPBearer(auto_error=False, description="From `crdt-memory token create`.")


@dataclass(frozen=True, slots=True, repr=False)
class Caller:
    memory: Memory
    token: Token
    view: View
    secret: str

    def still_allowed(self) -> bool:
        return Tokens(self.memory).find(self.secret) is not None


def _reader(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]
) -> Caller:
    memory: Memory = request.app.state.memory
    if bearer is None:
        raise Unauthorized(
            "The request has no token.\nhint: make one with `crdt-memory token create`, "
            "and send it as `Authorization: Bearer TOKEN`."
        )
    token = request.state.token = Tokens(memory).find(bearer.credentials)
    if token is None:
        raise Unauthorized(
            "The token is unknown here, revoked or expired.\n"
            "hint: make one on this replica with `crdt-memory token create`."
        )
    _refuse_unknown_parameters(request)
    view = view_for(memory, token.space, token.user, token.tenant)
    return Caller(memory, token, view, bearer.credentials)


def _refuse_unknown_parameters(request: Request) -> None:
    """Were `?user=dana` ignored, its sender would think that the write was Dana's alone."""
    known = [field.alias for field in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in known:
            raise Invalid(
                f"This route has no parameter {name!r:.60}.\n"
                f"hint: it takes {', '.join(known) or 'none'}. The token sets the space and user."
            )


Reader = Annotated[Caller, Depends(_reader)]


async def _writer(caller: Reader) -> Caller:
    if not caller.token.may_write():
        raise Denied("This token may only read.\nhint: make one with --role writer.")
    return caller


async def _monitor(caller: Reader) -> Caller:
    if caller.token.user or caller.token.tenant:
        raise Denied(
            "This counts every user's activity, and the token is bound to a user or tenant.\n"
            "hint: make one without --user and --tenant."
        )
    return caller


async def _admin(caller: Reader) -> Caller:
    if caller.token.role != "admin":
        raise Denied("This needs an admin token.\nhint: make one with --role admin.")
    return caller


Writer = Annotated[Caller, Depends(_writer)]
Monitor = Annotated[Caller, Depends(_monitor)]
Admin = Annotated[Caller, Depends(_admin)]
