"""The commands for the HTTP server's tokens."""

from typing import Annotated

from cyclopts import App, Parameter

from crdt_memory._web.tokens import Role, Token, Tokens

from . import output
from .commands import SYNC, add_family
from .options import COMMON, SCOPE, Common, Scope


def register(app: App) -> None:
    add_family(
        app,
        SYNC,
        "token",
        "Make and revoke tokens for serve --http and mcp --http.",
        create,
        list_,
        revoke,
    )


def create(
    name: str,
    /,
    *,
    role: Role = "reader",
    ttl: Annotated[str | None, Parameter(metavar="TIME")] = None,
    scope: Scope = SCOPE,
) -> None:
    """Make a token for this replica, bound to a role, a space and optionally a tenant and a user.

    It is printed once. The replica keeps only its hash.

    Args:
        name: What to list and revoke it by.
        role: A writer can also write. An admin can also review alerts and quarantine. A backend
            acts and erases for the user that each request names. An operator can do all that.
        ttl: How long it lasts, such as 12h or 30d. Else until it is revoked.

    Examples:
        crdt-memory token create dashboard --role admin --ttl 12h
        crdt-memory token create danas-chat --role writer --user dana
        crdt-memory token create my-product --role backend
    """
    with scope.memory(create=True) as memory:
        secret, token = Tokens(memory).create(
            name, role=role, space=scope.space, user=scope.user, tenant=scope.tenant, ttl=ttl
        )
    if not scope.json:
        output.note(f"Made {_described(token)}. It cannot be shown again.")
    scope.show({"token": secret, **output.as_dict(token)}, secret)


def list_(*, common: Common = COMMON) -> None:
    """List the tokens, without their secrets.

    Examples:
        crdt-memory token list
    """
    with common.memory() as memory:
        tokens = Tokens(memory).list()
    rows = [
        [
            t.name,
            t.role,
            t.space,
            t.tenant or "-",
            t.user or "-",
            output.moment(t.expires_at) if t.expires_at else "-",
        ]
        for t in tokens
    ]
    table = output.table(["name", "role", "space", "tenant", "user", "expires"], rows)
    common.show(tokens, table if tokens else "No tokens.")


def revoke(name: str, /, *, common: Common = COMMON) -> None:
    """End a token at once, in a running server too, and cut off its event streams.

    Args:
        name: The token's name.

    Examples:
        crdt-memory token revoke dashboard
    """
    with common.memory() as memory:
        token = Tokens(memory).revoke(name)
    common.show(token, f"Revoked {_described(token)}.")


def _described(token: Token) -> str:
    user = "" if token.user is None else f", for the user {token.user}"
    tenant = "" if token.tenant is None else f", in the tenant {token.tenant}"
    return f"the token {token.name}: {token.role} of {token.space}{tenant}{user}"
