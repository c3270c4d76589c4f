"""What a record means: a claim, a note, or another memory store's idea of one.

Each record is recognised by its own fields, so a file may mix them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from . import cells
from .dates import Dates
from .names import CLAIM_FIELDS
from .rows import ClaimRow, NoteRow, Record, Row, Unreadable

DATE_FIELDS = ("valid_from", "valid_to", "occurred_at", "updated_at", "expires_at")
_VERBS = {"claim": "believe", "denial": "deny", "relation": "relate"}
# Other stores' bookkeeping. Passing over it needs no warning.
_BOOKKEEPING = frozenset({"id", "hash", "kind", "type", "conversation"})
_EXPORT_ONLY = ("author", "written_at", "status", "because")


@dataclass(slots=True, kw_only=True)
class Context:
    """What reading a record needs to know of its file."""

    name: str = ""
    dates: Dates = field(default_factory=Dates)
    delimiter: str | None = None
    """Set for a table, where every value arrives as text."""
    type_of: Callable[[str], str | None] = lambda predicate: None
    warn: Callable[[str], None] = lambda message: None


class _Fields:
    """A record's fields. Each is taken once, so that we can say which were never read."""

    def __init__(self, record: Record, context: Context) -> None:
        self.line, self.context = record.line, context
        self.left = dict(record.fields)
        self.is_export = "author_key" in record.fields

    def take(self, name: str, read: Callable[[str, Any], Any] = cells.label) -> Any:
        value = self.left.pop(name, None)
        if self.is_export and read is cells.label and isinstance(value, str) and value.strip():
            return value  # Nobody typed it, so its outer spaces are meant.
        return None if value is None or cells.is_blank(value) else read(name, value)

    def need(self, name: str, read: Callable[[str, Any], Any] = cells.label) -> Any:
        value = self.take(name, read)
        if value is None:
            raise Unreadable(f"it has no {name}")
        return value

    def date(self, name: str) -> Any:
        return self.take(name, self.context.dates.read)

    def common(self, **defaults: Any) -> dict[str, Any]:
        """What any row may say, whatever its shape."""
        origin = self.take("origin")
        if source := self.take("source"):
            source = f"source:{source.removeprefix('source:')}"
            if origin not in (None, source):
                raise Unreadable("it has both a source and an origin; keep one")
        given = {
            "origin": source or origin,
            "user": self.take("user"),
            "confidence": self.take("confidence", lambda _, value: cells.confidence(value)),
            "markers": self.take("markers", _markers),
            "evidence": self.take("evidence"),
            "expires_at": self.date("expires_at"),
            "layer": self.take("layer", _keyword),
            "metadata": self.take("metadata", cells.mapping) or None,
        }
        if author_key := self.take("author_key"):
            given |= {"author_key": author_key, "id": self.take("id")}
            for name in _EXPORT_ONLY:
                self.left.pop(name, None)
        said = {name: value for name, value in given.items() if value is not None}
        return {"line": self.line} | defaults | said


def rows_of(record: Record, context: Context) -> list[Row]:
    """The rows that one record stands for: all of them, or `Unreadable`."""
    fields = _Fields(record, context)
    rows = list(_shape(record.fields)(fields))
    for name, value in fields.left.items():
        if name not in _BOOKKEEPING and value is not None:
            context.warn(f"The field {cells.shown(name)} was not read.")
    return rows


def _shape(fields: dict[str, Any]) -> Callable[[_Fields], Iterator[Row]]:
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
    if "memory" in fields:
        return _mem0_memory
    if "role" in fields or ("content" in fields and kind in ("human", "ai", "system", "tool")):
        return _message
    if "text" in fields and fields.get("value") is None:
        return _note
    if "observations" in fields or "entity_type" in fields or kind == "entity":
        return _mcp_entity
    if "relation_type" in fields or kind == "relation":
        return _mcp_relation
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


def _as_is(name: str, value: Any) -> Any:
    return value


def _keyword(name: str, value: Any) -> str:
    return cells.label(name, value).casefold()


def _markers(name: str, value: Any) -> tuple[str, ...]:
    return tuple(marker.casefold() for marker in cells.labels(name, value, ";, "))


def _prose(name: str, value: Any) -> str:
    return value if isinstance(value, str) else cells.label(name, value)


def _claim(fields: _Fields) -> Iterator[Row]:
    subject, predicate = fields.need("subject"), fields.need("predicate")
    kind: Any = _VERBS.get(fields.take("kind", _keyword), "believe")
    value = _value(fields, predicate)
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


def _value(fields: _Fields, predicate: str) -> Any:
    context = fields.context
    # Our exports say what each value is, and so can hold a null or an empty text.
    value_type = fields.take("value_type") if fields.is_export else None
    if value_type == "json" and context.delimiter:
        return cells.from_json("value", fields.need("value"))
    if value_type in ("text", "json"):
        return fields.left.pop("value", "")
    value = fields.need("value", _as_is)
    if context.delimiter is None:
        return value
    text, type_name = cells.label("value", value), context.type_of(predicate)
    return cells.typed(text, type_name, commas_separate=context.delimiter == ",")


def _note(fields: _Fields) -> Iterator[Row]:
    yield NoteRow(
        text=fields.need("text", _prose),
        about=fields.take("about", cells.labels) or (),
        thread=fields.take("thread"),
        speaker=fields.take("speaker"),
        occurred_at=fields.date("occurred_at"),
        key=fields.take("key"),
        **fields.common(),
    )


def _experience(fields: _Fields) -> Iterator[Row]:
    # Each is a vote for a lesson. A file must not be able to cast the votes of many users.
    fields.context.warn("Experiences were passed over: only `learn` can record one.")
    fields.left.clear()
    return iter(())


def _mcp_entity(fields: _Fields) -> Iterator[Row]:
    name, common = fields.need("name"), fields.common(layer="semantic")
    if entity_type := fields.take("entity_type"):
        yield ClaimRow(subject=name, predicate="type", value=entity_type, **common)
    observations = fields.take("observations", _as_is) or []
    for text in observations if isinstance(observations, list) else [observations]:
        if not cells.is_blank(text):
            yield NoteRow(text=_prose("an observation", text), about=(name,), **common)


def _mcp_relation(fields: _Fields) -> Iterator[Row]:
    yield ClaimRow(
        kind="relate",
        subject=fields.need("from"),
        predicate=fields.need("relation_type"),
        value=fields.need("to"),
        **fields.common(),
    )


def _mem0_memory(fields: _Fields) -> Iterator[Row]:
    common = fields.common(layer="semantic")
    extras = {name: fields.take(name, _as_is) for name in ("agent_id", "categories", "role")}
    metadata = {name: value for name, value in extras.items() if value} | common.pop("metadata", {})
    if "user" not in common and not cells.is_blank(metadata.get("user_id")):
        common["user"] = cells.label("user_id", metadata["user_id"])
    created, updated = fields.date("occurred_at"), fields.date("updated_at")
    memory_id = fields.take("id")
    yield NoteRow(
        text=fields.need("memory", _prose),
        # mem0 edits a memory in place. With its id as the key, a later export replaces ours too.
        key=f"mem0:{memory_id}" if memory_id else None,
        thread=fields.take("run_id") or fields.take("thread"),
        occurred_at=updated or created,
        metadata=metadata or None,
        **common,
    )


def _message(fields: _Fields) -> Iterator[Row]:
    role = fields.take("role", _keyword) or fields.take("type", _keyword)
    if role is None:
        raise Unreadable("it has no role")
    holder = next((name for name in ("content", "parts", "text") if name in fields.left), None)
    if holder is None and not fields.context.delimiter and "toolcalls" not in fields.left:
        raise Unreadable("it has a role but no content")
    text = _message_text(fields.left.pop(holder or "content", None), fields.context)
    if not text.strip():
        fields.context.warn("Messages with no text, such as tool calls, were passed over.")
        fields.left.clear()
        return
    common, conversation = fields.common(), fields.take("conversation")
    thread = f"{fields.context.name}/{conversation}" if conversation else fields.context.name
    yield NoteRow(
        text=text,
        speaker=fields.take("name") or fields.take("speaker") or role,
        thread=fields.take("thread") or thread,
        occurred_at=fields.date("occurred_at"),
        metadata={"role": role} | common.pop("metadata", {}),
        **common,
    )


def _message_text(content: Any, context: Context) -> str:
    texts = []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, dict) and isinstance(part.get("text"), str):
            texts.append(part["text"])
        elif isinstance(part, dict) and "type" in part:
            context.warn(f"Parts of messages of type {cells.shown(part['type'])} were passed over.")
        elif part is not None:
            texts.append(_prose("content", part))
    return "\n".join(texts)
