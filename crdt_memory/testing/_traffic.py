"""Watching the simulated network: what it costs, and that nothing crosses it without a right."""

from collections import Counter
from collections.abc import Iterator, Mapping

from crdt_memory._store.queries.ops import unjudged_by_id
from crdt_memory_sync import messages as m

from ._agent import Agent
from ._replicas import decode_once, query

_NEWS = (m.Have, m.Want, m.Entries, m.Unmet, m.WantBodies, m.Bodies)
_NEWS_IN_VAIN_MAX = 2000  # For each agent.


class Traffic:
    def __init__(self, agents: Mapping[str, Agent]) -> None:
        """`agents` are by address."""
        self.bytes = 0
        self.entries = 0  # Copies sent, whether or not they arrived.
        self.news: Counter[str] = Counter()  # The messages that an idle fleet does not send.
        self._agents = agents
        self._checked_at = self._stored = 0

    def tap(self, source: str, receiver: bytes, message: m.Message, size: int) -> None:
        self.bytes += size
        if isinstance(message, _NEWS):
            self.news[type(message).__name__] += 1
            self._check_progress()
        if isinstance(message, m.Have | m.Entries):
            self.entries += len(message.entries)
        sender = self._agents[source]
        for space in set(_spaces(sender, message)):
            if not sender.may_send(receiver, space):
                name = next(a.name for a in self._agents.values() if receiver in a.all_keys())
                raise AssertionError(
                    f"{sender.name} told {name} of the space {space!r}, which it knew "
                    f"that agent may not read, in a {type(message).__name__} message."
                )

    def _check_progress(self) -> None:
        """A storm can grow so fast that simulated time never reaches any deadline."""
        if self.news.total() - self._checked_at < _NEWS_IN_VAIN_MAX * len(self._agents):
            return
        stored = sum(agent.stored for agent in self._agents.values())
        if stored == self._stored:
            raise AssertionError(
                f"The traffic does not stop, and stores nothing: {dict(self.news)}"
            )
        self._checked_at, self._stored = self.news.total(), stored


def _spaces(sender: Agent, message: m.Message) -> Iterator[str]:
    if isinstance(message, m.Have | m.Entries):
        yield from (decode_once(raw, sender.fleet).header.space for raw in message.entries)
    if isinstance(message, m.Have):
        yield from (head.space for head in message.heads)
    elif isinstance(message, m.Compared):
        yield from (head.space for reply in message.replies for head in reply.heads or ())
    elif isinstance(message, m.Bodies):
        for body in message.bodies:
            op = query(sender.memory, unjudged_by_id, body.id)  # None for a hole's entry.
            yield op.space if op else decode_once(body.payload, sender.fleet).header.space
