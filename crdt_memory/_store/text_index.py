"""The keyword index: which passages hold which words.

It only answers "where is this word"; ranking is left to recall, because FTS5's own BM25 would
count every user's text in every score. A second table, `other_words`, lets an erasure find a name
in the text that `words` lacks (evidence, metadata, origins, experiences, boards) or may have split
another way. Recall never reads it.

Indexing one op in a transaction costs ten times what it does among many, so the file's index lags::

    ops     1 2 3 ... mark | mark+1 ... last
            in the file      few and small: each reading connection indexes them in its own memory

A writer moves the mark when enough ops wait. A reader looks in both `sources`, which together hold
exactly its snapshot, so it sees every write and waits for none.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

import apsw

from crdt_memory._errors import StorageError
from crdt_memory._model.op import Op
from crdt_memory_integrity.names import loose

from .columns import OP_COLUMNS, read_op
from .text import PASSAGES_MAX, is_plain_latin, name_tokens, undotted
from .text_rows import RECIPE, TextRows, rows_of, text_of

LAG_OPS_MAX = 128
_LAGGING_WRITE_BYTES_MAX = 2048
_OPS_AT_ONCE = 2000
_NAME_TOKENS_MAX = 12

# Marks (M*) belong to words, or Hindi would fall apart at each vowel.
_TOKENIZER_ARGUMENTS = ["unicode61", "remove_diacritics", "2", "categories", "L* N* Co M*"]
PHRASE_WORDS_MAX = 16  # Matching takes their number times that of a row's words.
_TOKENIZE = "porter " + " ".join(f"'{word}'" for word in _TOKENIZER_ARGUMENTS)

_SCHEMA = f"""
CREATE VIRTUAL TABLE words USING fts5(text, content='', columnsize=0, tokenize="{_TOKENIZE}");
CREATE VIRTUAL TABLE word_places USING fts5vocab(words, instance);
CREATE VIRTUAL TABLE other_words
    USING fts5(text, content='', columnsize=0, detail=none, tokenize=ascii);
"""
TABLES = ("word_places", "words", "other_words", "words_mark")
_INDEXES = TextRows._fields


@dataclass(slots=True)
class _Lagging:
    """An index in memory of the ops after the mark."""

    version: list[int]  # If it changes, some of those ops may have too.
    last: int
    sql: apsw.Connection


_LAGGING: WeakKeyDictionary[apsw.Connection, _Lagging] = WeakKeyDictionary()


def create(db: apsw.Connection) -> None:
    """Make the tables, unless they exist."""
    if not db.table_exists("main", "words_mark"):
        db.execute(_SCHEMA + "CREATE TABLE words_mark (n INTEGER NOT NULL, recipe TEXT NOT NULL)")
        db.execute("INSERT INTO words_mark VALUES (0, ?)", (RECIPE,))
        for table in _INDEXES:
            db.execute(f"INSERT INTO {table}({table}, rank) VALUES ('secure-delete', 1)")


def reload(db: apsw.Connection) -> None:
    """Call this before `integrity_check`. Unlike a query, that does not notice what other
    connections have written to the index, and would report it as damage."""
    for table in _INDEXES:
        db.execute(f"SELECT 1 FROM {table} WHERE {table} MATCH 'a' LIMIT 1").fetchall()


def sources(db: apsw.Connection) -> list[apsw.Connection]:
    """The connections on which to query the index. No row is in two. Call it in a transaction."""
    last, mark, *version = db.execute(
        "SELECT (SELECT ifnull(max(n), 0) FROM ops), n, n, generation,"
        " (SELECT ifnull(max(n), 0) FROM changes) FROM words_mark, state"
    ).get
    held = _LAGGING.pop(db, None)  # Until it is level, so that an interruption leaves no half.
    if last <= mark:
        return [db]
    if db.txn_state("main") == apsw.SQLITE_TXN_WRITE:  # What it sees may yet be rolled back.
        catch_up(db)
        return [db]
    if held is None or held.version != version:
        held = _Lagging(version, mark, apsw.Connection(":memory:"))
        held.sql.execute(_SCHEMA)
    if held.last < last:
        with held.sql:
            _index_stored(db, range(held.last + 1, last + 1), held.sql)
        held.last = last
    _LAGGING[db] = held
    return [db, held.sql]


def add(db: apsw.Connection, numbers: range, size: int, rows: Callable[[], TextRows]) -> None:
    """Take note of ops that have just been stored, or of one that has been given its body.

    `size` is their bytes. `rows` spares reading them back, and is called only if they cannot wait.
    """
    mark = _mark(db)
    if numbers[0] <= mark or not can_wait(numbers[-1], size, mark):
        _index_stored(db, range(mark + 1, numbers[0]), db)
        _insert(db, rows())
        _move_mark(db, numbers[-1])


def can_wait(n: int, size: int, mark: int) -> bool:
    """Whether a write of so many bytes, whose last op is `n`, may be left to readers."""
    return 0 < n - mark < LAG_OPS_MAX and size <= _LAGGING_WRITE_BYTES_MAX


def catch_up(db: apsw.Connection) -> None:
    """Index all that waits. Call it in a write transaction."""
    last = db.execute("SELECT ifnull(max(n), 0) FROM ops").get
    _index_stored(db, range(_mark(db) + 1, last + 1), db)
    _move_mark(db, last)


def remove(db: apsw.Connection, op: Op) -> None:
    """Take an op out, and leave none of its words behind. Call it while its row has its body."""
    if op.n > _mark(db):
        return
    _follow_recipe(db)
    for table, rows in zip(_INDEXES, rows_of([op]), strict=True):
        if not rows:
            continue
        delete = f"INSERT INTO {table}({table}, rowid, text) VALUES ('delete', ?, ?)"
        db.executemany(delete, rows)
        text = " ".join(text for _, text in rows)
        labels = _page_labels(db, table, stems(db, text) if table == "words" else text.split(" "))
        if not all(_has_term(db, table, label) for label in labels):
            _merge(db, table)


def remove_all(db: apsw.Connection, ops: Iterable[Op]) -> None:
    """As `remove` for each, at the cost of writing the index anew once."""
    _follow_recipe(db)
    mark, rest, touched = _mark(db), iter(ops), set()
    while some := list(islice(rest, _OPS_AT_ONCE)):
        for table, rows in zip(_INDEXES, rows_of(op for op in some if op.n <= mark), strict=True):
            if rows and table not in touched:
                db.execute(f"INSERT INTO {table}({table}, rank) VALUES ('secure-delete', 0)")
                touched.add(table)
            if rows:
                delete = f"INSERT INTO {table}({table}, rowid, text) VALUES ('delete', ?, ?)"
                db.executemany(delete, rows)
    for table in sorted(touched):
        db.execute(f"INSERT INTO {table}({table}, rank) VALUES ('secure-delete', 1)")
        _merge(db, table)


def _follow_recipe(db: apsw.Connection) -> None:
    """An op's rows cannot be told if another recipe made them."""
    if db.execute("SELECT recipe FROM words_mark").get != RECIPE:
        for table in _INDEXES:
            db.execute(f"INSERT INTO {table}({table}) VALUES ('delete-all')")
        db.execute("UPDATE words_mark SET n = 0, recipe = ?", (RECIPE,))
        catch_up(db)


def _merge(db: apsw.Connection, table: str) -> None:
    """It writes every label anew. The extra row makes sure of two parts to merge."""
    db.execute(f"INSERT INTO {table}(rowid, text) VALUES (0, 'a')")
    db.execute(f"INSERT INTO {table}({table}) VALUES ('optimize')")
    db.execute(f"INSERT INTO {table}({table}, rowid, text) VALUES ('delete', 0, 'a')")


def _mark(db: apsw.Connection) -> int:
    mark: int = db.execute("SELECT n FROM words_mark").get
    if type(mark) is not int:
        raise apsw.CorruptError("the keyword index has lost its mark")
    return mark


def _move_mark(db: apsw.Connection, n: int) -> None:
    # Without OR FAIL, SQLite would set a savepoint, at which FTS5 writes out all that it holds.
    db.execute("UPDATE OR FAIL words_mark SET n = ?1 WHERE n < ?1", (n,))
    db.execute("UPDATE OR FAIL words_mark SET recipe = 'several' WHERE recipe != ?", (RECIPE,))


def _index_stored(db: apsw.Connection, numbers: range, into: apsw.Connection) -> None:
    for start in numbers[::_OPS_AT_ONCE]:
        _insert(into, rows_of(_stored(db, start, min(start + _OPS_AT_ONCE, numbers.stop))))


def _stored(db: apsw.Connection, start: int, stop: int) -> Iterator[Op]:
    query = f"SELECT {OP_COLUMNS} FROM ops WHERE n >= ? AND n < ?"
    for row in db.execute(query, (start, stop)).fetchall():
        with suppress(StorageError):  # One damaged op must not stop every later write.
            yield read_op(row)


def _insert(db: apsw.Connection, rows: TextRows) -> None:
    for table, some in zip(_INDEXES, rows, strict=True):
        if some:
            db.executemany(f"INSERT INTO {table}(rowid, text) VALUES (?, ?)", some)


def _has_term(db: apsw.Connection, table: str, term: str) -> bool:
    if table == "words":
        return bool(db.execute("SELECT 1 FROM word_places WHERE term = ? LIMIT 1", (term,)).get)
    return bool(db.execute("SELECT 1 FROM other_words(?) LIMIT 1", (f'"{term}"',)).get)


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
        return [n for (n,) in db.execute("SELECT n FROM ops WHERE kind NOT NULL ORDER BY n")]
    query = " ".join(f'"{token}"' for token in tokens)
    found = set(_rows(db, "SELECT group_concat(rowid) FROM other_words(?)", query))
    if is_plain_latin(name):
        rows = _rows(db, "SELECT group_concat(rowid) FROM words(?)", query)
        found.update(row // PASSAGES_MAX for row in rows)
    return sorted(found)


def stems(db: apsw.Connection, folded: str) -> list[str]:
    """The words of folded text, as the index holds them."""
    return (
        _tokens(db.fts5_tokenizer("porter", _TOKENIZER_ARGUMENTS), folded) if folded.strip() else []
    )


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
    n, part = divmod(row, PASSAGES_MAX)
    stored = db.execute(f"SELECT {OP_COLUMNS} FROM ops WHERE n = ? AND kind NOT NULL", (n,)).get
    return stems(db, text_of(read_op(stored), part)) if stored else []


def terms_starting(db: apsw.Connection, start: str) -> Iterator[str]:
    """The index's terms, of any space or user, that are longer than `start` and begin with it."""
    term, query = start, "SELECT term FROM word_places WHERE term >= ? LIMIT 1"
    connections = sources(db)
    while True:
        following = [sql.execute(query, (term + "\x01",)).get for sql in connections]
        term = min(filter(None, following), default="")
        if not term or not term.startswith(start):
            return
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


def _rows(db: apsw.Connection, query: str, argument: str) -> list[int]:
    # One string crosses from SQLite several times faster than its numbers would, row by row.
    joined = (sql.execute(query, (argument,)).get for sql in sources(db))
    numbers: list[int] = json.loads(f"[{','.join(filter(None, joined))}]")
    return numbers
