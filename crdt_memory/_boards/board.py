"""`Board`: a text that agents edit together."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._model.op import Op, name_hash
from crdt_memory._store import arguments
from crdt_memory_integrity.limits import SHOWN_MAX

from .records import Edit, Span

if TYPE_CHECKING:  # These load pycrdt, so they wait until a board is used.
    from .editing import Editor
    from .placing import Placed
    from .state import BoardState


class Board:
    """Get one from `View.board`. Concurrent edits all survive, in one order on every replica."""

    def __init__(self, viewpoint: Viewpoint, name: str) -> None:
        self._viewpoint = viewpoint
        self._name = arguments.name("board's name", name)
        self._hash = name_hash(viewpoint.replica.fleet, self._name)

    @property
    def name(self) -> str:
        """The name that it was asked for by."""
        return self._name

    @property
    def text(self) -> str:
        """The text as this view sees it now. A board that nobody has edited is empty."""
        with self._read() as (_, state):
            return state.merger.text()

    @property
    def markers(self) -> tuple[str, ...]:
        """`("unverified",)` if an unverified origin wrote any of the text; `spans` says which."""
        with self._read() as (_, state):
            unverified = any(
                edit.characters and not edit.verdict.trusted and edit.cuts != [(0, edit.length)]
                for edit in state.placed.values()
            )
        return ("unverified",) if unverified else ()

    def append(self, text: str, *, origin: str | None = None) -> Edit:
        """Add to the end. No line break is added."""
        text = arguments.text("text", text)
        return self._write(origin, lambda editor: editor.append(text))

    def replace(self, old: str, new: str, *, origin: str | None = None) -> Edit:
        """Replace the one place that reads `old`. An empty `new` deletes it.

        Raises `NotFound` if there is no such place, `Invalid` if there are several, and `Denied`
        if an unverified origin would replace trusted text.
        """
        old, new = arguments.text("old text", old), arguments.text("new text", new)
        return self._write(origin, lambda editor: editor.replace(old, new))

    def spans(self) -> list[Span]:
        """The text in stretches, each with the edit that wrote it."""
        spans: list[Span] = []
        edits: dict[bytes, Edit] = {}
        with self._read() as (lens, state):
            text, start = state.merger.text(), 0
            for placed, count in state.merger.runs(0, len(text)):
                if placed.id not in edits:
                    edits[placed.id] = _placed_record(lens, placed)
                part = text[start : start + count]
                spans.append(Span(start=start, text=part, edit=edits[placed.id]))
                start += count
        return spans

    def history(self) -> list[Edit]:
        """Every edit that counts for this view, oldest first, deleted text included."""
        with self._read() as (lens, state):
            texts = {e.verdict.text: e for e in state.placed.values() if e.verdict.text}
            # A batch's edits share one time. Every replica numbers a chain's ops in their order.
            order = sorted(texts, key=lambda text: (text.time, text.author, text.n))
            return [_placed_record(lens, texts[text]) for text in order]

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Board {self._name!r}>"

    @contextmanager
    def _read(self) -> Iterator[tuple[Lens, "BoardState"]]:
        from .cache import reading

        with reading(self._viewpoint, self._hash) as (lens, state):
            yield lens, state
            shown = state.shown[-SHOWN_MAX:]
        self._viewpoint.showed(text.id for text in reversed(shown))

    def _write(self, origin: str | None, act: "Callable[[Editor], tuple[Op, int]]") -> Edit:
        from .editing import Editor

        with self._viewpoint.write() as writer:
            return _record(writer.lens, *act(Editor(writer, self._name, origin)))


def _placed_record(lens: Lens, placed: "Placed") -> Edit:
    assert placed.verdict.text is not None
    deleted = sum(max(0, end - start) for _, start, end in placed.deletes)
    return _record(lens, placed.verdict.text, deleted)


def _record(lens: Lens, text: Op, deleted: int) -> Edit:
    return Edit(
        id=text.id.hex(),
        board=text.name,
        text=text.text,
        deleted=deleted,
        markers=lens.markers(text),
        origin=lens.rules.origin(text),
        author=lens.rules.name(text.author),
        author_key=text.author.hex(),
        user=text.user,
        written_at=arguments.to_datetime(text.time),
    )
