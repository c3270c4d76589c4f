"""Who is reading or writing: the one gate between a view and its replica."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from crdt_memory._errors import Denied, Invalid
from crdt_memory._store import arguments
from crdt_memory._store.draft import Draft
from crdt_memory._store.op import NO_USER, Op, covers, name_hash, scope_of, tag
from crdt_memory._store.replica import Replica
from crdt_memory._store.schema import Status
from crdt_memory_integrity.names import SHARED, loose
from crdt_memory_integrity.ops import SHOWN_MAX, Body

from .lens import Lens
from .slots import Place

_READERS_REMEMBERED = 10_000


class Batch:
    """Ops that have their ids and are not stored yet. Later ones in it can name earlier ones."""

    def __init__(self) -> None:
        self.drafts: list[Draft] = []
        self.ops: dict[bytes, Op] = {}
        self.by_place: dict[Place, list[Op]] = {}
        self.closed = False

    def add(self, draft: Draft, op: Op, fleet: bytes) -> None:
        self.drafts.append(draft)
        self.ops[op.id] = op
        body = op.body
        if topic := body.get("subject") or (op.kind == "note" and body.get("key")):
            place = (tag(name_hash(fleet, topic)), loose(body.get("predicate", "")))
            others = self.by_place.setdefault(place, [])
            if "replaces" in body and covers(body):  # Keeps a long run of rewrites short.
                others[:] = [other for other in others if other.id not in body["replaces"]]
            others.append(op)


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

    @contextmanager
    def read(self, *, at: int | None = None, known_at: int | None = None) -> Iterator[Lens]:
        with self.replica.db.read():
            yield Lens(self.replica, self.space, self.scope, at=at, known_at=known_at)

    @contextmanager
    def write(self) -> Iterator["Writer"]:
        """What is added to the writer is stored on leaving or, in a batch, when that ends."""
        if self.batch is None:
            with self.replica.db.write():
                batch = Batch()
                yield Writer(self, batch)
                self.replica.append(self.space, batch.drafts)
        elif self.batch.closed:
            raise Invalid("This batch has ended.\nhint: write inside its `with` block.")
        else:
            with self.replica.db.read():
                yield Writer(self, self.batch)

    def showed(self, ids: Iterable[bytes]) -> None:
        """Note what a read returned, best first. The writes that follow carry these ids."""
        with self.replica.db.lock:
            self.replica.service(_Exposure).add((self.space, self.user), ids)


class Writer:
    """Adds ops on a viewpoint's behalf. Its lens also sees the ops added so far."""

    def __init__(self, viewpoint: Viewpoint, batch: Batch) -> None:
        self.viewpoint = viewpoint
        self.replica = viewpoint.replica
        self._batch = batch
        self.lens = self.lens_for(viewpoint.scope)

    def lens_for(self, scope: bytes, at: int | None = None) -> Lens:
        space, batch = self.viewpoint.space, self._batch
        return Lens(
            self.replica, space, scope, at=at, drafts=batch.ops, drafts_by_place=batch.by_place
        )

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
        if origin := view.origin or origin or (view.user and f"user:{view.user}"):
            fields["origin"] = origin
        if view.user:
            fields["user"] = view.user
        if view.tenant:
            fields["tenant"] = view.tenant
        if view.exposed and (
            shown := self.replica.service(_Exposure).take((view.space, view.user))
        ):
            fields["shown"] = shown
        return fields

    def preview(self, body: Body) -> Op:
        """The op that a body would be, to ask a lens about. Its id is a placeholder."""
        return self._op(self.replica.world.random(32), body)

    def add(self, body: Body) -> Op:
        replica, space = self.replica, self.viewpoint.space
        replica.grant_for(space, [(body.get("origin"), body.get("user"))])
        draft = replica.draft(space, body)
        op = self._op(draft.id, body)
        self._batch.add(draft, op, replica.fleet)
        return op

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
        self._shown[reader] = list(dict.fromkeys([*ids, *earlier]))[:SHOWN_MAX]
        if len(self._shown) > _READERS_REMEMBERED:
            self._written.discard(self._shown.popitem(last=False)[0])

    def take(self, reader: object) -> list[bytes]:
        shown = self._shown.get(reader, [])
        if shown:
            self._written.add(reader)
        return shown
