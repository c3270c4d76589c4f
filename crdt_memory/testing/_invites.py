"""Steps that issue, redeem and withdraw invites. The joiners are keys that never write."""

from crdt_memory._net import invites
from crdt_memory_integrity.keys import KEY_BYTES, SigningKey
from crdt_memory_sync.invite import credential

from ._step_context import StepContext


def invite(step: StepContext) -> None:
    """One agent issues it. Any that has heard of it may then redeem or withdraw it."""
    line = step.agent.fleet.invite(
        role=step.one(["writer", "admin"]), uses=step.one([1, 2]), address="localhost:1"
    )
    for _ in range(step.one([1, 2])):
        redeemer, key = step.anyone(), SigningKey(step.random.randbytes(KEY_BYTES)).public
        if step.chance(0.8):
            redeemer.apply(step.agent.delta(redeemer.version(), spaces=()))
        invites.redeem(redeemer._replica, credential(invites.parse_invite(line), key), key, "guest")
    if step.chance(0.4):
        step.anyone().fleet.withdraw(line, revoke_joined=step.chance(0.5))
