"""The passages of an index that may belong to a self-model, so that no call reads the rest.

It follows recall's index, which holds nothing hidden or dead, and looks once at each passage that
the index has read, having had it read all that may belong.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from weakref import WeakKeyDictionary

from crdt_memory._beliefs.lens import Lens
from crdt_memory._model.op import Op
from crdt_memory._recall.graph_index import node_of
from crdt_memory._recall.passage import Passage, is_users_turn
from crdt_memory._recall.passage_index import PassageIndex
from crdt_memory._store.replica import Replica
from crdt_memory._store.text import split, value_text

from . import wording
from .wording import Kind, Sentence

_OPS_PER_READ = 500
_REACH_TURNS = 4  # How far back "scratch that" reaches.


@dataclass(frozen=True, slots=True, eq=False)
class Statement:
    passage: Passage
    kind: Kind
    topics: frozenset[str] = frozenset()
    sentences: tuple[Sentence, ...] = ()  # Of a turn that is here for its wording.
    takes_back_last: bool = False
    takes_back_all: bool = False

    @property
    def order(self) -> tuple[float, float, bytes, int]:
        passage = self.passage
        return passage.when, passage.written, passage.author, passage.row


class Statements:
    """With `personal`, the index is of the reader's own scope, and its wording is read."""

    def __init__(self, *, personal: bool) -> None:
        self.standing: dict[Passage, Statement] = {}
        self._personal = personal
        self._started = False
        self._reversals: dict[Passage, Statement] = {}
        self._about: defaultdict[bytes, set[Passage]] = defaultdict(set)
        self._turns_on: defaultdict[str, set[Statement]] = defaultdict(set)
        self._resets: set[Statement] = set()
        self._read: list[Passage] = []  # In the order of `index.read_so_far()`.

    def read_candidates(
        self, lens: Lens, index: PassageIndex, names: list[str], user: str | None
    ) -> None:
        """Call this before `follow`, with the user's names as a subject."""
        nodes = [node_of(lens.rules, name) for name in names]
        # Any case of an alias counts, and an alias is known only by its hash.
        aliased = any(len(lens.rules.aliases(name)) > 1 for name in names)
        if aliased or (self._personal and user):
            index.read_all()
            return
        if not self._started:
            index.passages(index.rules_and_user_turns if self._personal else index.constraints)
            self._started = True
        index.passages({row for node in nodes for row in index.graph.rows(node)})

    def follow(self, lens: Lens, index: PassageIndex, names: set[bytes], user: str | None) -> None:
        """`names` are the hashes of the user's, as a subject."""
        if len(self._read) > 2 * len(index):
            self.drop_removed(index)
        while self._read and not index.has(self._read[-1]):
            self._drop(self._read.pop(), lens)
        last = self._read[-1] if self._read else None
        new = list(takewhile(lambda passage: passage is not last, reversed(index.read_so_far())))
        new.reverse()
        for at in range(0, len(new), _OPS_PER_READ):
            self._take(lens, index, new[at : at + _OPS_PER_READ], names, user)
        for passage in [passage for passage in self.standing if not index.has(passage)]:
            self._drop(passage, lens)

    def drop_removed(self, index: PassageIndex) -> None:
        self._read = list(filter(index.has, self._read))
        for passage in [p for p in (*self.standing, *self._reversals) if not index.has(p)]:
            self._drop(passage)
        kept = ((name, set(filter(index.has, some))) for name, some in self._about.items())
        self._about = defaultdict(set, {name: some for name, some in kept if some})

    def about(self, index: PassageIndex, names: Iterable[bytes]) -> Iterator[Passage]:
        """The passages of a shared index that are about one of these."""
        for name in filter(self._about.__contains__, names):
            self._about[name] = set(filter(index.has, self._about[name]))
            yield from self._about[name]

    def later_words(self, index: PassageIndex, old: Statement) -> list[Statement]:
        """The user's later turns that may take a statement back, or change it."""

        def follows(new: Statement) -> bool:
            return new.order > old.order and index.has(new.passage)

        def overlap(new: Statement) -> float:
            return len(old.topics & new.topics) / min(len(old.topics), len(new.topics))

        sharing = {new for topic in old.topics for new in self._turns_on.get(topic, ())}
        alike = [new for new in sharing if follows(new) and overlap(new) >= 1 / 3]
        found = sorted(filter(follows, self._resets), key=lambda new: new.order)[-1:]
        if alike:
            found.append(max(alike, key=lambda new: (overlap(new), new.order)))
            found.append(max(alike, key=lambda new: new.order))
        passage = old.passage
        if passage.thread is None:  # Notes with no thread follow each other in time.
            loose = (new for new in self._reversals.values() if new.takes_back_last)
            found += sorted(filter(follows, loose), key=lambda new: new.order)[:1]
        run = passage.run if index.has(passage) else None
        after = run.places[passage.row] + 1 if run else 0
        for turn in index.passages(run.rows[after : after + _REACH_TURNS] if run else []):
            new = self.standing.get(turn) or self._reversals.get(turn)
            if new and (new.takes_back_last or (new.sentences and not new.topics)):
                found.append(new)
        return found

    def _take(
        self,
        lens: Lens,
        index: PassageIndex,
        passages: list[Passage],
        names: set[bytes],
        user: str | None,
    ) -> None:
        wanted = {}
        for passage in passages:
            subjects = _subjects(lens, passage)
            about_user = self._personal and not names.isdisjoint(subjects)
            is_rule = passage.row in index.constraints or passage.layer == "procedural"
            if not self._personal:
                if lens.rules.trusts(passage.origin):
                    for name in subjects:
                        self._about[name].add(passage)
                    if passage.row in index.constraints and not subjects:
                        self.standing[passage] = Statement(passage, Kind.FLEET_RULE)
            elif about_user or is_rule or is_users_turn(passage, user):
                wanted[passage] = about_user
        ops = {op.n: op for op in lens.unjudged.numbered([passage.n for passage in wanted])}
        for passage, about_user in wanted.items():
            if statement := _statement(ops[passage.n], passage, about_user, user):
                self._add(statement)
        lens.unjudged.clear_cache()
        self._read += passages

    def _add(self, statement: Statement) -> None:
        held = self._reversals if statement.kind == Kind.REVERSAL else self.standing
        held[statement.passage] = statement
        for topic in statement.topics if statement.passage.predicate is None else ():
            self._turns_on[topic].add(statement)
        if statement.takes_back_all:
            self._resets.add(statement)

    def _drop(self, passage: Passage, lens: Lens | None = None) -> None:
        for name in _subjects(lens, passage) if lens and not self._personal else ():
            self._about.get(name, set()).discard(passage)
        if statement := self.standing.pop(passage, None) or self._reversals.pop(passage, None):
            self._resets.discard(statement)
            for topic in statement.topics & self._turns_on.keys():
                self._turns_on[topic].discard(statement)
                if not self._turns_on[topic]:
                    del self._turns_on[topic]


class StatementCache:
    """Get it from `replica.service`, and use it in `read_indexed`, whose lock covers it."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._held: WeakKeyDictionary[PassageIndex, dict[bool, Statements]] = WeakKeyDictionary()
        self._swept = 0

    def of(self, index: PassageIndex, *, personal: bool) -> Statements:
        if (change := self._replica.log.cursor().change) != self._swept:
            for other, both in list(self._held.items()):  # Erased words must leave them all.
                for statements in both.values():
                    statements.drop_removed(other)
            self._swept = change
        return self._held.setdefault(index, {}).setdefault(personal, Statements(personal=personal))


def _subjects(lens: Lens, passage: Passage) -> set[bytes]:
    spellings = {form for name in passage.subjects for form in (name, name.casefold())}
    return set(map(lens.rules.subject_hash, spellings))


def _statement(op: Op, passage: Passage, about_user: bool, user: str | None) -> Statement | None:
    if op.kind == "note" and op.because and "inferred" in op.markers:
        return None  # A summary is a model's wording, and repeats its parts.
    pieces = split(op.text)
    text = pieces[passage.part] if op.text else f"{op.predicate} {value_text(op.value)}"
    # With no user, a rule on some subject is one of the store's many, and waits to be recalled.
    if user or about_user or not passage.subjects:
        if "constraint" in op.markers:
            return Statement(passage, Kind.CONSTRAINT, wording.topics(text))
        if passage.layer == "procedural":
            return Statement(passage, Kind.INSTRUCTION, wording.topics(text))
    if is_users_turn(passage, user):
        start = sum(map(len, pieces[: passage.part]))
        own = wording.unquoted(op.text)[start : start + len(text)]
        if sentences := tuple(wording.lasting(own)):
            said = " ".join(own[each.start : each.end] for each in sentences)
            kind = min(each.kind for each in sentences)
            return Statement(
                passage,
                min(kind, Kind.FACT) if about_user else kind,
                wording.topics(said),
                sentences,
                wording.takes_back_last(said),
                wording.takes_back_all(said),
            )
    return Statement(passage, Kind.FACT, wording.topics(text)) if about_user else None
