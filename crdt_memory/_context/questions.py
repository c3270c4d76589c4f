"""The open questions that bear on a query. Recall finds none that nobody has offered to answer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from crdt_memory._model.op import Op
from crdt_memory._model.policy import Rules
from crdt_memory._model.values import spelling
from crdt_memory._recall.belief_hits import question_hit
from crdt_memory._recall.query import spans
from crdt_memory._recall.records import Hit
from crdt_memory._recall.resolver import Resolver
from crdt_memory._store.feed import LogCache, LogChanges
from crdt_memory._store.queries.context import unjudged_questions
from crdt_memory._store.replica import Replica

from . import wording

_INDEXES_MAX = 256
_PER_SUBJECT_MAX = 64  # The latest that are looked at.
_PER_PREDICATE_MAX = 8


class _Asked:
    """The numbers of one scope's questions, answered or not, under hashes of their names."""

    def __init__(self, replica: Replica, space: str, scope: bytes) -> None:
        self.by_subject: defaultdict[bytes, list[int]] = defaultdict(list)
        self.by_predicate: defaultdict[int, list[int]] = defaultdict(list)
        self._replica, self._space, self._scope = replica, space, scope

    def advance(self, changes: LogChanges) -> bool:
        if changes.policy_changed:
            return False
        rules = self._replica.rules()
        numbers = None if changes.from_start else [*changes.changed, *changes.arrived]
        for op in unjudged_questions(changes.db, self._space, self._scope, numbers):
            for name in {op.subject, op.subject.casefold()}:
                self.by_subject[rules.subject_hash(name)].append(op.n)
            self.by_predicate[_predicate_key(op.predicate)].append(op.n)
        return True


class QuestionCache:
    """Get it from `replica.service`."""

    def __init__(self, replica: Replica) -> None:
        self.scopes: LogCache[tuple[str, bytes], _Asked] = replica.log_cache(
            lambda key: _Asked(replica, *key), _INDEXES_MAX
        )


def open_questions(resolver: Resolver, query: str, near: Iterable[str]) -> Iterator[Hit]:
    """Those on a subject that the query names, or on a `near` one if it shares a word with their
    predicate. If it names no such subject, the latest on a predicate that it names."""
    lens, asked, named = resolver.lens, wording.topics(query), spans(query)
    on_named: list[int] = []
    on_near: list[int] = []
    on_predicate: list[int] = []
    for scope in lens.scopes:
        with lens.replica.service(QuestionCache).scopes.current((lens.space, scope)) as held:
            if held.by_subject:
                on_named += _on(held, lens.rules, named)
                on_near += _on(held, lens.rules, near)
                for span in named:
                    latest = reversed(held.by_predicate.get(_predicate_key(span), ()))
                    on_predicate += islice(latest, _PER_PREDICATE_MAX)

    def shared_words(op: Op) -> int:
        return len(asked & wording.topics(op.predicate))

    ops = lens.unjudged.numbered(on_named or on_predicate)
    ops += filter(shared_words, lens.unjudged.numbered(on_near))
    ops.sort(key=lambda op: (-shared_words(op), -op.time, op.id))
    slots = (lens.slots.name(op.subject, op.predicate) for op in ops if lens.counts(op))
    for name in dict.fromkeys(slots):
        if (questions := lens.open_questions(name)) and (belief := resolver.belief(name)):
            if not belief.support:
                yield question_hit(belief, max(questions, key=lens.trusted), lens)
            elif found := resolver.resolve(lens.tally(name).held[0].claims[0]):
                yield found.hit


def _on(held: _Asked, rules: Rules, subjects: Iterable[str]) -> list[int]:
    names = {alias for subject in subjects if subject for alias in rules.aliases(subject)}
    return [n for name in names for n in held.by_subject.get(name, ())[-_PER_SUBJECT_MAX:]]


def _predicate_key(predicate: str) -> int:
    return hash(spelling(predicate))
