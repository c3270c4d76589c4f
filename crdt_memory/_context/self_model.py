"""The self-model: what the user has asked for, prefers and must avoid, and what is known of them.

Only a trusted record or the user's own word is part of it. A statement never goes out without the
user's later words on the same thing, since wording cannot tell for sure that they reverse it.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, zip_longest

from crdt_memory._beliefs.lens import Lens
from crdt_memory._model.op import Op, users_credited
from crdt_memory._model.replacement.changes import END
from crdt_memory._model.replacement.statuses import FUTURE
from crdt_memory._model.walk import walk
from crdt_memory._recall.outdated import (
    OUTDATED,
    correction_of,
    is_quoted_from,
    outdated_claims,
    resting_on_versions,
)
from crdt_memory._recall.passage import UNNAMED_USER, Passage, passages_of
from crdt_memory._recall.passage_index import PassageIndex
from crdt_memory._recall.records import Hit
from crdt_memory._recall.resolver import Resolver
from crdt_memory._store.text import PASSAGES_MAX, split
from crdt_memory_integrity import origins

from . import wording
from .statements import Statement, StatementCache
from .wording import Kind, Sentence

_WHOLE_CHARS_MAX = 240  # A turn this short is shown whole.


class OwnResolver(Resolver):
    """Also makes hits that hold no word of an unverified outsider."""

    def own_hit(self, op: Op, part: int, user: str | None) -> Hit | None:
        found = self.resolve(op, part)
        if found is None or not self._may_speak(op, user):
            return None
        if op.kind == "note" or "unverified" not in found.hit.markers:
            return found.hit
        name = self.lens.slots.name_of(op)
        if name and all(self._may_speak(each, user) for each in self.lens.tally(name).heard):
            return found.hit
        # The weighed belief may quote an outsider, or be led by one.
        hit = self._statement(op, op.confidence)
        doubts = {"disputed"}.intersection(found.hit.markers)
        return replace(hit, markers=tuple(sorted({*hit.markers, *doubts})))

    def _may_speak(self, op: Op, user: str | None) -> bool:
        lens, own = self.lens, origins.of_user(user) if user else UNNAMED_USER
        if any(origins.of_user(other) != own for other in users_credited(op)):
            return False
        return self._is_own(op) if user else lens.is_word_of(op, [own], scoped=False)


class SelfModel:
    """Use it only in the `read_indexed` block that gave its lens and indexes."""

    def __init__(self, resolver: OwnResolver, indexes: list[PassageIndex], user: str | None):
        lens = resolver.lens
        self._resolver, self._lens, self._user = resolver, lens, user
        self._statements: dict[Passage, Statement] = {}
        self._order: dict[str, tuple[float, float, bytes, int]] = {}
        cache, names = lens.replica.service(StatementCache), _hashes(lens, names_of(user))
        for scope, index in zip(lens.scopes, indexes, strict=True):
            held = cache.of(index, personal=scope == lens.scope)
            held.read_candidates(lens, index, names_of(user), user)
            # Among shared records, "user" is somebody else.
            held.follow(lens, index, names | _hashes(lens, ["user"]), user)
            self._statements |= held.standing
            if scope == lens.scope:
                self._index, self._personal = index, held
            for passage in held.about(index, names):
                kind = Kind.CONSTRAINT if passage.row in index.constraints else Kind.FACT
                self._statements[passage] = Statement(passage, kind)

    def groups(self, query: str) -> Iterator[list[Hit]]:
        """Each statement with what must go beside it. The most binding take turns with those that
        share most words with the query, and the newest of a kind go first."""
        asked = wording.topics(query)
        binding = sorted(self._statements.values(), key=lambda each: each.order, reverse=True)
        binding.sort(key=lambda each: each.kind)
        matching = [each for each in binding if not asked.isdisjoint(each.topics)]
        matching.sort(key=lambda each: -len(asked & each.topics))
        for statement in dict.fromkeys(chain.from_iterable(zip_longest(binding, matching))):
            if statement and (hit := self._hit(statement)):
                yield [hit, *self._beside(statement, hit)]

    def later_words(self, hit: Hit) -> list[Hit] | None:
        """What a recalled hit must not go without. None if it is a statement that has ended."""
        op = self._lens.unjudged.by_id(bytes.fromhex(hit.id))
        held = self._index.held([op.n * PASSAGES_MAX + (hit.part or 0)] if op else [])
        statement = self._statements.get(held[0]) if held else None
        if op is None or statement is None:
            return self._corrections(hit)
        if statement.sentences and not self._unended(op, statement):
            return None
        return [*self._corrections(hit), *self._later(statement)]

    def in_order(self, hits: list[Hit]) -> list[Hit]:
        """As they were said, so that a reader meets a correction after what it corrects."""
        return sorted(hits, key=lambda hit: self._order[hit.ref])

    def _beside(self, statement: Statement, hit: Hit) -> list[Hit]:
        others = [found.hit for _, found in self._resolver.counterparts(hit)]
        for other in others:
            self._order.setdefault(other.ref, statement.order)
        return [*others, *self._corrections(hit), *self._later(statement)]

    def _corrections(self, hit: Hit) -> list[Hit]:
        """What says which part of an outdated hit no longer holds: a belief, or the turn that
        ended one."""
        lens = self._lens
        note = lens.unjudged.by_id(bytes.fromhex(hit.id)) if OUTDATED in hit.markers else None
        passages = []
        for claim in outdated_claims(lens, note, hit.text) if note else ():
            later = correction_of(lens, claim)
            if later and later.action == END:
                for turn in (op for op in lens.premises(later) if op.kind == "note"):
                    pieces = zip(passages_of(turn), split(turn.text), strict=True)
                    passages += [each for each, text in pieces if is_quoted_from(later, text)][:1]
            elif later:
                passages += passages_of(later)[:1]
        hits = (self._hit(Statement(passage, Kind.FACT)) for passage in passages)
        return [each for each in hits if each and each.ref != hit.ref]

    def _later(self, statement: Statement) -> list[Hit]:
        if statement.kind == Kind.FLEET_RULE:
            return []

        def following(old: Statement) -> list[Statement]:
            return self._personal.later_words(self._index, old)

        _, *later = walk([statement], following, lambda each: each.passage)
        return [hit for each in later if (hit := self._hit(each, as_later=True))]

    def _hit(self, statement: Statement, *, as_later: bool = False) -> Hit | None:
        op = self._lens.unjudged.by_id(statement.passage.id)
        hit = self._resolver.own_hit(op, statement.passage.part, self._user) if op else None
        if op is None or hit is None:
            return None
        self._order.setdefault(hit.ref, statement.order)
        if not statement.sentences:
            return hit
        sentences = self._unended(op, statement)
        if not sentences and not as_later:
            return None
        text = split(op.text)[statement.passage.part]
        is_current = OUTDATED not in hit.markers and len(sentences) == len(statement.sentences)
        if len(text) <= _WHOLE_CHARS_MAX and is_current:
            return hit
        sentences = sentences or list(statement.sentences)
        shown = (text[each.start : each.end] for each in sentences)
        if OUTDATED in hit.markers and not any(outdated_claims(self._lens, op, s) for s in shown):
            hit = replace(hit, markers=tuple(m for m in hit.markers if m != OUTDATED))
        return replace(hit, text=_excerpt(text, sentences))

    def _unended(self, turn: Op, statement: Statement) -> list[Sentence]:
        """Its sentences, but for those whose claims have all been replaced, ended or retracted."""
        lens, text = self._lens, split(turn.text)[statement.passage.part]
        claims = [
            op
            for version, op in resting_on_versions(lens, turn)
            if op.kind == "claim" and op.origin == version.origin
            if not op.denial and lens.shows(op)
            if version is turn or op.evidence  # Without it, an edit may have removed what it says.
        ]

        def ended(said: str) -> bool:
            drawn = [op for op in claims if not op.evidence or is_quoted_from(op, said)]
            holds = any(lens.live(op) or lens.status(op) == FUTURE for op in drawn)
            quotes = {op.evidence for op in drawn if op.evidence}
            return bool(drawn) and not holds and wording.says_no_more_than(said, quotes)

        return [each for each in statement.sentences if not ended(text[each.start : each.end])]


def names_of(user: str | None) -> list[str]:
    """What a claim about the view's user has as its subject."""
    return [user, user.casefold(), origins.of_user(user)] if user else ["user"]


def _hashes(lens: Lens, names: list[str]) -> set[bytes]:
    return {alias for name in names for alias in lens.rules.aliases(name)}


def _excerpt(text: str, sentences: list[Sentence]) -> str:
    shown, at = [], 0
    for start, end, _ in sentences:
        shown += ["…"] * bool(text[at:start].strip()) + [text[start:end]]
        at = end
    return " ".join(shown + ["…"] * bool(text[at:].strip()))
