"""A query's keywords as terms of the keyword index, each with the part that it plays."""

from collections import defaultdict
from enum import Enum, auto
from typing import NamedTuple

import apsw

from crdt_memory._store import text_index
from crdt_memory._store.text import fold

from . import languages
from .query import Keywords, keywords, past_forms

_NO_KEYWORDS = Keywords("", ())


class Role(Enum):
    """How a term bears on relevance."""

    NAME = auto()  # Counts in full, however often the store has it.
    WORD = auto()  # Counts by its rarity.
    PHRASE = auto()  # The same, but is missed only if some passage has it.
    EXTRA = auto()  # The same, but is never missed.
    COMMON = auto()  # Perhaps a stop word. Like a phrase, but counts for half.


class QueryTerm(NamedTuple):
    text: str  # A stem, or after a space, a phrase.
    role: Role
    forms: tuple[str, ...] = ()  # Other stems of the same word.


def terms_of(db: apsw.Connection, query: str, also: str, names: str, most: int) -> list[QueryTerm]:
    """At most so many stems, and as many phrases. See `KeywordMatch` for `also` and `names`."""
    wanted, extra = keywords(query), keywords(also) if also else _NO_KEYWORDS
    roles = dict.fromkeys(text_index.stems(db, wanted.words), Role.WORD)
    for role, words in ((Role.NAME, f"{wanted.names} {fold(names)}"), (Role.COMMON, wanted.common)):
        roles.update((stem, role) for stem in text_index.stems(db, words) if stem in roles)
    for stem in text_index.stems(db, f"{wanted.joined} {extra.words}"):
        roles.setdefault(stem, Role.EXTRA)
    # In a pasted page, names and longer words tend to be the telling ones.
    stems = sorted(roles, key=lambda stem: (roles[stem] is not Role.NAME, -len(stem)))[:most]
    forms = _forms(db, query, wanted, set(stems))
    phrases = dict.fromkeys(extra.phrases, Role.EXTRA) | dict.fromkeys(wanted.phrases, Role.PHRASE)
    return [
        *(QueryTerm(stem, roles[stem], tuple(sorted(forms[stem] - {stem}))) for stem in stems),
        *(QueryTerm(f" {phrase}", role) for phrase, role in list(phrases.items())[:most]),
    ]


def _forms(
    db: apsw.Connection, query: str, wanted: Keywords, stems: set[str]
) -> defaultdict[str, set[str]]:
    forms: defaultdict[str, set[str]] = defaultdict(set)
    for verb, past in past_forms(wanted.words).items():
        forms[text_index.stems(db, verb)[0]].update(text_index.stems(db, past))
    if wanted.language or not query.isascii():
        for word in set(languages.words_of(query)):
            own = text_index.stems(db, fold(word))
            if len(own) == 1 and own[0] in stems:
                forms[own[0]].update(languages.other_forms(db, word, wanted.language))
    return forms
