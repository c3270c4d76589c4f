"""Who is reading or writing: the one gate between a view and its replica.

The host fixes a `Viewpoint` when it makes a view, and no argument of a later call can widen it.

    read()     a `Lens` for the viewpoint's scope, on one snapshot
    showed()   what that read returned, which the next write carries as `shown`
    write()    a `Writer`, which stamps each op with the origin, user, tenant and voice, checks it
               against the agent's grant, and keeps secrets out

A writer's lens also sees the ops added so far. They are signed together when the block ends or, in
a batch, when the batch does.
"""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from crdt_memory._errors import Denied, Invalid
from crdt_memory._model.op import Op, Status, scope_named, scope_of, voice_of
from crdt_memory._model.scopes import user_in
from crdt_memory._model.source import SlotKey, place_of, tag
from crdt_memory._store import arguments
from crdt_memory._store.draft import draft, set_voice
from crdt_memory._store.horizon import require_history
from crdt_memory._store.queries.ops import is_vacant
from crdt_memory._store.replica import Replica
from crdt_memory_integrity import origins
from crdt_memory_integrity.names import SHARED
from crdt_memory_integrity.ops import Body

from .batch import Batch
from .exposure import Exposure
from .lens import Lens
from .records import Claim

if TYPE_CHECKING:
    from .repetition import ShownText


@dataclass(frozen=True, slots=True)
class Viewpoint:
    """A space, and the tenant and the user on whose behalf a view acts."""

    replica: Replica
    space: str = SHARED
    user: str | None = None
    tenant: str | None = None
    origin: str | None = None
    profile: Any = None
    vouched: bool = False
    batch: Batch | None = None
    exposed: bool = True  # Whether its writes can have been swayed by what it was shown.
    by_model: bool = False  # Whether a language model chooses what it writes.
    secrets: str = "keep"  # Or "mask" or "refuse".
    scope: bytes = field(init=False)
    reader: bytes = field(init=False)  # Views with the same space and scope are one reader.
    terms: Hashable = field(init=False)  # Equal for views that would write a claim alike.

    def __post_init__(self) -> None:
        scope = scope_named(self.replica.fleet, self.tenant, self.user)
        object.__setattr__(self, "scope", scope)
        object.__setattr__(self, "reader", self.space.encode() + b"\0" + scope)
        object.__setattr__(self, "terms", _terms_of(self))

    @property
    def inspects_content(self) -> bool:
        """Whether what a write says can change how it is written, so that no template serves."""
        return self.by_model or self.secrets != "keep"

    @property
    def stated_scope(self) -> bytes:
        """For a board's edit or a handoff. At level 1 those cannot name a tenant."""
        if not (self.tenant and self.user):
            return self.scope
        with self.replica.db.read():
            return self.scope if self.replica.control().level >= 2 else user_in(self.scope)

    @property
    def default_origin(self) -> str | None:
        """The origin of a write that names none. None is the agent's own word."""
        if self.origin or self.user:
            return self.origin or (self.user and origins.of_user(self.user))
        return self.tenant and origins.of_tenant(self.tenant)

    @contextmanager
    def read(self, *, at: int | None = None, known_at: int | None = None) -> Iterator[Lens]:
        with self.replica.db.read():
            for what, time in (("at", at), ("known_at", known_at)):
                if time is not None:
                    require_history(self.replica, self.space, time, what)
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
        ids = list(ids)
        self.replica.service(Exposure).add(self.reader, ids)
        if self.by_model:
            with self.read() as lens:
                self.shown_text(lens).add(ids)

    def screened(self, fields: Body) -> Body:
        """Those of these fields that it writes otherwise, to keep a secret out. Raises `Denied`."""
        if self.secrets == "keep":
            return {}
        from .masking import screened

        return screened(fields, self.secrets)

    def shown_text(self, lens: Lens) -> "ShownText":
        from .repetition import ShownText  # Its patterns would slow every start.

        return ShownText(lens, self.reader, self.origin)

    def showed_claims(self, claims: Iterable[Claim]) -> None:
        """A write can carry only so many, and the unverified are the likeliest to matter."""
        ranked = sorted(claims, key=lambda claim: "unverified" not in claim.markers)
        self.showed(bytes.fromhex(claim.id) for claim in ranked)


_terms_of = attrgetter(
    *(f.name for f in fields(Viewpoint) if f.init and f.name not in ("replica", "profile", "batch"))
)


def unverified_origin(lens: Lens, op: Op) -> str:
    """An origin for a copy of an unverified op, which may be so only for a premise that is gone."""
    origin = lens.rules.origin(op)
    return f"unverified:{origin}" if lens.rules.trusts(op.origin) else origin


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
            writer: Writer | None = batch.writer
            if (
                writer
                and writer.viewpoint is viewpoint
                and writer.serial == writer.replica.db.current.serial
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
        self.serial = self.replica.db.current.serial
        self.batch = batch
        self._exposure, self._reader = self.replica.service(Exposure), viewpoint.reader
        if viewpoint.exposed:
            self._exposure.inherit(self._reader)
        self._previews = 0
        self._rights = self.replica.own_rights()
        self.lens = self.lens_for(viewpoint.scope)

    def lens_for(self, scope: bytes, at: int | None = None) -> Lens:
        return Lens(self.replica, self.viewpoint.space, scope, at=at, batch=self.batch)

    def provenance(self, origin: str | None = None) -> Body:
        """The fields that say on whose behalf, and on whose word, an op is written."""
        view = self.viewpoint
        origin = None if origin is None else arguments.origin_name(origin)
        if (
            view.origin is not None
            and origin not in (None, view.origin)
            and not self._cites(origin)
        ):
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
        if view.exposed and (shown := self._exposure.carry(self._reader)):
            fields["shown"] = shown
        return fields

    def repeated(self, body: Body) -> list[Op]:
        """The unverified text that a model's write repeats. It is empty in any other view."""
        if not self.viewpoint.by_model:
            return []
        shown = self.viewpoint.shown_text(self.lens)
        shown.add(body.get("shown", ()))  # By the host's own view, or another process.
        return shown.repeated_in(self.preview(body))

    def attribute(self, body: Body) -> None:
        """For a kind of op that has no premises: write it under the origin that it repeats."""
        if repeated := self.repeated(body):
            body["origin"] = unverified_origin(self.lens, repeated[0])

    def preview(self, body: Body) -> Op:
        """The op that a body would be, to ask a lens about. Its id is a placeholder."""
        self._previews += 1
        if self.viewpoint.secrets != "keep":
            body.update(self.viewpoint.screened(body))
        set_voice(body, self._rights.voice)
        return self._op(self._previews.to_bytes(8), body)

    def add(self, body: Body) -> Op:
        if self.viewpoint.secrets != "keep":
            body.update(self.viewpoint.screened(body))
        replica, space = self.replica, self.viewpoint.space
        self._rights.grant_for(space, [(body.get("origin"), body.get("user"))])
        set_voice(body, self._rights.voice)
        drafted = draft(self._rights.key, space, body, replica.world.random)
        op = self._op(drafted.id, body)
        self.batch.add(drafted, op, self._key(op), tag(voice_of(replica.fleet, op)))
        if self.viewpoint.by_model:
            self.viewpoint.shown_text(self.lens).wrote(op)
        return op

    def is_first(self, op: Op) -> bool:
        """A quick test that there is nothing for a claim or note to replace, as is usual."""
        key, rules = self._key(op), self.lens.rules
        if key is None:
            return True
        aliased = rules.alias_groups and op.subject and len(rules.aliases(op.subject)) > 1
        if aliased or (op.predicate and len(rules.predicate(op.predicate).columns) > 1):
            return False
        return not self.batch.holds(key) and is_vacant(self.replica.db, key)

    def _cites(self, origin: str | None) -> bool:
        """A model may lower its word by naming the page that it came from."""
        cited = self.viewpoint.by_model and origins.is_citation(origin or "")
        return cited and not self.lens.rules.trusts(origin)

    def _key(self, op: Op) -> SlotKey | None:
        place = place_of(self.lens.rules, op)
        return place and SlotKey(op.space, op.scope, *place)

    def _op(self, op_id: bytes, body: Body) -> Op:
        replica, space, now = self.replica, self.viewpoint.space, self.lens.when.now
        me, scope = replica.key.public, scope_of(replica.fleet, body)
        return Op(0, op_id, space, me, now, Status.VALID, self._rights.is_admin, scope, 0, 0, body)
