"""Stop words and stems of languages other than English, applied to the query alone.

The keyword index is the same for every language, and depends on no library's version. A query's
language is told by its script and its stop words, and each of its words is then looked up under
every form in the index that has the same Snowball stem.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib import import_module

import apsw

from crdt_memory._store import text_index
from crdt_memory._store.text import fold

_LATIN = (
    *("german", "spanish", "french", "portuguese", "italian", "dutch", "turkish", "polish"),
    *("swedish", "danish", "norwegian", "finnish", "czech", "romanian", "hungarian", "indonesian"),
)
_GUESSED = _LATIN[:8]  # For a word with an accent, in a query that shows no language.
_SCRIPTS = {
    "russian": re.compile("[\u0400-\u04ff]"),
    "greek": re.compile("[\u0370-\u03ff]"),
    "arabic": re.compile("[\u0600-\u06ff]"),
    "hindi": re.compile("[\u0900-\u097f]"),
}
_ACCENTED = re.compile("[ß-öø-\u024f]")
_WORD = re.compile(r"[^\W\d_](?:[^\W\d_]|[\u0900-\u0963])*")
_EVIDENCE_MIN = 2  # One stop word may be a name or an English word: "MIT", "Dan", "die".
_WORD_CHARS_MAX = 48
_ROOT_CHARS_MIN = 3
# The index holds what Porter's stemmer leaves of a word, which is often all but one of these.
_ENDINGS = ("", "s", "e", "es")


def words_of(query: str) -> list[str]:
    return _WORD.findall(query)


def language_of(words: Sequence[str], english_stop_words: int) -> str | None:
    """The language of a query's words, as typed. None for English, or if nothing shows it."""
    text = " ".join(words)
    for language, script in _SCRIPTS.items():
        if script.search(text):
            return language
    needed = max(english_stop_words + 1, _EVIDENCE_MIN - bool(_ACCENTED.search(text)))
    if len(words) <= needed:
        return None
    plain = _plain(words)
    counts = {language: len(plain & _listed(language)) for language in _LATIN}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] >= needed else None


def stop_words(words: Sequence[str], language: str) -> set[str]:
    """Those of a query's words that the language lists, folded."""
    return _plain(words) & _listed(language)


def other_forms(db: apsw.Connection, word: str, language: str | None) -> Iterator[str]:
    """The index's terms, of any space or user, that are forms of a word."""
    if len(word) > _WORD_CHARS_MAX or (language is None and not _ACCENTED.search(word)):
        return
    for each in [language] if language else _GUESSED:
        root = _root(word.lower(), each)
        for start in text_index.stems(db, fold(root))[:1] if len(root) >= _ROOT_CHARS_MIN else ():
            yield start
            roots = {root, *text_index.words(db, fold(root))}  # The index drops accents.
            # A stem's last letter may be in no form of the word: "chevaux" has "cheval".
            for term in text_index.terms_starting(db, start[: max(len(start) - 1, 4)]):
                if any(_root(term + ending, each) in roots for ending in _ENDINGS):
                    yield term


def _plain(words: Sequence[str]) -> set[str]:
    """Folded, without those whose capital marks a name or a noun."""
    plain = (w for at, w in enumerate(words) if w == w.lower() or (at == 0 and w.istitle()))
    return {fold(word).lower() for word in plain}


@cache
def _listed(language: str) -> frozenset[str]:
    from stop_words import get_stop_words

    return frozenset(fold(word).lower() for word in get_stop_words(language))


@lru_cache(maxsize=8192)
def _root(word: str, language: str) -> str:
    # `snowballstemmer.stemmer` hands over to PyStemmer if that is installed, which may lack Polish.
    module = import_module(f"snowballstemmer.{language}_stemmer")
    # A stemmer holds the word that it works on, so threads cannot share one.
    return str(getattr(module, f"{language.title()}Stemmer")().stemWord(word))
