"""Scopes: for whom an op was written, and so who reads it.

Scopes form a tree. A reader has one, and reads it and those above it::

    the fleet
    |- the user ana             with no tenant
    |- the tenant acme
    |  |- acme's ana
    |  `- acme's ben
    `- the tenant globex
       `- globex's ana          The three called ana share nothing but the fleet's.

A scope is bytes: the tenant's name hash and a slash, if it has a tenant, then the user's name hash,
if it has a user. So the fleet's is empty, and one tenant's scopes sort together.
"""

from collections.abc import Iterable

from crdt_memory_integrity.shapes import HASH_BYTES

_TENANT_BYTES = HASH_BYTES + 1
_NO_READER = b"several"


def scope_from(tenant: bytes | None, user: bytes | None) -> bytes:
    """From name hashes."""
    return (tenant + b"/" if tenant else b"") + (user or b"")


def tenant_in(scope: bytes) -> bytes:
    """Its tenant's name hash, or empty."""
    return scope[:HASH_BYTES] if len(scope) >= _TENANT_BYTES else b""


def user_in(scope: bytes) -> bytes:
    """Its user's name hash, or empty."""
    return scope[_TENANT_BYTES:] if len(scope) >= _TENANT_BYTES else scope


def scopes_read(scope: bytes) -> tuple[bytes, ...]:
    """What a reader of this scope reads: the fleet's first, and its own last."""
    if len(scope) > _TENANT_BYTES:
        return b"", scope[:_TENANT_BYTES], scope
    return (b"", scope) if scope else (b"",)


def narrowest(scopes: Iterable[bytes]) -> bytes:
    """The widest scope whose readers read all of these. If there is none, one that nobody reads."""
    given = set(scopes)
    longest = max(given, key=len)
    return longest if given.issubset(scopes_read(longest)) else _NO_READER


def board_scopes(scope: bytes) -> tuple[bytes, ...]:
    """Where a reader's board edits are filed. At level 1 only an edit's text names the tenant."""
    read = scopes_read(scope)
    return (*read, user_in(scope)) if len(scope) > _TENANT_BYTES else read
