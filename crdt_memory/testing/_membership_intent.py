"""What revoking, rotating, expiring and sharing a voice are for. See `_intent`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from crdt_memory._fleet import departure, membership
from crdt_memory._fleet.revocation import end_due_grants
from crdt_memory._memory import Memory
from crdt_memory._model.op import Status
from crdt_memory_integrity.names import CONTROL, SHARED

from ._replicas import blank, copy_entries, entries_of, exchange
from ._signing import hand
from ._step_context import StepContext
from ._theme import Theme
from ._thieves import Thief


def check_revocation(step: StepContext) -> None:
    """Once an agent is revoked, by any of its keys, none that it rotated to is a member."""
    founder, step = step.simulation[0], _not_the_founder(step)
    agent = step.agent
    exchange(founder, agent)
    keys = [agent._replica.key]
    for _ in range(step.one([0, 1, 2])):
        agent.rotate_key()
        keys.append(agent._replica.key)
        if step.chance(0.6):
            exchange(founder, agent)
            if step.chance(0.3):
                founder.fleet.admit(agent.key, spaces=[SHARED, "more"])
                exchange(founder, agent)
    thief = Thief(step, step.one(keys))
    thefts = [thief.rotate()]
    keys.append(thief.key)
    if step.chance(0.5):
        hand(founder, thefts[0])
    if step.chance(0.3):
        end_due_grants(founder._replica)
    known = founder._replica.control().names
    if not (heard_of := [key for key in keys if key.public in known]):  # It has lost the grant.
        return
    founder.fleet.revoke(step.one(heard_of).public.hex())
    thefts.append(thief.rotate())
    for entry in thefts:
        hand(founder, entry)
    exchange(founder, agent)
    for key in (*keys, thief.key):
        if key.public in founder._replica.control().members:
            raise AssertionError(f"The key {key.public.hex()[:8]} outlives its agent's revocation.")


def check_departure(step: StepContext) -> None:
    """Rotating, leaving or expiring loses no earlier write, even one that no admin had seen."""
    founder, ending = step.simulation[0], step.one(["rotate", "leave", "expire"])
    expiry = {"expires": 1} if ending == "expire" else {}
    with step.simulation._true_clocks(), _guest(step, **expiry) as agent:
        if expiry:  # It writes only while its own clock says that it is a member.
            agent._replica.world = replace(agent._replica.world, now=lambda: 0)
        written = [agent.believe(step.fresh("account"), "state", "open").id]
        if step.chance(0.5):
            exchange(founder, agent)
        written.append(agent.remember("The last word").id)
        if not expiry:
            agent.rotate_key() if ending == "rotate" else departure.leave(agent._replica)
        for entry in entries_of(agent):
            if entry.header.space == CONTROL:
                hand(founder, entry)
        end_due_grants(founder._replica)
        exchange(founder, agent)
        _check_valid(founder, written, f"after its author came to {ending}")


def check_recovery(step: StepContext) -> None:
    """Rolling back a thief's departure gives back what it had disowned, even once confirmed."""
    founder = step.simulation[0]
    with _guest(step) as agent:
        written = [agent.believe(step.fresh("account"), "state", "open").id]
        exchange(founder, agent)
        checkpoint = founder.version()
        thief = Thief(replace(step, agent=agent), agent._replica.key)
        hand(founder, thief.rotate() if step.chance(0.5) else thief.leave())
        if step.chance(0.7):
            end_due_grants(founder._replica)
        founder.fleet.revoke(agent.key, after=checkpoint)
        _check_valid(founder, written, "after a theft was rolled back")


def check_voice(step: StepContext) -> None:
    """One voice never makes a quorum, or disputes a word of its own that it had seen."""
    founder, subject = step.simulation[0], step.fresh("account")
    limit = step.fresh("limit").replace("-", " ")
    founder.fleet.define(limit, quorum=2)
    voice = step.one([{}, {"voice": step.fresh("desk")}])

    def speak(agent: Memory, state: str) -> None:
        agent.believe(subject, limit, 200)
        agent.believe(subject, "state", state)
        exchange(founder, agent)

    with _guest(step, **voice) as first:
        speak(first, "up")
        if voice and step.chance(0.7):
            with _guest(step, **voice) as second:
                speak(second, "down")
        else:
            first.rotate_key()
            speak(first, "down")
    agreed, state = founder.get(subject, limit), founder.get(subject, "state")
    if agreed is None or "proposed" not in agreed.markers:
        raise AssertionError(f"One voice made a quorum of two: {agreed}")
    if state is None or [claim.value for claim in state.claims] != ["down"]:
        raise AssertionError(f"A voice's last word does not stand alone: {state}")


def check_quarantine(step: StepContext) -> None:
    """An order on an agent covers the keys that it rotates to, even one that it shares."""
    founder = step.simulation[0]
    with _guest(step) as agent, _guest(step) as other:
        founder.guard.quarantine(agent=agent.key)
        thief, new = Thief(replace(step, agent=agent), agent._replica.key), step.new_key()
        hand(founder, thief.rotate(new))
        if step.chance(0.5):
            hand(founder, Thief(replace(step, agent=other), other._replica.key).rotate(new))
        hand(founder, entry := thief.write())
    if founder.claim(entry.op_ids()[0].hex()).status != "quarantined":
        raise AssertionError("An agent escaped its quarantine by rotating its key.")


@contextmanager
def _guest(step: StepContext, **terms: Any) -> Iterator[Memory]:
    """A new writer that is off the network."""
    founder, key = step.simulation[0]._replica, step.new_key()
    founder.require_level(2, "This step")
    membership.admit(founder, key.public, "guest", {"role": "writer", "spaces": [SHARED], **terms})
    with Memory(blank(key, founder.fleet, founder.world)) as guest:
        copy_entries(step.simulation[0], [guest])
        yield guest


def _not_the_founder(step: StepContext) -> StepContext:
    return replace(step, agent=step.another()) if step.agent is step.simulation[0] else step


def _check_valid(agent: Memory, ids: list[str], when: str) -> None:
    with agent._replica.db.read():
        for op_id in ids:
            op = agent._replica.unjudged.by_id(bytes.fromhex(op_id))
            if op is None or op.status != Status.VALID:
                raise AssertionError(f"The write {op_id[:8]} is lost {when}.")


THEME = Theme(
    [check_revocation, check_departure, check_recovery, check_voice, check_quarantine], level=2
)
