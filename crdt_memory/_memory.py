"""`Memory`: one agent's replica, and its own view of the shared space."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from crdt_memory_integrity import origins
from crdt_memory_integrity.names import PRIVATE, SHARED

from ._beliefs.records import EraseReport
from ._beliefs.split_users import SplitUserWarning
from ._beliefs.viewpoint import Viewpoint
from ._erasure import erasing
from ._errors import Denied, Invalid, NotFound
from ._files.verbs import UserFileVerbs
from ._fleet import membership
from ._fleet.spawning import spawn
from ._fleet.verbs import FleetVerbs
from ._guard.lesson_verbs import check_vouched
from ._guard.verbs import Guard
from ._live.aio import AsyncFleet, AsyncView
from ._live.aio_guard import AsyncGuard
from ._live.loops import entered_twin, twin
from ._net.records import SyncReport
from ._net.repairing import repair
from ._net.verbs import (
    InviteVerbs,
    NetworkVerbs,
    join_by_invite,
    send_last_writes,
    sync_once,
)
from ._recall.closing import index_bulk_writes
from ._recall.notes import Claims
from ._recall.reranking import Reranker, check_reranker
from ._recall.verbs import Embedder, Profile, check_embedder, check_profile
from ._retention.verbs import RetentionVerbs
from ._store import arguments, directory
from ._store.arguments import UNSET, PathLike
from ._store.delta import join_by_delta
from ._store.past import PastReplica, as_of, refuse_change
from ._store.records import Progress, RepairReport
from ._store.replica import Replica
from ._store.verbs import LogVerbs
from ._view import View


class Fleet(FleetVerbs, InviteVerbs):
    """The agents under one founding key, and the rules they share. Writes need an admin."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica


class Memory(View, LogVerbs, RetentionVerbs, NetworkVerbs, UserFileVerbs):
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
        where = arguments.directory(path)
        embedder, reranker = check_embedder(embedder), check_reranker(reranker)
        replica = Replica.open(
            where, name=arguments.agent_name(name, where), durable=durable, create=create
        )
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
        where, embedder = arguments.directory(path), check_embedder(embedder)
        reranker = check_reranker(reranker)
        if isinstance(invite, bytes):
            replica = join_by_delta(where, invite, durable)
        else:
            replica = join_by_invite(
                where,
                invite,
                name=arguments.agent_name(name, where),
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
        return directory.ensure_key(arguments.directory(path)).public.hex()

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
        replica, where = self._replica, arguments.directory(path)
        name = arguments.agent_name(name, where)
        terms = membership.grant_terms(replica, role, spaces, origins, voice)
        return type(self)(spawn(replica, where, name, terms))

    def view(
        self,
        *,
        user: str = UNSET,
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
            user=None if user is UNSET else arguments.name("user", user),
            tenant=None if tenant is None else arguments.name("tenant", tenant),
            origin=None if origin is None else arguments.origin_name(origin),
            profile=check_profile(profile),
            secrets=arguments.choice("`secrets`", secrets, ("keep", "mask", "refuse")),
            vouched=check_vouched(replica, vouched, has_user=user is not UNSET),
        )
        if tenant is not None and user is UNSET:
            replica.require_level(2, "A tenant's own memory")
        if space not in (SHARED, PRIVATE):
            with replica.db.read():
                if not replica.holds(space):
                    raise Denied(
                        f"{self.name!r} has no grant for the space {space!r}.\n"
                        "hint: an admin can admit it again with that space; then sync."
                    )
        if user is not UNSET:
            replica.service(SplitUserWarning).check(viewpoint)
        if by_model:
            with viewpoint.read() as lens:
                model = origins.of_model(lens.rules.distinct_name(replica.signer()))
                # A trusted tenant's or user's origin would make the model a source.
                if origin is None and lens.rules.trusts(viewpoint.default_origin):
                    viewpoint = replace(viewpoint, origin=model)
            viewpoint = replace(viewpoint, by_model=True, origin=viewpoint.default_origin)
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
            if arguments.directory(source).resolve() == arguments.directory(path).resolve():
                raise Invalid("A replica cannot be its own source.\nhint: name another agent.")
            with Memory.open(source, create=False) as opened:
                return cls.repair(path, opened, timeout=timeout, progress=progress)
        peer = source._replica if isinstance(source, Memory) else source
        return repair(arguments.directory(path), peer, timeout, progress)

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
