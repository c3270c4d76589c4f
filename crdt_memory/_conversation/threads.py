"""Storing turns: once each, in order, and under their speaker's origin.

A turn is a note whose metadata has its `role`, its position (`turn`), and any `time` that it was
given. A gap in the positions is a turn that was erased, which a transcript must not bring back.
"""

from collections.abc import Sequence
from itertools import takewhile

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.records import Claim
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._model.op import Op
from crdt_memory._recall.notes import NoteOptions, write_note
from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.columns import thread_key
from crdt_memory._store.horizon import horizon
from crdt_memory._store.queries import conversation as queries
from crdt_memory._store.schema import Link
from crdt_memory_integrity import origins

from .messages import ASSISTANT, USER, Turn

_LOOK_BACK = 32  # Turns can arrive out of order, by about this many.
_SAME_MOMENT_MICROSECONDS = 1_000_000
_OPENING_TURNS = 3


def store_turns(
    viewpoint: Viewpoint, thread: str, turns: Sequence[Turn]
) -> tuple[list[Claim], int]:
    """Write the turns that the thread lacks. They await extraction, from the same transaction.

    The count is of another replica's turns that gave no claim, and that this one may not extract.
    """
    db = viewpoint.replica.db
    with db.write():
        with viewpoint.write() as writer:
            lens = writer.lens
            key = key_of(lens, thread)
            held = turns_in(lens, thread, 2 * len(turns) + _LOOK_BACK)
            length = max([queries.thread_length(db, key), *(_position(op) + 1 for op in held)])
            held = _one_version_each(held, turns)
            repeated = _repeated(_with_gaps(held, length, len(turns)), turns, length)
            new = turns[len(repeated) :]
            times = _times(new, held[-1].happened if held else None, lens.when.now)
            notes = [
                write_note(writer, turn.text, _options(viewpoint, thread, turn, position, time))
                for position, (turn, time) in enumerate(zip(new, times, strict=True), length)
            ]
            left = _left_by_others(lens, repeated)
            waiting = [op.id for op in _safe_to_extract(lens, left)]
            passed_over = len(left) - len(waiting)
        waiting += [bytes.fromhex(note.id) for note in notes]
        if waiting:
            queries.add_waiting(db, viewpoint.reader, key, length + len(notes), waiting)
    return notes, passed_over


def key_of(lens: Lens, thread: str) -> bytes:
    return thread_key(lens.rules.fleet, lens.space, lens.scope, thread)


def turns_in(lens: Lens, thread: str, count: int, until: int = 2**62) -> list[Op]:
    """About the last `count` turns, in order. They are unjudged, so a hidden one is among them."""
    notes = queries.unjudged_in_thread(lens.replica.db, key_of(lens, thread), count, until)
    turns = (op for op in notes if _position(op) >= 0)
    return sorted(turns, key=lambda op: (op.time, _position(op), op.id))


def role_of(note: Op) -> str:
    return str((note.metadata or {}).get("role"))


def resting_on(lens: Lens, note: Op) -> list[Op]:
    return lens.unjudged.linked(note.id, Link.RESTS_ON, note.space)


def _position(note: Op) -> int:
    position = (note.metadata or {}).get("turn")
    return position if type(position) is int and 0 <= position < 2**31 else -1


def _one_version_each(held: list[Op], turns: Sequence[Turn]) -> list[Op]:
    """An updated turn keeps its place, and a transcript may have it in any of its versions."""
    sent = {(turn.role, turn.text) for turn in turns}
    as_sent = {_position(op): op for op in reversed(held) if (role_of(op), op.text) in sent}
    updated = {_position(op) for op in held if op.replaced}
    return [
        as_sent.get(_position(op), op) if _position(op) in updated else op
        for op in held
        if not op.replaced
    ]


def _with_gaps(held: list[Op], length: int, gap_max: int) -> list[Op | None]:
    """The thread, with None for each missing turn, and once each that two replicas stored."""
    thread: list[Op | None] = []
    seen, expected = set(), 0
    for op in held:
        if (turn := (_position(op), role_of(op), op.text)) not in seen:
            seen.add(turn)
            thread += [*[None] * min(_position(op) - expected, gap_max), op]
            expected = max(expected, _position(op) + 1)
    return [*thread, *[None] * min(length - expected, gap_max)]


def _matches(note: Op | None, turn: Turn) -> bool:
    if note is None:
        return True
    if (note.text, role_of(note)) != (turn.text, turn.role):
        return False
    if turn.name and note.speaker not in (turn.name, turn.role):
        return False
    time = (note.metadata or {}).get("time")
    return time is None or turn.time is None or time == to_datetime(turn.time).isoformat()


def _repeated(thread: list[Op | None], turns: Sequence[Turn], length: int) -> list[Op | None]:
    """The notes for those first turns that are stored already."""
    for count in range(min(len(thread), len(turns)), 0, -1):
        if not _matches(thread[-count], turns[0]):
            continue
        end = thread[-count:]
        # A gap matches anything, so it takes more than one "ok" beside it.
        least = 2 if None in end and count < length else 1
        if all(map(_matches, end, turns)) and count - end.count(None) >= least:
            return end
    # A whole transcript that has left the thread's path, as when a reply was generated again.
    opening = thread[:_OPENING_TURNS]
    if min(len(thread), len(turns)) < _OPENING_TURNS or not all(map(_matches, opening, turns)):
        return []
    if sum(op is not None and _position(op) == at for at, op in enumerate(opening)) < 2:
        return []
    rest, found = iter(thread), []
    for turn in turns:
        for note in rest:
            if _matches(note, turn):
                found.append(note)
                break
    return found


def _left_by_others(lens: Lens, repeated: list[Op | None]) -> list[Op]:
    """Another replica's turns since the last that gave a claim. It may have crashed on them."""
    last = takewhile(lambda op: not resting_on(lens, op), filter(None, reversed(repeated)))
    return [op for op in last if op.author != lens.replica.key.public]


def _safe_to_extract(lens: Lens, turns: list[Op]) -> list[Op]:
    """An erased claim no longer says which turn gave it, and must not be extracted again. So a
    turn is left alone if anything after it was erased, or may have been and then dropped."""
    if not turns:
        return []
    erased = queries.last_erased_after(lens.replica.db, min(turns, key=lambda op: op.n))
    dropped = horizon(lens.replica, lens.space) or 0
    return [op for op in turns if op.n > erased and op.time >= dropped]


def _times(turns: Sequence[Turn], last: int | None, now: int) -> list[int]:
    """No two turns share a moment, since dates put their claims in order. None is in the future,
    as a local time read as UTC can be: its claims would be hidden until then."""
    times = []
    for remaining, turn in zip(range(len(turns) - 1, -1, -1), turns, strict=True):
        time = min(now - remaining, now if turn.time is None else turn.time)
        if last is not None and (turn.time is None or last - time < _SAME_MOMENT_MICROSECONDS):
            time = max(time, last + 1)
        times.append(last := time)
    return times


def _options(
    viewpoint: Viewpoint, thread: str, turn: Turn, position: int, time: int
) -> NoteOptions:
    given = {} if turn.time is None else {"time": to_datetime(turn.time).isoformat()}
    return {
        "origin": viewpoint.origin or _origin(viewpoint, turn),
        "thread": thread,
        "speaker": turn.name or turn.role,
        "occurred_at": to_datetime(time),
        "metadata": {"role": turn.role, "turn": position, **given},
    }


def _origin(viewpoint: Viewpoint, turn: Turn) -> str:
    """An assistant's reply can be dictated by its user, so it is not the agent's trusted word."""
    if turn.role == USER:
        return origins.of_user(viewpoint.user or turn.name or "unnamed")
    return f"{turn.role}:{turn.name or ('model' if turn.role == ASSISTANT else 'unnamed')}"
