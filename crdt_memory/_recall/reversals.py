"""Finding the later note that may take back a hit, though it shares no word with the query.

This is a guess from English wording, so it only brings a note along. It never hides or lowers one.
"""

import re
from collections.abc import Callable, Sequence

import apsw

from .belief_hits import Found
from .keywords import KeywordMatch
from .passage import NEWEST, Passage
from .passage_index import PassageIndex
from .request import Allowed, all_of
from .sieve import Sieve

_CHANGE = re.compile(
    r"\b(?:no longer|any ?more|instead|after all|correction|(?:scra(?:p|tch)|cancel|postpon|revers"
    r"|revert|revok|reschedul|switch)\w*|(?:changed|moved) (?:to|from|\w+ minds?)|called off|is off"
    r"|dropped|stopped|quit|gave up)\b|(?:^|[.!?] )actually\b",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"\b(?:not|never|cannot)\b|n['’]t\b", re.IGNORECASE)
# The share of the hit's words, by rarity, that a later note must hold.
_SHARED_WITH_CHANGE = 0.28
_SHARED_WITH_NEGATION = 0.6
_HIT_CHARS_MAX = 400  # A longer note says too much for one remark to reverse it.
_WORDS_MAX = 6
_HOLDERS_MAX = 500  # A word that more passages have is not a telling one.
_CANDIDATES_MAX = 6


def reversal_of(
    db: apsw.Connection,
    indexes: Sequence[PassageIndex],
    passage: Passage,
    text: str,
    tests: list[Allowed],
    resolve: Callable[[Passage], Found | None],
) -> Found | None:
    """The latest note that has this one's telling words, and tells of a change or negates it."""
    if passage.predicate is not None or len(text) > _HIT_CHARS_MAX:
        return None

    def may_reverse(other: Passage) -> bool:
        later = (other.when, other.written) > (passage.when, passage.written) or (
            other.run is passage.run is not None and other.turn > passage.turn
        )
        same = not (other.subjects and passage.subjects) or other.subjects == passage.subjects
        return later and same and other.predicate is None and other.chars <= _HIT_CHARS_MAX

    match = KeywordMatch(db, indexes, text, terms_max=_WORDS_MAX)
    sieve = Sieve(all_of([may_reverse, *tests]), passage.when.__le__, match.holders(_HOLDERS_MAX))
    candidates = match.best(_CANDIDATES_MAX, sieve)
    for other in sorted(candidates, key=NEWEST, reverse=True):
        shared = sum(match.held(other).values())
        if shared >= _SHARED_WITH_CHANGE and (found := resolve(other)):
            negates = bool(_NEGATION.search(found.hit.text)) != bool(_NEGATION.search(text))
            if _CHANGE.search(found.hit.text) or (negates and shared >= _SHARED_WITH_NEGATION):
                return found
    return None
