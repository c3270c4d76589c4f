"""A board's edits and stretches of text, as callers get them."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Edit:
    """One signed edit. `erase(claim=...)` and `guard.quarantine(claim=...)` take its `id`."""

    id: str
    board: str
    text: str  # What it inserted, whether or not that was deleted since.
    deleted: int  # How many characters it deleted.
    markers: tuple[str, ...]
    origin: str  # `agent:NAME` for the author's own word.
    author: str
    author_key: str
    user: str | None
    written_at: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Span:
    """A stretch of a board's text that one edit wrote. It starts at `board.text[start]`."""

    start: int
    text: str
    edit: Edit
