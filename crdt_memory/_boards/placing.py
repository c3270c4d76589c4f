"""Checking edits against each other: which can be placed, and which characters are deleted.

A signed edit may still be nonsense. One that names a character that does not exist is never placed,
and a delete outside its target is skipped, so the outcome depends only on the set of ops held.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from crdt_memory._model.board_edits import Verdict
from crdt_memory._model.op import Op

from .updates import Range

Anchor = tuple[bytes, int] | None
"""A character, as an edit's id and an offset into its text. None is the start of the board."""

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


@dataclass(slots=True, eq=False)
class Placed:
    """An edit whose place on the board is known."""

    id: bytes
    verdict: Verdict
    anchor: Anchor
    depth: int  # One more than the edits it names. No author can claim or inflate it.
    length: int
    deletes: Sequence[Sequence[Any]]  # Each is an edit's id, a start and an end.
    characters: str  # Empty when they are hidden.
    astral: list[int]  # Offsets of the characters that take two UTF-16 units.
    cuts: list[Range] = field(default_factory=list)  # What is deleted of it, in order and apart.

    def units(self, offset: int) -> int:
        """An offset in UTF-16 units."""
        return offset + bisect_left(self.astral, offset)

    def remaining(self, skip: int, take: int) -> Iterator[Range]:
        """The offsets of `take` of its undeleted characters, after the first `skip` of them."""
        start = 0
        for end, resume in (*self.cuts, (self.length, self.length)):
            first = min(end, start + skip)
            last = min(end, first + take)
            skip, take, start = skip - (first - start), take - (last - first), resume
            if first < last:
                yield first, last


class Layout:
    """Takes judged edits in any order."""

    def __init__(self) -> None:
        self.placed: dict[bytes, Placed] = {}
        self._first: dict[Anchor, Placed] = {}  # The deepest insert at each place.
        self._waiting: defaultdict[bytes, list[tuple[Op, Verdict]]] = defaultdict(list)
        self._cuts: defaultdict[bytes, list[tuple[int, int, bool]]] = defaultdict(list)

    def add(self, edits: Iterable[tuple[Op, Verdict]]) -> tuple[list[Placed], list[Placed]]:
        """Returns the edits that this placed, and those that lost characters."""
        todo, new = list(edits)[::-1], []
        while todo:
            edit, verdict = todo.pop()
            missing = [name for name in _names(edit) if name not in self.placed]
            if missing:
                self._waiting[missing[0]].append((edit, verdict))
            elif placed := self._place(edit, verdict):
                new.append(placed)
                todo += self._waiting.pop(edit.id, ())
        touched = {name for one in new for name in (one.id, *(cut[0] for cut in one.deletes))}
        targets = (self.placed[name] for name in touched if name in self.placed)
        return new, [target for target in targets if self._cut(target)]

    def first_at(self, anchor: Anchor) -> bytes | None:
        """The edit that a new one must outrank, to come right after this character."""
        return first.id if (first := self._first.get(anchor)) else None

    def _place(self, edit: Op, verdict: Verdict) -> Placed | None:
        anchor: Anchor = (edit.after[0], edit.after[1]) if edit.after else None
        if anchor is not None and anchor[1] >= self.placed[anchor[0]].length:
            return None
        characters = verdict.text.text if verdict.text else ""
        deepest = max((self.placed[name].depth for name in _names(edit)), default=0)
        placed = self.placed[edit.id] = Placed(
            id=edit.id,
            verdict=verdict,
            anchor=anchor,
            depth=deepest + 1,
            length=edit.length,
            deletes=edit.deletes if verdict.deletes else (),
            characters=characters,
            astral=[match.start() for match in _ASTRAL.finditer(characters)],
        )
        first = self._first.get(anchor)
        if placed.length and (first is None or first.depth < placed.depth):
            self._first[anchor] = placed
        for target, start, end in placed.deletes:
            self._cuts[target].append((start, end, verdict.firm))
        return placed

    def _cut(self, target: Placed) -> bool:
        """Apply the deletes that wait for an edit. False if none of them may."""
        allowed = [
            (start, end)
            for start, end, firm in self._cuts.pop(target.id, ())
            if start < end <= len(target.characters) and firm >= target.verdict.firm
        ]
        if not allowed:
            return False
        joined: list[Range] = []
        for start, end in sorted(target.cuts + allowed):
            if joined and start <= joined[-1][1]:
                joined[-1] = (joined[-1][0], max(joined[-1][1], end))
            else:
                joined.append((start, end))
        target.cuts = joined
        return True


def _names(edit: Op) -> list[bytes]:
    """The edits that must be placed before this one."""
    return [*edit.after[:1], *([edit.before] if edit.before else ())]
