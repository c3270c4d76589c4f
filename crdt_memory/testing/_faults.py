"""The built-in workload's steps that go wrong around an agent, and not in it."""

from crdt_memory_integrity.names import PRIVATE

from ._replicas import entries_of
from ._turn import Turn


def partition(turn: Turn) -> None:
    others = [agent for agent in turn.simulation if agent is not turn.agent]
    side = [turn.agent, *turn.random.sample(others, turn.random.randrange(len(others)))]
    turn.simulation.partition(side, one_way=turn.chance(0.3))


def heal(turn: Turn) -> None:
    turn.simulation.heal()


def crash(turn: Turn) -> None:
    turn.simulation.crash(turn.agent, down=turn.one([0, 5]))


def cut_power(turn: Turn) -> None:
    turn.simulation.crash(turn.agent, lose=turn.one([1, 3]), down=turn.one([0, 5]))


def back_up(turn: Turn) -> None:
    turn.backups[turn.agent] = turn.simulation.backup(turn.agent)


def roll_back(turn: Turn) -> None:
    """Restore the last backup. With none, the replica is lost and only its key is left."""
    if turn.agent in turn.backups:
        turn.simulation.restore(turn.agent, turn.backups[turn.agent])
    else:
        turn.simulation.wipe(turn.agent)


def skew(turn: Turn) -> None:
    turn.simulation.skew(turn.agent, turn.one([-3 * 86400, -60, 60, 3 * 86400]))


def courier(turn: Turn) -> None:
    """Carry some of another agent's entries here by hand: out of order, and with repeats."""
    entries = [entry for entry in entries_of(turn.another()) if entry.header.space != PRIVATE]
    for entry in turn.random.choices(entries, k=len(entries)):
        turn.agent._replica.ingest([entry.encode()])
