"""An op as readers see it, and the columns and links that the fold derives from its body."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from zlib import crc32

from crdt_memory._errors import StorageError
from crdt_memory_integrity import names
from crdt_memory_integrity.entry import commit, op_ids
from crdt_memory_integrity.ops import Body, unpack_body

from .database import REPAIR_HINT
from .schema import Cover, Link, Status

NO_USER = b""

OP_COLUMNS = "n, id, space, author, time, status, scope, cover, marked, payload"
"""What to select from `ops` for `read_op`."""

Place = tuple[int, str]
"""An op's `topic` and `predicate` columns."""

name_hash = lru_cache(maxsize=8192)(names.name_hash)


@dataclass(slots=True, eq=False)
class Op:
    """A stored op. Whether it counts for a reader is for a `Lens` to say."""

    n: int
    id: bytes
    space: str
    author: bytes
    time: int
    status: int
    scope: bytes
    cover: int
    marked: int
    body: Body  # Empty when the op is ignored, erased or a gap.

    @property
    def kind(self) -> str | None:
        return self.body.get("kind")


def read_op(row: Sequence[Any]) -> Op:
    """Decode a row, checking the body against its id, so that damage cannot become a belief."""
    n, op_id, space, author, time, status, scope, cover, marked, payload = row
    body: Body = {}
    if status <= Status.VOID:
        if type(payload) is not bytes or op_ids(author, space, [commit(payload)])[0] != op_id:
            raise StorageError(f"The stored op {op_id.hex()[:12]} is damaged.\n{REPAIR_HINT}")
        body = unpack_body(payload)
    return Op(n, op_id, space, author, time, status, scope, cover, marked, body)


def tag(digest: bytes) -> int:
    """A short index key. Tags can collide, so a reader compares the real names after loading."""
    return int.from_bytes(digest[:8], signed=True)


def scope_of(fleet: bytes, body: Body) -> bytes:
    user = body.get("user")
    return name_hash(fleet, user) if user else body.get("scope", NO_USER)


def voice_of(fleet: bytes, author: bytes, body: Body) -> bytes:
    """The origin's name hash or, for an agent's own word, its key."""
    origin = body.get("origin")
    return name_hash(fleet, origin) if origin else author


def value_tag(value: object) -> int:
    """Equal for values that could be equal. Only text is told apart: the fold reads no float."""
    return crc32(names.loose(value).encode()) if type(value) is str else 0


def place_of(fleet: bytes, body: Body) -> Place | None:
    if "subject" in body:
        return _topic(fleet, body["subject"]), _predicate(body["predicate"])
    if "key" in body and body["kind"] == "note":
        return _topic(fleet, body["key"]), ""
    return (tag(body["board"]), "") if "board" in body else None


@lru_cache(maxsize=8192)
def _topic(fleet: bytes, name: str) -> int:
    return tag(names.name_hash(fleet, name))


_predicate = lru_cache(maxsize=1024)(names.loose)
_own_voice = lru_cache(maxsize=1024)(tag)


def index_columns(fleet: bytes, author: bytes, body: Body) -> tuple[Any, ...]:
    """kind, scope, topic, predicate, voice and value."""
    topic, predicate = place_of(fleet, body) or (None, "")
    voice = _topic(fleet, body["origin"]) if "origin" in body else _own_voice(author)
    scope = scope_of(fleet, body) if "user" in body or "scope" in body else NO_USER
    return body["kind"], scope, topic, predicate, voice, value_tag(body.get("value"))


def replaced_ids(body: Body) -> list[bytes]:
    """All that a statement names as replaced, in either field."""
    return [*body.get("replaces", ()), *body.get("supersedes", ())]


def covers(body: Body) -> bool:
    """Whether this op's `replaces` take effect at any time, so that a read may skip them."""
    return "valid_from" not in body


def cover_when_replaced(body: Body) -> Cover:
    return Cover.BURIED if covers(body) and "supersedes" not in body else Cover.COVERED


LINK_FIELDS = frozenset({"replaces", "targets", "because", "relation", "about"})


def links_of(fleet: bytes, body: Body) -> Iterator[tuple[bytes, Link]]:
    kind = body["kind"]
    if kind == "erase":
        yield from ((target, Link.ERASES) for target in body["targets"])
        yield from ((target, Link.MARKS) for target in body.get("dead", ()))
    elif kind in ("retract", "archive", "restore"):
        yield from ((target, Link.MARKS) for target in body["targets"])
    elif kind in ("claim", "note"):
        if covers(body):
            yield from ((target, Link.COVERS) for target in body.get("replaces", ()))
        yield from ((premise, Link.RESTS_ON) for premise in body.get("because", ()))
        yield from ((name_hash(fleet, name), Link.MENTIONS) for name in body.get("about", ()))
        if "relation" in body and type(body["value"]) is str:
            yield name_hash(fleet, body["value"]), Link.MENTIONS
