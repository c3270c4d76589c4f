"""Writing notes, and archiving or restoring claims."""

from collections.abc import Iterable, Sequence
from typing import Any

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.records import Claim, Named
from crdt_memory._beliefs.viewpoint import Writer
from crdt_memory._beliefs.writing import (
    StatementOptions,
    statement_body,
    write_mark,
    write_statement,
)
from crdt_memory._errors import Invalid, LimitExceeded
from crdt_memory._model.op import Op
from crdt_memory._store import arguments
from crdt_memory._store.arguments import Time
from crdt_memory_integrity.ops import Body

from .records import Hit
from .request import subjects_of

ABOUT_MAX = 256
_RESTORED_PER_OP = 256

Claims = Named | Iterable[Named]


class NoteOptions(StatementOptions, total=False):
    about: str | Iterable[str]
    thread: str | None
    speaker: str | None
    occurred_at: Time | None
    key: str | None


def write_note(writer: Writer, text: str, options: NoteOptions) -> Claim:
    return write_statement(writer, note_body(writer, text, options))


def note_body(writer: Writer, text: str, options: NoteOptions) -> Body:
    text = arguments.text("note", text)
    if not text.strip():
        raise Invalid("The note is blank.\nhint: pass the text to remember.")
    body = {**statement_body(writer, "note", options), "text": text}
    if about := subjects_of(options.get("about")):
        if len(about) > ABOUT_MAX:
            raise LimitExceeded(
                f"A note can be about at most {ABOUT_MAX} subjects, not {len(about):,}.\n"
                "hint: name the main ones."
            )
        body["about"] = list(about)
    for field in ("thread", "speaker", "key"):
        if (name := options.get(field)) is not None:
            body[field] = arguments.name(field, name)
    if (occurred := options.get("occurred_at")) is not None:
        body["occurred"] = arguments.instant("occurred_at", occurred)
    return body


def claims_in(claims: Claims) -> list[Named]:
    """Each claim that is named, by itself or by a hit."""
    given: list[Any]
    given = [claims] if hasattr(claims, "id") else arguments.several("claims", claims)
    named: list[Named] = []
    for each in given:
        if isinstance(each, Hit):
            named += each.covers if each.kind == "brief" else [each.id]
        else:
            named.append(each)
    return named


def find_all(lens: Lens, claims: Claims) -> list[Op]:
    return list(dict.fromkeys(map(lens.find, claims_in(claims))))


def archive(writer: Writer, ops: Sequence[Op]) -> None:
    if fresh := [op for op in ops if not writer.lens.archives(op)]:
        write_mark(writer, "archive", fresh)


def restore(writer: Writer, ops: Sequence[Op]) -> None:
    archived = [op for op in ops if writer.lens.archives(op)]
    for at in range(0, len(archived), _RESTORED_PER_OP):
        some = archived[at : at + _RESTORED_PER_OP]
        marks = dict.fromkeys(mark for op in some for mark in writer.lens.archives(op))
        write_mark(writer, "restore", some, list(marks))
