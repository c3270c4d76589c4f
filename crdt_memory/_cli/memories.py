"""Commands that list and update what is kept for a user or a tenant."""

from cyclopts import App

from . import output
from .commands import RECALL, add
from .options import READING, SCOPE, Limit, Reading, Scope, TextOrDash, text_or_input, typed_value
from .wording import claim_line


def register(app: App) -> None:
    add(app, RECALL, memories, update)


def memories(
    *, all: bool = False, cursor: str | None = None, k: Limit = 50, scope: Reading = READING
) -> None:
    """List what is kept for a user, a tenant or the fleet, newest first.

    Args:
        all: Also list the tenant's and the fleet's, which this user reads.
        cursor: Go on from the page that printed this.
        k: How many to list.

    Examples:
        crdt-memory memories --tenant acme --user dana
    """
    with scope.view() as view:
        page = view.memories(own=not all, cursor=cursor, limit=k)
    found = {"items": page.items, "cursor": page.cursor}
    scope.show(found, list(map(claim_line, page)) or "Nothing is kept.")
    if page.cursor and not scope.json:
        output.note(f"There are more: add --cursor={page.cursor}")


def update(id: str, content: TextOrDash, /, *, text: bool = False, scope: Scope = SCOPE) -> None:
    """Put a new version in place of a note or a claim.

    Args:
        id: Its id. The first 8 digits are enough.
        content: The note's new text, or the claim's new value. A dash is standard input.
        text: Keep a value as text, even if it looks like JSON.

    Examples:
        crdt-memory update 3f9c01d27ab4 "Prefers green tea" --user dana
    """
    piped, content = content == "-", text_or_input(content)
    with scope.view() as view:
        kind = view.claim(id).kind
        if kind == "note":
            new = view.update(id, text=content)
        else:
            content = content.rstrip("\r\n") if piped else content
            as_typed = text or kind == "relation"
            new = view.update(id, value=content if as_typed else typed_value(content))
    scope.show(new, claim_line(new))
