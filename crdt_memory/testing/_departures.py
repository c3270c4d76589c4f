"""Members that go: they rotate their keys, leave or expire, while admins revoke them."""

from crdt_memory._fleet import departure, membership
from crdt_memory._fleet.revocation import end_due_grants
from crdt_memory_integrity.names import SHARED

from . import _honest, _races
from ._replicas import copy_entries
from ._step_context import StepContext
from ._theme import Theme


def rotate(step: StepContext) -> None:
    step.agent.rotate_key()
    if step.agent is step.simulation[0]:  # Every check needs the founder to stay a member.
        step.backups[step.agent] = step.simulation.backup(step.agent)


def leave(step: StepContext) -> None:
    departure.leave(step.agent._replica)


def race_departure(step: StepContext) -> None:
    _races.race_revocation(step, [step.one([rotate, rotate, leave]), _honest.believe])


def admit_briefly(step: StepContext) -> None:
    """Put a grant that expires in place of a member's others."""
    replica, member = step.agent._replica, step.another()
    step.agent.fleet.revoke(member.key)
    terms = membership.grant_terms(replica, step.one(["writer", "admin"]), [SHARED], None)
    terms["expires"] = replica.world.now() + step.one([1, 10**6])
    membership.admit(replica, member._replica.key.public, member.name, terms)
    copy_entries(step.agent, [member])


def end_grants(step: StepContext) -> None:
    """What a serving admin does from time to time."""
    end_due_grants(step.agent._replica)


THEME = Theme(
    [rotate, rotate, leave, race_departure, _races.audit],
    [admit_briefly, end_grants, end_grants],
    level=2,
)
