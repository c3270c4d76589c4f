"""A beam search for the chains of relations that may answer a query.

A chain starts at a subject that the query names, follows relations either way, and may end with a
plain belief or a note. It gains for each of the query's words that a link accounts for, and for
reaching another named subject. A link that accounts for none is a *guess*: the query may have
said "wife" for `spouse`. It loses for guesses that the query has no words for, and for choosing one
link of many alike.

    "who owns what checkout depends on?"
    checkout -depends_on-> billing-api -owner-> ines        two words accounted for, no guess

Only a few of a subject's links of each kind are read, so a subject with very many costs no more.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from .graph_index import Graph, Kind, Node, ends_of, node_of
from .graph_query import GraphQuery
from .passage import NEWEST, Passage
from .request import Allowed

LINKS_MAX = 3
BEAM = 24
KINDS_MAX = 32  # Of one subject, besides those that the query's words match.
ALIKE_MAX = 4  # Links of one kind to follow. From a named subject, as many as there are hits.
SCANNED_MAX = 200  # Links of one kind to look through, for those that filters pass.

WORD = 1.0  # For each of the query's words that a link accounts for.
UNSAID = 0.25  # Less, for each word of that link's predicate that the query lacks, up to two.
NAMED = 1.5  # For each named subject on the chain.
GUESS_FOR_A_WORD = 0.2  # For a guess, while the query has a word left that it could stand for.
GUESS = 0.3  # Less, for any other guess.
TURN = 0.6  # For going on to another subject that merely has the same value.
BACKWARDS = 0.3  # For a guess against a relation's direction.
FAN_OUT = 0.2  # Times the logarithm of how many links there are of that kind.


class Chain(NamedTuple):
    score: float
    links: tuple[Passage, ...]
    kinds: tuple[Kind, ...]
    nodes: tuple[Node, ...]  # The last is None if it can go no further.
    stems: tuple[str, ...]  # The query's words that it accounts for.
    guesses: int


class _Step(NamedTuple):
    link: Passage
    kind: Kind
    far: Node
    stems: tuple[str, ...]
    cost: float


class ChainSearch:
    def __init__(
        self,
        graph: Graph,
        asked: GraphQuery,
        matches: dict[Passage, tuple[str, ...]],
        allowed: Allowed,
        k: int,
    ) -> None:
        """`matches` are passages that are worth a look wherever they are, with their stems."""
        self._graph, self._asked, self._allowed, self._k = graph, asked, allowed, k
        self._matches = matches
        self._steps: dict[Node, list[_Step]] = {}
        self._matches_at: defaultdict[tuple[Node, Kind], list[Passage]] = defaultdict(list)
        for passage in matches:
            for name, kind in ends_of(passage):
                self._matches_at[node_of(graph.rules, name), kind].append(passage)
        self._beside: dict[Node, set[Node]] = {}
        for node in asked.subjects if len(asked.subjects) > 1 else ():
            around = graph.around(node).items()
            self._beside[node] = {
                self._far(link, kind) for kind, lists in around for link in self._latest(lists)
            } - {None}

    def chains(self) -> list[Chain]:
        """The best first. Every start of a chain is among them too."""
        level = [
            Chain(NAMED * surely, (), (), (node,), (), 0)
            for node, surely in self._asked.subjects.items()
        ]
        found: list[Chain] = []
        for _ in range(LINKS_MAX):
            longer = sorted((new for chain in level for new in self._extend(chain)), key=_best)
            found += longer
            level = _varied(chain for chain in longer if chain.nodes[-1] is not None)
        return sorted(found, key=_best)

    def _extend(self, chain: Chain) -> Iterator[Chain]:
        asked = self._asked
        words = asked.stems.total()
        for link, kind, far, stems, cost in self._steps_from(chain.nodes[-1]):
            if link in chain.links or not (chain.links or stems or asked.subjects[chain.nodes[0]]):
                continue
            new = tuple(stem for stem in stems if chain.stems.count(stem) < asked.stems[stem])
            accounted, score, guesses = chain.stems + new, chain.score - cost, chain.guesses
            left = words - len(accounted)
            if joins := far in asked.subjects and far not in chain.nodes:
                score += NAMED * asked.subjects[far]
            elif kind.backwards and chain.kinds and not chain.kinds[-1].backwards:
                score -= TURN
            if new:
                score += WORD * len(new) - UNSAID * min(asked.unsaid(kind.predicate), 2)
            elif stems and chain.kinds[-1:] == (kind,):  # What depends on what depends on it.
                score -= GUESS
            elif not joins:
                guesses += 1
                score -= BACKWARDS * kind.backwards
                score += GUESS_FOR_A_WORD if guesses <= left else -GUESS
            # A guess for each word that is left, and one for what the query leaves unsaid.
            if guesses <= max(left + 1, 2 if len(chain.links) < 2 else 0):
                links, kinds = (*chain.links, link), (*chain.kinds, kind)
                yield Chain(score, links, kinds, (*chain.nodes, far), accounted, guesses)

    def _steps_from(self, node: Node) -> list[_Step]:
        if node not in self._steps:
            around, stems_in = self._graph.around(node), self._asked.stems_in
            kinds = heapq.nsmallest(KINDS_MAX, around)
            if len(around) > KINDS_MAX:
                kinds += sorted(k for k in around.keys() - kinds if (node, k) in self._matches_at)
            self._steps[node] = [
                _Step(link, kind, far, (*own, *(s for s in more if s not in own)), cost)
                for kind in kinds
                for own in [stems_in(kind.predicate)]
                for link, far, cost in self._links(node, kind, around[kind])
                for more in [self._matches.get(link, ())]
            ]
        return self._steps[node]

    def _links(
        self, node: Node, kind: Kind, lists: list[list[Passage]]
    ) -> Iterator[tuple[Passage, Node, float]]:
        """The latest few, those that match words, and those that lead to another named subject."""
        count = max(self._k, ALIKE_MAX) if node in self._asked.subjects else ALIKE_MAX
        size = sum(map(len, lists))
        links = list(islice(self._latest(lists), count))
        if size > count:
            matching = filter(self._allowed, self._matches_at.get((node, kind), ()))
            links += heapq.nlargest(count, matching, key=lambda p: (len(self._matches[p]), p.id))
            if others := [near for named, near in self._beside.items() if named != node]:
                ends = ((link, self._far(link, kind)) for link in self._latest(lists))
                subjects = self._asked.subjects
                joining = (p for p, far in ends if far in subjects or any(far in o for o in others))
                links += islice(joining, count)
        for link in dict.fromkeys(links):
            far = self._far(link, kind)
            joins = any(far in near for named, near in self._beside.items() if named != node)
            yield link, far, 0.0 if joins else FAN_OUT * math.log(size)

    def _latest(self, lists: list[list[Passage]]) -> Iterator[Passage]:
        latest: Iterable[Passage] = reversed(lists[0])
        if len(lists) > 1:
            latest = heapq.merge(*map(reversed, lists), key=NEWEST, reverse=True)
        return filter(self._allowed, islice(latest, SCANNED_MAX))

    def _far(self, link: Passage, kind: Kind) -> Node:
        name = link.subjects[0] if kind.backwards else link.other
        return None if name is None else node_of(self._graph.rules, name)


def _best(chain: Chain) -> tuple[float, int, tuple[Kind, ...], list[bytes]]:
    return -round(chain.score, 6), len(chain.links), chain.kinds, [p.id for p in chain.links]


def _varied(chains: Iterable[Chain]) -> list[Chain]:
    """The beam. The first few of each shape go before the rest of any."""
    seen: defaultdict[tuple[Kind, ...], int] = defaultdict(int)
    ranked = []
    for place, chain in enumerate(chains):
        ranked.append((seen[chain.kinds] // ALIKE_MAX, place, chain))
        seen[chain.kinds] += 1
    return [chain for *_, chain in heapq.nsmallest(BEAM, ranked)]
