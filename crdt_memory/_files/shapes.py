"""What a record means: a claim, a note, or another memory store's idea of one.

Each record is recognised by its own fields, so a file may mix them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from . import cells, chats
from .fields import Context, Fields, as_is, keyword, prose
from .names import CLAIM_FIELDS, canonical
from .other_stores import mcp_entity, mcp_relation, mem0_memory
from .rows import ADDITION, ClaimRow, NoteRow, Record, Row, Unreadable

_DATE_FIELDS = ("valid_from", "valid_to", "occurred_at", "updated_at", "expires_at")
_VERBS = {"claim": "believe", "denial": "deny", "relation": "relate", ADDITION: "add"}
# Other stores' bookkeeping. Passing over it needs no warning.
_BOOKKEEPING = frozenset({"id", "hash", "kind", "type", "conversation"})


def rows_of(record: Record, context: Context) -> list[Row]:
    """The rows that one record stands for: all of them, or `Unreadable`."""
    fields = Fields(record, context)
    rows = list(_shape(record.fields)(fields))
    for name, value in fields.left.items():
        if name not in _BOOKKEEPING and value is not None:
            context.warn(f"The field {cells.shown(name)} was not read.")
    return rows


def dates_in(fields: dict[str, Any]) -> Iterator[Any]:
    """A record's dates as they are spelled, with those of an MCP entity's observations."""
    yield from filter(None, map(fields.get, _DATE_FIELDS))
    observations = fields.get("observations")
    for said in observations if isinstance(observations, list) else [observations]:
        if isinstance(said, dict):
            yield from dates_in(dict(zip(canonical(said), said.values(), strict=True)))


def is_known(fields: dict[str, Any]) -> bool:
    try:
        return bool(_shape(fields))
    except Unreadable:
        return False


def _shape(fields: dict[str, Any]) -> Callable[[Fields], Iterator[Row]]:
    kind = str(fields.get("type")).strip().casefold()
    if "space" in fields and "author_key" in fields:
        raise Unreadable(
            "it is from an export of all of a user's data, which holds withdrawn records; "
            "import an ordinary export"
        )
    if fields.get("kind") == "experience" and "author_key" in fields:
        return _experience
    if fields.get("predicate") is not None:
        return _claim
    if "mapping" in fields and "text" not in fields:
        return chats.chatgpt_conversation
    if "chatmessages" in fields:
        return chats.claude_conversation
    if chats.is_transcript_line(fields) and {"text", "role", "memory"}.isdisjoint(fields):
        return chats.transcript_line
    if "memory" in fields:
        return mem0_memory
    if "role" in fields or ("content" in fields and kind in ("human", "ai", "system", "tool")):
        return chats.message
    if "text" in fields and fields.get("value") is None:
        return _note
    if "observations" in fields or "entity_type" in fields or kind == "entity":
        return mcp_entity
    if "relation_type" in fields or kind == "relation":
        return mcp_relation
    if any(name in fields for name in CLAIM_FIELDS):
        return _claim
    if "relationship" in fields:
        raise Unreadable(
            "mem0's graph relations do not say whose they are; "
            "import them as subject, predicate, value and user"
        )
    raise Unreadable(
        f"it fills only {cells.shown(list(fields))}; a claim needs subject, predicate and value, "
        "a note text, a message role and content, and a mem0 record memory"
    )


def _claim(fields: Fields) -> Iterator[Row]:
    subject, predicate = fields.need("subject"), fields.need("predicate")
    stated, value = fields.take("kind", keyword), _value(fields, predicate)
    is_link = fields.is_triple and isinstance(value, str)
    kind: Any = _VERBS.get(stated, "relate" if is_link else "believe")
    if kind == "relate":
        value = cells.label("value", value)
    yield ClaimRow(
        subject=subject,
        predicate=predicate,
        value=value,
        kind=kind,
        valid_from=fields.date("valid_from"),
        valid_to=fields.date("valid_to"),
        **fields.common(),
    )


def _value(fields: Fields, predicate: str) -> Any:
    context = fields.context
    # Our exports say what each value is, and so can hold a null or an empty text.
    value_type = fields.take("value_type") if fields.is_export else None
    if value_type == "json" and context.delimiter:
        return cells.from_json("value", fields.need("value"))
    if value_type in ("text", "json"):
        return fields.left.pop("value", "")
    value = fields.need("value", as_is)
    if context.delimiter is None:
        return value
    text, type_name = cells.label("value", value), context.type_of(predicate)
    return cells.typed(text, type_name, commas_separate=context.delimiter == ",")


def _note(fields: Fields) -> Iterator[Row]:
    yield NoteRow(
        text=fields.need("text", prose),
        about=fields.take("about", cells.labels) or (),
        thread=fields.take("thread"),
        speaker=fields.take("speaker"),
        occurred_at=fields.date("occurred_at"),
        key=fields.take("key"),
        **fields.common(),
    )


def _experience(fields: Fields) -> Iterator[Row]:
    # Each is a vote for a lesson. A file must not be able to cast the votes of many users.
    fields.context.warn("Experiences were passed over: only `learn` can record one.")
    fields.left.clear()
    return iter(())
