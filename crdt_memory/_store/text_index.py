"""The keyword index: which passages hold which words.

The fold writes it, in the transaction that stores the op. It only answers "where is this word";
ranking is left to recall, because FTS5's own BM25 would count every user's text in every score.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import apsw

from crdt_memory._store.text import PASSAGE_CHARS_MAX, PASSAGES_MAX, fold, passages

# Marks (M*) belong to words, or Hindi would fall apart at each vowel.
_TOKENIZER_ARGUMENTS = ["unicode61", "remove_diacritics", "2", "categories", "L* N* Co M*"]
_PHRASE_WORDS_MAX = 16  # Matching takes their number times that of a row's words.
_TOKENIZE = "porter " + " ".join(f"'{word}'" for word in _TOKENIZER_ARGUMENTS)

# A row is one passage, and its rowid is `n * PASSAGES_MAX + part`.
SCHEMA = f"""
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(text, columnsize=0, tokenize="{_TOKENIZE}");
CREATE VIRTUAL TABLE IF NOT EXISTS word_places USING fts5vocab(words, instance);
"""
TABLES = ("word_places", "words")


def create(db: apsw.Connection) -> None:
    """Make the tables, unless they exist."""
    if not db.table_exists("main", "words"):
        db.execute(SCHEMA)
        db.execute("INSERT INTO words(words, rank) VALUES ('secure-delete', 1)")


def reload(db: apsw.Connection) -> None:
    """Call this before `integrity_check`. Unlike a query, that does not notice what other
    connections have written to the index, and would report it as damage."""
    db.execute("SELECT 1 FROM words WHERE words MATCH 'a' LIMIT 1").fetchall()


def add(db: apsw.Connection, rows: Sequence[tuple[int, str, bytes, Mapping[str, Any]]]) -> None:
    """Index claims and notes, given as (n, space, scope, body). Rising n is fastest."""
    texts = []
    for n, _space, _scope, body in rows:
        labels = " ".join([body.get("speaker") or "", *(body.get("about") or ())])
        for row, passage in enumerate(passages(body), n * PASSAGES_MAX):
            texts.append((row, fold(f"{passage} {labels}")))
            labels = labels[:PASSAGE_CHARS_MAX]  # Or one op could index its subjects 200 times.
    if texts:
        db.executemany("INSERT INTO words(rowid, text) VALUES (?, ?)", texts)


def remove(db: apsw.Connection, n: int) -> None:
    """Take an op out of the index, if it is there, and leave none of its words behind."""
    span = (n * PASSAGES_MAX, (n + 1) * PASSAGES_MAX - 1)
    texts: list[Any] = db.execute(
        "SELECT text FROM words WHERE rowid BETWEEN ? AND ?", span
    ).fetchall()
    if not texts:
        return
    db.execute("DELETE FROM words WHERE rowid BETWEEN ? AND ?", span)
    if _outlives_deletion(db, {stem for (text,) in texts for stem in stems(db, text)}):
        db.execute("INSERT INTO words(words) VALUES ('rebuild')")


def _outlives_deletion(db: apsw.Connection, deleted: set[str]) -> bool:
    # FTS5 labels each page with the start of its first word, which may be the whole word, and
    # secure-delete leaves the label. Under four letters, it says no more than the alphabet does.
    labels = [b"0" + stem.encode() for stem in deleted if len(stem) >= 4]
    found: list[Any] = db.execute("SELECT term FROM words_idx WHERE length(term) > 4").fetchall()
    in_use = "SELECT 1 FROM word_places WHERE term = ? LIMIT 1"
    return any(
        not db.execute(in_use, (label[1:].decode(),)).fetchall()
        for label in {term for (term,) in found}.intersection(labels)
    )


def stems(db: apsw.Connection, folded: str) -> list[str]:
    """The words of folded text, as the index holds them."""
    tokenizer = db.fts5_tokenizer("porter", _TOKENIZER_ARGUMENTS)
    found: Any = tokenizer(
        folded.encode(errors="replace"),
        apsw.FTS5_TOKENIZE_QUERY,
        None,
        include_offsets=False,
        include_colocated=False,
    )
    return list(found)


def stem_counts(db: apsw.Connection, row: int) -> Counter[str]:
    """How often one row holds each of its stems."""
    return Counter(
        stems(db, db.execute("SELECT text FROM words WHERE rowid = ?", (row,)).get or "")
    )


def word_counts(db: apsw.Connection, stem: str) -> Counter[int]:
    """How often each row, of any space or user, holds the stem."""
    return Counter(_rows(db, "SELECT group_concat(doc) FROM word_places WHERE term = ?", stem))


def phrase_counts(db: apsw.Connection, folded: str) -> Counter[int]:
    """The rows, of any space or user, that hold these words side by side, each counted once.

    Only the start of a long phrase is looked for.
    """
    tokenizer, encoded = db.fts5_tokenizer("porter", _TOKENIZER_ARGUMENTS), folded.encode()
    places: Any = tokenizer(encoded, apsw.FTS5_TOKENIZE_QUERY, None)
    if len(places) > _PHRASE_WORDS_MAX:
        folded = encoded[: places[_PHRASE_WORDS_MAX][0]].decode()
    phrase = '"' + folded.replace('"', " ") + '"'
    return Counter(_rows(db, "SELECT group_concat(rowid) FROM words WHERE words MATCH ?", phrase))


def _rows(db: apsw.Connection, sql: str, argument: str) -> list[int]:
    # One string crosses from SQLite several times faster than its numbers would, row by row.
    joined = db.execute(sql, (argument,)).get
    return list(map(int, joined.split(","))) if joined else []
