"""Other memory stores' records: the MCP memory server's, and mem0's."""

from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta

from . import cells
from .fields import Fields, as_is, prose
from .jsons import fields_of
from .rows import ClaimRow, NoteRow, Record, Row

_LAST_DAY = datetime(9999, 12, 30, tzinfo=UTC)


def mcp_entity(fields: Fields) -> Iterator[Row]:
    name, common = fields.need("name"), fields.common(layer="semantic")
    if entity_type := fields.take("entity_type"):
        yield ClaimRow(subject=name, predicate="type", value=entity_type, **common)
    observations = fields.take("observations", as_is) or []
    for said in observations if isinstance(observations, list) else [observations]:
        when = None
        if isinstance(said, dict):
            dated = Fields(Record(fields.line, fields_of(said)), fields.context)
            said, when = (
                dated.take("content", prose) or dated.need("text", prose),
                dated.date("occurred_at"),
            )
        if not cells.is_blank(said):
            text = prose("an observation", said)
            yield NoteRow(text=text, about=(name,), occurred_at=when, **common)


def mcp_relation(fields: Fields) -> Iterator[Row]:
    yield ClaimRow(
        kind="relate",
        subject=fields.need("from"),
        predicate=fields.need("relation_type"),
        value=fields.need("to"),
        **fields.common(),
    )


def mem0_memory(fields: Fields) -> Iterator[Row]:
    common = fields.common(layer="semantic")
    if (last_day := common.get("expires_at")) and last_day.time() == time.min:
        common["expires_at"] = min(last_day, _LAST_DAY) + timedelta(days=1)  # mem0 includes it.
    extras = {name: fields.take(name, as_is) for name in ("agent_id", "categories", "role")}
    metadata = {name: value for name, value in extras.items() if value} | common.pop("metadata", {})
    for owner, key, read in (
        ("user", "user_id", cells.label),
        ("tenant", "tenant_id", fields.tenant),
    ):
        if owner not in common and not cells.is_blank(metadata.get(key)):
            common[owner] = read(key, metadata[key])
    created, updated = fields.date("occurred_at"), fields.date("updated_at")
    memory_id, run = fields.take("id"), fields.take("run_id")
    if run and "user" not in common:
        fields.context.warn(
            "Some memories have a run_id and no user_id. They are shared with every user, "
            "unless they are imported with --user."
        )
    yield NoteRow(
        text=fields.need("memory", prose),
        # mem0 edits a memory in place. With its id as the key, a later export replaces ours too.
        key=f"mem0:{memory_id}" if memory_id else None,
        is_replaced=bool(fields.take("replaced_by", as_is)),
        thread=run or fields.take("thread"),
        occurred_at=updated or created,
        metadata=metadata or None,
        **common,
    )
