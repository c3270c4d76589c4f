"""A query as the graph reads it: the subjects that it names, and the words that are left."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import apsw

from crdt_memory._store import text_index

from . import query
from .graph_index import Graph, Node, ends_of, node_of, words_of
from .passage import Passage

QUERY_WORDS_MAX = 200
NAME_WORDS_MAX = 16
SUBJECTS_MAX = 6
PARTLY_NAMED = 0.5  # How surely a part of a name, or a bare number, names a subject.
IMPLIED = 0.0
_PREFIX_MIN = 3


class GraphQuery:
    def __init__(
        self, db: apsw.Connection, graph: Graph, text: str, leaders: list[Passage]
    ) -> None:
        """`leaders` are the best keyword matches, whose subjects it may name in part, or imply."""
        self._db, self._graph, self._text = db, graph, text
        self._words = words_of(text)[:QUERY_WORDS_MAX]
        self._taken: set[int] = set()
        self._matches: dict[str, tuple[tuple[str, ...], int]] = {}
        self.subjects: dict[Node, float] = {}
        """How surely each is named."""
        content = self._content_words(text)
        self._find_whole_names(content)
        if 1.0 not in self.subjects.values():
            likely = {name for link in leaders for name, _ in ends_of(link)}
            self._find_partial_names(content, likely)
        if not self.subjects:  # "Where does my wife work?" has only the relation to start from.
            starts = [link.subjects[0] for link in leaders if link.other][: SUBJECTS_MAX // 2]
            self.subjects = {node_of(graph.rules, name): IMPLIED for name in starts}
        left = [w for at, w in enumerate(self._words) if at not in self._taken and w in content]
        self.stems = Counter(text_index.stems(db, " ".join(left)) if self.subjects else ())
        """The words that are no part of a name, and how often each is said."""

    def stems_in(self, predicate: str) -> tuple[str, ...]:
        """The query's words that are, or nearly are, in a predicate: "owns" is in "owner"."""
        return self._match(predicate)[0]

    def unsaid(self, predicate: str) -> int:
        """How many of a predicate's words the query lacks."""
        return self._match(predicate)[1]

    def _match(self, predicate: str) -> tuple[tuple[str, ...], int]:
        if predicate not in self._matches:
            words = " ".join(self._content_words(" ".join(words_of(predicate))))
            own = text_index.stems(self._db, words)
            said = tuple(stem for stem in self.stems if any(_alike(stem, other) for other in own))
            unsaid = sum(not any(_alike(stem, other) for stem in said) for other in own)
            self._matches[predicate] = said, unsaid
        return self._matches[predicate]

    def _content_words(self, text: str) -> set[str]:
        return set(words_of(query.keywords(" ".join([text, *_camel_case(text)])).words))

    def _find_whole_names(self, content: set[str]) -> None:
        """The longest first, so that "Bank of England" does not name England."""
        words, aliased = self._words, self._typed_aliases()
        for size in range(min(NAME_WORDS_MAX, len(words)), 0, -1):
            for start in range(len(words) - size + 1):
                run, places = words[start : start + size], range(start, start + size)
                if content.isdisjoint(run) or not self._taken.isdisjoint(places):
                    continue
                letters = "".join(run)
                for node in aliased.get(letters) or self._nodes(run):
                    if len(self.subjects) < SUBJECTS_MAX:
                        self.subjects[node] = PARTLY_NAMED if letters.isdigit() else 1.0
                        self._taken.update(places)

    def _nodes(self, run: list[str]) -> list[Node]:
        graph = self._graph
        names = graph.spelled("".join(run))
        if names or not graph.rules.alias_groups or len(run) > 4:
            return [node_of(graph.rules, name) for name in names]
        # An alias that no claim uses is known only by its hash, so its spelling must be guessed.
        cases = (run, [w.title() for w in run], [w.upper() for w in run])
        return list(self._aliases({joint.join(case) for case in cases for joint in (*" _-", "")}))

    def _typed_aliases(self) -> dict[str, list[Node]]:
        spans = sorted(query.spans(self._text)) if self._graph.rules.alias_groups else ()
        return {"".join(words_of(s)): nodes for s in spans if (nodes := list(self._aliases([s])))}

    def _aliases(self, names: Iterable[str]) -> Iterator[Node]:
        for name in sorted(names):
            if (node := node_of(self._graph.rules, name)) != name and self._graph.around(node):
                yield node

    def _find_partial_names(self, content: set[str], likely: Iterable[str]) -> None:
        """Such as a surname: half of a name's words at least, and more than of any other name."""
        said = {}
        for name in likely:
            own = self._content_words(name)
            if (shared := own & content) and 2 * len(shared) >= len(own):
                said[name] = shared
        most = max(map(len, said.values()), default=0)
        best = sorted(name for name, shared in said.items() if len(shared) == most)
        for name in best if len(best) <= SUBJECTS_MAX // 2 else ():
            self.subjects.setdefault(node_of(self._graph.rules, name), PARTLY_NAMED)
            self._taken.update(at for at, word in enumerate(self._words) if word in said[name])


def _camel_case(text: str) -> list[str]:
    return [part for word in re.findall(r"\w*[a-z0-9][A-Z]\w*", text) for part in words_of(word)]


def _alike(one: str, other: str) -> bool:
    """Whether one stem starts the other. That of "plays" is "plai", and of "player", "player"."""
    shorter, longer = sorted((one.replace("y", "i"), other.replace("y", "i")), key=len)
    return shorter == longer or (len(shorter) >= _PREFIX_MIN and longer.startswith(shorter))
