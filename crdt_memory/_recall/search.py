"""One recall: gather candidates, score them, and ask the lens about the best.

The indexes hold what can be recalled, and the lens has the last word on each leader, as it makes
the hit. It rejects few: what did not hold `at` the time asked for, or what this user alone has
withdrawn. The rest are then scored again, so that those lend no weight to their neighbours.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from . import packing, reranking
from .belief_hits import Found
from .candidates import Candidate, rank, scored
from .chain_hits import ChainHits
from .cues import cues_of, look_up
from .gathering import Gatherer
from .passage import Passage, passages_of
from .passage_index import PassageIndex
from .records import Hit
from .relevance import Relevance
from .repeats import Repeats
from .request import Allowed, Request, all_of
from .resolver import Resolver
from .reversals import reversal_of
from .signals import Scorer
from .summaries import summaries_of
from .where import refuse_unknown_operators

if TYPE_CHECKING:
    from .matrix import Vectors
    from .vectors import VectorMatch

POOL_MIN = 30
REVERSIBLE_HITS = 3
_JUST_AHEAD = 1.001
LARGE_VIEW = 20_000  # Passages. Past that, a search for a reversal is slow, and one must do.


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
        self._indexes, self._browsing = indexes, not request.query.strip()
        self._cues = cues_of(request.query, lens, self._indexes)
        self._keywords = look_up(request.query, self._cues, lens, indexes)
        self._vectors: VectorMatch | None = None
        if vector is not None:
            from .embedding import Embeddings
            from .vectors import VectorMatch

            lens.replica.service(Embeddings).load_stored(indexes)
            self._vectors = VectorMatch(self._indexes, vector)
        held = (passage.metadata for index in indexes for passage in index.read_all())
        refuse_unknown_operators(request.where, held)
        self._filters = request.filters(lens.rules)
        self._gatherer = Gatherer(
            lens.rules, indexes, request, self._cues.period, self._keywords, self._vectors
        )
        self._excluded = resolver.identities(request.exclude)
        self._resolved: dict[Passage, Found | None] = {}
        self._rejected: set[Passage] = set()
        self._repeats = Repeats(lens.replica.db.sql)
        self._passages: dict[str, Passage] = {}  # What each ranked hit was made from, by its ref.

    def hits(self, ratings: Mapping[str, float] | None = None) -> list[Hit]:
        """The best `k`. Under a budget, matching constraints lead, however they ranked.

        `ratings` are a reranker's, of the `candidates` that an earlier search gave.
        """
        request, is_unverified = self._request, self._resolver.is_unverified
        if not request.k:
            return []
        hits, pool, scorer = self._leaders(self._candidates_max() if ratings else request.k)
        if ratings:
            hits = reranking.reordered(hits, ratings)
        if request.budget is not None:
            binding = list(self._constraints(scorer, pool, hits[: request.k] if ratings else hits))
            hits = [*binding, *(hit for hit in hits if hit not in binding)]
        if not self._browsing:
            chains = ChainHits(
                self._resolver, self._indexes, request, self._keywords, self._resolve
            )
            hits = chains.among(hits, pool, all_of(self._filters), self._excluded)
            hits = [hit for hit in hits if hit.relevance >= request.min_relevance]
            hits = self._with_reversals(hits)
        return packing.ration(self._with_counterparts(hits), request.k, is_unverified)

    def candidates(self) -> list[Hit]:
        """The hits for a reranker to choose among."""
        count = self._candidates_max()
        return packing.ration(self._leaders(count)[0], count, self._resolver.is_unverified)

    def _candidates_max(self) -> int:
        return max(self._request.k, reranking.CANDIDATES)

    def _leaders(self, k: int) -> tuple[list[Hit], set[Passage], Scorer]:
        """At least `k` hits if so many match, with the pool that they came from."""
        size = max(POOL_MIN, 3 * k) + len(self._excluded)
        pool, exhausted = self._gather(size)
        widened = False
        while True:
            rejected = len(self._rejected)
            scorer = self._scorer(pool)
            hits = self._judge(scorer, pool, k)
            enough = sum(not self._resolver.is_unverified(hit) for hit in hits) >= k
            if not enough and not exhausted:
                size *= 4
                tests = [self._has_trusted_origin] if len(hits) >= k else []
                more, exhausted = self._gather(size, *tests)  # Past a flood, without reading it.
                pool |= more
            elif not (exhausted or widened) and (outside := self._repeats.outside_crowd()):
                pool |= self._gather(2 * size)[0] | self._gather(size, chars=outside)[0]
                widened = True
            elif len(self._rejected) == rejected:
                return hits, pool, scorer
            pool -= self._rejected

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

    def _with_reversals(self, hits: list[Hit]) -> list[Hit]:
        """After each of the leading notes, a later one that seems to take it back."""
        db, ranked = self._lens.replica.db.sql, {hit.ref: hit for hit in hits}
        placed: dict[str, Hit] = {}
        leading = 1 if sum(map(len, self._indexes)) > LARGE_VIEW else REVERSIBLE_HITS
        for place, hit in enumerate(hits):
            placed.setdefault(hit.ref, hit)
            passage = self._passages.get(hit.ref) if place < leading else None
            found = passage and reversal_of(
                db, self._indexes, passage, hit.text, self._filters, self._resolve
            )
            if found and found.identity not in self._excluded and found.hit.text != hit.text:
                own = ranked.get(found.hit.ref, found.hit)
                why = {**own.why, "reverses": round(hit.score - own.score, 4)}
                later = replace(own, score=hit.score, relevance=hit.relevance, why=why)
                placed.setdefault(later.ref, later)
        return list(placed.values())

    def _gather(
        self, size: int, *also: Allowed, chars: Callable[[int], bool] | None = None
    ) -> tuple[set[Passage], bool]:
        tests = [*self._filters, *also]
        if self._rejected:
            tests.append(lambda passage: passage not in self._rejected)
        return self._gatherer.gather(size, tests, chars)

    def _scorer(self, pool: set[Passage]) -> Scorer:
        vectors = self._vectors.scores(list(pool)) if self._vectors else {}
        meanings = self._vectors.meanings(vectors) if self._vectors else {}
        return Scorer(self._cues, self._keywords.scores(pool), vectors, meanings)

    def _judge(self, scorer: Scorer, pool: set[Passage], k: int) -> list[Hit]:
        """Put the pool to the lens, best first, until `k` hits stand that are not rationed."""
        is_unverified, repeats = self._resolver.is_unverified, self._repeats
        ranked = rank(scorer, pool, browsing=self._browsing)
        relevance = self._relevance(scorer, ranked)
        self._resolver.read_ahead([each.passage.n for each in ranked[:k]])
        hits: dict[Hashable, Hit] = {}
        unrationed = 0
        repeats.clear()
        wordless = next((each.score for each in ranked if "keywords" not in each.why), 0.0)
        while ranked and unrationed < k:  # It is sorted, and so a heap.
            candidate = heapq.heappop(ranked)
            passage = candidate.passage
            if len(hits) - unrationed >= k and not self._has_trusted_origin(passage):
                continue
            # A few repeats that have a word of the query stay ahead of the hits that have none.
            least = _JUST_AHEAD * wordless / candidate.score if "keywords" in candidate.why else 0.0
            factor = repeats.factor(passage, least, k) if relevance else 1.0
            if (lowered := -round(factor * candidate.score, 6)) > candidate.rank:
                heapq.heappush(ranked, candidate._replace(rank=lowered))
                continue
            found = self._resolve(passage)
            if found is None or found.identity in self._excluded:
                continue
            twin = hits.get(found.identity)
            if twin is None or (is_unverified(twin) and not is_unverified(found.hit)):
                hits[found.identity] = scored(found.hit, candidate, relevance, factor)
                self._passages[found.hit.ref] = passage
                if not is_unverified(found.hit):  # Or a stranger's copy could lower the original.
                    unrationed += 1
                    repeats.take(passage)
        return sorted(hits.values(), key=lambda hit: -hit.score)

    def _relevance(self, scorer: Scorer, ranked: list[Candidate]) -> Relevance | None:
        """None for a blank query, to which every hit is relevant."""
        if self._browsing:
            return None
        dated = self._cues.in_period if self._cues.period else None
        words = self._keywords.coverage((each.passage for each in ranked), dated)
        meanings = scorer.meanings if self._vectors else None
        return Relevance(words, meanings, ranked[0].score if ranked else 0.0)

    def _constraints(self, scorer: Scorer, pool: set[Passage], hits: list[Hit]) -> Iterator[Hit]:
        """The constraints that share a word with the query, or score half as much as the best."""
        strong = (hit for hit in hits if hit.score >= hits[0].score / 2)
        binding = [hit for hit in strong if packing.binds(hit, self._resolver.is_unverified)]
        yield from binding
        seen = {hit.text for hit in binding}
        scores = self._keywords.scores_of_rows
        held = {p for index in self._indexes for p in index.passages(scores(index.constraints))}
        matching = set(filter(all_of(self._filters), held - self._rejected))
        if not matching <= pool:
            scorer = self._scorer(pool | matching)
        ranked = rank(scorer, pool | matching, browsing=self._browsing) if matching else []
        relevance = self._relevance(scorer, ranked)
        for candidate in (each for each in ranked if each.passage in matching):
            if len(seen) >= self._request.k:
                return
            found = self._resolve(candidate.passage)
            if found is None or found.identity in self._excluded or found.hit.text in seen:
                continue
            if packing.binds(found.hit, self._resolver.is_unverified):
                seen.add(found.hit.text)
                yield scored(found.hit, candidate, relevance)

    def _resolve(self, passage: Passage) -> Found | None:
        if passage not in self._resolved:
            op = self._lens.unjudged.by_id(passage.id)
            found = self._resolver.resolve(op, passage.part) if op else None
            self._resolved[passage] = found
            if found is None:
                self._rejected.add(passage)
        return self._resolved[passage]

    def _has_trusted_origin(self, passage: Passage) -> bool:
        origin = passage.origin
        return origin in self._resolver.own_origins or self._lens.rules.trusts(origin)
