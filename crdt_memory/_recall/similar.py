"""What a view already holds that is like something about to be written. It only suggests.

A keyword search and a few look-ups find candidates, so the cost is a recall's, with no embedder.
Nobody asked for these, so nothing is offered from an unverified origin but the view's own.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from string import ascii_lowercase

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._store import arguments, text_index

from .graph_index import node_of, words_of
from .hit import Hit
from .indexing import read_indexed
from .passage_index import PassageIndex
from .query import keywords
from .request import Request
from .resolver import Resolver
from .search import Search

_CANDIDATES = 12
_NAMES_MAX = 5
_NOTES_MAX = 3
_NAMES_CHECKED = 8
_TEXT_CHARS_MAX = 1200
_SHARED_WORDS_MIN = 0.5  # Of the mean number in two texts, stop words aside.
_TYPO_LETTERS = range(5, 41)
_ROOT_LETTERS_MIN = 3
_ENDINGS = ("s", "es", "ed", "er", "ers", "ing", "e", "y", "ies", "ent", "ency", "encies")
_FILLER = frozenset({"has", "is", "the", "a", "an", "in", "at", "of", "to", "on", "by", "for"})
_NUMBER = re.compile(r"\d+")


@dataclass(frozen=True, slots=True)
class Similar:
    """The caller notes that the reader was shown the `hits`."""

    subjects: list[str]
    predicates: list[str]
    hits: list[Hit]


def similar(
    viewpoint: Viewpoint, subjects: Iterable[str], predicates: Iterable[str], text: str | None
) -> Similar:
    names = [arguments.name("subject", name) for name in subjects]
    predicates = [arguments.name("predicate", name) for name in predicates]
    text = text and arguments.text("text", text[:_TEXT_CHARS_MAX])
    with read_indexed(viewpoint) as (lens, indexes):
        finder = _Finder(viewpoint, lens, indexes)
        near = (o for name in names[:_NAMES_CHECKED] for o in finder.subjects(name))
        alike = (o for name in predicates[:_NAMES_CHECKED] for o in finder.predicates(name, names))
        given = [lens.rules.predicate(name) for name in predicates]
        others = [o for o in dict.fromkeys(alike) if lens.rules.predicate(o) not in given]
        return Similar(
            subjects=[o for o in dict.fromkeys(near) if o not in names][:_NAMES_MAX],
            predicates=others[:_NAMES_MAX],
            hits=finder.notes(text)[:_NOTES_MAX] if text else [],
        )


class _Finder:
    def __init__(self, viewpoint: Viewpoint, lens: Lens, indexes: list[PassageIndex]) -> None:
        self._lens, self._indexes = lens, indexes
        self._resolver = Resolver(lens, viewpoint)
        self._own = viewpoint.default_origin
        self._graphs = [(i.graph, origin) for i in indexes for origin in {None, self._own}]

    def subjects(self, name: str) -> list[str]:
        """Its other spellings. For a name not yet in use, also those a letter or a word away."""
        rules, words = self._lens.rules, words_of(name)
        found = self._spelled(["".join(words)]) if words else []
        node = node_of(rules, name)
        if words and all(node_of(rules, other) != node for other in found):
            found += self._spelled(_one_edit_from("".join(words)))
            shorter = (words[:at] + words[at + 1 :] for at in range(min(len(words), _CANDIDATES)))
            found += self._spelled("".join(rest) for rest in shorter if rest)
            named = (n for hit in self._search(" ".join(words)) for n in (hit.subject, *hit.about))
            found += [other for other in named if other and _words_nest(name, other)]
        numbers = _NUMBER.findall(name)  # "task 1" is not nearly "task 12", nor "task".
        return [o for o in found if node_of(rules, o) != node and _NUMBER.findall(o) == numbers]

    def predicates(self, predicate: str, subjects: list[str]) -> list[str]:
        """Those with the same main words, unless a subject has this one already."""
        rules = self._lens.rules
        identity = rules.predicate(predicate)
        kinds = [
            kind
            for graph, origin in self._graphs
            for subject in subjects
            for kind in graph.lists(node_of(rules, subject), origin)
        ]
        if any(rules.predicate(k.predicate) == identity for k in kinds if k.predicate):
            return []
        roots = sorted(form for word in _main_words(predicate) for form in _forms(word))
        used = [kind.predicate for kind in kinds]
        used += [hit.predicate or "" for hit in self._search(" ".join(roots))]
        return [other for other in used if _words_nest(predicate, other)]

    def notes(self, text: str) -> list[Hit]:
        ours = self._stems(text)
        found: dict[str, Hit] = {}
        for hit in self._search(text):
            theirs = self._stems(hit.text)
            if ours and 2 * len(ours & theirs) >= _SHARED_WORDS_MIN * (len(ours) + len(theirs)):
                found.setdefault(hit.id, hit)
        return list(found.values())

    def _spelled(self, keys: Iterable[str]) -> list[str]:
        held = (g.spellings(key, origin) for key in keys for g, origin in self._graphs)
        return sorted({name for names in held for name in names})

    def _search(self, text: str) -> list[Hit]:
        if not text.strip():
            return []
        search = Search(self._resolver, self._indexes, Request(query=text, k=_CANDIDATES), None)
        return [
            hit
            for hit in search.candidates()
            if hit.origin == self._own or "unverified" not in hit.markers
        ]

    def _stems(self, text: str) -> set[str]:
        return set(text_index.stems(self._lens.replica.db.sql, keywords(text).words))


def _one_edit_from(letters: str) -> Iterator[str]:
    if len(letters) not in _TYPO_LETTERS:
        return
    for at in range(len(letters) + 1):
        start, rest = letters[:at], letters[at:]
        yield from (start + rest[1:], start + rest[1:2] + rest[:1] + rest[2:])
        for letter in ascii_lowercase:
            yield from (start + letter + rest, start + letter + rest[1:])


def _main_words(name: str) -> list[str]:
    return [word for word in words_of(name) if word not in _FILLER]


def _forms(word: str) -> set[str]:
    """For the search, whose stemmer keeps "owner" apart from "owned"."""
    return {root + ending for root in _roots(word) for ending in ("", "e", "er")}


def _words_nest(one: str, other: str) -> bool:
    """Whether one name has all the main words of the other, in any form, and at most one more."""
    few, many = sorted(map(_main_words, (one, other)), key=len)
    return 0 < len(few) >= len(many) - 1 and all(
        any(_roots(a) & _roots(b) for b in many) for a in few
    )


def _roots(word: str) -> set[str]:
    roots = (word.removesuffix(ending) for ending in _ENDINGS)
    return {word, *(root for root in roots if len(root) >= _ROOT_LETTERS_MIN)}
