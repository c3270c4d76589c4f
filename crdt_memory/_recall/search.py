"""One recall: gather candidates, score them, and ask the lens about the best.

The lens is exact but slow, and the shelves are quick but know nothing of retractions or trust. So
only the leaders are put to the lens. Those that fail are struck out and the rest are scored again,
so that nothing hidden lends weight to its neighbours.
"""

from __future__ import annotations

import heapq
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from crdt_memory._beliefs.lens import Lens
from crdt_memory._model.op import name_hash
from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.columns import among

from . import packing, query, signals
from .hits import Found, Resolver
from .keywords import NEWEST, KeywordMatch
from .library import Library
from .records import Hit
from .request import Allowed, Request, all_of
from .shelf import Passage, Shelf, Spread
from .signals import Cues, Scorer

if TYPE_CHECKING:
    from .vectors import VectorMatch, Vectors

POOL_MIN = 30
WHOLE_THREAD_MAX = 500  # Scoring this many is quicker than sifting the store for them.
HOP_SEEDS = 5
HOP_FANOUT = 50


def named_speaker(text: str, shelves: list[Shelf]) -> str | None:
    named = query.named(text, {speaker for shelf in shelves for speaker in shelf.speakers})
    return named[0] if named else None


class Search:
    """Use it only in the transaction of its resolver's lens."""

    def __init__(self, resolver: Resolver, request: Request, vector: Vectors | None) -> None:
        lens = resolver.lens
        self._lens, self._resolver, self._request = lens, resolver, request
        self._shelves = lens.replica.service(Library).shelves(lens)
        self._cues = _cues(request.query, lens, self._shelves)
        words = " ".join([request.query, *self._aliases_in(request.query)])
        self._keywords = KeywordMatch(lens.replica.db.sql, self._shelves, words)
        self._vectors: VectorMatch | None = None
        if vector is not None:
            from .vectors import VectorMatch

            self._vectors = VectorMatch(self._shelves, vector)
        self._filters = request.filters(lens.rules)
        self._excluded = resolver.identities(request.exclude)
        self._resolved: dict[Passage, Found | None] = {}
        self._struck: set[Passage] = set()

    def hits(self) -> list[Hit]:
        """The best `k`. Under a budget, matching constraints lead, however they ranked."""
        request, doubted = self._request, self._resolver.doubted
        if not request.k:
            return []
        size = max(POOL_MIN, 3 * request.k) + len(self._excluded)
        pool, exhausted = self._gather(size)
        while True:
            struck = len(self._struck)
            scorer = self._score(pool)
            hits = self._walk(scorer, pool)
            enough = sum(not doubted(hit) for hit in hits) >= request.k
            if len(self._struck) == struck and (enough or exhausted):
                break
            if not enough and not exhausted:
                size *= 4
                more, exhausted = self._gather(size, undoubted=len(hits) >= request.k)
                pool |= more
            pool -= self._struck
        if request.budget is not None:
            binding = list(self._constraints(scorer, pool, hits))
            hits = [*binding, *(hit for hit in hits if hit not in binding)]
        return packing.ration(hits, request.k, doubted)

    def summaries(self, hits: list[Hit]) -> Iterator[Hit]:
        """The notes that were made `because` of any of these."""
        covers: dict[Passage, list[str]] = {}
        for hit in hits:
            for claim in self._resolver.sources.get(hit.id, ()):
                for shelf in self._shelves:
                    for row in shelf.summaries.get(bytes.fromhex(claim), ()):
                        if summary := shelf.by_row.get(row):
                            covers.setdefault(summary, []).append(hit.id)
        for summary in sorted(filter(all_of(self._filters), covers), key=lambda p: p.id):
            found = self._resolve(summary)
            if found and found.identity not in self._excluded:
                yield replace(found.hit, kind="summary", covers=tuple(covers[summary]))

    def _gather(self, size: int, *, undoubted: bool = False) -> tuple[set[Passage], bool]:
        """The leaders by words, by meaning and by date, and whether those were all that match.

        With `undoubted`, it looks past a flood from unverified origins, without reading it.
        """
        tests = list(self._filters)
        if self._struck:
            tests.append(lambda passage: passage not in self._struck)
        if undoubted:
            tests.append(lambda passage: not self._presumed_doubted(passage))
        allowed = all_of(tests)
        if (thread := self._request.thread) is not None:
            turns = [turn for shelf in self._shelves for turn in shelf.threads.get(thread, ())]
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
        held = (passage for shelf in self._shelves for passage in shelf.by_row.values())
        return heapq.nlargest(size, filter(allowed, held), key=NEWEST)

    def _score(self, pool: set[Passage]) -> Scorer:
        """Score the pool, after adding to it what its best relations lead to."""
        scorer = self._scorer(pool)
        leaders = sorted(scorer.match, key=lambda p: (scorer.match[p], p.id), reverse=True)
        linked: dict[Passage, float] = {}
        for seed in leaders[:HOP_SEEDS]:
            for passage in self._hop(seed):
                linked.setdefault(passage, scorer.match[seed])
        if not pool.issuperset(linked):
            pool.update(linked)
            scorer = self._scorer(pool)
        scorer.linked = linked
        return scorer

    def _scorer(self, pool: set[Passage]) -> Scorer:
        vectors = self._vectors.scores(list(pool)) if self._vectors else {}
        return Scorer(self._cues, self._keywords.scores(pool), vectors)

    def _hop(self, seed: Passage) -> Iterator[Passage]:
        """What is known about the ends of a relation that the query does not name itself."""
        found = self._resolve(seed) if seed.other is not None else None
        if found is None or seed.other is None or self._resolver.doubted(found.hit):
            return
        for end in (*seed.subjects, seed.other):
            if not signals.mentions(self._cues.lowered, end):
                known = [p for name in self._names(end) for p in self._about(name)]
                wanted = [p for p in filter(all_of(self._filters), known) if p not in self._struck]
                latest = heapq.nlargest(HOP_FANOUT, wanted, key=NEWEST)
                yield from (passage for passage in latest if passage is not seed)

    def _about(self, subject: str) -> Iterator[Passage]:
        for shelf in self._shelves:
            yield from shelf.by_subject.get(subject, ())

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
        held = (name for shelf in self._shelves for name in shelf.by_subject)
        return {name for name in held if name_hash(rules.fleet, name) in aliases}

    def _walk(self, scorer: Scorer, pool: set[Passage]) -> list[Hit]:
        """Put the pool to the lens, best first, until `k` undoubted hits stand."""
        k, doubted = self._request.k, self._resolver.doubted
        ranked = self._rank(scorer, pool)
        hits: dict[Hashable, Hit] = {}
        firm = 0
        for place, (passage, why) in enumerate(ranked):
            if firm >= k:
                break
            if len(hits) - firm >= k and self._presumed_doubted(passage):
                continue
            if passage not in self._resolved and place % k == 0:
                self._lens.load("n IN carray(?)", among(p.n for p, _ in ranked[place : place + k]))
            found = self._resolve(passage)
            if found is None or found.identity in self._excluded:
                continue
            twin = hits.get(found.identity)
            if twin is None or (doubted(twin) and not doubted(found.hit)):
                hits[found.identity] = _scored(found.hit, why)
                firm += not doubted(found.hit)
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
        binding = [hit for hit in strong if packing.binds(hit, self._resolver.doubted)]
        yield from binding
        seen = {hit.text for hit in binding}
        held = {passage for shelf in self._shelves for passage in shelf.constraints}
        matching = set(self._keywords.scores(filter(all_of(self._filters), held - self._struck)))
        if not matching <= pool:
            scorer = self._scorer(pool | matching)
        for passage, why in self._rank(scorer, matching):
            if len(seen) >= self._request.k:
                return
            found = self._resolve(passage)
            if found is None or found.identity in self._excluded or found.hit.text in seen:
                continue
            if packing.binds(found.hit, self._resolver.doubted):
                seen.add(found.hit.text)
                yield _scored(found.hit, why)

    def _resolve(self, passage: Passage) -> Found | None:
        if passage not in self._resolved:
            op = self._lens.unjudged.by_id(passage.id)
            found = self._resolver.resolve(op, passage.part) if op else None
            self._resolved[passage] = found
            if found is None:
                self._struck.add(passage)
        return self._resolved[passage]

    def _presumed_doubted(self, passage: Passage) -> bool:
        origin = passage.origin
        return origin != self._resolver.own_origin and not self._lens.rules.trusts(origin)


def _cues(text: str, lens: Lens, shelves: list[Shelf]) -> Cues:
    moment = lens.when.moment
    return Cues(
        lowered=text.casefold(),
        speaker=named_speaker(text, shelves),
        periods=[edge for span in query.periods(text, to_datetime(moment)) for edge in span],
        now=moment / 1e6,
        turn_length=sum((shelf.turns for shelf in shelves), Spread()).mean_and_deviation(),
    )


def _scored(hit: Hit, why: dict[str, float]) -> Hit:
    total = sum(why.values())
    score = total * signals.confidence_factor(hit.confidence or 0.0)
    parts = {**why, "confidence": score - total}
    rounded = {signal: value for signal, part in parts.items() if (value := round(part, 4))}
    return replace(hit, score=round(score, 4), why=rounded)
