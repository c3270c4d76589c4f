"""Bearer tokens. They belong to one replica, which stores only their hashes."""

import secrets
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from typing import Any, Literal, get_args

from crdt_memory._errors import Denied, Invalid, NotFound
from crdt_memory._memory import Memory
from crdt_memory._store import arguments
from crdt_memory._store.arguments import Duration
from crdt_memory._view import View
from crdt_memory_integrity import origins
from crdt_memory_integrity.names import PRIVATE, SHARED

Role = Literal["reader", "writer", "admin", "backend", "operator"]

_PREFIX = "cmt_"  # So that a secret scanner can tell one in a commit or a log.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS local_tokens (
    hash BLOB PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    space TEXT NOT NULL,
    user TEXT,
    tenant TEXT,
    created INTEGER NOT NULL,
    expires INTEGER
)
"""


@dataclass(frozen=True, slots=True, kw_only=True)
class Token:
    """What a token's bearer may do."""

    name: str
    role: Role
    space: str
    user: str | None
    tenant: str | None
    created_at: datetime
    expires_at: datetime | None

    def may_write(self) -> bool:
        """In its own view. A backend has none, and a role of a later release gets nothing."""
        return self.role in ("writer", "admin", "operator")

    def may_review(self) -> bool:
        return self.role in ("admin", "operator")

    def acts_for_others(self) -> bool:
        """Whether it names a user and a tenant in each request, and can erase for them."""
        return self.role in ("backend", "operator")

    def manages(self, other: "Token") -> bool:
        """Whether it can make, list and revoke such a token."""
        if self.role != "backend":
            return self.role == "operator" and other.space == self.space
        bound = bool(other.user or other.tenant) and self.tenant in (None, other.tenant)
        return bound and other.space == self.space and other.role in ("reader", "writer")


def view_for(memory: Memory, space: str, user: str | None, tenant: str | None) -> View:
    """A user's view has its origin pinned, so that it cannot speak for a tool or another user."""
    if user is None:
        origin = None if tenant is None else origins.of_tenant(tenant)
        return memory.view(space=space, tenant=tenant, origin=origin)
    return memory.view(space=space, user=user, tenant=tenant, origin=origins.of_user(user))


class Tokens:
    """Nothing is cached, so a revocation by any process holds from the next request."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._db = memory._replica.db
        self._now = memory._replica.world.now

    def create(
        self,
        name: str,
        *,
        role: Role = "reader",
        space: str = SHARED,
        user: str | None = None,
        tenant: str | None = None,
        ttl: Duration | None = None,
        maker: Token | None = None,
    ) -> tuple[str, Token]:
        """A new secret, which cannot be read again, and what it allows. `maker` bounds that."""
        name = arguments.name("token's name", name)
        arguments.choice("role", role, get_args(Role))
        _check_terms(role, space, user, tenant)
        view = view_for(self._memory, space, user, tenant)
        now = self._now()
        expires = None if ttl is None else now + arguments.duration("ttl", ttl)
        if maker and maker.expires_at:
            latest = arguments.instant("expiry", maker.expires_at)
            expires = latest if expires is None else min(expires, latest)
        secret = _PREFIX + secrets.token_urlsafe(32)
        row = (_hash(secret), name, role, view.space, view.user, view.tenant, now, expires)
        if maker and not maker.manages(_token(row)):
            raise Denied(
                "A backend can make only a reader or a writer, for a user or a tenant of its own.\n"
                "hint: name one, or use an operator's token."
            )
        with self._db.write():
            self._db.rows(_SCHEMA)
            if self._select("name = ?", name):
                raise Invalid(
                    f"There is a token named {name!r} already.\n"
                    "hint: choose another name, or revoke that one first."
                )
            self._db.rows("INSERT INTO local_tokens VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)
        return secret, _token(row)

    def find(self, secret: str) -> Token | None:
        """The token with this secret, unless it was revoked or has expired."""
        found = self._select("hash = ? AND ifnull(expires > ?, 1)", _hash(secret), self._now())
        return found[0] if found else None

    def list(self) -> tuple[Token, ...]:
        return self._select("1 ORDER BY name")

    def revoke(self, name: str) -> Token:
        name = arguments.name("token's name", name)
        with self._db.write():
            found = self._select("name = ?", name)
            if not found:
                raise NotFound(
                    f"There is no token named {name!r}.\nhint: `crdt-memory token list` has them."
                )
            self._db.rows("DELETE FROM local_tokens WHERE name = ?", name)
        return found[0]

    def _select(self, where: str, *values: Any) -> tuple[Token, ...]:
        with self._db.read():
            if not self._db.has_table("local_tokens"):
                return ()
            rows = self._db.rows(f"SELECT * FROM local_tokens WHERE {where}", *values)
        return tuple(map(_token, rows))


def _check_terms(role: Role, space: str, user: str | None, tenant: str | None) -> None:
    if space == PRIVATE:
        raise Invalid("The private space never leaves its replica.\nhint: name another space.")
    if role == "backend" and user is not None:
        raise Invalid(
            "A backend's token names its user in each request.\n"
            "hint: leave out the user, or make it a writer."
        )
    if role in ("admin", "operator") and (user, tenant) != (None, None):
        raise Invalid(
            f"An {role} token reviews every user's alerts, so it cannot be bound to one user "
            "or tenant.\n"
            "hint: leave those out, or make it a writer."
        )


def _hash(secret: str) -> bytes:
    # The secret is 256 random bits, so a slow or salted hash would add nothing.
    return sha256(secret.encode(errors="replace")).digest()


def _token(row: tuple[Any, ...]) -> Token:
    _, name, role, space, user, tenant, created, expires = row
    return Token(
        name=name,
        role=role,
        space=space,
        user=user,
        tenant=tenant,
        created_at=arguments.to_datetime(created),
        expires_at=None if expires is None else arguments.to_datetime(expires),
    )
