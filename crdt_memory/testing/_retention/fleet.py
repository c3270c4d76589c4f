"""A simulation in which days can pass at once, and whose agents may sync by deltas."""

from itertools import permutations

from crdt_memory._store.queries import inspection
from crdt_memory.testing._agent import Agent
from crdt_memory.testing._replicas import query
from crdt_memory.testing._simulation import Simulation
from crdt_memory_integrity.names import CONTROL, SHARED

from .record import Record

DAY = 86_400
HISTORY = DAY

_RIGHTS = ("not-held", "not-granted")


class Gossiping(Simulation):
    def __init__(self, agents: int, *, seed: int, loss: float = 0) -> None:
        self.record = Record()
        super().__init__(agents, seed=seed, loss=loss)

    def leap(self, seconds: float) -> None:
        for agent in self._agents:
            self.record.note_writes(agent)  # Before any of them can be dropped.
            agent.leapt += seconds
        self._note(f"{seconds / DAY:g} days pass")


class SendingDeltas(Gossiping):
    """Whenever time passes, each agent sends a delta to each member that it can reach."""

    def __init__(self, agents: int, *, seed: int) -> None:
        self._sent: dict[tuple[Agent, Agent], object] = {}
        self._held: dict[Agent, tuple[object, list[bytes]]] = {}
        super().__init__(agents, seed=seed)

    def advance(self, seconds: float) -> None:
        super().advance(seconds)
        if seconds:
            self._send_all()

    def settle(self) -> None:
        for _ in range(10):
            if not self._send_all():
                return
        raise AssertionError("The deltas do not stop changing the replicas.")

    def _start(self, agent: Agent, down: float = 0) -> None:
        agent.serving_key = agent.key.public

    def _send_all(self) -> bool:
        pairs = permutations(self._agents, 2)
        reachable = [(a, b) for a, b in pairs if (a.address, b.address) not in self._network.cuts]
        return sum(self._send(*pair) for pair in reachable) > 0

    def _send(self, sender: Agent, receiver: Agent) -> bool:
        """Whether that changed the receiver."""
        ours, theirs = self._holdings(sender), self._holdings(receiver)
        if ours == theirs or self._sent.get((sender, receiver)) == (ours, theirs):
            return False
        if sender.replica.control().reads(receiver.key.public, SHARED):
            report = receiver.memory.apply(sender.memory.delta(receiver.memory.version()))
            # An agent that was wiped lacks its grant, and a writer's checkpoint may have waited.
            if refused := [r for r in report.refused if r.reason not in _RIGHTS]:
                raise AssertionError(f"{receiver.name} refused {sender.name}'s delta: {refused[0]}")
        if self._holdings(receiver) != theirs:
            return True  # Not noted, since a restored receiver may need the same again.
        self._sent[sender, receiver] = ours, theirs
        return False

    def _holdings(self, agent: Agent) -> list[bytes]:
        version = agent.replica, agent.replica.db.sql.total_changes()
        if agent not in self._held or self._held[agent][0] != version:
            held = [query(agent.memory, inspection.heads_and_gaps, s) for s in (CONTROL, SHARED)]
            self._held[agent] = version, [*held[0], *held[1]]
        return self._held[agent][1]
