"""The unit of search, and what ranking knows about one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate, count
from operator import attrgetter
from sys import intern
from typing import Any

from crdt_memory._model.op import Op, layer_of
from crdt_memory._store.text import PASSAGES_MAX, passages
from crdt_memory_integrity import origins
from crdt_memory_integrity.names import exact, loose

UNNAMED_USER = origins.of_user("unnamed")  # The user's origin in a view that has no user.
_USER_ROLES = ("user", "human")

NEWEST = attrgetter("when", "id", "part")
"""Breaks ties alike on every replica, which the order of storing would not."""

Age = tuple[float, int, int]
"""The order of `NEWEST` for an unread passage: its time, the start of its id, and its row."""


class Run:
    """The rows of a thread in order, or with `by_part`, those of a long note that has no thread."""

    __slots__ = ("places", "rows", "turns")

    def __init__(self, rows: list[int], *, by_part: bool = False) -> None:
        self.reset(rows)
        if by_part:
            self.turns = list(range(len(rows)))

    def reset(self, rows: list[int]) -> None:
        self.rows = rows
        self.places = dict(zip(rows, count()))
        self.turns = list(accumulate([not row % PASSAGES_MAX for row in rows]))  # By place.

    def append(self, row: int) -> None:
        self.places[row] = len(self.rows)
        self.rows.append(row)
        self.turns.append((self.turns[-1] if self.turns else 0) + (not row % PASSAGES_MAX))


@dataclass(slots=True, eq=False)
class Passage:
    """A claim, a note, or one part of a long note."""

    row: int  # In the keyword index.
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
    run: Run | None = None
    stems: str | None = None  # Filled in by `postings`, in a small index.

    @property
    def turn(self) -> int:
        """The number of its note in its thread. With no thread, its own in its note."""
        return self.run.turns[self.run.places[self.row]] if self.run else 0


def age_of(passage: Passage) -> Age:
    return passage.when, int.from_bytes(passage.id[:4]), passage.row


def is_users_turn(passage: Passage, user: str | None) -> bool:
    if passage.predicate is not None:
        return False
    if not user and {"file", "folder"} <= (passage.metadata or {}).keys():
        return False  # A chat in an imported folder, such as a test's fixture, is somebody else's.
    role = (passage.metadata or {}).get("role")
    if role is None and passage.speaker is None:
        return passage.origin == (origins.of_user(user) if user else UNNAMED_USER)
    speaker = str(role or passage.speaker).casefold()
    return speaker in _USER_ROLES or (role is None and speaker == (user or "").casefold())


def passages_of(op: Op) -> list[Passage]:
    written, is_note = op.time / 1e6, op.kind == "note"
    return [
        Passage(
            op.n * PASSAGES_MAX + part,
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
