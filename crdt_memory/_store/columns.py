"""Between an op and its row: the columns and links that the fold derives, and reading one back."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import apsw

from crdt_memory._errors import StorageError
from crdt_memory._model.op import Op, Status, name_hash, scope_named, users_behind, voice_of
from crdt_memory._model.policy import Rules
from crdt_memory._model.replacement.links import covers
from crdt_memory._model.source import place_of, tag, timeline_start, value_tag
from crdt_memory_integrity.entry import commit, op_ids
from crdt_memory_integrity.ops import Body, unpack_body

from .connection import REPAIR_HINT
from .schema import Link

AUTHOR = "(SELECT chains.author FROM chains WHERE chains.n = chain)"
"""An op's author, in a query of `ops`."""

OP_COLUMNS = f"n, id, space, {AUTHOR} AS author, time, status, admin, scope, cover, marked, payload"
"""What to select from `ops` for `read_op`."""

INSERT_OP = (
    "INSERT INTO ops (n, id, entry, space, chain, time, status, admin, payload,"
    " kind, scope, topic, predicate, voice, value, starts) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)"
)
"""The second line is `index_columns`."""

CLEAR_BODY = (
    f"UPDATE ops SET payload = NULL, status = {Status.GAP:d}, kind = NULL, scope = x'',"
    " topic = NULL, predicate = NULL, voice = NULL, value = NULL, starts = NULL, cover = 0,"
    " marked = 0"
)
"""Makes ops gaps: without the body, and without any column that came from it."""

LINK_FIELDS = frozenset(
    {"replaces", "supersedes", "targets", "because", "relation", "about", "credit", "origin"}
    | {"thread", "tenant", "tenant_hash", "credit_tenant"}
)
"""An op with none of these has no links."""

_voice_tag = lru_cache(maxsize=1024)(tag)


def among(values: Iterable[bytes] | Iterable[int]) -> Any:
    """Bind many ids or numbers to `IN carray(?)`. There must be at least one."""
    items: Any = tuple(values)
    if type(items[0]) is bytes:
        return apsw.carray(items)
    return apsw.carray(array("q", items))


def read_op(row: Sequence[Any]) -> Op:
    """Decode a row, checking the body against its id, so that damage cannot become a belief."""
    n, op_id, space, author, time, status, admin, scope, cover, marked, payload = row
    body: Body = {}
    intact = type(author) is bytes
    if intact and status <= Status.VOID:
        intact = type(payload) is bytes and op_ids(author, space, [commit(payload)])[0] == op_id
        body = unpack_body(payload) if intact else body
    if not intact:
        raise StorageError(f"The stored op {op_id.hex()[:12]} is damaged.\n{REPAIR_HINT}")
    return Op(n, op_id, space, author, time, status, admin == 1, scope, cover, marked, body)


def index_columns(rules: Rules, op: Op) -> tuple[Any, ...]:
    """kind, scope, topic, predicate, voice, value and starts."""
    topic, predicate = place_of(rules, op) or (None, "")
    voice = _voice_tag(voice_of(rules.fleet, op))
    starts = op.expires if op.kind == "lease" else timeline_start(op)
    return op.kind, op.scope, topic, predicate, voice, value_tag(op.value), starts


def thread_key(fleet: bytes, space: str, scope: bytes, thread: str) -> bytes:
    """Stands for one scope's thread in the links."""
    return name_hash(fleet, f"{space}\0{scope.hex()}\0{thread}")[:16]


def links_of(rules: Rules, op: Op) -> Iterator[tuple[bytes, Link]]:
    if op.kind == "erase":
        yield from ((target, Link.ERASES) for target in op.targets)
        yield from ((target, Link.MARKS) for target in op.dead)
    elif op.kind in ("retract", "archive", "restore"):
        yield from ((target, Link.MARKS) for target in op.targets)
    elif op.kind == "lease":
        yield from ((old, Link.COVERS) for old in op.replaces)
    elif op.kind in ("claim", "note"):
        yield from ((old, Link.COVERS if covers(op) else Link.SUPERSEDES) for old in op.replaces)
        yield from ((old, Link.SUPERSEDES) for old in op.supersedes)
        yield from ((premise, Link.RESTS_ON) for premise in op.because)
        yield from ((rules.subject_hash(name), Link.MENTIONS) for name in op.about)
        if op.thread:
            yield thread_key(rules.fleet, op.space, op.scope, op.thread), Link.IN_THREAD
        if op.relation and type(op.value) is str:
            yield rules.subject_hash(op.value), Link.MENTIONS
    for user in dict.fromkeys(users_behind(rules.fleet, op)):
        if user != op.scope:
            yield user, Link.CREDITS
    if op.credit_tenant:
        yield scope_named(rules.fleet, op.credit_tenant, None), Link.CREDITS
