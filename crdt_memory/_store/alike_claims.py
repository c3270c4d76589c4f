"""Many claims that differ only in subject, predicate and value, handled column by column.

A bulk write makes entries of such claims. Their status, scope, voice and links are all the same, so
the fold works those out for the first alone, and builds no `Op` for the others. The rows are just
those that it would write one by one, which is how `verify` checks them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import msgpack

from crdt_memory._model.op import Op
from crdt_memory._model.policy import Rules
from crdt_memory._model.source import topics_of, value_tag
from crdt_memory._model.values import spelling
from crdt_memory_integrity import shapes
from crdt_memory_integrity.entry import BODY_OFFSET
from crdt_memory_integrity.ops import Body, decode_body, encode_payloads

from . import text_index
from .columns import index_columns, links_of
from .database import Database
from .text_rows import rows_of_alike

COUNT_MIN = 32
"""Fewer are quicker one by one."""
VALUE_TYPES = frozenset((str, int, float, bool, type(None)))

_UNALIKE = frozenset(("relation", "replaces", "supersedes"))  # Their links need more work.
# SQLite numbers the rows. Given the numbers, or without OR FAIL, it would journal each statement.
_INSERT = (
    "INSERT OR FAIL INTO ops (entry, chain, space, time, status, admin, kind, scope, voice, starts,"
    " id, payload, topic, predicate, value) SELECT ?,?,?,?,?,?,?,?,?,?, * FROM (VALUES {})"
)
_ROWS_PER_STATEMENT = 100


@dataclass(frozen=True, slots=True)
class AlikeClaims:
    """Each is `model` with its own subject, predicate and value, which is of the `VALUE_TYPES`."""

    model: Body  # It is no relation, and replaces nothing.
    subjects: Sequence[str]
    predicates: Sequence[str]
    values: Sequence[Any]
    topics: Sequence[int] = ()  # If they are known, under this transaction's rules.

    @classmethod
    def decode(cls, payloads: Sequence[Any], space: str) -> Self | None:
        """None unless `decode_body` would pass every one, and they are alike. Never raises."""
        if len(payloads) < COUNT_MIN or None in payloads:
            return None
        model = decode_body(payloads[0], space)
        if not model or model["kind"] != "claim" or model.keys() & _UNALIKE:
            return None
        try:
            bodies = [msgpack.unpackb(each[BODY_OFFSET:], max_ext_len=0) for each in payloads]
            columns = [[body[key] for body in bodies] for key in ("subject", "predicate", "value")]
        except (ValueError, TypeError, KeyError, RecursionError, msgpack.UnpackException):
            return None
        claims = cls(model, *columns)
        types = set(map(type, claims.values))
        if not (
            shapes.names([*claims.subjects, *claims.predicates])
            and types <= VALUE_TYPES
            and (float not in types or all(map(shapes.json_value, claims.values)))
        ):
            return None
        # Bytes are compared, since Python takes 1 for True, and a schema does not.
        same = claims.payloads([each[1:BODY_OFFSET] for each in payloads]) == list(payloads)
        return claims if same else None

    def __getitem__(self, part: slice) -> Self:
        columns: tuple[Any, ...] = (self.subjects, self.predicates, self.values, self.topics)
        return type(self)(self.model, *(column[part] for column in columns))

    def first_body(self) -> Body:
        subject, predicate, value = self.subjects[0], self.predicates[0], self.values[0]
        return {**self.model, "subject": subject, "predicate": predicate, "value": value}

    def payloads(self, salts: Sequence[bytes]) -> list[bytes]:
        model, rows = self.model, zip(self.subjects, self.predicates, self.values, strict=True)
        bodies = ({**model, "subject": s, "predicate": p, "value": v} for s, p, v in rows)
        return encode_payloads("claim", bodies, salts)

    def insert(
        self,
        db: Database,
        rules: Rules,
        first: Op,
        place: tuple[int, int],
        ids: Sequence[bytes],
        payloads: Sequence[Any],
    ) -> None:
        """Store them as new ops that nothing links to. `place` is their entry and their chain."""
        numbers = range(first.n, first.n + len(ids))
        kind, scope, _, _, voice, _, starts = index_columns(rules, first)
        shared: tuple[Any, ...] = (*place, first.space, first.time, first.status)
        shared += (first.by_admin, kind, scope, voice, starts)
        topics = self.topics or topics_of(rules.subject_hashes(self.subjects))
        columns = (topics, map(spelling, self.predicates), map(value_tag, self.values))
        rows = list(zip(ids, payloads, *columns, strict=True))
        for at in range(0, len(rows), _ROWS_PER_STATEMENT):
            some = rows[at : at + _ROWS_PER_STATEMENT]
            query = _INSERT.format(",".join(["(?,?,?,?,?)"] * len(some)))
            db.sql.execute(query, (*shared, *chain.from_iterable(some)))
        assert db.sql.last_insert_rowid() == numbers[-1]
        if links := list(links_of(rules, first)):
            each = ((target, link, n) for target, link in links for n in numbers)
            db.sql.executemany("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", each)
        text_index.add(
            db.sql,
            numbers,
            sum(map(len, payloads)),
            lambda: rows_of_alike(first, self.subjects, self.predicates, self.values),
        )
