"""Markdown and plain text, cut into passages short enough to recall."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from crdt_memory._store.text import split
from crdt_memory_integrity.names import normalize

from .records import Problem
from .rows import NoteRow
from .text import UNDECODED, UNDECODED_REASON, TextFile

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_FENCE = re.compile(r" {0,3}(```+|~~~+)")


def read_passages(file: TextFile, *, markdown: bool, after: int = 0) -> Iterator[NoteRow | Problem]:
    """A heading starts a passage; a long one breaks at a paragraph, line, sentence or word."""
    outline, pending = _Outline(), _Pending(file.path.name)
    for number, raw in islice(file.lines(), after, None):
        if UNDECODED.search(raw):
            yield Problem(number, UNDECODED_REASON)
            raw = ""
        line = normalize("NFC", raw).replace("\0", "").replace("\xa0", " ").rstrip()
        is_heading = markdown and outline.enter(line)
        if is_heading and pending.has_body:
            yield from pending.cut(final=True)
        pending.add(number, line, is_heading=is_heading, section=outline.section)
        yield from pending.cut(final=False)
    yield from pending.cut(final=True)


@dataclass(slots=True)
class _Outline:
    """The headings above the current line. A `#` in a code block is no heading."""

    section: str = ""
    titles: dict[int, str] = field(default_factory=dict)
    fence: str | None = None

    def enter(self, line: str) -> bool:
        """Take in a line, and say whether it is a heading."""
        if fence := _FENCE.match(line):
            if self.fence is None:
                self.fence = fence[1]
            elif fence[1].startswith(self.fence):
                self.fence = None
        heading = None if self.fence else _HEADING.match(line)
        if heading:
            level = len(heading[1])
            self.titles = {above: title for above, title in self.titles.items() if above < level}
            self.titles[level] = heading[2][:200]
            self.section = " > ".join(self.titles.values())
        return heading is not None


@dataclass(slots=True)
class _Pending:
    """Text that has been read and is not yet in a passage."""

    file_name: str
    text: str = ""
    line: int = 1
    section: str = ""
    has_body: bool = False

    def add(self, number: int, line: str, *, is_heading: bool, section: str) -> None:
        if not self.text:
            self.line, self.has_body = number, False
        if line or self.text:
            self.text += f"{line}\n"
        self.section = section
        self.has_body |= bool(line) and not is_heading

    def cut(self, *, final: bool) -> Iterator[NoteRow]:
        """The passages that are complete. Unless `final`, the last may still grow."""
        pieces = split(self.text)
        self.text = "" if final else pieces.pop()
        where = {"file": self.file_name, "section": self.section}
        for piece in pieces:
            if piece.strip():
                yield NoteRow(
                    line=self.line,
                    text=piece.strip("\n").rstrip(),
                    layer="semantic",
                    metadata={name: value for name, value in where.items() if value},
                )
            self.line += piece.count("\n")
