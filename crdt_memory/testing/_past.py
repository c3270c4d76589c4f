"""The check of `as_of`: at the end of a schedule, it must give back what an agent once held."""

from typing import NamedTuple

from crdt_memory._errors import NotFound
from crdt_memory._memory import Memory
from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.queries import inspection
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.names import CONTROL, PRIVATE

from ._agent import Agent
from ._agreement import Answers, check_same, spaces_of
from ._oracles import tables
from ._replicas import query


class _Noted(NamedTuple):
    agent: Agent
    replica: Replica
    time: int
    version: bytes
    rows: Answers
    bodiless: set[bytes]


class PastCheck:
    """It notes one moment of a schedule, and draws no chance, so the schedule stays as it was."""

    def __init__(self, after: int) -> None:
        self._steps_left = after
        self._last_step = 0.0
        self._skewed: set[Agent] = set()  # Their clocks may have passed one time twice.
        self._noted: _Noted | None = None

    def before_step(self, agent: Agent, agents: list[Agent]) -> None:
        self._skewed.update(each for each in agents if each.skew)
        self._steps_left -= 1
        last, self._last_step = self._last_step, agent._network.now
        # A simulated clock stands still during a step, so only one that waited ends a moment.
        if self._noted is None and self._steps_left < 0 and last < self._last_step:
            memory, time = agent.memory, agent.world.now() - 1
            bodiless = set(query(memory, inspection.ids_without_body))
            rows = _rows(memory)
            self._noted = _Noted(agent, agent.replica, time, memory.version(), rows, bodiless)

    def check(self) -> None:
        if self._noted is None or self._noted.agent.replica is not self._noted.replica:
            return  # It may have lost its disk, in a way that nothing records.
        agent, _, time, version, rows, bodiless = self._noted
        if not rows:
            return  # It had been wiped, and `as_of` refuses a moment with no fleet.
        erased = set(query(agent.memory, inspection.ids_without_body)) - bodiless
        for point in (
            (version,) if agent.skew or agent in self._skewed else (version, to_datetime(time))
        ):
            try:
                past = agent.memory.as_of(point)
            except NotFound as error:
                if "cannot tell" in str(error):  # As after it has been sent an entry of its own.
                    continue
                raise
            with past:
                found, said = _rows(past), f"as_of its {type(point).__name__}"
                if erased:  # Their rows, and those of all that they name, have changed.
                    rows, found = _entries(rows), _entries(found)
                check_same(f"{agent.name} misremembers", "then", rows, said, found)


def _rows(memory: Memory) -> Answers:
    spaces = {CONTROL, *spaces_of(memory)} - {PRIVATE}
    return {question: row for space in spaces for question, row in tables(memory, space).items()}


def _entries(rows: Answers) -> Answers:
    return {question: row for question, row in rows.items() if question.endswith("`entries`")}
