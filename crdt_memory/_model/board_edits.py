"""What each edit of a board may do for one reader."""

from collections.abc import Iterable
from typing import NamedTuple

from crdt_memory_integrity.origins import is_users_own

from .op import Op, Status, name_hash
from .scopes import user_in
from .visibility import Viewer


class Verdict(NamedTuple):
    """An edit that counts for nothing still holds its place, since others may hang on it."""

    text: Op | None = None  # The op whose characters are shown.
    deletes: bool = False  # Whether its deletes apply.
    trusted: bool = False
    firm: bool = False  # A firm edit's characters yield only to a firm edit's deletes.


def judge(viewer: Viewer, edit: Op, texts: Iterable[Op]) -> Verdict:
    """`texts` are the held ops that name this edit."""
    if not viewer.counts(edit) and not _counts_in_tenant(viewer, edit):
        return Verdict()
    text = min((t for t in texts if fits(viewer, t, edit)), key=lambda t: t.id, default=None)
    if text is None:
        # With the text went the provenance, so only its eraser can say that the deletes stand.
        kept = bool(viewer.marks(edit, "erase"))
        return Verdict(None, deletes=kept, firm=kept)
    if not viewer.counts(text):
        return Verdict()
    return Verdict(text, deletes=True, trusted=viewer.trusted(text), firm=is_firm(viewer, text))


def fits(viewer: Viewer, text: Op, edit: Op) -> bool:
    """Whether a text is the other half of the edit that it names."""
    return (
        (text.author, text.space) == (edit.author, edit.space)
        and edit.scope in (text.scope, user_in(text.scope) or text.scope)
        and text.board == edit.board
        and len(text.text) == edit.length
        and board_name(viewer, text) is not None
    )


def is_firm(viewer: Viewer, text: Op) -> bool:
    """Whether an edit is trusted, or is a user's own word, which only that user reads."""
    return viewer.trusted(text) or is_users_own(text.origin, text.user)


def _counts_in_tenant(viewer: Viewer, edit: Op) -> bool:
    """An edit of level 1 names only its user, and leaves the tenant to its text."""
    own = edit.scope == user_in(viewer.scope) and edit.space == viewer.space
    return own and edit.status == Status.VALID and not viewer.visibility(edit).quarantined


def board_name(viewer: Viewer, text: Op) -> str | None:
    """The name that a text gives its board, unless that is not the board it was filed under."""
    return text.name if name_hash(viewer.rules.fleet, text.name) == text.board else None
