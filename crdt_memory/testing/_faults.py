"""The built-in workload's steps that go wrong around an agent, and not in it."""

from crdt_memory_integrity.names import PRIVATE

from ._replicas import entries_of
from ._step_context import StepContext


def partition(step: StepContext) -> None:
    others = [agent for agent in step.simulation if agent is not step.agent]
    side = [step.agent, *step.random.sample(others, step.random.randrange(len(others)))]
    step.simulation.partition(side, one_way=step.chance(0.3))


def heal(step: StepContext) -> None:
    step.simulation.heal()


def crash(step: StepContext) -> None:
    step.simulation.crash(step.agent, down=step.one([0, 5]))


def cut_power(step: StepContext) -> None:
    step.simulation.crash(step.agent, lose=step.one([1, 3]), down=step.one([0, 5]))


def back_up(step: StepContext) -> None:
    step.backups[step.agent] = step.simulation.backup(step.agent)


def roll_back(step: StepContext) -> None:
    """Restore the last backup. With none, the replica is lost and only its key is left."""
    if step.agent in step.backups:
        step.simulation.restore(step.agent, step.backups[step.agent])
    else:
        step.simulation.wipe(step.agent)


def skew(step: StepContext) -> None:
    step.simulation.skew(step.agent, step.one([-3 * 86400, -60, 60, 3 * 86400]))


def deliver_by_hand(step: StepContext) -> None:
    """Carry some of another agent's entries here by hand: out of order, and with repeats."""
    entries = [entry for entry in entries_of(step.another()) if entry.header.space != PRIVATE]
    for entry in step.random.choices(entries, k=len(entries)):
        step.agent._replica.ingest([entry.encode()])
