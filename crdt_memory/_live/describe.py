"""What an op that arrived, or whose status changed, means for one reader."""

from collections.abc import Iterator
from typing import NamedTuple

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.values import value_key
from crdt_memory._boards.listing import name_of
from crdt_memory._boards.verdicts import board_name
from crdt_memory._store.op import Op, name_hash
from crdt_memory._store.schema import Link, Status

from .records import Change, ChangeKind

_MARKS: dict[str, ChangeKind] = {
    "retract": "retracted",
    "archive": "archived",
    "restore": "restored",
}
_WITH_CLAIM = ("written", "stale", *_MARKS.values())


class Event(NamedTuple):
    """A change, before it has a cursor."""

    kind: ChangeKind
    op: Op | None = None
    board: str | None = None


def arrived(lens: Lens, op: Op) -> Iterator[Event]:
    if not lens.counts(op):
        return
    if op.kind == "text":
        if name := board_name(lens, op):
            yield Event("edited", op, name)
    elif op.kind == "open":
        yield Event("opened", op)
    elif op.kind is not None and op.kind in _MARKS:
        marked = [old for old in _named(lens, op, "targets") if op in lens.marks(old, op.kind)]
        yield from (Event(_MARKS[op.kind], old) for old in marked)
        if op.kind == "retract":
            yield from _staled(lens, marked)
    elif _visible(lens, op):
        yield Event("written", op)
        yield from _staled(lens, [old for old in _replaced(lens, op) if _said(old) != _said(op)])


def wordless(lens: Lens, ops: list[Op]) -> dict[int, Event]:
    """By op number, one event for each board that got edits whose text is not to be seen.

    Such an edit still changes the board: others that were waiting for it can now be placed.
    """
    texts = [op for op in ops if op.kind == "text" and lens.counts(op)]
    worded = {text.body["edit"] for text in texts}
    last = {op.body["board"]: op.n for op in ops if op.kind == "edit" and op.id not in worded}
    names = {n: name_of(lens, board) for board, n in last.items()}
    return {n: Event("edited", board=name) for n, name in names.items() if name}


def changed(lens: Lens, op: Op, was: int, scope: bytes) -> Iterator[Event]:
    """`was` and `scope` are the op's status and scope before: an erased op has lost its own."""
    if was != Status.VALID:
        yield from arrived(lens, op)
    elif op.space != lens.space or scope not in lens.scopes:
        return
    elif op.status == Status.VOID:
        yield from _voided(lens, op)
    elif op.status != Status.VALID:
        yield Event("erased", op)


def concerns(lens: Lens, event: Event, subject: str) -> bool:
    """Whether an event is about a subject or an alias of it, or cannot say what it is about."""
    if event.op is None or event.kind == "erased":
        return event.board is None
    body, aliases = event.op.body, lens.rules.aliases(subject)
    related = body.get("value") if "relation" in body else None
    names = (body.get("subject"), related, *body.get("about", ()))
    return any(type(name) is str and name_hash(lens.rules.fleet, name) in aliases for name in names)


def to_change(lens: Lens, event: Event, cursor: str) -> Change:
    kind, op, board = event
    if op is None:
        return Change(kind=kind, cursor=cursor, board=board)
    return Change(
        kind=kind,
        cursor=cursor,
        id=op.id.hex(),
        subject=op.body.get("subject"),
        predicate=op.body.get("predicate"),
        board=board,
        claim=lens.claim(op) if kind in _WITH_CLAIM else None,
    )


def _voided(lens: Lens, op: Op) -> Iterator[Event]:
    standing = lens.standing(op)
    if not standing.in_scope or standing.quarantined:
        return
    if op.kind == "text":
        if name := board_name(lens, op):
            yield Event("edited", op, name)
    elif op.kind in _MARKS:
        yield from (Event("restored", old) for old in _named(lens, op, "targets"))
    elif op.kind in ("claim", "note", "open") or _own_experience(lens, op):
        yield Event("voided", op)


def _visible(lens: Lens, op: Op) -> bool:
    return lens.counts(op) and lens.shows(op)


def _own_experience(lens: Lens, op: Op) -> bool:
    """Others get an experience only as a lesson, and never its request."""
    return op.kind == "experience" and op.scope == lens.scope


def _named(lens: Lens, op: Op, field: str) -> list[Op]:
    found = map(lens.op, dict.fromkeys(op.body.get(field, ())))
    return [old for old in found if old is not None and _visible(lens, old)]


def _replaced(lens: Lens, op: Op) -> list[Op]:
    return _named(lens, op, "replaces") + _named(lens, op, "supersedes")


def _said(op: Op, *, exact: bool = True) -> tuple[bytes, bool]:
    return value_key(op.body.get("value", op.body.get("text")), exact=exact), "denial" in op.body


def _with_earlier_sayings(lens: Lens, ops: list[Op]) -> list[Op]:
    """Saying a thing again replaces the claim, but keeps fresh what rested on it."""
    found, todo = set(ops), list(ops)
    while todo:
        later = todo.pop()
        for old in _replaced(lens, later):
            if old not in found and _said(old, exact=False) == _said(later, exact=False):
                found.add(old)
                todo.append(old)
    return sorted(found, key=lambda op: op.n)


def _staled(lens: Lens, withdrawn: list[Op]) -> Iterator[Event]:
    """The live claims that rest on these, at any remove, and are now stale."""
    resting = "n IN (SELECT source FROM links WHERE target = ? AND type = ?)"
    todo, seen = _with_earlier_sayings(lens, withdrawn), set()
    while todo:
        for op in lens.load(resting, todo.pop().id, Link.RESTS_ON):
            if op.id not in seen and _visible(lens, op) and lens.stale(op):
                seen.add(op.id)
                todo.append(op)
                if lens.live(op):
                    yield Event("stale", op)
