"""Storing turns: once each, in order, and under their speaker's origin."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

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

from . import alignment
from .alignment import Thread, position_of
from .messages import ASSISTANT, USER, Turn

_LOOK_BACK = 32  # Turns can arrive out of order, by about this many.
_SAME_MOMENT_MICROSECONDS = 1_000_000


class Stored(NamedTuple):
    notes: Sequence[Claim] = ()
    passed_over: int = 0  # Another replica's turns that gave no claim, and may not be extracted.
    unsure: int = 0  # Turns that were left out as erased, and may be new.


def store_turns(viewpoint: Viewpoint, thread: str, turns: Sequence[Turn]) -> Stored:
    """Write the turns that the thread lacks. They await extraction, from the same transaction."""
    db = viewpoint.replica.db
    with db.write():
        with viewpoint.write() as writer:
            lens = writer.lens
            key = key_of(lens, thread)
            held = turns_in(lens, thread, 2 * len(turns) + _LOOK_BACK)
            length = max([queries.thread_length(db, key), *(position_of(op) + 1 for op in held)])
            if held and position_of(held[0]) and _is_whole_transcript(lens, key, turns):
                # It has branched, and is shorter than the thread.
                held = turns_in(lens, thread, -1)
            repeated = alignment.stored_already(held, turns, length)
            new = turns[len(repeated) :]
            last = next((op.happened for op in reversed(held) if not op.replaced), None)
            times = _times(new, last, lens.when.now)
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
    return Stored(notes, passed_over, alignment.unsure_count(repeated))


def key_of(lens: Lens, thread: str) -> bytes:
    return thread_key(lens.rules.fleet, lens.space, lens.scope, thread)


def turns_in(lens: Lens, thread: str, count: int, until: int = 2**62) -> list[Op]:
    """About the last `count` turns, or with -1 all, in order. A hidden one is among them."""
    notes = queries.unjudged_in_thread(lens.replica.db, key_of(lens, thread), count, until)
    turns = (op for op in notes if position_of(op) >= 0)
    return sorted(turns, key=lambda op: (op.time, position_of(op), op.id))


def resting_on(lens: Lens, note: Op) -> list[Op]:
    return lens.unjudged.linked(note.id, Link.RESTS_ON, note.space)


def _is_whole_transcript(lens: Lens, key: bytes, turns: Sequence[Turn]) -> bool:
    if len(turns) < alignment.OPENING_TURNS:
        return False
    first = queries.unjudged_first_in_thread(lens.replica.db, key, alignment.OPENING_TURNS)
    return any(alignment.is_in_place(note, turns) for note in first)


def _left_by_others(lens: Lens, repeated: Thread) -> list[Op]:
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
