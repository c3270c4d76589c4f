"""Which chains a recall returns, and where they go among its other hits.

Each link is a hit of its own, after the link that leads to it, and a chain is taken whole or not at
all. Notes keep the places that the ranking gave them. Chains take the places of beliefs, but for
those that hold words of the query which the best chain lacks.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace

from .belief_hits import Found
from .chains import Chain, ChainSearch
from .graph_index import Graph, Kind
from .graph_query import GraphQuery
from .hit import Hit
from .keywords import KeywordMatch
from .packing import binds
from .passage import Passage
from .passage_index import PassageIndex
from .request import Allowed, Request
from .resolver import Resolver
from .signals import confidence_factor

CHAINS_MAX = 200
SEARCHES_MAX = 3  # The lens may reject links, and then others are looked for.
LIKELY_MAX = 8  # Keyword matches whose subjects the query may name in part.
REPEAT = 0.5  # What a chain loses for each of its shape that was taken before it.
NEW_LINK = 0.2  # What it loses for each hit that it would take up.
RELEVANCE_NAMED = 0.5  # That of the best chain from a named subject, if it has no other word.


class ChainHits:
    def __init__(
        self,
        resolver: Resolver,
        indexes: list[PassageIndex],
        request: Request,
        keywords: KeywordMatch,
        resolve: Callable[[Passage], Found | None],
    ) -> None:
        lens = resolver.lens
        self._resolver, self._request = resolver, request
        self._keywords, self._resolve = keywords, resolve
        self._graph = Graph(lens.rules, [index.graph for index in indexes], resolver.own_origins)
        self._links: dict[Passage, Found | None] = {}

    def among(
        self, hits: list[Hit], pool: set[Passage], allowed: Allowed | None, excluded: set[Hashable]
    ) -> list[Hit]:
        """The ranked `hits`, with the chains put in. `pool` is what those were chosen from."""
        graph = self._graph
        if not graph:
            return hits
        trusted = [p for p in pool if p.origin in graph.origins or graph.rules.trusts(p.origin)]
        scores = self._keywords.scores(p for p in trusted if p.subjects)
        leaders = sorted(scores, key=lambda p: (-scores[p], p.id))[:LIKELY_MAX]
        asked = GraphQuery(self._resolver.lens.replica.db.sql, graph, self._request.query, leaders)
        matches = {p: tuple(s for s in self._keywords.held(p) if s in asked.stems) for p in scores}
        matches = {passage: stems for passage, stems in matches.items() if stems}

        def passes(link: Passage) -> bool:
            return self._links.get(link, True) is not None and (not allowed or allowed(link))

        chosen: list[tuple[Chain, list[Hit]]] = []
        for _ in range(SEARCHES_MAX if asked.subjects else 0):
            rejected = list(self._links.values()).count(None)
            chains = ChainSearch(graph, asked, matches, passes, self._request.k).chains()
            if not any(link.other for chain in chains for link in chain.links):
                return hits  # With no relation to follow, the ranking has said all there is.
            chosen = list(self._choose(chains[: CHAINS_MAX + len(excluded)], asked, excluded))
            if list(self._links.values()).count(None) == rejected:
                break
        return self._merge(hits, pool, chosen, asked) if chosen else hits

    def _choose(
        self, chains: list[Chain], asked: GraphQuery, excluded: set[Hashable]
    ) -> Iterator[tuple[Chain, list[Hit]]]:
        """The best chains that fit in `k` hits, each with the hits that it adds."""
        shown, used = set(excluded), set[Passage]()
        shapes: Counter[tuple[Kind, ...]] = Counter()
        room, words = self._request.k, asked.stems.total()
        worth = {id(c): c.score + _sureness(min(p.confidence for p in c.links)) for c in chains}

        def gain(chain: Chain) -> float:
            # Where one shape accounts for the whole query, all of that shape are the answer.
            whole = not chain.guesses and len(chain.stems) == words
            repeats = 0 if whole else shapes[chain.kinds]
            new = len(chain.links) - len(used.intersection(chain.links))
            return worth[id(chain)] - REPEAT * repeats - NEW_LINK * new

        while chains and room:
            chain = max(chains, key=gain)
            found = [each for each in map(self._link, chain.links) if each]
            new = {each.identity: each.hit for each in found if each.identity not in shown}
            if len(found) == len(chain.links) and len(new) <= room:
                weighed = chain.score + _sureness(min(f.hit.confidence or 0.0 for f in found))
                if weighed < worth[id(chain)] - 1e-9:  # It is disputed, and must compete again.
                    worth[id(chain)] = weighed
                    continue
                shown.update(new)
                used.update(chain.links)
                shapes[chain.kinds] += 1
                room -= len(new)
                if new:
                    yield chain._replace(score=weighed), list(new.values())
            chains = [
                other
                for other in chains
                if other is not chain and 0 < len(set(other.links) - used) <= room + len(excluded)
            ]

    def _link(self, passage: Passage) -> Found | None:
        """None unless it is believed: a chain follows no outweighed rival, and no stranger."""
        if passage not in self._links:
            found = self._resolve(passage)
            stands = found and passage.id.hex() in found.ids
            sound = found and stands and not self._resolver.is_unverified(found.hit)
            self._links[passage] = found if sound else None
        return self._links[passage]

    def _merge(
        self,
        hits: list[Hit],
        pool: set[Passage],
        chosen: list[tuple[Chain, list[Hit]]],
        asked: GraphQuery,
    ) -> list[Hit]:
        held, best = self._keywords.held, chosen[0][0]
        in_best = {term: share for link in best.links for term, share in held(link).items()}
        ranked = {hit.ref: hit for hit in hits}
        terms = {p.id.hex(): held(p) for p in sorted(pool, key=lambda p: -p.part)}
        waiting = [self._rated(chain, new, best, asked, ranked) for chain, new in chosen]
        chained = {hit.ref for new in waiting for hit in new}
        lacking = set(asked.stems).difference(*(chain.stems for chain, _ in chosen))
        merged: dict[str, Hit] = {}
        spare: list[Hit] = []

        def take_chain() -> None:
            new = [hit for hit in waiting.pop(0) if hit.ref not in merged]
            if len(merged) + len(new) <= self._request.k:
                merged.update((hit.ref, hit) for hit in new)
            else:
                waiting.clear()  # Those that follow may rest on its links.

        led = False
        for place, hit in enumerate(hits):
            if self._request.budget is not None and binds(hit, self._resolver.is_unverified):
                merged.setdefault(hit.ref, hit)
                continue
            own = terms.get(hit.id, {})
            lead = round(sum(own.values()) - sum(in_best.values()), 6)
            better = hit.ref not in chained and (lead > 0 if hit.kind == "belief" else lead >= 0)
            if not led and not better:
                take_chain()
                led = True
            if hit.ref in chained:
                spare.append(hit)
            elif better or hit.kind != "belief" or not own or not lacking.isdisjoint(own):
                merged.setdefault(hit.ref, hit)
                lacking.difference_update(own)
            else:
                spare.append(hit)
            while led and waiting and len(merged) <= place:
                take_chain()
        while waiting:
            take_chain()
        return _falling([*merged.values(), *(hit for hit in spare if hit.ref not in merged)])

    def _rated(
        self,
        chain: Chain,
        new: list[Hit],
        best: Chain,
        asked: GraphQuery,
        ranked: Mapping[str, Hit],
    ) -> list[Hit]:
        """A link is as relevant as its chain, though it may share no word with the query."""
        terms = {t: share for link in chain.links for t, share in self._keywords.held(link).items()}
        named = RELEVANCE_NAMED * asked.subjects[chain.nodes[0]] ** 2
        behind = min(math.exp((chain.score - best.score) / 4), 1.0)
        relevance = round(named * behind + (1 - named) * sum(terms.values()) * behind, 4)
        own = (ranked.get(hit.ref) or replace(hit, relevance=0.0) for hit in new)
        return [
            replace(hit, relevance=max(hit.relevance, relevance), why={**hit.why, "graph": 0.0})
            for hit in own
        ]


def _sureness(weakest: float) -> float:
    return 2 * math.log(confidence_factor(weakest))


def _falling(hits: list[Hit]) -> list[Hit]:
    """Lift the score of each link to fit the place that its chain gave it."""
    lifted, floor = [], 0.0
    for hit in reversed(hits):
        if "graph" in hit.why:
            score = round(max(hit.score, floor, hit.relevance / 2), 4)
            why = {**hit.why, "graph": round(score - hit.score, 4)}
            hit = replace(hit, score=score, why={name: x for name, x in why.items() if x})
        floor = max(floor, hit.score)
        lifted.append(hit)
    return lifted[::-1]
