"""One recall: gather candidates, score them, and ask the lens about the best.

The indexes hold what can be recalled, and the lens has the last word on each leader, as it makes
the hit. It rejects few: what did not hold `at` the time asked for, or what this user alone has
withdrawn. The rest are then scored again, so that those lend no weight to their neighbours.
"""

from __future__ import annotations

import heapq
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from crdt_memory._beliefs.lens import Lens
from crdt_memory._store.arguments import to_datetime

from . import packing, query, signals
from .belief_hits import Found
from .chain_hits import ChainHits
from .keywords import NEWEST, KeywordMatch
from .passage import Passage, passages_of
from .passage_index import PassageIndex, Spread
from .records import Hit
from .relevance import Relevance
from .request import Allowed, Request, all_of
from .resolver import Resolver
from .signals import Cues, Scorer
from .summaries import summaries_of
from .where import refuse_unknown_operators

if TYPE_CHECKING:
    from .matrix import Vectors
    from .vectors import VectorMatch

POOL_MIN = 30
WHOLE_THREAD_MAX = 500  # Scoring this many is quicker than sifting the store for them.


def named_speaker(text: str, indexes: list[PassageIndex]) -> str | None:
    named = query.named(text, {speaker for index in indexes for speaker in index.speakers})
    return named[0] if named else None


class Search:
    """Use it only in the `read_indexed` block that gave its lens and indexes."""

    def __init__(
        self,
        resolver: Resolver,
        indexes: list[PassageIndex],
        request: Request,
        vector: Vectors | None,
    ) -> None:
        lens = resolver.lens
        self._lens, self._resolver, self._request = lens, resolver, request
        self._indexes = indexes
        self._cues = _cues(request.query, lens, self._indexes)
        words = " ".join([request.query, *self._aliases_in(request.query)])
        self._keywords = KeywordMatch(lens.replica.db.sql, self._indexes, words)
        self._vectors: VectorMatch | None = None
        if vector is not None:
            from .embedding import Embeddings
            from .vectors import VectorMatch

            lens.replica.service(Embeddings).load_stored(indexes)
            self._vectors = VectorMatch(self._indexes, vector)
        held = (passage.metadata for index in indexes for passage in index.by_row.values())
        refuse_unknown_operators(request.where, held)
        self._filters = request.filters(lens.rules)
        self._excluded = resolver.identities(request.exclude)
        self._resolved: dict[Passage, Found | None] = {}
        self._rejected: set[Passage] = set()

    def hits(self) -> list[Hit]:
        """The best `k`. Under a budget, matching constraints lead, however they ranked."""
        request, is_unverified = self._request, self._resolver.is_unverified
        if not request.k:
            return []
        size = max(POOL_MIN, 3 * request.k) + len(self._excluded)
        pool, exhausted = self._gather(size)
        while True:
            rejected = len(self._rejected)
            scorer = self._scorer(pool)
            hits = self._judge(scorer, pool)
            enough = sum(not is_unverified(hit) for hit in hits) >= request.k
            if len(self._rejected) == rejected and (enough or exhausted):
                break
            if not enough and not exhausted:
                size *= 4
                more, exhausted = self._gather(size, skip_unverified=len(hits) >= request.k)
                pool |= more
            pool -= self._rejected
        if request.budget is not None:
            binding = list(self._constraints(scorer, pool, hits))
            hits = [*binding, *(hit for hit in hits if hit not in binding)]
        if request.query.strip():
            cosines = self._vectors.scores(list(pool)) if self._vectors else {}
            relevance = Relevance(self._keywords.coverage(pool), cosines)
            best = max((hit.score for hit in hits), default=0.0)
            hits = [replace(hit, relevance=relevance.of(hit.score, best)) for hit in hits]
            chains = ChainHits(
                self._resolver, self._indexes, request, self._keywords, self._resolve
            )
            hits = chains.among(hits, pool, all_of(self._filters), self._excluded)
            hits = [hit for hit in hits if hit.relevance >= request.min_relevance]
        return packing.ration(self._with_counterparts(hits), request.k, is_unverified)

    def summaries(self, hits: list[Hit]) -> Iterator[Hit]:
        return summaries_of(self._resolver, hits, all_of(self._filters), self._excluded)

    def _with_counterparts(self, hits: list[Hit]) -> Iterator[Hit]:
        """After each hit, the user's word that it overrules, or the belief that overrules it."""
        ranked, allowed, shown = {hit.ref: hit for hit in hits}, all_of(self._filters), set()
        for hit in hits:
            if hit.ref in shown:
                continue
            shown.add(hit.ref)
            yield hit
            for op, (other, identity, _) in self._resolver.counterparts(hit):
                wanted = identity not in self._excluded and other.ref not in shown
                if wanted and (not allowed or allowed(passages_of(op)[0])):
                    shown.add(other.ref)
                    yield ranked.get(other.ref) or replace(
                        other, score=hit.score, relevance=hit.relevance, why=hit.why
                    )

    def _gather(self, size: int, *, skip_unverified: bool = False) -> tuple[set[Passage], bool]:
        """The leaders by words, by meaning and by date, and whether those were all that match.

        With `skip_unverified`, it looks past a flood from unverified origins, without reading it.
        """
        tests = list(self._filters)
        if self._rejected:
            tests.append(lambda passage: passage not in self._rejected)
        if skip_unverified:
            tests.append(lambda passage: not self._has_unverified_origin(passage))
        allowed = all_of(tests)
        if (thread := self._request.thread) is not None:
            turns = [turn for index in self._indexes for turn in index.threads.get(thread, ())]
            if len(turns) <= WHOLE_THREAD_MAX:
                return set(filter(allowed, turns)), True
        sources = [self._keywords.best, *([self._vectors.best] if self._vectors else [])]
        lists = [best(size, allowed) for best in sources]
        if self._cues.periods:
            dated = all_of([self._cues.in_period, *tests])
            lists += [best(size, dated) for best in sources]
            if not any(lists[len(sources) :]):  # "What happened yesterday?" has only its date.
                lists.append(self._latest(size, dated))
        elif not self._request.query.strip():
            lists.append(self._latest(size, allowed))
        pool = {passage for found in lists for passage in found}
        near = {other for passage in pool if passage.run for other in signals.neighbours(passage)}
        pool.update(filter(allowed, near))
        return pool, all(len(found) < size for found in lists)

    def _latest(self, size: int, allowed: Allowed | None) -> list[Passage]:
        held = (passage for index in self._indexes for passage in index.by_row.values())
        return heapq.nlargest(size, filter(allowed, held), key=NEWEST)

    def _scorer(self, pool: set[Passage]) -> Scorer:
        vectors = self._vectors.scores(list(pool)) if self._vectors else {}
        return Scorer(self._cues, self._keywords.scores(pool), vectors)

    def _aliases_in(self, text: str) -> list[str]:
        """The other names of the subjects that a query names."""
        rules = self._lens.rules
        spans = query.spans(text) if rules.alias_groups else ()
        named = (span for span in spans if len(rules.aliases(span)) > 1)
        return sorted({name for span in named for name in self._names(span)})

    def _names(self, subject: str) -> set[str]:
        """A subject and its aliases, which policy knows only by their hashes."""
        rules = self._lens.rules
        if len(aliases := rules.aliases(subject)) == 1:
            return {subject}
        held = (name for index in self._indexes for name in index.by_subject)
        return {name for name in held if rules.subject_hash(name) in aliases}

    def _judge(self, scorer: Scorer, pool: set[Passage]) -> list[Hit]:
        """Put the pool to the lens, best first, until `k` hits stand that are not rationed."""
        k, is_unverified = self._request.k, self._resolver.is_unverified
        ranked = self._rank(scorer, pool)
        hits: dict[Hashable, Hit] = {}
        unrationed = 0
        for place, (passage, why) in enumerate(ranked):
            if unrationed >= k:
                break
            if len(hits) - unrationed >= k and self._has_unverified_origin(passage):
                continue
            if passage not in self._resolved and place % k == 0:
                self._lens.unjudged.numbered([p.n for p, _ in ranked[place : place + k]])
            found = self._resolve(passage)
            if found is None or found.identity in self._excluded:
                continue
            twin = hits.get(found.identity)
            if twin is None or (is_unverified(twin) and not is_unverified(found.hit)):
                hits[found.identity] = _scored(found.hit, why)
                unrationed += not is_unverified(found.hit)
        return sorted(hits.values(), key=lambda hit: -hit.score)

    def _rank(self, scorer: Scorer, pool: set[Passage]) -> list[tuple[Passage, dict[str, float]]]:
        browsing = not self._request.query.strip()
        scored = []
        for passage in pool:
            if why := {"recency": 0.0} if browsing else scorer.why(passage):
                score = sum(why.values()) * signals.confidence_factor(passage.confidence)
                scored.append(
                    (-round(score, 6), -passage.when, passage.id, passage.part, passage, why)
                )
        scored.sort()
        return [(passage, why) for *_, passage, why in scored]

    def _constraints(self, scorer: Scorer, pool: set[Passage], hits: list[Hit]) -> Iterator[Hit]:
        """The constraints that share a word with the query, or score half as much as the best."""
        strong = (hit for hit in hits if hit.score >= hits[0].score / 2)
        binding = [hit for hit in strong if packing.binds(hit, self._resolver.is_unverified)]
        yield from binding
        seen = {hit.text for hit in binding}
        held = {passage for index in self._indexes for passage in index.constraints}
        matching = set(self._keywords.scores(filter(all_of(self._filters), held - self._rejected)))
        if not matching <= pool:
            scorer = self._scorer(pool | matching)
        for passage, why in self._rank(scorer, matching):
            if len(seen) >= self._request.k:
                return
            found = self._resolve(passage)
            if found is None or found.identity in self._excluded or found.hit.text in seen:
                continue
            if packing.binds(found.hit, self._resolver.is_unverified):
                seen.add(found.hit.text)
                yield _scored(found.hit, why)

    def _resolve(self, passage: Passage) -> Found | None:
        if passage not in self._resolved:
            op = self._lens.unjudged.by_id(passage.id)
            found = self._resolver.resolve(op, passage.part) if op else None
            self._resolved[passage] = found
            if found is None:
                self._rejected.add(passage)
        return self._resolved[passage]

    def _has_unverified_origin(self, passage: Passage) -> bool:
        origin = passage.origin
        return origin != self._resolver.own_origin and not self._lens.rules.trusts(origin)


def _cues(text: str, lens: Lens, indexes: list[PassageIndex]) -> Cues:
    moment = lens.when.moment
    return Cues(
        lowered=text.casefold(),
        speaker=named_speaker(text, indexes),
        periods=[edge for span in query.periods(text, to_datetime(moment)) for edge in span],
        now=moment / 1e6,
        turn_length=sum((index.turns for index in indexes), Spread()).mean_and_deviation(),
    )


def _scored(hit: Hit, why: dict[str, float]) -> Hit:
    total = sum(why.values())
    score = total * signals.confidence_factor(hit.confidence or 0.0)
    parts = {**why, "confidence": score - total}
    rounded = {signal: value for signal, part in parts.items() if (value := round(part, 4))}
    return replace(hit, score=round(score, 4), why=rounded)
