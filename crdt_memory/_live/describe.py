"""What an op that arrived, or whose status changed, means for one reader."""

from collections.abc import Callable, Iterable, Iterator
from math import inf
from typing import NamedTuple

from crdt_memory._beliefs.lens import Lens
from crdt_memory._boards.listing import name_of
from crdt_memory._model.board_edits import board_name
from crdt_memory._model.in_force import same_content
from crdt_memory._model.op import Op, Status
from crdt_memory._model.subjects import subjects_of
from crdt_memory._model.walk import walk_ops
from crdt_memory._store.schema import Link

from .records import Change, ChangeKind

_MARKS: dict[str, ChangeKind] = {
    "retract": "retracted",
    "archive": "archived",
    "restore": "restored",
}
_WITH_CLAIM = ("written", "stale", "affected", *_MARKS.values())


class Event(NamedTuple):
    """A change, before it has a cursor."""

    kind: ChangeKind
    op: Op | None = None
    board: str | None = None


def arrived(lens: Lens, op: Op, *, again: bool = False) -> Iterator[Event]:
    """With `again`, the op was held before and only now counts."""
    if not lens.counts(op):
        return
    if op.kind == "text":
        if name := board_name(lens, op):
            yield Event("edited", op, name)
    elif op.kind == "open":
        yield Event("opened", op)
    elif op.kind is not None and op.kind in _MARKS:
        marked = [
            old
            for old in _named(lens, op.targets)
            if any(mark.id == op.id for mark in lens.marks(old, op.kind))
        ]
        yield from (Event(_MARKS[op.kind], old) for old in marked)
        if op.kind == "retract":
            yield from _staled(lens, marked)
    elif op.kind == "erase":
        yield from _tombstoned(lens, op)
    elif _visible(lens, op):
        yield Event("written", op)
        yield from _affected(lens, [op], before=inf if again else op.n)
        replaced = _named(lens, op.replaced)
        yield from _staled(lens, [o for o in replaced if not same_content(lens.rules, o, op)])


def textless(lens: Lens, ops: list[Op]) -> dict[int, Event]:
    """By op number, one event for each board that got edits whose text is not to be seen.

    Such an edit still changes the board: others that were waiting for it can now be placed.
    """
    texts = [op for op in ops if op.kind == "text" and lens.counts(op)]
    with_text = {text.edit for text in texts}
    last = {op.board: op.n for op in ops if op.kind == "edit" and op.id not in with_text}
    names = {n: name_of(lens, board) for board, n in last.items()}
    return {n: Event("edited", board=name) for n, name in names.items() if name}


def changed(lens: Lens, op: Op, was: int, scope: bytes) -> Iterator[Event]:
    """`was` and `scope` are the op's status and scope before: an erased op has lost its own."""
    if op.space != lens.space:
        return
    if op.status == Status.VALID:
        if was == Status.GAP and op.kind == "edit":
            yield from _edited(lens, [op])
        elif was != Status.VALID:
            yield from arrived(lens, op, again=True)
    elif scope not in lens.scopes:
        return
    elif op.status == Status.VOID:
        if was == Status.VALID:
            yield from _voided(lens, op)
    elif was in (Status.VALID, Status.VOID):
        yield Event("erased", op)


def concerns(lens: Lens, event: Event, subject: str) -> bool:
    """Whether an event is about a subject or an alias of it, or cannot say what it is about."""
    if event.op is None or event.kind == "erased":
        return event.board is None
    aliases = lens.rules.aliases(subject)
    return any(lens.rules.subject_hash(name) in aliases for name in subjects_of(event.op))


def to_change(lens: Lens, event: Event, cursor: str) -> Change:
    kind, op, board = event
    if op is None:
        return Change(kind=kind, cursor=cursor, board=board)
    return Change(
        kind=kind,
        cursor=cursor,
        id=op.id.hex(),
        subject=op.subject or None,
        predicate=op.predicate or None,
        board=board,
        claim=lens.claim(op) if kind in _WITH_CLAIM else None,
    )


def _voided(lens: Lens, op: Op) -> Iterator[Event]:
    visibility = lens.visibility(op)
    if visibility.scope not in lens.scopes or visibility.quarantined:
        return
    if op.kind == "text":
        if name := board_name(lens, op):
            yield Event("edited", op, name)
    elif op.kind in _MARKS:
        restored = _named(lens, op.targets)
        yield from (Event("restored", old) for old in restored)
        yield from _affected(lens, restored if op.kind == "retract" else [])
    elif op.kind == "erase":
        yield from _tombstoned(lens, op)
    elif op.kind in ("claim", "note", "open") or _own_experience(lens, op):
        yield Event("voided", op)
        yield from _affected(lens, [op, *_named(lens, op.replaced)])


def _tombstoned(lens: Lens, erasure: Op) -> Iterator[Event]:
    """What the erased ops had replaced or deleted. This reader may never have seen them do it."""
    statements = _named(lens, erasure.dead)
    yield from (Event("affected", old) for old in statements)
    yield from _affected(lens, statements)
    held = filter(None, map(lens.unjudged.by_id, erasure.dead))
    yield from _edited(lens, [op for op in held if op.kind == "edit" and lens.counts(op)])


def _edited(lens: Lens, edits: list[Op]) -> Iterator[Event]:
    boards = dict.fromkeys(edit.board for edit in edits if edit.scope in lens.scopes)
    yield from (Event("edited", board=name) for board in boards if (name := name_of(lens, board)))


def _visible(lens: Lens, op: Op) -> bool:
    return lens.counts(op) and lens.shows(op)


def _own_experience(lens: Lens, op: Op) -> bool:
    """Others get an experience only as a lesson, and never its request."""
    return op.kind == "experience" and op.scope == lens.scope


def _named(lens: Lens, ids: Iterable[bytes]) -> list[Op]:
    found = map(lens.unjudged.by_id, dict.fromkeys(ids))
    return [old for old in found if old is not None and _visible(lens, old)]


def _with_earlier_sayings(lens: Lens, ops: list[Op]) -> list[Op]:
    """Saying a thing again replaces the claim, but keeps fresh what rested on it."""

    def repeated(later: Op) -> list[Op]:
        earlier = _named(lens, later.replaced)
        return [old for old in earlier if same_content(lens.rules, old, later)]

    return sorted(walk_ops(ops, repeated), key=lambda op: op.n)


def _staled(lens: Lens, withdrawn: list[Op]) -> Iterator[Event]:
    resting = _resting_on(lens, _with_earlier_sayings(lens, withdrawn), lens.stale)
    return (Event("stale", op) for op in resting)


def _affected(lens: Lens, premises: list[Op], before: float = inf) -> Iterator[Event]:
    """Only the ops numbered below `before`: the reader has yet to hear of the others."""
    return (Event("affected", op) for op in _resting_on(lens, premises, lambda op: op.n < before))


def _resting_on(lens: Lens, premises: list[Op], wanted: Callable[[Op], bool]) -> Iterator[Op]:
    """The live claims that rest on these, at any remove, through claims that are `wanted`."""

    def resting(premise: Op) -> Iterator[Op]:
        linked = lens.unjudged.linked(premise.id, Link.RESTS_ON, lens.space)
        return (op for op in linked if wanted(op) and _visible(lens, op))

    first = (op for premise in premises for op in resting(premise))
    return filter(lens.live, walk_ops(first, resting))
