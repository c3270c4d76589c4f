"""One contender's reads and writes. It never waits, so a simulation can interleave several."""

from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.viewpoint import Viewpoint, Writer
from crdt_memory._errors import Denied
from crdt_memory._model import leases
from crdt_memory._model.leases import Move
from crdt_memory._model.op import Op
from crdt_memory._model.source import lease_topic
from crdt_memory._model.visibility import Viewer
from crdt_memory._store import arguments
from crdt_memory._store.queries.leases import unjudged_lease_tips
from crdt_memory_integrity.shapes import HASH_BYTES


class Need(Enum):
    """What must happen before a contender goes on."""

    CATCH_UP = auto()  # Fetch all that the agents within reach hold now.
    PAUSE = auto()  # Another bid is undecided.


def ranked(lens: Lens, name: str, viewer: Viewer | None = None) -> list[Op]:
    """The open holds and bids on a name, for the lens or the viewer. The first is its holder's."""
    replica, now = lens.replica, lens.when.now
    topic = lease_topic(replica.fleet, name)
    tips = unjudged_lease_tips(replica.db, lens.space, lens.scope, topic, now)
    return leases.open_ops(viewer or lens, tips, name, replica.control().members, now)


class Contender:
    def __init__(
        self, viewpoint: Viewpoint, name: str, ttl: arguments.Duration, token: bytes = b""
    ) -> None:
        """With a `token`, it goes on where an earlier one left off."""
        # Others must see a bid at once, even from a batch. Nothing that was read rests on it.
        self.viewpoint = replace(viewpoint, batch=None, exposed=False)
        self.name = arguments.name("lease's name", name)
        self._replica = viewpoint.replica
        self._ttl = max(arguments.duration("ttl", ttl), 1)
        self.token = token or self._replica.world.random(HASH_BYTES)

    def contend(self) -> Iterator[Need]:
        """Ends once this contender or another holds the lease. If abandoned, call `release`."""
        self._replica.require_level(2, "A lease")
        with self.viewpoint.read():
            self._replica.grant_for(self.viewpoint.space)
        caught_up = False
        while (move := self._move()) is not Move.TAKE:
            if move is Move.BID or not caught_up:  # What is in the way may have been released.
                yield Need.CATCH_UP
                caught_up = True
            elif move is Move.GIVE_UP:
                return
            elif move is Move.WAIT:
                yield Need.PAUSE

    def look(self) -> tuple[bool, str | None]:
        """Whether this contender holds the lease, and the name of the agent that does."""
        with self.viewpoint.read() as lens:
            ops = ranked(lens, self.name)
            return self._hold(ops) is not None, lens.rules.name(ops[0].author) if ops else None

    def renew(self) -> bool:
        with self.viewpoint.write() as writer:
            if hold := self._hold(ranked(writer.lens, self.name)):
                self._write(writer, hold, hold.since, self._ttl, held=True)
        # A renewal that was stored after the expiry may have been missed by the next bidder.
        return hold is not None and self._replica.world.now() < (hold.expires or 0)

    def release(self) -> None:
        """End this contender's bid or hold, if it has one open."""
        with self.viewpoint.read() as lens:
            if self._unreleased(lens) is None:
                return
        with self.viewpoint.write() as writer:
            if own := self._unreleased(writer.lens):
                self._write(writer, own)

    def _move(self) -> Move:
        """Make the next move. Only one that writes takes the lock, and decides again under it."""
        with self.viewpoint.read() as lens:
            move, _ = self._decide(lens)
        if move in (Move.WAIT, Move.GIVE_UP):
            return move
        with self.viewpoint.write() as writer:
            (move, bid), now = self._decide(writer.lens), writer.lens.when.now
            if move is Move.BID:
                self._write(writer, None, now, leases.BID_MICROSECONDS)
            elif move is Move.TAKE:
                self._write(writer, bid, now, self._ttl, held=True)
            elif move is Move.WITHDRAW:
                self._write(writer, bid)
        return move

    def _decide(self, lens: Lens) -> tuple[Move, Op | None]:
        ops = ranked(lens, self.name)
        bid = self._own(ops)
        return leases.next_move(ops, bid, lens.when.now), bid

    def _own(self, ops: list[Op]) -> Op | None:
        me = self._replica.key.public
        return next((op for op in ops if leases.is_from(op, me, self.token)), None)

    def _unreleased(self, lens: Lens) -> Op | None:
        """Its bid or hold, even if quarantined: that would count again when the order ends."""
        viewer = Viewer(lens.source, lens.rules.without_orders, lens.space, lens.scope)
        return self._own(ranked(lens, self.name, viewer))

    def _hold(self, ops: list[Op]) -> Op | None:
        own = self._own(ops[:1])
        return own if own and own.held else None

    def _write(
        self, writer: Writer, last: Op | None, since: int = 0, ttl: int = 0, *, held: bool = False
    ) -> None:
        """With no `ttl`, a release."""
        body = {"kind": "lease", "name": self.name, "token": self.token, **writer.provenance()}
        if last:
            body["replaces"] = [last.id]
        if ttl:
            body |= {"since": since, "expires": writer.lens.when.now + ttl}
        if held:
            body["held"] = True
        op = writer.add(body)
        if ttl and not writer.lens.counts(op):
            raise Denied(
                f"This view is quarantined, so nobody would see its lease on {self.name!r:.80}.\n"
                "hint: an admin can release the order, which `guard.orders()` lists."
            )
