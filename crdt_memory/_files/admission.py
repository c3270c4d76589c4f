"""Whose a row becomes. The view decides that; a file can only ask."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace

from crdt_memory._beliefs.records import DERIVED_MARKERS
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._errors import Denied
from crdt_memory._model.policy import Rules
from crdt_memory._store import arguments
from crdt_memory._store.text import NOTE_CHARS_MAX, split
from crdt_memory_integrity import origins

from .rows import ClaimRow, NoteRow, Row

_NOTE_BYTES_MAX = 4 * NOTE_CHARS_MAX


def admit(
    row: Row, viewpoint: Viewpoint, rules: Rules, warn: Callable[[str], None]
) -> Iterator[Row]:
    """The row with the user and origin it will be written under; several if its text is long."""
    for what, ours, theirs in (
        ("user", viewpoint.user, row.user),
        ("tenant", viewpoint.tenant, row.tenant),
    ):
        if viewpoint.scope and theirs not in (None, ours):
            raise Denied(
                f"It belongs to another {what}.\n"
                f"hint: import it from the agent's own view (no --{what})."
            )
    _check(row)
    if viewpoint.secrets != "keep":  # Here, so that the row equals what an earlier import stored.
        given = {field.name: getattr(row, field.name) for field in fields(row)}
        row = replace(row, **viewpoint.screened(given))
    user, tenant = viewpoint.user or row.user, viewpoint.tenant or row.tenant
    if tenant and not user:
        viewpoint.replica.require_level(2, "A tenant's own memory")
    owner = replace(viewpoint, user=user, tenant=tenant) if user or tenant else viewpoint
    origin = _origin(row, owner, viewpoint, rules, warn)
    markers = tuple(marker for marker in row.markers if marker not in DERIVED_MARKERS)
    if (user, tenant, origin, markers) != (row.user, row.tenant, row.origin, row.markers):
        row = replace(row, user=user, tenant=tenant, origin=origin, markers=markers)
    if isinstance(row, NoteRow) and len(row.text.encode()) > _NOTE_BYTES_MAX:
        for number, text in enumerate(split(row.text, NOTE_CHARS_MAX)):
            yield replace(row, text=text, key=row.key and f"{row.key}#{number}")
    else:
        yield row


def _origin(
    row: Row, owner: Viewpoint, viewpoint: Viewpoint, rules: Rules, warn: Callable[[str], None]
) -> str | None:
    default = owner.default_origin
    if viewpoint.scope or viewpoint.origin:
        if row.origin not in (None, default):
            warn(f"The file's origins were set aside: this view writes as {default!r}.")
        return default
    origin = row.origin or default
    if origin and origins.agent_in(origin) is not None:
        # Only its key can speak for an agent. A file's report of its word is a source.
        mine = row.author_key == viewpoint.replica.key.public.hex()
        origin = None if mine else f"source:{origin}/{(row.author_key or '')[:8]}".rstrip("/")
    # Premises, quorums and trust levels stay behind in an export. Losing them must raise no trust.
    if {"unverified", "proposed"}.intersection(row.markers) and rules.trusts(origin):
        origin = f"unverified:{origin or 'self'}"
    return origin and arguments.origin_name(origin)


def _check(row: Row) -> None:
    """What must hold before a row can be compared with the store. Writing it checks the rest."""
    arguments.optional_name("user", row.user)
    arguments.optional_name("tenant", row.tenant)
    if row.metadata is not None:
        arguments.json_value("metadata", row.metadata)
    if isinstance(row, ClaimRow):
        arguments.name("subject", row.subject)
        arguments.name("predicate", row.predicate)
        check = arguments.text if isinstance(row.value, str) else arguments.json_value
        check("value", row.value)
    else:
        arguments.text("text", row.text)
        for subject in row.about:
            arguments.name("subject", subject)
        if row.key is not None:
            arguments.name("key", row.key)
