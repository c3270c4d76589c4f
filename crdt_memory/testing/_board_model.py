"""What a board must read, worked out the slow and obvious way.

This is a plain replicated growable array: a list of characters, with no Yjs, no client ids and no
cache. It shares no code with the product, so that the two can be checked against each other.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol

from crdt_memory_integrity.names import name_hash


class DecodedOp(Protocol):
    @property
    def id(self) -> bytes: ...
    @property
    def author(self) -> bytes: ...
    @property
    def body(self) -> Mapping[str, Any]: ...  # Empty if it is erased, missing or fits no schema.


class _Cell(NamedTuple):
    edit: bytes
    offset: int


def board_text(
    ops: Iterable[DecodedOp],
    *,
    fleet: bytes,
    name: str,
    user: str | None = None,
    tenant: str | None = None,
    counts: Callable[[Any], bool],
    trusted: Callable[[Any], bool],
) -> str:
    """The text of one board, for one user or for none.

    `ops` are all that a replica holds in the space, void ones included. `counts(op)` says whether
    an op is valid and not quarantined, and `trusted(op)` whether its origin is trusted.
    """
    held = sorted(ops, key=lambda op: op.id)
    board = name_hash(fleet, name)
    ours, own = (each and name_hash(fleet, each) for each in (tenant, user))
    scopes = ((None, None), (ours, None), (ours, own), (None, own))
    edits = {
        op.id: op
        for op in held
        if op.body.get("kind") == "edit"
        and op.body["board"] == board
        and (op.body.get("tenant_hash"), op.body.get("scope")) in scopes
    }
    kept = {
        target
        for op in held
        if op.body.get("kind") == "erase" and counts(op)
        for target in op.body.get("dead", ())
    }
    depths = _depths(edits)
    shown: dict[bytes, str] = {}
    firmness: dict[bytes, bool] = {}  # Of each edit whose deletes apply.
    for edit in (edits[name] for name in depths if counts(edits[name])):
        text = next((op for op in held if _is_text_of(edit, op, fleet)), None)
        if text is None and edit.id in kept:
            firmness[edit.id] = True
        elif text is not None and counts(text):
            own_word = (
                "user" in text.body and text.body.get("origin") == f"user:{text.body['user']}"
            )
            shown[edit.id], firmness[edit.id] = text.body["text"], trusted(text) or own_word
    deleted = {
        _Cell(target, offset)
        for deleter, firm in firmness.items()
        for target, start, end in edits[deleter].body.get("deletes", ())
        if target in shown and end <= len(shown[target]) and (firm or not firmness[target])
        for offset in range(start, end)
    }
    cells = (cell for cell in _cells(edits, depths) if cell.edit in shown and cell not in deleted)
    return "".join(shown[edit][offset] for edit, offset in cells)


def _is_text_of(edit: DecodedOp, op: DecodedOp, fleet: bytes) -> bool:
    body = op.body
    tenant = name_hash(fleet, body["tenant"]) if "tenant" in body else None
    return (
        body.get("kind") == "text"
        and body["edit"] == edit.id
        and op.author == edit.author
        and body["board"] == edit.body["board"] == name_hash(fleet, body["name"])
        and (name_hash(fleet, body["user"]) if "user" in body else None) == edit.body.get("scope")
        and edit.body.get("tenant_hash") in (tenant, None if "user" in body else tenant)
        and len(body["text"]) == edit.body["length"]
    )


def _depths(edits: Mapping[bytes, DecodedOp]) -> dict[bytes, int]:
    """Of the edits that can be placed: all they name is placed, and their anchor exists."""
    depths: dict[bytes, int] = {}
    while True:
        before = len(depths)
        for edit in edits.values():
            anchor, offset = edit.body.get("after", (None, 0))
            named = [name for name in (anchor, edit.body.get("before")) if name is not None]
            ready = all(name in depths for name in named)
            if ready and (anchor is None or offset < edits[anchor].body["length"]):
                depths[edit.id] = 1 + max((depths[name] for name in named), default=0)
        if len(depths) == before:
            return depths


def _cells(edits: Mapping[bytes, DecodedOp], depths: Mapping[bytes, int]) -> list[_Cell]:
    """Every character ever inserted, in order.

    Each insert goes right after its anchor, so the last one made there ends up first. They are
    made from the shallowest to the deepest and, at one depth, from the highest id to the lowest.
    """
    cells: list[_Cell] = []
    for name in sorted(sorted(depths, reverse=True), key=depths.__getitem__):
        body = edits[name].body
        at = cells.index(_Cell(*body["after"])) + 1 if "after" in body else 0
        cells[at:at] = [_Cell(name, offset) for offset in range(body["length"])]
    return cells
