"""Who is reading or writing: the one gate between a view and its replica."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

from crdt_memory._errors import Denied, Invalid
from crdt_memory._store import arguments
from crdt_memory._store.op import (
    NO_USER,
    Op,
    name_hash,
    place_of,
    scope_of,
    tag,
    voice_of,
)
from crdt_memory._store.replica import Replica
from crdt_memory._store.schema import Status
from crdt_memory_integrity import origins
from crdt_memory_integrity.limits import SHOWN_MAX
from crdt_memory_integrity.names import SHARED
from crdt_memory_integrity.ops import Body, sweeps

from .batch import Batch
from .lens import Lens

LESSON_MARK = b"lssn"  # Ends a lesson's id, which tells it from a claim's among those shown.
_READERS_REMEMBERED = 10_000


@dataclass(frozen=True, slots=True)
class Viewpoint:
    """A space, and the user on whose behalf a view acts."""

    replica: Replica
    space: str = SHARED
    user: str | None = None
    tenant: str | None = None
    origin: str | None = None
    profile: Any = None
    batch: Batch | None = None
    exposed: bool = True  # Whether its writes can have been swayed by what it was shown.

    @property
    def scope(self) -> bytes:
        return name_hash(self.replica.fleet, self.user) if self.user else NO_USER

    @property
    def default_origin(self) -> str | None:
        """The origin of a write that names none. None is the agent's own word."""
        return self.origin or (self.user and origins.of_user(self.user))

    @contextmanager
    def read(self, *, at: int | None = None, known_at: int | None = None) -> Iterator[Lens]:
        with self.replica.db.read():
            yield Lens(self.replica, self.space, self.scope, at=at, known_at=known_at)

    def write(self) -> AbstractContextManager["Writer"]:
        """What is added to the writer is stored on leaving or, in a batch, when that ends."""
        if self.batch is None:
            return self._write_now()
        if self.batch.closed:
            raise Invalid("This batch has ended.\nhint: write inside its `with` block.")
        return _Buffering(self, self.batch)

    @contextmanager
    def _write_now(self) -> Iterator["Writer"]:
        with self.replica.db.write():
            batch = Batch()
            writer = Writer(self, batch)
            yield writer
            self.replica.append(self.space, batch.drafts, writer.lens.when.now)

    def showed(self, ids: Iterable[bytes]) -> None:
        """Note what a read returned, best first. The writes that follow carry these ids."""
        with self.replica.db.lock:
            self.replica.service(_Exposure).add((self.space, self.user), ids)


class _Buffering:
    """One write in a batch. While the snapshot lasts, so does the writer, with what it has read."""

    __slots__ = ("_batch", "_snapshot", "_viewpoint")

    def __init__(self, viewpoint: Viewpoint, batch: Batch) -> None:
        self._viewpoint = viewpoint
        self._batch = batch
        self._snapshot = viewpoint.replica.db.peek()

    def __enter__(self) -> "Writer":
        viewpoint, batch = self._viewpoint, self._batch
        self._snapshot.__enter__()
        try:
            writer = batch.writer
            if (
                writer
                and writer.viewpoint is viewpoint
                and writer.serial == writer.replica.db.serial
            ):
                writer.lens.advance()
            else:
                writer = batch.writer = Writer(viewpoint, batch)
        except BaseException as error:
            self._snapshot.__exit__(type(error), error, None)
            raise
        return writer

    def __exit__(self, *failure: Any) -> None:
        self._snapshot.__exit__(*failure)


class Writer:
    """Adds ops on a viewpoint's behalf. Its lens also sees the ops added so far."""

    def __init__(self, viewpoint: Viewpoint, batch: Batch) -> None:
        self.viewpoint = viewpoint
        self.replica = viewpoint.replica
        self.serial = self.replica.db.serial
        self._batch = batch
        self._exposure = self.replica.service(_Exposure)
        self._granted: set[tuple[str | None, str | None]] = set()
        self._previews = 0
        self.lens = self.lens_for(viewpoint.scope)

    def lens_for(self, scope: bytes, at: int | None = None) -> Lens:
        return Lens(self.replica, self.viewpoint.space, scope, at=at, batch=self._batch)

    def provenance(self, origin: str | None = None) -> Body:
        """The fields that say on whose behalf, and on whose word, an op is written."""
        view = self.viewpoint
        origin = None if origin is None else arguments.origin_name(origin)
        if view.origin is not None and origin not in (None, view.origin):
            raise Denied(
                f"This view writes only under the origin {view.origin!r}, not {origin!r}.\n"
                "hint: leave the origin out."
            )
        fields: Body = {}
        if origin := origin or view.default_origin:
            fields["origin"] = origin
        if view.user:
            fields["user"] = view.user
        if view.tenant:
            fields["tenant"] = view.tenant
        if view.exposed and (shown := self._exposure.take((view.space, view.user))):
            fields["shown"] = shown
        return fields

    def preview(self, body: Body) -> Op:
        """The op that a body would be, to ask a lens about. Its id is a placeholder."""
        self._previews += 1
        return self._op(self._previews.to_bytes(8), body)

    def add(self, body: Body) -> Op:
        replica, space = self.replica, self.viewpoint.space
        if (need := (body.get("origin"), body.get("user"))) not in self._granted:
            replica.grant_for(space, [need])
            self._granted.add(need)
        draft = replica.draft(space, body)
        op = self._op(draft.id, body)
        voice = voice_of(replica.fleet, op.author, body)
        self._batch.add(draft, op, place_of(replica.fleet, body), voice)
        return op

    def is_first(self, body: Body) -> bool:
        """A quick test that there is nothing for a claim or note to replace, as is usual."""
        replica, rules = self.replica, self.lens.rules
        place = place_of(replica.fleet, body)
        if place is None:
            return True
        if rules.alias_groups and "subject" in body and len(rules.aliases(body["subject"])) > 1:
            return False
        voice = None if sweeps(body) else voice_of(replica.fleet, replica.key.public, body)
        if self._batch.holds(place, voice):
            return False
        return not replica.db.rows(
            "SELECT 1 FROM ops WHERE space = ? AND scope = ? AND topic = ? AND predicate = ?"
            " AND voice = ifnull(?, voice) LIMIT 1",
            *(self.viewpoint.space, scope_of(replica.fleet, body), *place, voice and tag(voice)),
        )

    def _op(self, op_id: bytes, body: Body) -> Op:
        replica, space = self.replica, self.viewpoint.space
        now, scope = self.lens.when.now, scope_of(replica.fleet, body)
        return Op(0, op_id, space, replica.key.public, now, Status.VALID, scope, 0, 0, body)


class _Exposure:
    """For each reader, what it was shown since the write before last. Hosts often make a new view
    for each request, so this lives with the replica."""

    def __init__(self, replica: Replica) -> None:
        self._shown: OrderedDict[object, list[bytes]] = OrderedDict()
        self._written: set[object] = set()

    def add(self, reader: object, ids: Iterable[bytes]) -> None:
        earlier = self._shown.pop(reader, [])
        if reader in self._written:
            self._written.remove(reader)
            earlier = []
        shown = list(dict.fromkeys([*ids, *earlier]))
        # A long recall must not push out a lesson, or its reader's echo would count as a vote.
        lessons = [id for id in shown if id.endswith(LESSON_MARK)][: SHOWN_MAX // 2]
        self._shown[reader] = list(dict.fromkeys([*lessons, *shown]))[:SHOWN_MAX]
        if len(self._shown) > _READERS_REMEMBERED:
            self._written.discard(self._shown.popitem(last=False)[0])

    def take(self, reader: object) -> list[bytes]:
        shown = self._shown.get(reader, [])
        if shown:
            self._written.add(reader)
        return shown
