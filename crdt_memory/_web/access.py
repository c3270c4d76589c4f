"""Who is calling. A route gets its view from here.

Most tokens are bound to one view. A backend's or an operator's names a user and a tenant in each
request. A name that went missing must not widen the view, so acting for a whole tenant takes a
parameter of its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

from fastapi import Depends, Query, Request
from fastapi.dependencies.models import Dependant
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from crdt_memory import Denied, Invalid, Memory, View
from crdt_memory_integrity.limits import NAME_BYTES_MAX

from .errors import Unauthorized
from .tokens import Token, Tokens, view_for

_BEARER = HTTPBearer(auto_error=False, description="From `crdt-memory token create`.")
_NAMING = "For a backend's or an operator's token:"


@dataclass(frozen=True, slots=True, repr=False)
class Caller:
    """`token` has the user and tenant for whom this request acts."""

    memory: Memory
    token: Token
    view: View
    secret: str

    def still_allowed(self) -> bool:
        return Tokens(self.memory).find(self.secret) is not None


def _bearer(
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
    _check_parameters(request, token)
    view = view_for(memory, token.space, token.user, token.tenant)
    return Caller(memory, token, view, bearer.credentials)


def _check_parameters(request: Request, token: Token) -> None:
    """Were `?user=dana` ignored, its sender would think that the write was Dana's alone."""
    naming = ("user", "tenant", "all_users", "vouched")
    known = list(dict.fromkeys(_query_parameters(request.scope["route"].dependant)))
    allowed = [name for name in known if token.acts_for_others() or name not in naming]
    for name in request.query_params:
        if name not in allowed:
            raise Invalid(
                f"This route has no parameter {name!r:.60} for this token.\n"
                f"hint: it takes {', '.join(allowed) or 'none'}. "
                "The token sets the space and user, unless it is a backend's."
            )
        if name in naming and len(request.query_params.getlist(name)) > 1:
            raise Invalid(f"The request gives `{name}` twice.\nhint: give it once.")


def _query_parameters(dependant: Dependant) -> Iterator[str]:
    yield from (field.alias for field in dependant.query_params)
    for each in dependant.dependencies:
        yield from _query_parameters(each)


Bearer = Annotated[Caller, Depends(_bearer)]
"""Any token, acting for nobody but itself."""


@dataclass(frozen=True, slots=True)
class Names:
    user: str | None
    tenant: str | None


async def _names(
    caller: Bearer,
    user: Annotated[
        str | None,
        Query(min_length=1, max_length=NAME_BYTES_MAX, description=f"{_NAMING} the user."),
    ] = None,
    tenant: Annotated[
        str | None,
        Query(min_length=1, max_length=NAME_BYTES_MAX, description=f"{_NAMING} the tenant."),
    ] = None,
    all_users: Annotated[
        bool, Query(description=f"{_NAMING} the tenant as a whole, in place of `user`.")
    ] = False,
) -> Names:
    token = caller.token
    if not token.acts_for_others():
        return Names(token.user, token.tenant)
    if token.tenant is not None and tenant not in (None, token.tenant):
        raise Denied("This token acts only in its own tenant.\nhint: leave `tenant` out.")
    tenant = tenant or token.tenant
    if all_users and (user or not tenant):
        raise Invalid("`all_users` means a whole tenant.\nhint: give `tenant`, and no `user`.")
    if not (user or all_users) and (tenant or token.role == "backend"):
        raise Invalid(
            "The request names no user.\n"
            "hint: add `user=NAME`; or for a tenant as a whole, `tenant=NAME&all_users=true`."
        )
    return Names(user, tenant)


Named = Annotated[Names, Depends(_names)]


def _reader(caller: Bearer, names: Named) -> Caller:
    token, memory = caller.token, caller.memory
    if not token.acts_for_others():
        return caller
    # The host is speaking, so the origin is not pinned: it can report a tool's word for a user.
    of_tenant = partial(memory.view, space=token.space, tenant=names.tenant)
    view = of_tenant() if names.user is None else of_tenant(user=names.user)
    return replace(caller, view=view, token=replace(token, user=view.user, tenant=view.tenant))


Reader = Annotated[Caller, Depends(_reader)]


async def _writer(caller: Reader) -> Caller:
    if not (caller.token.may_write() or caller.token.acts_for_others()):
        raise Denied("This token may only read.\nhint: make one with --role writer.")
    return caller


async def _monitor(caller: Bearer) -> Caller:
    if caller.token.user or caller.token.tenant:
        raise Denied(
            "This counts every user's activity, and the token is bound to a user or tenant.\n"
            "hint: make one without --user and --tenant."
        )
    return caller


async def _admin(caller: Bearer) -> Caller:
    if not caller.token.may_review():
        raise Denied("This needs an admin token.\nhint: make one with --role admin.")
    return caller


async def _backend(caller: Bearer) -> Caller:
    if not caller.token.acts_for_others():
        raise Denied(
            "This needs a backend's or an operator's token.\nhint: make one with --role backend."
        )
    return caller


Backend = Annotated[Caller, Depends(_backend)]


async def _eraser(_: Backend, caller: Reader) -> Caller:
    return caller


async def _operator(caller: Bearer) -> Caller:
    if caller.token.role != "operator":
        raise Denied("This needs an operator's token.\nhint: make one with --role operator.")
    return caller


Writer = Annotated[Caller, Depends(_writer)]
Eraser = Annotated[Caller, Depends(_eraser)]
Monitor = Annotated[Caller, Depends(_monitor)]
Admin = Annotated[Caller, Depends(_admin)]
Operator = Annotated[Caller, Depends(_operator)]


def _learner(
    caller: Writer,
    vouched: Annotated[
        bool, Query(description=f"{_NAMING} the host knows this user to be real.")
    ] = False,
) -> View:
    """It is a parameter beside `user`, since a backend may pass on a body that a model wrote."""
    view = caller.view
    if not vouched:
        return view
    vouching = partial(caller.memory.view, space=view.space, tenant=view.tenant, vouched=True)
    return vouching() if view.user is None else vouching(user=view.user)


Learner = Annotated[View, Depends(_learner)]
