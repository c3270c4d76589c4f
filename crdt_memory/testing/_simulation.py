"""`Simulation`: real replicas and the real protocol, on a network and clocks made from a seed."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from random import Random
from typing import Self

import apsw

from crdt_memory._errors import Invalid, NotFound, StorageError
from crdt_memory._fleet import membership
from crdt_memory._memory import Memory
from crdt_memory._store import arguments
from crdt_memory._store.queries import inspection
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.entry import FORMAT
from crdt_memory_integrity.names import CONTROL, SHARED
from crdt_memory_integrity.ops import Body
from crdt_memory_sync.gossip import Gossip
from crdt_memory_sync.messages import Contact
from crdt_memory_sync.simulated import Network

from . import _agreement, _replicas
from ._agent import START_MICROSECONDS, Agent
from ._arguments import agent_names, number, share
from ._traffic import Traffic

START = arguments.to_datetime(START_MICROSECONDS)

Who = Memory | str | int
"""An agent, its name, or its place in the simulation."""

_CONTACTS_MAX = 8
_QUIET_SECONDS = 8  # Longer than the wait between two comparisons on a link.
_PATIENCE_SECONDS = 400  # Many times the longest wait before a call is made again.
_SETTLE_SECONDS_MAX = 3600


class Simulation:
    """A fleet in memory, in one thread. The same seed and calls give the same run anywhere.

    Iterate or index it to get each agent's `Memory`. The first founds the fleet, and the others
    write to `shared`. Entries move, and time passes, only in `advance` and `settle`.
    """

    _level = FORMAT  # That at which the fleet starts.

    def __init__(
        self, agents: int | Iterable[str], *, seed: int, loss: float = 0, duplicate: float = 0
    ) -> None:
        """`agents` is a count, or names. `loss` and `duplicate` are shares of the messages."""
        names = agent_names(agents)
        self._random = Random(f"simulation {arguments.whole('seed', seed, least=0)}")
        self._by_address: dict[str, Agent] = {}
        self._agents: list[Agent] = []
        self._traffic = Traffic(self._by_address)
        self._network = Network(
            Random(self._random.getrandbits(64)),
            loss=share("loss", loss),
            duplicate=share("duplicate", duplicate),
            tap=self._traffic.tap,
        )
        self._events: list[str] = []
        self._excused: set[bytes] = set()  # Ops that may rightly have no body.
        founder = self._add(names[0]).replica
        found = founder.draft(CONTROL, {"kind": "found", "name": names[0]})
        founder.append(CONTROL, [found], level=self._level)
        self._admit(self._agents[0], names[1:], {"role": "writer", "spaces": [SHARED]})
        self._start(self._agents[0])

    def spawn(
        self,
        name: str | None = None,
        *,
        by: Who = 0,
        role: str = "writer",
        spaces: Iterable[str] = (SHARED,),
        origins: Iterable[str] | None = None,
        voice: str | None = None,
    ) -> Memory:
        """Add an agent, admitted `by` an admin, with what that admin holds of its spaces."""
        name = f"agent{len(self)}" if name is None else name
        agent_names([*(agent.name for agent in self._agents), name])
        admin = self._find(by)
        terms = membership.grant_terms(admin.replica, role, spaces, origins, voice)
        self._admit(admin, [name], terms)
        return self[-1]

    def partition(self, *groups: Iterable[Who], one_way: bool = False) -> None:
        """Split the network into these groups and the rest, in place of any earlier split.

        With `one_way`, each group can still send to those after it, but hears nothing back.
        """
        sides = [self._group(group) for group in groups]
        sides.append([agent for agent in self._agents if not any(agent in s for s in sides)])
        side = {agent.address: at for at, agents in enumerate(sides) for agent in agents}
        back = {(a, b) for a in side for b in side if side[a] > side[b]}
        self._network.cuts = back if one_way else back | {(b, a) for a, b in back}
        listed = (", ".join(agent.name for agent in agents) for agents in sides if agents)
        self._note("partition: " + (" > " if one_way else " | ").join(listed))

    def heal(self) -> None:
        """End the partition. Messages are still lost and repeated."""
        if self._network.cuts:
            self._note("heal")
        self._network.cuts = set()

    def crash(self, agent: Who, *, lose: int = 0, down: float = 0) -> None:
        """Kill an agent's process, and start it again. Views made before are closed.

        It stays off the network for `down` seconds. `lose` is how many of the entries that it
        stored last are gone, as after a power cut.
        """
        found, lose = self._find(agent), arguments.whole("lose", lose, least=0)
        down = number("down", down)
        replica = _replicas.reopen(self.backup(agent), found.all_keys(), found.world)
        if lose:
            _replicas.drop_tail(replica, lose, found.flushed)
        self._restart(
            found, replica, f"crashes, losing {lose} entries" if lose else "crashes", down
        )

    def backup(self, agent: Who) -> bytes:
        """A copy of an agent's replica, for `restore`."""
        return _replicas.image_of(self._find(agent).replica)

    def restore(self, agent: Who, backup: bytes) -> None:
        """Put an old copy in place of its replica. If it writes before it syncs, it forks."""
        found = self._find(agent)
        try:
            replica = _replicas.reopen(bytes(backup), found.all_keys(), found.world)
        except (StorageError, TypeError, KeyError, apsw.Error):
            raise Invalid(
                f"That is not a backup of {found.name}.\nhint: pass what `backup` returned for it."
            ) from None
        self._restart(found, replica, "is restored from a backup")

    def wipe(self, agent: Who) -> None:
        """Lose all but an agent's key. It can write again once a peer has sent back its grant."""
        found = self._find(agent)
        self._restart(found, _replicas.blank(found.key, found.fleet, found.world), "is wiped")

    def skew(self, agent: Who, seconds: float) -> None:
        """Set an agent's clock this far ahead of `now`, or behind it."""
        found = self._find(agent)
        found.skew = number("seconds", seconds, signed=True)
        self._note(f"{found.name}'s clock is {seconds:+g} s off")

    def advance(self, seconds: float) -> None:
        """Let time pass, and the agents gossip."""
        self._follow_rotations()
        self._network.run(number("seconds", seconds))

    def settle(self) -> None:
        """Run until the members hold the same entries and have gone quiet, or can get no further.

        Raises `AssertionError` if the traffic does not stop.
        """
        self._follow_rotations()
        network, news = self._network, self._traffic.news
        start = quiet_since = network.now
        while network.now - start < _SETTLE_SECONDS_MAX:
            before = news.copy()
            network.run(2)
            if news != before:
                quiet_since, chatter = network.now, news - before
            quiet = network.now - quiet_since
            if quiet >= _PATIENCE_SECONDS or (
                quiet >= _QUIET_SECONDS and _agreement.in_step(self._agents)
            ):
                return
        raise AssertionError(f"The traffic does not stop. The last of it: {dict(chatter)}")

    def assert_converged(self) -> None:
        """Raise `AssertionError`, with the first belief that differs, unless all members agree.

        They must have equal beliefs, entries and digests in each space that they read, and every
        write that was acknowledged and not lost with a disk. Revoked agents are left out.
        """
        self._check(_agreement.beliefs)

    @property
    def now(self) -> datetime:
        """The true time. It starts on 1 January 2026."""
        return arguments.to_datetime(START_MICROSECONDS + round(self._network.now * 1e6))

    @property
    def trace(self) -> str:
        """A hash of every message that has arrived, with when and where."""
        return self._network.trace.hexdigest()

    def close(self) -> None:
        for agent in self._agents:
            self._network.stop(agent.address)
            agent.memory.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self._agents)

    def __iter__(self) -> Iterator[Memory]:
        return iter([agent.memory for agent in self._agents])

    def __getitem__(self, agent: str | int) -> Memory:
        return self._find(agent).memory

    @contextmanager
    def _true_clocks(self) -> Iterator[None]:
        """For comparing answers: what has expired depends on the reader's clock."""
        skews = [agent.skew for agent in self._agents]
        try:
            for agent in self._agents:
                agent.skew = 0
            yield
        finally:
            for agent, skew in zip(self._agents, skews, strict=True):
                agent.skew = skew

    def _check(self, ask: _agreement.Ask) -> None:
        with self._true_clocks():
            _agreement.check_agreement(self._agents, ask)
        for agent in self._agents:
            self._excused.update(_replicas.query(agent.memory, inspection.erasure_targets))
        _agreement.check_nothing_lost(self._agents, self._excused)

    def _find(self, who: Who) -> Agent:
        if type(who) is int and -len(self) <= who < len(self):
            return self._agents[who]
        for agent in self._agents:
            if who is agent.memory or who == agent.name:
                return agent
        raise NotFound(
            f"The simulation has no agent {who!r:.60}.\nhint: pass one of its agents, or a name."
        )

    def _group(self, group: Iterable[Who]) -> list[Agent]:
        if isinstance(group, str) or not isinstance(group, Iterable):
            raise Invalid("A group is a list of agents.\nhint: for example partition([a], [b, c]).")
        return [self._find(agent) for agent in group]

    def _add(self, name: str) -> Agent:
        fleet = self._agents[0].fleet if self._agents else None
        random = Random(self._random.getrandbits(64))
        agent = Agent(name, f"agent{len(self)}.invalid:1", fleet, self._network, random)
        self._by_address[agent.address] = agent
        self._agents.append(agent)
        return agent

    def _admit(self, admin: Agent, names: list[str], terms: Body) -> None:
        """Grant them all in one entry, or a large fleet would take long to set up."""
        replica = admin.replica
        with replica.db.read():
            replica.grant_for(CONTROL)
        added = [self._add(name) for name in names]
        grants = [{"kind": "grant", "key": a.key.public, "name": a.name, **terms} for a in added]
        replica.append(CONTROL, [replica.draft(CONTROL, grant) for grant in grants])
        _replicas.copy_entries(admin.memory, [agent.memory for agent in added])
        for agent in added:
            self._start(agent)

    def _restart(self, agent: Agent, replica: Replica, event: str, down: float = 0) -> None:
        self._excused.update(_replicas.query(agent.memory, inspection.erasure_targets))
        agent.restart(replica)
        self._start(agent, down)
        self._note(f"{agent.name} {event}")

    def _follow_rotations(self) -> None:
        """An agent that has rotated its key serves again, under the new one."""
        for agent in self._agents:
            if agent.serving_key != agent.key.public:
                self._start(agent)

    def _start(self, agent: Agent, down: float = 0) -> None:
        agent.serving_key = agent.key.public
        others = [other for other in self._agents if other is not agent]
        known = self._random.sample(others, min(len(others), _CONTACTS_MAX))
        lost = agent.key.public not in agent.replica.control().members
        # Two that rotated while apart each expect the other's old key, except from a seed.
        seeds = known if len(agent.all_keys()) > 1 else known[:1] if lost else []
        gossip = Gossip(
            _replicas.SimulatedLog(agent.replica),
            Random(self._random.getrandbits(64)),
            address=agent.address,
            seeds=[other.address for other in seeds],
            known=[Contact(other.key.public, other.address) for other in known],
        )
        self._network.start(agent.address, gossip, after=down)

    def _note(self, event: str) -> None:
        self._events.append(f"{self._network.now:7.2f} s  {event}")
