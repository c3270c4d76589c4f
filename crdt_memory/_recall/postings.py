"""For each term that has been looked up in an index, the rows that hold it."""

import math
from bisect import insort
from collections import Counter
from collections.abc import Mapping

import apsw

from crdt_memory._store import text_index

from .passage import Age
from .passage_index import PassageIndex, Postings, Terms

K1 = 0.9
B = 0.75
POSTINGS_CACHED_MAX = 1_000_000  # About 70 MB.
# SQLite answers for every user and all history at once, so a small index reads its own passages.
SCANNED_MAX = 2000
_POSTINGS_PER_TERM = 10  # What a term costs in memory by itself.


def postings_of(db: apsw.Connection, index: PassageIndex, term: str) -> Postings:
    """`term` is a stem or, after a space, a phrase. Call `freshen` first."""
    terms = index.terms
    if term not in terms.postings:
        impacts = _impacts(index, terms, _counts(db, index, term))
        terms.size += len(impacts) + _POSTINGS_PER_TERM
        terms.postings[term] = Postings(impacts, max(impacts.values(), default=0.0))
    return terms.postings[term]


def ranked(index: PassageIndex, postings: Postings) -> list[int]:
    """The rows by rising impact, and then age."""
    if postings.ranked is None:
        ages = index.table.ages(postings.impacts)
        postings.ranked = sorted(
            sorted(ages, key=ages.__getitem__), key=postings.impacts.__getitem__
        )
    return postings.ranked


def freshen(db: apsw.Connection, index: PassageIndex) -> None:
    """Bring the cached terms up to date with the last few writes, or else start them again."""
    terms = index.terms
    # The mean length moves in steps, so that one more note does not change every impact.
    mean_chars = 1.1 ** round(math.log(max(index.chars, 1) / max(len(index), 1), 1.1))
    if terms.mean_chars == mean_chars and terms.size <= POSTINGS_CACHED_MAX and not terms.pending:
        return
    index.terms = Terms(mean_chars)  # Until the end, so that an interruption leaves none stale.
    if terms.mean_chars != mean_chars or terms.size > POSTINGS_CACHED_MAX:
        return
    cached = [
        (terms.postings[stem], row, count)
        for row in terms.pending
        for stem, count in Counter(text_index.stems_of_row(db, row)).items()
        if stem in terms.postings
    ]
    for postings, row, _ in cached:
        if postings.impacts.pop(row, None) and postings.ranked is not None:
            postings.ranked.remove(row)
    for postings, row, count in cached:
        if row in index.table:
            _post(index, postings, row, _impacts(index, terms, {row: count})[row])
            terms.size += 1
    terms.pending.clear()
    terms.postings = {term: held for term, held in terms.postings.items() if term[0] != " "}
    index.terms = terms


def _post(index: PassageIndex, postings: Postings, row: int, impact: float) -> None:
    def rank(other: int) -> tuple[float, Age]:
        return postings.impacts[other], index.table.ages([other])[other]

    postings.impacts[row], postings.most = impact, max(postings.most, impact)
    if postings.ranked is not None:
        insort(postings.ranked, row, key=rank)


def _impacts(index: PassageIndex, terms: Terms, counts: Mapping[int, int]) -> dict[int, float]:
    base, per_char = K1 * (1 - B), K1 * B / terms.mean_chars
    length_of = index.table.lengths(counts).get
    return {
        row: count / (count + base + per_char * chars)
        for row, count in counts.items()
        if (chars := length_of(row)) is not None
    }


def _counts(db: apsw.Connection, index: PassageIndex, term: str) -> Mapping[int, int]:
    """How often each row holds a word. A phrase counts once. Other indexes' rows may be there."""
    is_phrase = term[0] == " "
    if len(index) > SCANNED_MAX:
        return (text_index.phrase_counts if is_phrase else text_index.word_counts)(db, term)
    stems = text_index.stems(db, term)[: text_index.PHRASE_WORDS_MAX] if is_phrase else [term]
    wanted, found = _spaced(stems), {}
    for passage in index.read_all() if stems else ():
        if passage.stems is None:
            passage.stems = _spaced(text_index.stems_of_row(db, passage.row))
        if wanted in passage.stems:
            found[passage.row] = 1 if is_phrase else passage.stems.count(wanted)
    return found


def _spaced(stems: list[str]) -> str:
    """Each stem between spaces of its own, so that a substring is a run of whole stems."""
    return f" {'  '.join(stems)} "
