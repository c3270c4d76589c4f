"""What an extractor is shown: a few turns, those before them, and what the view already holds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.records import Belief
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._model.op import Op
from crdt_memory._recall.records import Recall
from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.queries.conversation import unjudged_latest_claims
from crdt_memory._store.text import estimate_tokens, split

from .alignment import role_of
from .messages import USER
from .records import Scene
from .threads import resting_on, turns_in

Search = Callable[..., Recall]
"""A view's `recall`."""

TURNS_MAX = 8
_EARLIER_MAX = 6
_EARLIER_CHARS_MAX = 1000
_BELIEFS_MAX = 24
_PREDICATES_MAX = 48
_QUERY_CHARS_MAX = 2000


def pieces(text: str, tokens_max: int) -> list[str]:
    """The text, cut to fit. The pieces join up to it."""
    found = []
    for piece in split(text, 4 * tokens_max):
        fits = estimate_tokens(piece) <= tokens_max
        found += [piece] if fits else split(piece, tokens_max)
    return found


def earlier_turns(lens: Lens, first: Op) -> list[Op]:
    nearby = turns_in(lens, first.thread or "", 4 * _EARLIER_MAX, first.n + 2 * _EARLIER_MAX)
    return [op for op in nearby if op.happened < first.happened and lens.live(op)][-_EARLIER_MAX:]


def related_slots(search: Search, text: str) -> list[tuple[str, str]]:
    """The subjects and predicates of the beliefs that a text brings to mind."""
    hits = search(text[:_QUERY_CHARS_MAX], k=_BELIEFS_MAX // 2, layer="semantic")
    return [(hit.subject, hit.predicate) for hit in hits if hit.subject and hit.predicate]


def latest_slots(lens: Lens, scope: bytes, count: int) -> list[tuple[str, str]]:
    ops = unjudged_latest_claims(lens.replica.db, lens.space, scope, count)
    return [(op.subject, op.predicate) for op in ops if lens.counts(op)]


def scenes_of(
    viewpoint: Viewpoint, search: Search, turns: Sequence[Op], earlier: Sequence[Op], tokens: int
) -> Iterator[Scene]:
    """One scene or, for a turn that is too long, one for each piece."""
    before = tuple(_message(op, op.text[-_EARLIER_CHARS_MAX:]) for op in earlier)
    groups = [[_message(op, op.text) for op in turns]]
    if len(turns) == 1:
        groups = [[_message(turns[0], piece)] for piece in pieces(turns[0].text, tokens)]
    for messages in groups:
        matched = related_slots(search, "\n".join(each["content"] for each in messages))
        with viewpoint.read() as lens:
            # "Make it Friday" shares no word with what it changes, which the thread has just said.
            recent = [
                (op.subject, op.predicate)
                for turn in reversed(earlier)
                for op in resting_on(lens, turn)
                if op.subject and lens.counts(op)
            ]
            latest = [latest_slots(lens, s, _PREDICATES_MAX) for s in reversed(lens.scopes)]
            own = latest[0] if viewpoint.user else []
            beliefs = _beliefs(lens, [*recent[: _BELIEFS_MAX // 2], *matched, *own])
        viewpoint.showed_claims(claim for belief in beliefs for claim in belief.claims)
        used = [*(b.predicate for b in beliefs), *(p for slots in latest for _, p in slots)]
        yield Scene(
            messages=tuple(messages),
            earlier=before,
            beliefs=beliefs,
            predicates=tuple(dict.fromkeys(used))[:_PREDICATES_MAX],
            now=to_datetime(turns[-1].happened),
        )


def _beliefs(lens: Lens, slots: Iterable[tuple[str, str]]) -> tuple[Belief, ...]:
    names = list(dict.fromkeys(lens.slots.name(*slot) for slot in slots))
    return tuple(filter(None, map(lens.belief, names[:_BELIEFS_MAX])))


def _message(turn: Op, text: str) -> dict[str, Any]:
    role = role_of(turn)
    name = turn.speaker if turn.speaker != role else turn.user if role == USER else None
    return {"role": role, "content": text, "name": name, "time": to_datetime(turn.happened)}
