"""The passages of one index as a graph: each subject's beliefs, notes and relations, both ways.

It holds nothing that its `PassageIndex` does not, so nothing hidden can bend a chain. What comes
from an unverified origin is filed apart, and is read only by the user whose own word it is.
"""

import re
from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Hashable, Iterator, Set
from typing import NamedTuple
from zlib import crc32

from crdt_memory._model.policy import Rules
from crdt_memory._store.text import fold
from crdt_memory_integrity.names import normalize

from .passage import NEWEST, Passage
from .saved import Groups, Saved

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
    """Rows are kept under a key for each name that they use, and a key's passages are read and
    filed when a query first asks for it. A new policy makes a new index, so keys stay right."""

    def __init__(
        self,
        rules: Rules,
        saved: Saved,
        dropped: Set[int],
        read: Callable[[Collection[int]], list[Passage]],
    ) -> None:
        """`dropped` are the saved rows that the index has lost, and `read` gives rows' passages."""
        self.has_relations: bool = saved.get("has relations", False)  # Or once had.
        self._rules, self._dropped, self._read = rules, dropped, read
        self._saved = Groups(*saved.get("names", ()))
        self._unsaved: dict[int, set[int]] = {}
        self._unkeyed: dict[Passage, None] = {}  # Added, but not yet in `_unsaved`.
        self._filed: set[int] = set()  # The keys whose passages are in these two:
        # By subject and by unverified origin, or None. Each list is in order of time.
        self._lists: dict[tuple[Node, str | None], dict[Kind, list[Passage]]] = {}
        # By a name's words run together: how many passages use each of its spellings.
        self._names: dict[tuple[str, str | None], dict[str, int]] = {}

    def add(self, passage: Passage) -> None:
        self.has_relations |= passage.other is not None
        if passage.subjects:
            self._unkeyed[passage] = None

    def remove(self, passage: Passage) -> None:
        if passage in self._unkeyed:
            del self._unkeyed[passage]
            return
        self._file(passage, self._filed, -1)
        for key in self._keys(passage) & self._unsaved.keys():
            self._unsaved[key].discard(passage.row)

    def lists(self, node: Node, origin: str | None) -> dict[Kind, list[Passage]]:
        self._open(_key_of(node))
        return self._lists.get((node, origin), {})

    def spellings(self, letters: str, origin: str | None) -> Collection[str]:
        """The names whose words run together to this."""
        self._open(_letters_key(letters))
        return self._names.get((letters, origin), {})

    def rows(self, node: Node) -> set[int]:
        """Those that have a subject at either end, of any origin, and perhaps a few others."""
        return self._rows(_key_of(node))

    def save(self) -> Saved:
        self._key_added()
        self._saved, self._unsaved = self._saved.changed(self._dropped, self._unsaved), {}
        return {"names": self._saved, "has relations": self.has_relations}

    def _rows(self, key: int) -> set[int]:
        self._key_added()
        return (set(self._saved.get(key)) - self._dropped).union(self._unsaved.get(key, ()))

    def _open(self, key: int) -> None:
        self._key_added()
        if key not in self._filed and (rows := self._rows(key)):
            for passage in sorted(self._read(rows), key=NEWEST):
                self._file(passage, {key}, 1)
            self._filed.add(key)

    def _key_added(self) -> None:
        if self._unkeyed:
            for passage in self._unkeyed:
                keys = self._keys(passage)
                for key in keys:
                    self._unsaved.setdefault(key, set()).add(passage.row)
                if not self._filed.isdisjoint(keys):
                    self._file(passage, self._filed, 1)
            self._unkeyed = {}

    def _keys(self, passage: Passage) -> set[int]:
        names = passage.subjects if passage.other is None else (*passage.subjects, passage.other)
        return set(map(_key_of, {*names, *(node_of(self._rules, name) for name in names)}))

    def _file(self, passage: Passage, keys: Set[int], sign: int) -> None:
        origin = None if self._rules.trusts(passage.origin) else passage.origin
        for name, kind in ends_of(passage):
            node, letters = node_of(self._rules, name), "".join(words_of(name))
            own_key = _letters_key(letters)
            if own_key in keys:
                self._count_spelling((letters, origin), name, sign)
            if (own_key if node == name else _key_of(node)) in keys:
                self._list((node, origin), kind, passage, sign)

    def _count_spelling(self, place: tuple[str, str | None], name: str, sign: int) -> None:
        spellings = self._names.setdefault(place, {})
        if uses := spellings.pop(name, 0) + sign:
            spellings[name] = uses
        if not spellings:
            del self._names[place]

    def _list(
        self, place: tuple[Node, str | None], kind: Kind, passage: Passage, sign: int
    ) -> None:
        kinds = self._lists.setdefault(place, {})
        passages = kinds.setdefault(kind, [])
        if sign < 0:
            del passages[bisect_left(passages, NEWEST(passage), key=NEWEST)]
        elif passages and NEWEST(passage) < NEWEST(passages[-1]):
            insort(passages, passage, key=NEWEST)
        else:
            passages.append(passage)
        if not passages:
            del kinds[kind]
        if not kinds:
            del self._lists[place]


def _key_of(node: Node) -> int:
    """Names that differ only in case, accents or punctuation share one, as do a few by chance."""
    return crc32(node[0]) if isinstance(node, tuple) else _letters_key("".join(words_of(str(node))))


def _letters_key(letters: str) -> int:
    return crc32(letters.encode(errors="replace"))


def ends_of(passage: Passage) -> Iterator[tuple[str, Kind]]:
    """Each subject that a passage is filed under."""
    for subject in passage.subjects:
        yield subject, Kind(passage.predicate or "", False)
    if passage.other is not None:
        yield passage.other, Kind(passage.predicate or "", True)


class Graph:
    """One reader's graph, over all of that reader's indexes."""

    def __init__(self, rules: Rules, indexes: list[GraphIndex], own_origins: list[str]) -> None:
        self.rules = rules
        self.origins = [None, *own_origins]
        has_chains = any(index.has_relations for index in indexes)
        self._parts = [(i, origin) for i in indexes for origin in self.origins if has_chains]

    def __bool__(self) -> bool:
        return bool(self._parts)

    def spelled(self, letters: str) -> list[str]:
        """The names whose words run together to this."""
        found = (index.spellings(letters, origin) for index, origin in self._parts)
        return sorted({name for names in found for name in names})

    def around(self, node: Node) -> dict[Kind, list[list[Passage]]]:
        """A subject's passages. The lists are the indexes' own, and may be very long."""
        found: dict[Kind, list[list[Passage]]] = {}
        for index, origin in self._parts:
            for kind, passages in index.lists(node, origin).items():
                found.setdefault(kind, []).append(passages)
        return found
