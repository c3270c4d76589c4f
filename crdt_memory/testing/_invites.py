"""Steps that issue, redeem and withdraw invites. The joiners are keys that never write."""

from crdt_memory._memory import Memory
from crdt_memory._net import invites
from crdt_memory_sync.invite import credential

from . import _departures, _honest, _races
from ._replicas import copy_entries
from ._step_context import StepContext
from ._theme import Theme


def invite(step: StepContext) -> None:
    """One agent issues it. Any that has heard of it may then redeem or withdraw it."""
    line = _issue(step, uses=step.one([1, 2]))
    for _ in range(step.one([1, 2])):
        redeemer = step.anyone()
        if step.chance(0.8):
            copy_entries(step.agent, [redeemer])
        _redeem(step, redeemer, line)
    if step.chance(0.4):
        step.anyone().fleet.withdraw(line, revoke_joined=step.chance(0.5))


def race_invite(step: StepContext) -> None:
    _races.race_revocation(step, [invite, step.one([invite, _departures.rotate])])


def check_withdrawal(step: StepContext) -> None:
    """No admin that knows of a withdrawal admits anybody, and no use is spent twice at one."""
    founder, uses = step.simulation[0], step.one([1, 3])
    line = _issue(step, uses)
    copy_entries(step.agent, [founder])
    admitted = sum(_redeem(step, founder, line) for _ in range(2))
    if admitted > uses:
        raise AssertionError(f"An invite for {uses} admitted {admitted} at one admin.")
    founder.fleet.withdraw(line)
    for agent in (founder, step.anyone()):
        copy_entries(founder, [agent])
        if _redeem(step, agent, line):
            raise AssertionError(f"{agent.name} redeemed an invite that it knew to be withdrawn.")


def _issue(step: StepContext, uses: int) -> str:
    role, ttl = step.one(["writer", "admin"]), step.one([None, None, 0.1])
    return step.agent.fleet.invite(role=role, uses=uses, member_ttl=ttl, address="localhost:1")


def _redeem(step: StepContext, redeemer: Memory, line: str) -> bool:
    """Whether a new key became a member."""
    key, replica = step.new_key().public, redeemer._replica
    invites.redeem(replica, credential(invites.parse_invite(line), key), key, "guest")
    return key in replica.control().members


THEME = Theme(
    [race_invite], [invite, invite, check_withdrawal, _honest.revoke, _departures.end_grants]
)
