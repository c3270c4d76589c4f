"""The passages of one index as a graph: each subject's beliefs, notes and relations, both ways.

It holds nothing that its `PassageIndex` does not, so nothing hidden can bend a chain. What comes
from an unverified origin is filed apart, and is read only by the user whose own word it is.
"""

import re
from bisect import bisect_left, insort
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from crdt_memory._model.policy import Rules
from crdt_memory._store.text import fold
from crdt_memory_integrity.names import normalize

from .passage import Passage

_WORD = re.compile(r"[^\W_]+")
_ACCENTS = re.compile("[\u0300-\u036f]")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")

Node = Hashable
"""A subject's name or, if it can have others, the hashes of all its names."""


class Kind(NamedTuple):
    """What the passages in one list of a subject have in common."""

    predicate: str  # Empty for notes.
    backwards: bool  # Whether the subject is the far end of these relations.


def words_of(text: str) -> list[str]:
    """Without case, accents or punctuation: "Orders_DB" and "ordersDb" are "orders db"."""
    if not text.isascii():
        text = _ACCENTS.sub("", normalize("NFD", text))
    return _WORD.findall(fold(_HUMP.sub(" ", text)).lower())


def node_of(rules: Rules, name: str) -> Node:
    if rules.loose_subjects:
        return rules.aliases(name)
    group = rules.aliases(name) if rules.alias_groups else ()
    return group if len(group) > 1 else name


class GraphIndex:
    """Passages are filed at the next recall, when the policy is at hand. A new policy makes a new
    index, so what is filed stays right."""

    def __init__(self) -> None:
        # By subject and by unverified origin, or None. Each list is in order of time.
        self.lists: dict[tuple[Node, str | None], dict[Kind, list[Passage]]] = {}
        # By a name's words run together: how many passages use each of its spellings.
        self.names: dict[tuple[str, str | None], dict[str, int]] = {}
        self.relations = 0
        self._added: dict[Passage, None] = {}
        self._removed: list[Passage] = []

    def add(self, passage: Passage) -> None:
        self.relations += passage.other is not None
        if passage.subjects:
            self._added[passage] = None

    def remove(self, passage: Passage) -> None:
        self.relations -= passage.other is not None
        if passage in self._added:
            del self._added[passage]
        elif passage.subjects:
            self._removed.append(passage)

    def catch_up(self, rules: Rules) -> None:
        while self._removed:
            self._file(rules, self._removed.pop(), -1)
        for passage in sorted(self._added, key=_order):
            self._file(rules, passage, 1)
            del self._added[passage]
        self._added.clear()  # Gives back its memory.

    def _file(self, rules: Rules, passage: Passage, sign: int) -> None:
        origin = None if rules.trusts(passage.origin) else passage.origin
        for name, kind in ends_of(passage):
            place, key = (node_of(rules, name), origin), ("".join(words_of(name)), origin)
            kinds, spellings = self.lists.setdefault(place, {}), self.names.setdefault(key, {})
            passages = kinds.setdefault(kind, [])
            if sign < 0:
                del passages[bisect_left(passages, _order(passage), key=_order)]
            elif passages and _order(passage) < _order(passages[-1]):
                insort(passages, passage, key=_order)
            else:
                passages.append(passage)
            if uses := spellings.pop(name, 0) + sign:
                spellings[name] = uses
            if not passages:
                del kinds[kind]
            if not kinds:
                del self.lists[place]
            if not spellings:
                del self.names[key]


def ends_of(passage: Passage) -> Iterator[tuple[str, Kind]]:
    """Each subject that a passage is filed under."""
    for subject in passage.subjects:
        yield subject, Kind(passage.predicate or "", False)
    if passage.other is not None:
        yield passage.other, Kind(passage.predicate or "", True)


def _order(passage: Passage) -> tuple[float, bytes, int]:
    return passage.when, passage.id, passage.part


class Graph:
    """One reader's graph, over all of that reader's indexes."""

    def __init__(self, rules: Rules, indexes: list[GraphIndex], own_origins: list[str]) -> None:
        self.rules = rules
        self.origins = [None, *own_origins]
        if not any(index.relations for index in indexes):
            indexes = []  # There is no chain to find, so nothing need be filed yet.
        for index in indexes:
            index.catch_up(rules)
        self._parts = [(i, origin) for i in indexes for origin in self.origins if i.lists]

    def __bool__(self) -> bool:
        return bool(self._parts)

    def spelled(self, letters: str) -> list[str]:
        """The names whose words run together to this."""
        found = (index.names.get((letters, origin), ()) for index, origin in self._parts)
        return sorted({name for names in found for name in names})

    def around(self, node: Node) -> dict[Kind, list[list[Passage]]]:
        """A subject's passages. The lists are the indexes' own, and may be very long."""
        found: dict[Kind, list[list[Passage]]] = {}
        for index, origin in self._parts:
            for kind, passages in index.lists.get((node, origin), {}).items():
                found.setdefault(kind, []).append(passages)
        return found
