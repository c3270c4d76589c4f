"""The unit of search, and what ranking knows about one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from sys import intern
from typing import Any

from crdt_memory._model.op import Op, layer_of
from crdt_memory._store.text import PASSAGES_MAX, passages
from crdt_memory_integrity.names import exact, loose


@dataclass(slots=True, eq=False)
class Passage:
    """A claim, a note, or one part of a long note."""

    n: int
    id: bytes
    author: bytes
    part: int
    chars: int
    note_chars: int  # Those of all its parts.
    written: float
    when: float  # When it happened, if the writer said, or else `written`. POSIX seconds.
    layer: str
    confidence: float
    origin: str | None
    subjects: tuple[str, ...]
    predicate: str | None  # None for a note.
    other: str | None  # The far end of a relation.
    thread: str | None
    speaker: str | None
    metadata: Mapping[str, Any] | None
    run: list[Passage] | None = None  # Its thread, or else the passages of its long note.
    place: int = 0  # In its run.
    turn: int = 0  # The place of its note in its thread. With no thread, its own.
    position: int = 0  # In its index's `positions`, and so in its matrix.
    stems: str | None = None  # Filled in by `keywords`, in a small index.

    @property
    def row(self) -> int:
        """Its row in the keyword index."""
        return self.n * PASSAGES_MAX + self.part


def passages_of(op: Op) -> list[Passage]:
    written, is_note = op.time / 1e6, op.kind == "note"
    return [
        Passage(
            op.n,
            op.id,
            op.author,
            part,
            len(text),
            len(op.text) or len(text),
            written,
            written if op.occurred is None else op.occurred / 1e6,
            intern(layer_of(op)),
            op.confidence,
            op.origin and intern(op.origin),
            tuple(map(exact, op.about if is_note else (op.subject,))),
            None if is_note else intern(loose(op.predicate)),
            exact(op.value) if op.relation and isinstance(op.value, str) else None,
            op.thread and intern(exact(op.thread)),
            op.speaker and intern(op.speaker),
            op.metadata,
        )
        for part, text in enumerate(passages(op))
    ]
