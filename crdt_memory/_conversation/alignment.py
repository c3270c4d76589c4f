"""Which of a transcript's first turns a thread already holds.

A turn is a note whose metadata has its `role`, its position (`turn`), and any `time` that it was
given. A gap in the positions is a turn that was erased, which a transcript must not bring back.
Nothing is kept of an erased turn, so a gap matches any turn, and the turns around it must decide.
"""

from collections.abc import Sequence
from itertools import takewhile

from crdt_memory._model.op import Op
from crdt_memory._store.arguments import to_datetime

from .messages import Turn

OPENING_TURNS = 3

Thread = list[Op | None]
"""With None for each gap."""


def role_of(note: Op) -> str:
    return str((note.metadata or {}).get("role"))


def position_of(note: Op) -> int:
    """-1 for a note that is no turn."""
    position = (note.metadata or {}).get("turn")
    return position if type(position) is int and 0 <= position < 2**31 else -1


def stored_already(held: list[Op], turns: Sequence[Turn], length: int) -> Thread:
    """The notes for the first turns. `held` is the end of a thread that has had `length` turns."""
    thread = _with_gaps(_one_version_each(held, turns), length, len(turns))
    if end := _matching_end(thread, turns, length):
        return end
    # A whole transcript that has left the thread's path, as when a reply was generated again.
    start = 0 if _has_same_opening(thread, turns) else _start_around_gap(thread, turns)
    if start is None:
        return []
    rest, found = iter(thread[start:]), []
    for turn in turns:
        for note in rest:
            if _matches(note, turn):
                found.append(note)
                break
    return found


def is_in_place(note: Op, turns: Sequence[Turn]) -> bool:
    """Whether a whole transcript has this turn at its position."""
    return 0 <= position_of(note) < len(turns) and _matches(note, turns[position_of(note)])


def unsure_count(found: Thread) -> int:
    """How many turns were taken for erased ones, with no later turn to bear that out."""
    return sum(1 for _ in takewhile(lambda note: note is None, reversed(found)))


def _one_version_each(held: list[Op], turns: Sequence[Turn]) -> list[Op]:
    """An updated turn keeps its place, and a transcript may have it in any of its versions."""
    sent = {(turn.role, turn.text) for turn in turns}
    as_sent = {position_of(op): op for op in reversed(held) if (role_of(op), op.text) in sent}
    updated = {position_of(op) for op in held if op.replaced}
    return [
        as_sent.get(position_of(op), op) if position_of(op) in updated else op
        for op in held
        if not op.replaced
    ]


def _with_gaps(held: list[Op], length: int, gap_max: int) -> Thread:
    """A turn that two replicas stored is in it once."""
    thread: Thread = []
    seen, expected = set(), 0
    for op in held:
        if (turn := (position_of(op), role_of(op), op.text)) not in seen:
            seen.add(turn)
            thread += [*[None] * min(position_of(op) - expected, gap_max), op]
            expected = max(expected, position_of(op) + 1)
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


def _matching_end(thread: Thread, turns: Sequence[Turn], length: int) -> Thread:
    for count in range(min(len(thread), len(turns)), 0, -1):
        if not _matches(thread[-count], turns[0]):
            continue
        end = thread[-count:]
        # It takes more than one "ok" beside a gap.
        least = 2 if None in end and count < length else 1
        if all(map(_matches, end, turns)) and count - end.count(None) >= least:
            return end
    return []


def _has_same_opening(thread: Thread, turns: Sequence[Turn]) -> bool:
    opening = thread[:OPENING_TURNS]
    if min(len(thread), len(turns)) < OPENING_TURNS or not all(map(_matches, opening, turns)):
        return False
    return sum(op is not None and position_of(op) == at for at, op in enumerate(opening)) >= 2


def _start_around_gap(thread: Thread, turns: Sequence[Turn]) -> int | None:
    """Where the first turns follow the thread over a gap, and over two of its turns.

    One of those must come after the gap, and one before it, unless the thread opens with the gap.
    """
    for start in range(len(thread)) if None in thread else ():
        pairs = zip(map(thread.__getitem__, range(start, len(thread))), turns, strict=False)
        run = [note for note, _ in takewhile(lambda pair: _matches(*pair), pairs)]
        notes = list(filter(None, run))
        has_gap = len(run) - unsure_count(run) > len(notes) >= 2
        if has_gap and (run[0] or position_of(notes[0]) == run.index(notes[0])):
            return start
    return None
