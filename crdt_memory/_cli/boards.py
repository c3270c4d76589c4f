"""Commands for the texts that agents edit together."""

from collections.abc import Iterable

from cyclopts import App

from crdt_memory import Edit

from . import output, wording
from .commands import WRITE, add_family
from .options import READING, SCOPE, Reading, Scope, TextOrDash, text_or_input
from .output import count, line, lines


def register(app: App) -> None:
    summary = "Read and edit the texts that agents share."
    add_family(app, WRITE, "board", summary, list_, show, append, replace, history)


def list_(*, scope: Reading = READING) -> None:
    """List the boards.

    Examples:
        crdt-memory board list
    """
    with scope.view() as view:
        names = view.boards()
    scope.show(names, names or "There are no boards.")


def show(name: str, /, *, scope: Reading = READING) -> None:
    """Print a board's text.

    Args:
        name: The board.

    Examples:
        crdt-memory board show plan
    """
    with scope.view() as view:
        spans = view.board(name).spans()  # One read, so that the markers are this text's.
    text = "".join(span.text for span in spans)
    markers = sorted({marker for span in spans for marker in span.edit.markers})
    if not scope.json and (markers or not text):
        output.note("Some of this text is unverified." if text else "The board is empty.")
    scope.show({"name": name, "text": text, "markers": markers}, lines(text) if text else [])


def append(
    name: str,
    text: TextOrDash,
    /,
    *,
    no_newline: bool = False,
    origin: str | None = None,
    scope: Scope = SCOPE,
) -> None:
    """Add a line to the end of a board.

    Args:
        name: The board. It is made by its first edit.
        text: What to add. A dash reads it from standard input.
        no_newline: Do not end it with a line break, so that the next append continues the line.
        origin: Where the text came from, such as tool:crm.

    Examples:
        crdt-memory board append plan "1. Call Acme back"
    """
    text = text_or_input(text)
    if not (no_newline or text.endswith("\n")):
        text += "\n"
    with scope.view(create=True) as view:
        edit = view.board(name).append(text, origin=origin)
    scope.show(edit, _edit_line(edit))


def replace(
    name: str, old: str, new: str, /, *, origin: str | None = None, scope: Scope = SCOPE
) -> None:
    """Replace the one place on a board that reads a certain way.

    Args:
        name: The board.
        old: The text to find. It must stand there exactly once.
        new: What to put in its place. An empty one deletes it.
        origin: Where the new text came from.

    Examples:
        crdt-memory board replace plan "Call Acme back" "Done: called Acme"
    """
    with scope.view() as view:
        edit = view.board(name).replace(old, new, origin=origin)
    scope.show(edit, _edit_line(edit))


def history(name: str, /, *, scope: Reading = READING) -> None:
    """List a board's edits, oldest first.

    Args:
        name: The board.

    Examples:
        crdt-memory board history plan
    """
    with scope.view() as view:
        edits = view.board(name).history()
    rows: Iterable[list[output.Part]] = (
        [wording.short(e.id), output.moment(e.written_at), e.origin, f"{e.deleted:,}", e.text]
        for e in edits
    )
    table = output.table(["id", "written", "origin", "deleted", "inserted"], rows)
    scope.show(edits, table if edits else "Nobody has edited it.")


def _edit_line(edit: Edit) -> output.Printable:
    deleted = f", deleted {edit.deleted:,}" if edit.deleted else ""
    added = count(len(edit.text), "character")
    return line(wording.short(edit.id), f" {edit.board}: added {added}{deleted}")
