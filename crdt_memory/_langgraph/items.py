"""An item of the store as a keyed note: its text is for search, and its metadata holds the item."""

import json
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from hashlib import sha256
from math import inf
from typing import Any

from langgraph.store.base import PutOp, get_text_at_path

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.viewpoint import Writer
from crdt_memory._beliefs.writing import rest_on_repeated, write_mark, write_statement
from crdt_memory._errors import Denied, Invalid
from crdt_memory._model.op import ITEM_KEY_PREFIX, Op
from crdt_memory._recall.notes import NoteOptions, note_body
from crdt_memory._store import arguments
from crdt_memory._store.text import value_text
from crdt_memory_integrity import limits, shapes

Namespace = tuple[str, ...]

WHOLE_VALUE = "$"
_TEXT_BYTES_MAX = 32 * 1024  # The text repeats the value, and both must fit in one op.
_TEXTS = shapes.list_of(shapes.text, limits.OP_BYTES_MAX)


@dataclass(frozen=True, slots=True, eq=False)
class ItemVersion:
    """One put. Several are live at once after concurrent puts, or in a user's view."""

    op: Op
    namespace: Namespace
    key: str
    value: dict[str, Any]
    created: int
    fields: list[str] | None  # The paths to search, or None for the store's own.

    @property
    def expires(self) -> float:
        return inf if self.op.expires is None else self.op.expires

    def item_fields(self) -> dict[str, Any]:
        """The arguments of an `Item`."""
        return {
            "namespace": self.namespace,
            "key": self.key,
            "value": deepcopy(self.value),
            "created_at": arguments.to_datetime(self.created),
            "updated_at": arguments.to_datetime(max(self.created, self.op.time)),
        }


def note_key(namespace: Sequence[str], key: str) -> str:
    """Hashed, because a note's key is limited to 1 KiB and normalised, and an item's is neither."""
    return ITEM_KEY_PREFIX + sha256(json.dumps([*namespace, key]).encode()).hexdigest()


def parse(op: Op) -> ItemVersion | None:
    """The item in a note, or None: any writer can make a note whose key looks like ours."""
    if op.kind != "note" or not op.key.startswith(ITEM_KEY_PREFIX):
        return None
    held = op.metadata or {}
    match held:
        case {"namespace": list(labels), "key": str(key), "value": dict(value), "created": created}:
            fields = held.get("fields")
            if (
                _TEXTS(labels)
                and op.key == note_key(labels, key)
                and shapes.instant(created)
                and (fields is None or _TEXTS(fields))
            ):
                return ItemVersion(op, tuple(labels), key, value, created, fields)
    return None


def versions(lens: Lens, key: str) -> list[ItemVersion]:
    """The live puts under a note's key, the one to read first.

    That is the reader's own user's, then a trusted one, then the latest by its author's clock. A
    put replaces all that its writer had seen, so clocks decide only between concurrent ones. A
    model's never comes before a source's.
    """
    live = lens.slots.read(lens.slots.key_name(key)).current()
    has_source = any(map(lens.is_source, live))
    rank = lens.authority if has_source else lens.trusted
    live.sort(key=lambda op: (len(op.scope), rank(op), op.time, op.id), reverse=True)
    return [version for op in live if (version := parse(op))]


def put(writer: Writer, op: PutOp, fields: list[str] | None, moment: int) -> None:
    """`moment` is the item's time of creation, if it is new."""
    if not isinstance(op.value, Mapping):
        raise Invalid(
            f"An item's value must be a dict, not {op.value!r:.60}.\nhint: wrap it in one."
        )
    value, key = arguments.json_value("item's value", op.value), note_key(op.namespace, op.key)
    writer.viewpoint.screened({"namespace": op.namespace, "key": op.key})  # Not to be masked.
    # Before the text is built: an index path drops the key that shows a value to be a secret.
    value = writer.viewpoint.screened({"value": value}).get("value", value)
    earlier = versions(writer.lens, key)
    metadata = {
        "store": "langgraph",
        "namespace": list(op.namespace),
        "key": op.key,
        "value": value,
        "created": min((version.created for version in earlier), default=moment),
    }
    if op.index is not None:
        fields = metadata["fields"] = arguments.several("index paths", op.index or ())
    text = "\n".join(_lines(value, fields)).encode(errors="replace")[:_TEXT_BYTES_MAX]
    options: NoteOptions = {"key": key, "layer": "semantic", "metadata": metadata}
    if op.ttl is not None:
        options["ttl"] = lifetime_seconds("ttl", op.ttl)
    body = note_body(writer, text.decode(errors="ignore").strip() or "{}", options)
    rest_on_repeated(writer, body)
    _check_rank(writer.lens, writer.preview(body), earlier)
    write_statement(writer, body)


def lifetime_seconds(what: str, minutes: object) -> float:
    if isinstance(minutes, bool) or not isinstance(minutes, int | float) or not 0 < minutes < 1e9:
        raise Invalid(
            f"`{what}` must be a positive number of minutes, not {minutes!r:.60}.\n"
            "hint: pass None for an item that does not expire."
        )
    return minutes * 60


def delete(writer: Writer, op: PutOp) -> None:
    """Retract the puts seen here. A user who has a version of a shared item loses only that."""
    live = [version.op for version in versions(writer.lens, note_key(op.namespace, op.key))]
    if live:
        write_mark(writer, "retract", [one for one in live if one.scope == live[0].scope])


def _check_rank(lens: Lens, new: Op, earlier: list[ItemVersion]) -> None:
    """Refuse a put that the next get would not return."""
    for old in (one.op for one in earlier if one.op.scope == lens.scope):
        if lens.may_override(new, old):
            continue
        if lens.trusted(new):
            raise Denied(
                f"A model cannot overwrite an item that {old.origin!r:.80} put.\n"
                "hint: use another key."
            )
        raise Denied(
            "An unverified origin cannot overwrite an item that a trusted one put.\n"
            "hint: use another key, or have an admin trust the origin."
        )


def _lines(value: dict[str, Any], fields: list[str] | None) -> Iterator[str]:
    for path in [WHOLE_VALUE] if fields is None else fields:
        if path == WHOLE_VALUE:
            yield from _spelled(value, "")
        else:
            yield from get_text_at_path(value, arguments.text("index path", path))


def _spelled(value: Any, label: str) -> Iterator[str]:
    """As JSON, a line break would be glued to the next word, and hide it from search."""
    if type(value) is dict:
        for key, item in value.items():
            yield from _spelled(item, f"{key}: ")
    elif type(value) is list:
        for item in value:
            yield from _spelled(item, label)
    else:
        yield label + value_text(value)
