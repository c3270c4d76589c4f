"""The check of `as_of` beside checkpoints: it gives the answers of then, or it refuses."""

from collections.abc import Sequence
from typing import NamedTuple

from crdt_memory._errors import NotFound
from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.replica import Replica
from crdt_memory.testing._agent import Agent
from crdt_memory.testing._agreement import Answers, Who, check_same

from .record import Holdings
from .twin import present

_TICK_SECONDS = 0.001


class _Moment(NamedTuple):
    replica: Replica
    time: int
    answers: Answers
    held: set[bytes]


class Moments:
    """What one agent answered after each step."""

    def __init__(self, agent: Agent, users: Sequence[Who]) -> None:
        self._agent, self._users = agent, users
        self._moments: list[_Moment] = []
        self._is_skewed = False  # Its clock may then pass one time twice.

    def note(self, agents: Sequence[Agent]) -> None:
        agent = self._agent
        self._is_skewed |= bool(agent.skew)
        answers, held = present(agent.memory, self._users), set(Holdings.of(agent.memory).ops)
        self._moments.append(_Moment(agent.replica, agent.world.now(), answers, held))
        for each in agents:  # A simulated clock stands still, and the moment must end.
            each.leapt += _TICK_SECONDS

    def check(self, erasures: set[bytes]) -> bool:
        """Check the earliest moment that can be read, as the likeliest to be wrong, if any can."""
        agent = self._agent
        for moment in () if self._is_skewed else self._moments:
            if moment.replica is not agent.replica or not erasures <= moment.held:
                continue
            try:
                past = agent.memory.as_of(to_datetime(moment.time))
            except NotFound as error:
                if "cannot tell" not in str(error):
                    raise
                continue
            with past:
                found = present(past, self._users)
            check_same(f"{agent.name} misremembers", "then", moment.answers, "as_of", found)
            return True
        return False
