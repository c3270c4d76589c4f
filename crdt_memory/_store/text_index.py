"""The keyword index: which passages hold which words.

The fold writes it, in the transaction that stores the op. It only answers "where is this word";
ranking is left to recall, because FTS5's own BM25 would count every user's text in every score.

A second table, `other_words`, lets an erasure find a name in the text that `words` lacks (evidence,
metadata, origins, experiences, boards) or may have split another way. Recall never reads it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

import apsw

from crdt_memory._model.op import STATEMENT_KINDS, Op
from crdt_memory._store.text import (
    PASSAGE_CHARS_MAX,
    PASSAGES_MAX,
    is_plain_latin,
    name_tokens,
    passages,
    searchable,
    undotted,
)
from crdt_memory_integrity.names import loose

KINDS = frozenset((*STATEMENT_KINDS, "open", "text"))
"""The ops that hold text."""
RANKED_KINDS = ("claim", "note")

_NOT_TEXT = frozenset(("kind", "layer", "markers", "confidence", "because", "replaces", "shown"))
_IN_PASSAGES = frozenset(("subject", "predicate", "value", "text", "speaker", "about"))
_PLAIN_FIELDS = _NOT_TEXT | _IN_PASSAGES
_NAME_TOKENS_MAX = 12

# Marks (M*) belong to words, or Hindi would fall apart at each vowel.
_TOKENIZER_ARGUMENTS = ["unicode61", "remove_diacritics", "2", "categories", "L* N* Co M*"]
PHRASE_WORDS_MAX = 16  # Matching takes their number times that of a row's words.
_TOKENIZE = "porter " + " ".join(f"'{word}'" for word in _TOKENIZER_ARGUMENTS)

# A row of `words` is one passage, and its rowid is `n * PASSAGES_MAX + part`. One of `other_words`
# is op `n`'s distinct `name_tokens`.
SCHEMA = f"""
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(text, columnsize=0, tokenize="{_TOKENIZE}");
CREATE VIRTUAL TABLE IF NOT EXISTS word_places USING fts5vocab(words, instance);
CREATE VIRTUAL TABLE IF NOT EXISTS other_words
    USING fts5(text, columnsize=0, detail=none, tokenize=ascii);
"""
TABLES = ("word_places", "words", "other_words")
_INDEXES = ("words", "other_words")


def create(db: apsw.Connection) -> None:
    """Make the tables, unless they exist."""
    if not db.table_exists("main", "other_words"):
        db.execute(SCHEMA)
        for table in _INDEXES:
            db.execute(f"INSERT INTO {table}({table}, rank) VALUES ('secure-delete', 1)")


def reload(db: apsw.Connection) -> None:
    """Call this before `integrity_check`. Unlike a query, that does not notice what other
    connections have written to the index, and would report it as damage."""
    for table in _INDEXES:
        db.execute(f"SELECT 1 FROM {table} WHERE {table} MATCH 'a' LIMIT 1").fetchall()


def add(db: apsw.Connection, ops: Sequence[Op]) -> None:
    """Index ops of the `KINDS`. Rising n is fastest."""
    texts, others = [], []
    for op in ops:
        in_words = False
        if op.kind in RANKED_KINDS:
            parts, labels = passages(op), " ".join([op.speaker or "", *op.about, *_titles(op)])
            for row, passage in enumerate(parts, op.n * PASSAGES_MAX):
                texts.append((row, searchable(text := f"{passage} {labels}")))
                labels = labels[:PASSAGE_CHARS_MAX]  # Or one op could index its subjects 200 times.
            # A name can lie across two passages, or follow an escape in a value's JSON.
            whole = len(parts) == 1 and type(op.value) not in (list, dict)
            in_words = whole and is_plain_latin(text)
        if not (in_words and _PLAIN_FIELDS.issuperset(op.body)):
            skipped = _PLAIN_FIELDS if in_words else _NOT_TEXT
            rest = [value for field, value in op.body.items() if field not in skipped]
            if tokens := name_tokens(" ".join(map(loose, _strings(rest)))):
                others.append((op.n, " ".join(tokens)))
    if texts:
        db.executemany("INSERT INTO words(rowid, text) VALUES (?, ?)", texts)
    if others:
        db.executemany("INSERT INTO other_words(rowid, text) VALUES (?, ?)", others)


def _titles(op: Op) -> list[str]:
    """An imported passage's file name and headings, which its text may lack."""
    where = op.metadata if op.kind == "note" else None
    if not where or type(file := where.get("file")) is not str:
        return []
    section = where.get("section")
    return [PurePosixPath(file).stem, section if type(section) is str else ""]


def _strings(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) in (list, dict):
        for item in [*value, *value.values()] if type(value) is dict else value:
            yield from _strings(item)


def remove(db: apsw.Connection, n: int) -> None:
    """Take an op out of the index, if it is there, and leave none of its words behind."""
    ranked = _delete(db, "words", n * PASSAGES_MAX, (n + 1) * PASSAGES_MAX - 1)
    for label in _page_labels(db, "words", stems(db, ranked) if ranked else []):
        if not db.execute("SELECT 1 FROM word_places WHERE term = ? LIMIT 1", (label,)).get:
            db.execute("INSERT INTO words(words) VALUES ('rebuild')")
            break
    for label in _page_labels(db, "other_words", _delete(db, "other_words", n, n).split(" ")):
        if not db.execute("SELECT 1 FROM other_words(?) LIMIT 1", (f'"{label}"',)).get:
            db.execute("INSERT INTO other_words(other_words) VALUES ('rebuild')")
            break


def _delete(db: apsw.Connection, table: str, first: int, last: int) -> str:
    """Delete these rows, and return their text."""
    span = f"FROM {table} WHERE rowid BETWEEN ? AND ?"
    text: str | None = db.execute(f"SELECT group_concat(text, ' ') {span}", (first, last)).get
    if text is not None:
        db.execute(f"DELETE {span}", (first, last))
    return text or ""


def _page_labels(db: apsw.Connection, table: str, deleted: list[str]) -> list[str]:
    # FTS5 labels each page with the start of its first word, which may be the whole word, and
    # secure-delete leaves the label. Under four letters, it says no more than the alphabet does.
    labels = tuple({b"0" + word.encode() for word in deleted if len(word) >= 4})
    if not labels:
        return []
    query = f"SELECT DISTINCT term FROM {table}_idx WHERE term IN carray(?)"
    found: list[Any] = db.execute(query, (apsw.carray(labels),)).fetchall()
    return [term[1:].decode() for (term,) in found]


def ops_mentioning(db: apsw.Connection, name: str) -> list[int]:
    """The rising numbers of the ops, of any space or user, with a text that may hold the name.

    It gives at least those for which `holds_name(loose(text), loose(name))`. A name that has no
    `name_tokens`, such as "?!", cannot be looked up, and gives every op.
    """
    name = loose(name)
    tokens = sorted(name_tokens(name), key=len, reverse=True)[:_NAME_TOKENS_MAX]
    if not tokens:
        return _rows(db, "SELECT group_concat(n) FROM ops WHERE n > ? AND kind NOT NULL", 0)
    query = " ".join(f'"{token}"' for token in tokens)
    found = set(_rows(db, "SELECT group_concat(rowid) FROM other_words(?)", query))
    if is_plain_latin(name):
        rows = _rows(db, "SELECT group_concat(rowid) FROM words(?)", query)
        found.update(row // PASSAGES_MAX for row in rows)
    return sorted(found)


def stems(db: apsw.Connection, folded: str) -> list[str]:
    """The words of folded text, as the index holds them."""
    return _tokens(db.fts5_tokenizer("porter", _TOKENIZER_ARGUMENTS), folded)


def words(db: apsw.Connection, folded: str) -> list[str]:
    """The same words, before they are stemmed."""
    return _tokens(db.fts5_tokenizer(_TOKENIZER_ARGUMENTS[0], _TOKENIZER_ARGUMENTS[1:]), folded)


def _tokens(tokenizer: apsw.FTS5Tokenizer, folded: str) -> list[str]:
    found: Any = tokenizer(
        undotted(folded).encode(errors="replace"),
        apsw.FTS5_TOKENIZE_QUERY,
        None,
        include_offsets=False,
        include_colocated=False,
    )
    return list(found)


def stems_of_row(db: apsw.Connection, row: int) -> list[str]:
    """The words of one passage, in order."""
    return stems(db, db.execute("SELECT text FROM words WHERE rowid = ?", (row,)).get or "")


def terms_starting(db: apsw.Connection, start: str) -> Iterator[str]:
    """The index's terms, of any space or user, that are longer than `start` and begin with it."""
    term, query = start, "SELECT term FROM word_places WHERE term >= ? LIMIT 1"
    while (term := db.execute(query, (term + "\x01",)).get) and term.startswith(start):
        yield term


def word_counts(db: apsw.Connection, stem: str) -> Counter[int]:
    """How often each row, of any space or user, holds the stem."""
    return Counter(_rows(db, "SELECT group_concat(doc) FROM word_places WHERE term = ?", stem))


def phrase_counts(db: apsw.Connection, folded: str) -> Counter[int]:
    """The rows, of any space or user, that hold these words side by side, each counted once.

    Only the start of a long phrase is looked for.
    """
    folded = undotted(folded)
    tokenizer, encoded = db.fts5_tokenizer("porter", _TOKENIZER_ARGUMENTS), folded.encode()
    places: Any = tokenizer(encoded, apsw.FTS5_TOKENIZE_QUERY, None)
    if len(places) > PHRASE_WORDS_MAX:
        folded = encoded[: places[PHRASE_WORDS_MAX][0]].decode()
    phrase = '"' + folded.replace('"', " ") + '"'
    return Counter(_rows(db, "SELECT group_concat(rowid) FROM words WHERE words MATCH ?", phrase))


def _rows(db: apsw.Connection, sql: str, argument: str | int) -> list[int]:
    # One string crosses from SQLite several times faster than its numbers would, row by row.
    joined = db.execute(sql, (argument,)).get
    return list(map(int, joined.split(","))) if joined else []
