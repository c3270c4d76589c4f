"""`Memory`: one agent's replica, and its own view of the shared space."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from crdt_memory_integrity import origins
from crdt_memory_integrity.names import CONTROL, PRIVATE, SHARED

from ._beliefs.records import EraseReport
from ._beliefs.viewpoint import Viewpoint
from ._erasure import erasing
from ._errors import Denied, Invalid, NotFound
from ._files.verbs import UserFileVerbs
from ._fleet import departure, membership, releases
from ._fleet.verbs import FleetVerbs
from ._guard.lesson_verbs import check_vouched
from ._guard.verbs import Guard
from ._live.aio import AsyncFleet, AsyncView
from ._live.aio_guard import AsyncGuard
from ._live.loops import entered_twin, twin
from ._net.nodes import Nodes
from ._net.records import SyncReport
from ._net.repairing import repair
from ._net.verbs import (
    InviteVerbs,
    NetworkVerbs,
    join_by_invite,
    leave_fleet,
    send_last_writes,
    sync_once,
)
from ._recall.closing import index_bulk_writes
from ._recall.notes import Claims
from ._recall.reranking import Reranker, check_reranker
from ._recall.verbs import Embedder, Profile, check_embedder, check_profile
from ._retention.compaction import compact
from ._retention.records import CompactReport
from ._store import arguments, directory
from ._store.backup import backup
from ._store.delta import fleet_of_delta
from ._store.past import PastReplica, as_of, refuse_change
from ._store.records import Progress, RepairReport
from ._store.replica import Replica
from ._store.verbs import LogVerbs
from ._view import View

PathLike = str | os.PathLike[str]

_UNSET: Any = type("Unset", (), {"__repr__": lambda self: "..."})()


class Fleet(FleetVerbs, InviteVerbs):
    """The agents under one founding key, and the rules they share. Writes need an admin."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica


class Memory(View, LogVerbs, NetworkVerbs, UserFileVerbs):
    """An agent's replica of its fleet's memory. Get one from `open`, `spawn` or `join`."""

    def __init__(self, replica: Replica) -> None:
        if not isinstance(replica, Replica):
            raise Invalid(
                "A Memory is not made by calling its class.\nhint: use Memory.open(path)."
            )
        super().__init__(Viewpoint(replica))
        self._replica = replica
        self.fleet = Fleet(replica)
        self.guard = Guard(replica, View)

    @classmethod
    def open(
        cls,
        path: PathLike,
        *,
        name: str | None = None,
        create: bool = True,
        embedder: Embedder | None = None,
        reranker: Reranker | None = None,
        durable: bool = False,
    ) -> Self:
        """Open the replica in a directory. On first use, make a key and a fleet of one.

        `name` labels a new agent, and defaults to the directory's. Without `create`, a missing
        replica raises `NotFound`. `embedder` is "local" or a function from texts to vectors.
        `reranker(query, texts)` gives a score for each text, by which recall orders its best hits.
        A write that returned survives a killed process; with `durable`, a power cut too.
        """
        where = _directory(path)
        embedder, reranker = check_embedder(embedder), check_reranker(reranker)
        replica = Replica.open(where, name=_name(name, where), durable=durable, create=create)
        replica.embedder, replica.reranker = embedder, reranker
        return cls(replica)

    @classmethod
    def join(
        cls,
        path: PathLike,
        invite: str | bytes | None = None,
        *,
        name: str | None = None,
        peers: Iterable[str] = (),
        relay: str | None = None,
        embedder: Embedder | None = None,
        reranker: Reranker | None = None,
        durable: bool = False,
        timeout: arguments.Duration = 30,
        progress: Progress | None = None,
    ) -> Self:
        """Join a fleet, and return after the first sync. Run again, it just opens the replica.

        `invite` is the line from `fleet.invite`, by default that in `CRDT_MEMORY_INVITE`. `peers`
        are admins' addresses to try before those in the line. Where there is no network, `invite`
        is a `delta` made after an admin admitted the key from `Memory.new_key(path)`.
        """
        where, embedder = _directory(path), check_embedder(embedder)
        reranker = check_reranker(reranker)
        if isinstance(invite, bytes):
            replica = _join_by_delta(where, invite, durable)
        else:
            replica = join_by_invite(
                where,
                invite,
                name=_name(name, where),
                relay=relay,
                durable=durable,
                timeout=timeout,
                progress=progress,
                peers=peers,
            )
        replica.embedder, replica.reranker = embedder, reranker
        return cls(replica)

    @staticmethod
    def new_key(path: PathLike) -> str:
        """Make the key of an agent that has no fleet yet, and return it for `fleet.admit`."""
        return directory.ensure_key(_directory(path)).public.hex()

    def spawn(
        self,
        path: PathLike,
        *,
        name: str | None = None,
        role: str = "writer",
        spaces: Iterable[str] = (SHARED,),
        origins: Iterable[str] | None = None,
        voice: str | None = None,
    ) -> "Memory":
        """Make and admit a new agent, with its own key and replica. Run again, it just opens it.

        `role` is admin, writer or reader. `origins` lists the named origins it may write under.
        Keys with one `voice` are one origin: the later word wins, and they weigh as one.
        """
        replica, where = self._replica, _directory(path)
        name, terms = (
            _name(name, where),
            membership.grant_terms(replica, role, spaces, origins, voice),
        )
        if not directory.holds_replica(where):
            with replica.db.read():
                replica.grant_for(CONTROL)
        child = type(self)(Replica.open(where, fleet=replica.fleet, durable=replica.db.durable))
        child._replica.embedder, child._replica.reranker = replica.embedder, replica.reranker
        try:
            key = child._replica.key.public
            if key in replica.control().names:
                membership.check_granted(replica, key, terms)
            else:
                membership.admit(replica, key, name, terms)
            releases.learn(replica, [releases.own_statement(child._replica)])
            control = replica.control()
            with replica.db.read():
                held = [s for s in replica.log.spaces() if s != CONTROL and control.reads(key, s)]
            child.apply(self.delta(child.version(), spaces=held))
        except BaseException:
            child.close()
            raise
        return child

    def view(
        self,
        *,
        user: str = _UNSET,
        tenant: str | None = None,
        origin: str | None = None,
        space: str = SHARED,
        profile: Profile | None = None,
        by_model: bool = False,
        secrets: Literal["keep", "mask", "refuse"] = "keep",
        vouched: bool = False,
    ) -> View:
        """A view of one space, on one user's behalf. The host program chooses these, never a model.

        `user=None` raises, so that a missing id cannot give the agent's own, trusted view.
        `origin` pins the origin of every write. With `tenant`, the user is that tenant's, and
        shares nothing with a user of the same name elsewhere. A tenant with no user writes what all
        its users read. `vouched` signs into each `learn` that the host knows this user to be real.

        Pass `by_model=True` where a language model chooses what is written. Its word is shared, but
        overrides no tool's or source's, vouches for nothing in `check_action`, and rests on any
        unverified text that it was shown and repeats. `secrets` says what becomes of a write that
        holds a key or a token.
        """
        if self._viewpoint.batch is not None:
            raise Invalid("A batch is of one view.\nhint: make the view first, then its batch.")
        replica, space = self._replica, arguments.space_name(space)
        viewpoint = Viewpoint(
            replica,
            space=space,
            user=None if user is _UNSET else arguments.name("user", user),
            tenant=None if tenant is None else arguments.name("tenant", tenant),
            origin=None if origin is None else arguments.origin_name(origin),
            profile=check_profile(profile),
            secrets=arguments.choice("`secrets`", secrets, ("keep", "mask", "refuse")),
            vouched=check_vouched(replica, vouched, has_user=user is not _UNSET),
        )
        if tenant is not None and user is _UNSET:
            replica.require_level(2, "A tenant's own memory")
        if space not in (SHARED, PRIVATE):
            with replica.db.read():
                if not replica.holds(space):
                    raise Denied(
                        f"{self.name!r} has no grant for the space {space!r}.\n"
                        "hint: an admin can admit it again with that space; then sync."
                    )
        if by_model:
            with viewpoint.read() as lens:
                model = origins.of_model(lens.rules.distinct_name(replica.signer()))
            viewpoint = replace(viewpoint, by_model=True, origin=viewpoint.default_origin or model)
        return View(viewpoint)

    def erase(
        self,
        *,
        claim: Claims | None = None,
        subject: str | None = None,
        user: str | None = None,
        tenant: str | None = None,
        derived: bool = False,
        dry_run: bool = False,
    ) -> EraseReport:
        """Destroy claims, or all of a subject, a user or a tenant, here and wherever this syncs.

        It covers every space and user. Only an admin can erase what other agents wrote. Of a
        subject it covers what this replica holds, so sync first. Of a user or a tenant, each agent
        also erases what it had written that this replica never saw.

        `user` alone is that name in every tenant, and `tenant` alone includes its users. With
        `derived`, all that rests on the records goes too.
        """
        erasing.check_unbatched(self._viewpoint, dry_run)
        return erasing.erase(
            self._replica, claim, subject, user, tenant, derived=derived, dry_run=dry_run
        )

    def sync(
        self,
        other: "Memory | os.PathLike[str] | str",
        *,
        timeout: arguments.Duration = 30,
        progress: Progress | None = None,
    ) -> SyncReport:
        """Exchange entries both ways, once, with another agent.

        `other` is a `Memory`, a replica's directory as a `Path`, or the "host:port" at which an
        agent serves. Text is always an address, so that none can ever name a local file.

        Only spaces that both may read cross. Raises `Denied` if either is not a member, and
        `Timeout` if the peer cannot be reached or no entry moves for `timeout` seconds.
        """
        if isinstance(other, os.PathLike):
            with Memory.open(other, create=False) as opened:
                return self.sync(opened, timeout=timeout, progress=progress)
        peer = other._replica if isinstance(other, Memory) else other
        return sync_once(self._replica, peer, timeout, progress)

    def as_of(
        self, version_or_time: bytes | arguments.Time, *, progress: Progress | None = None
    ) -> "Memory":
        """A read-only memory of what this replica held then, under the policy of then.

        A time is by this replica's own clock, and a version is one that its `version()` gave.
        What has since been erased is left out. Raises `NotFound` if the replica cannot tell, as
        for a time before a repair or behind a checkpoint. It is a copy held in memory: close it.
        """
        return _PastMemory(as_of(self._replica, version_or_time, progress))

    def compact(self, *, dry_run: bool = False, progress: Progress | None = None) -> CompactReport:
        """Drop dead history, and give the disk back. Others can go on reading and writing.

        On an admin it signs a checkpoint for each space that `fleet.retain` names, and every
        replica then drops what that lists, for good. On any replica it shrinks the file.
        """
        return compact(self._replica, bool(dry_run), progress)

    def backup(self, path: PathLike) -> None:
        """Copy this replica and its key to a new directory, while others go on writing.

        The copy appears whole or not at all. To restore it, put it in the replica's place, and
        sync before writing.
        """
        backup(self._replica, _directory(path))

    @classmethod
    def repair(
        cls,
        path: PathLike,
        source: "Memory | os.PathLike[str] | str | None" = None,
        *,
        timeout: arguments.Duration = 30,
        progress: Progress | None = None,
    ) -> RepairReport:
        """Mend a replica whose store is damaged or missing. Nothing may have it open.

        It salvages what it can into a new file, keeps the damaged one, and fetches the rest from
        `source`, which is whatever `sync` takes. If the agent's own entries are missing and there
        is no source, the replica refuses shared writes until it is repaired with one.
        """
        if isinstance(source, os.PathLike):
            if _directory(source).resolve() == _directory(path).resolve():
                raise Invalid("A replica cannot be its own source.\nhint: name another agent.")
            with Memory.open(source, create=False) as opened:
                return cls.repair(path, opened, timeout=timeout, progress=progress)
        peer = source._replica if isinstance(source, Memory) else source
        return repair(_directory(path), peer, timeout, progress)

    def leave(self, *, timeout: arguments.Duration = 30) -> bool:
        """End this agent's membership, for good. All that it has written stays valid.

        It sends its last writes to a peer or its relay, and then its departure, or raises
        `Timeout`; calling again resumes. If it knows neither, it warns and returns False: carry
        its `delta`.
        """
        return leave_fleet(self._replica, timeout)

    def rotate_key(self) -> str:
        """Go on under a new key, with the same voice and terms, and return that key.

        The old key's writes so far stay valid, and any later ones are void. It is no cure for a
        key that was stolen, which an admin must revoke.
        """
        if self._replica.service(Nodes).running:
            raise Invalid(
                "This agent is serving under its present key.\n"
                "hint: close its server, rotate the key, and serve again."
            )
        return departure.rotate(self._replica).hex()

    @property
    def name(self) -> str:
        """The agent's label, which need not be unique."""
        key = self._replica.key.public
        with self._replica.db.read():
            return self._replica.rules().name(key)

    @property
    def key(self) -> str:
        """The agent's public key, which is its identity."""
        return self._replica.key.public.hex()

    @property
    def path(self) -> Path | None:
        """The replica's directory. None in a simulation, or from `as_of`."""
        return self._replica.path

    @property
    def aio(self) -> "AsyncMemory":
        """The same verbs, awaitable under asyncio and trio."""
        return AsyncMemory(self)

    def close(self) -> None:
        """Stop serving and release the files. Closing twice is harmless.

        A memory that came from `join`, or is serving, first spends up to 5 s sending the writes
        that no peer holds, and logs a warning if some stay unsent.
        """
        try:
            send_last_writes(self._replica)
            index_bulk_writes(self._replica)
        finally:
            self._replica.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Memory {self.key[:8]} in {self.path}>"


class _PastMemory(Memory):
    """Its store refuses every write. These would act before reaching it, or pose as the agent."""

    _replica: PastReplica

    spawn = sync = serve = flush = apply = backup = leave = rotate_key = refuse_change
    verify = as_of = compact = refuse_change

    def view(self, **options: Any) -> View:
        view = super().view(**options)
        if error := self._replica.unknown_spaces.get(view.space):
            raise NotFound(error)
        return view

    def __repr__(self) -> str:
        then = arguments.to_datetime(self._replica.world.now())
        return f"<Memory {self.key[:8]} as of {then.isoformat()}>"


def _directory(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or not str(path) or "\0" in str(path):
        raise Invalid(f"{path!r:.60} is not a path.\nhint: name the replica's directory.")
    where = os.path.abspath(os.path.expanduser(path))
    if where.encode(errors="replace").decode() != where:
        raise Invalid(f"SQLite cannot open {where!a}, which is not UTF-8.\nhint: rename it.")
    return Path(where)


def _name(name: str | None, where: Path) -> str:
    return arguments.name("name", where.name or "agent" if name is None else name)


def _join_by_delta(where: Path, delta: bytes, durable: bool) -> Replica:
    replica = Replica.open(where, fleet=fleet_of_delta(delta), durable=durable)
    report = Memory(replica).apply(delta)
    if replica.key.public not in replica.control().names:
        replica.close()
        cause = f" ({report.refused[0]})" if report.refused else ""
        raise Denied(
            f"The delta does not admit this agent{cause}.\n"
            f"hint: an admin must admit the key {replica.key.public.hex()}, then make a new delta."
        )
    return replica


class AsyncMemory(AsyncView):
    """`memory.aio`: a view's verbs, and the replica's own. `serve` is for `async with`."""

    _blocking: Memory

    spawn = twin(Memory.spawn)
    erase = twin(Memory.erase)
    as_of = twin(Memory.as_of)
    compact = twin(Memory.compact)
    backup = twin(Memory.backup)
    leave = twin(Memory.leave)
    rotate_key = twin(Memory.rotate_key)
    export_user = twin(Memory.export_user)
    version = twin(Memory.version)
    delta = twin(Memory.delta)
    apply = twin(Memory.apply)
    digest = twin(Memory.digest)
    verify = twin(Memory.verify)
    rebuild = twin(Memory.rebuild)
    sync = twin(Memory.sync)
    flush = twin(Memory.flush)
    drift = twin(Memory.drift)
    close = twin(Memory.close)
    serve = entered_twin(Memory.serve)

    @property
    def fleet(self) -> AsyncFleet:
        return AsyncFleet(self._blocking.fleet)

    @property
    def guard(self) -> AsyncGuard:
        return AsyncGuard(self._blocking.guard)
